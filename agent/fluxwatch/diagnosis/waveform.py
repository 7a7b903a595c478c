"""A motor's newest raw samples. They are most of a fleet's memory."""

from collections import deque

import numpy as np

from fluxwatch.signals import Block, FloatArray

WAVEFORM_S = 2.0
_WRAPPED_RAD = 7.0


class Waveform:
    def __init__(self) -> None:
        self._recent: deque[Block] = deque()

    def add(self, stretch: Block) -> None:
        oldest = stretch.t[-1] - WAVEFORM_S
        if stretch.t[0] < oldest:
            stretch = stretch.part(int(np.searchsorted(stretch.t, oldest)))
        self._recent.append(compacted(stretch))
        while self._recent[0].t[-1] < oldest:
            self._recent.popleft()

    def blocks(self) -> list[Block]:
        return [widened(block) for block in self._recent]


def compacted(stretch: Block) -> Block:
    """A copy to keep, at about half the size."""
    # Seven digits are more than any sensor has, but too few for an angle that is not wrapped.
    unwrapped = abs(stretch.channels.get("theta", (0,))[-1]) > _WRAPPED_RAD
    with np.errstate(over="ignore"):  # an absurd value in a channel that is not needed
        return _copied(stretch, np.float64 if unwrapped else np.float32)


def widened(block: Block) -> Block:
    """A `compacted` block, fit to compute with again."""
    return _copied(block, np.float64)


def _copied(block: Block, precision: type) -> Block:
    table: FloatArray = np.array(list(block.channels.values()), precision)
    return Block(block.motor, block.t, dict(zip(block.channels, table, strict=True)), block.gap)
