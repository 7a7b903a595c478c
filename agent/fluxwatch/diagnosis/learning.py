"""Makes a baseline from a healthy motor's stretches."""

from collections.abc import Sequence

import numpy as np

from fluxwatch.diagnosis.baseline import Baseline
from fluxwatch.diagnosis.lanes import Lane
from fluxwatch.errors import InputError
from fluxwatch.inspection import inspect_signals
from fluxwatch.lane import MotorFacts
from fluxwatch.signals import Block, Layout

_INSPECTED_SAMPLES = 40_000


class Learning:
    def __init__(self, lanes: Sequence[Lane], facts: MotorFacts, extend: Baseline | None = None):
        self._extend = extend
        self._learners = {
            lane.name: lane.extractor.learner(
                facts, extend.lanes.get(lane.name) if extend else None
            )
            for lane in lanes
        }
        self._channels: list[str] = extend.channels if extend else []
        self._inspected: list[Block] = []
        self._inspected_samples = 0
        self.fed_s = 0.0

    @property
    def running_s(self) -> float:
        return min(learner.running_s for learner in self._learners.values())

    def feed(self, stretch: Block) -> None:
        layout = Layout.of(stretch.channels)
        self._channels = self._channels or list(layout.required)
        stretch = Baseline(channels=self._channels, running_s=0, lanes={}).comparable(stretch)
        self.fed_s += float(stretch.t[-1] - stretch.t[0])
        for learner in self._learners.values():
            learner.feed(stretch)
        if self._inspected_samples < _INSPECTED_SAMPLES and self.running_s > 0:
            part = stretch.part(0, _INSPECTED_SAMPLES - self._inspected_samples)
            channels = {name: np.array(values) for name, values in part.channels.items()}
            self._inspected.append(Block(part.motor, np.array(part.t), channels, part.gap))
            self._inspected_samples += len(part)

    def finish(self) -> Baseline:
        if not self._channels:
            raise InputError("there are no usable samples to learn from; record the running motor")
        lanes = {name: learner.finish() for name, learner in self._learners.items()}
        return Baseline(
            channels=self._channels,
            running_s=self.running_s + (self._extend.running_s if self._extend else 0),
            signal_warnings=list(inspect_signals(self._inspected).warnings),
            lanes=lanes,
        )
