"""Collects the signal before and after a raised alert."""

import time
from typing import NamedTuple

import numpy as np

from fluxwatch.signals import Block
from fluxwatch.store.waveforms import WaveformWriter

_AFTER_S = 1.0
_LONGEST_WAIT_S = 3.0


class _Capture(NamedTuple):
    alert_id: str
    before: list[Block]
    baseline: bytes
    until_signal_s: float
    deadline: float


class Captures:
    def __init__(self, writer: WaveformWriter) -> None:
        self._writer = writer
        self._open: list[_Capture] = []

    def begin(self, alert_id: str, before: list[Block], baseline: bytes, signal_s: float) -> None:
        if before:
            deadline = time.monotonic() + _LONGEST_WAIT_S
            self._open.append(_Capture(alert_id, before, baseline, signal_s + _AFTER_S, deadline))

    def due(self, signal_s: float) -> bool:
        if not self._open:
            return False
        return signal_s >= self._open[0].until_signal_s or time.monotonic() > self._open[0].deadline

    def finish(self, recent: list[Block]) -> None:
        """Save every open capture with what `recent` adds to it."""
        for capture in self._open:
            end = capture.before[-1].t[-1]
            later = (block.part(int(np.searchsorted(block.t, end, "right"))) for block in recent)
            blocks = [*capture.before, *filter(len, later)]
            self._writer.save(capture.alert_id, blocks, capture.baseline)
        self._open.clear()
