"""Learning from recordings and diagnosing them, through the path that live motors take."""

from collections.abc import Iterable, Sequence

import msgspec

from fluxwatch.diagnosis.alarms import RAISE_SCORE
from fluxwatch.diagnosis.baseline import Baseline
from fluxwatch.diagnosis.lanes import Lane
from fluxwatch.diagnosis.learning import Learning
from fluxwatch.diagnosis.monitor import Monitor
from fluxwatch.diagnosis.results import AlarmChange, Assessment, State, state_of
from fluxwatch.diagnosis.stretches import Stretches
from fluxwatch.lane import ANOMALY, MotorFacts
from fluxwatch.signals import Block, Layout


class Diagnosis(msgspec.Struct, frozen=True):
    """A whole recording's verdict."""

    state: State
    faults: list[str]
    """Each fault for which the daemon would have raised an alert."""
    not_assessed: dict[str, str]
    """The faults that no part of the recording could show, each with the reason."""
    estimates: dict[str, float | None]
    """The last value of each that the recording determined."""
    assessed: dict[str, Assessment]
    """The last judgement of each of the other faults."""
    alerts: list[AlarmChange]
    notes: list[str]


def learn_baseline(
    lanes: Sequence[Lane],
    facts: MotorFacts,
    blocks: Iterable[Block],
    extend: Baseline | None = None,
) -> Baseline:
    """Learn from all of `blocks`. The first block of each recording must be marked as a gap."""
    learning, stretches = Learning(lanes, facts, extend), Stretches()
    for block in blocks:
        for stretch in stretches.cut(block, Layout.of(block.channels)):
            learning.feed(stretch)
    return learning.finish()


def diagnose_blocks(monitor: Monitor, blocks: Iterable[Block]) -> Diagnosis:
    alerts = [change for block in blocks for change in monitor.feed(block)] + monitor.finish()
    faults = list(dict.fromkeys(alert.fault for alert in alerts))
    verdict, summary = monitor.verdict(), monitor.summary
    not_assessed = {
        fault: reason
        for fault, reason in (verdict.not_assessed | summary.commonest_reasons()).items()
        if fault not in summary.assessed
    }
    doubts = [
        f"{fault} looked likely ({found.evidence.summary if found.evidence else 'by its score'}) "
        "at the end, but for too short a time to raise an alert"
        for fault, found in summary.assessed.items()
        if found.score >= RAISE_SCORE and fault not in faults and not (fault == ANOMALY and faults)
    ]
    state = state_of(faults, summary.assessed)
    estimates = dict.fromkeys(verdict.estimates) | summary.estimates
    return Diagnosis(
        state, faults, not_assessed, estimates, summary.assessed, alerts, verdict.notes + doubts
    )
