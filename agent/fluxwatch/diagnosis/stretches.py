"""Turns blocks as sources give them into unbroken stretches on one rising clock."""

import numpy as np

from fluxwatch.signals import Block, FloatArray, Layout

GAP_PERIODS = 3.5
"""A step of time longer than this many sample periods is a gap."""
MAX_MAGNITUDE = 1e7
"""No current, voltage or speed comes near this; a value past it is a missing value."""
_REMEMBERED_STEPS = 32


class Stretches:
    def __init__(self) -> None:
        self.now: float | None = None
        """The time of the newest sample."""
        self._offset_s = 0.0
        self._period_s = 0.0
        self._steps: FloatArray = np.empty(0)
        self._broken = False

    def cut(self, block: Block, layout: Layout) -> list[Block]:
        """Drop unusable samples, and mark every break as a gap."""
        self._broken |= block.gap
        if not len(block):
            return []
        # One sum finds NaN, infinity and absurd values in any channel; theta may be unwrapped.
        size = np.abs(block.t) * 0
        for name in layout.required:
            size += block.channels[name] * 0 if name == "theta" else np.abs(block.channels[name])
        if size.max() < MAX_MAGNITUDE:
            return self._cut_by_time(block)
        edges = np.flatnonzero(np.diff(size < MAX_MAGNITUDE, prepend=False, append=False))
        stretches = []
        for start, stop in edges.reshape(-1, 2).tolist():
            self._broken |= start > 0
            stretches += self._cut_by_time(block.part(start, stop))
        self._broken |= not len(edges) or bool(edges[-1] < len(block))
        return stretches

    def _cut_by_time(self, block: Block) -> list[Block]:
        t = block.t + self._offset_s
        steps = np.empty_like(t)
        steps[0] = np.nan if self.now is None else t[0] - self.now
        np.subtract(t[1:], t[:-1], out=steps[1:])
        self._steps = np.concatenate((self._steps[-_REMEMBERED_STEPS:], steps[-_REMEMBERED_STEPS:]))
        starts = [0]
        if self._broken or not (steps.min() > 0 and steps.max() <= GAP_PERIODS * self._period_s):
            forward = self._steps[self._steps > 0]
            self._period_s = float(np.median(forward)) if len(forward) else 0.0
            backward = steps <= 0
            # A clock that restarts goes on from where it was, one period later.
            shifts = np.cumsum(np.where(backward, (self._period_s or 1e-3) - steps, 0))
            t += shifts
            self._offset_s += float(shifts[-1])
            breaks = backward | (steps > GAP_PERIODS * self._period_s)
            self._broken |= bool(breaks[0])
            starts += (np.flatnonzero(breaks[1:]) + 1).tolist()
        self.now = float(t[-1])
        whole = Block(block.motor, t, block.channels, self._broken)
        self._broken = False
        if len(starts) == 1:
            return [whole]
        parts = [whole.part(a, b) for a, b in zip(starts, [*starts[1:], None], strict=True)]
        return [parts[0], *(Block(part.motor, part.t, part.channels, True) for part in parts[1:])]
