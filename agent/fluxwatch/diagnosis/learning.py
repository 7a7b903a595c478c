"""Makes a baseline from a healthy motor's stretches."""

from collections.abc import Sequence

from fluxwatch.diagnosis.baseline import Baseline, comparable
from fluxwatch.diagnosis.lanes import Lane
from fluxwatch.diagnosis.waveform import compacted, widened
from fluxwatch.errors import InputError
from fluxwatch.inspection import inspect_signals
from fluxwatch.lane import MotorFacts
from fluxwatch.signals import Block, Layout

_INSPECTED_SAMPLES = 40_000


class _FirstLook:
    """Inspects the first samples of running as soon as they are in, and keeps only the warnings."""

    def __init__(self) -> None:
        self._held: list[Block] = []
        self._missing = _INSPECTED_SAMPLES
        self._warnings: list[str] = []

    def add(self, stretch: Block) -> None:
        if not self._missing:
            return
        part = stretch.part(0, self._missing)
        self._held.append(compacted(part))
        self._missing -= len(part)
        if not self._missing:
            self._warnings, self._held = self.warnings(), []

    def warnings(self) -> list[str]:
        if not self._held:
            return self._warnings
        return inspect_signals(map(widened, self._held)).warnings


class Learning:
    def __init__(self, lanes: Sequence[Lane], facts: MotorFacts, extend: Baseline | None = None):
        self._extend = extend
        self._learners = {
            lane.name: lane.extractor.learner(
                facts, extend.lanes.get(lane.name) if extend else None
            )
            for lane in lanes
        }
        self.channels: list[str] = extend.channels if extend else []
        """Fixed by the first stretch."""
        self._first_look = _FirstLook()
        self.fed_s = 0.0

    @property
    def running_s(self) -> float:
        return min(learner.running_s for learner in self._learners.values())

    def feed(self, stretch: Block) -> None:
        self.channels = self.channels or list(Layout.of(stretch.channels).required)
        stretch = comparable(stretch, self.channels)
        self.fed_s += float(stretch.t[-1] - stretch.t[0])
        for learner in self._learners.values():
            learner.feed(stretch)
        if self.running_s > 0:
            self._first_look.add(stretch)

    def finish(self) -> Baseline:
        if not self.channels:
            raise InputError("there are no usable samples to learn from; record the running motor")
        lanes = {name: learner.finish() for name, learner in self._learners.items()}
        return Baseline(
            channels=self.channels,
            running_s=self.running_s + (self._extend.running_s if self._extend else 0),
            signal_warnings=self._first_look.warnings(),
            lanes=lanes,
        )
