"""What `agent check` finds out about each motor that it hears."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from fluxwatch.diagnosis.lanes import Lane
from fluxwatch.diagnosis.stretches import Stretches
from fluxwatch.errors import InputError
from fluxwatch.inspection.report import Inspection, inspect_signals
from fluxwatch.lane import MotorFacts
from fluxwatch.signals import Block, Layout


@dataclass(slots=True)
class Survey:
    signals: Inspection
    assessable: list[str] = field(default_factory=list)
    not_assessable: dict[str, str] = field(default_factory=dict)
    """Each fault with what it would need."""
    baseline_warnings: list[str] = field(default_factory=list)
    """What learning would say of a baseline made from these samples alone."""


def survey(blocks: Sequence[Block], lanes: Sequence[Lane], facts: MotorFacts) -> Survey:
    """Inspect one motor's blocks, and learn from them on trial to see what they can show."""
    found = Survey(inspect_signals(blocks))
    reasons: dict[str, str] = {}
    for lane in lanes:
        learner, stretches = lane.extractor.learner(facts, None), Stretches()
        try:
            for block in blocks:
                for stretch in stretches.cut(block, Layout.of(block.channels)):
                    learner.feed(stretch)
            baseline = learner.finish()
            hidden = baseline.not_assessable
            found.baseline_warnings += baseline.warnings
        except InputError as error:
            hidden = dict.fromkeys(lane.classifier.labels, str(error))
        reasons |= hidden
        shown = (fault for fault in lane.classifier.labels if fault not in hidden)
        found.assessable = list(dict.fromkeys((*found.assessable, *shown)))
    found.not_assessable = {f: why for f, why in reasons.items() if f not in found.assessable}
    return found
