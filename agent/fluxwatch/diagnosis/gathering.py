"""Joins short blocks while no alarm can be raised on them: each pass has a fixed cost."""

import math

from fluxwatch.lane import Window
from fluxwatch.signals import Block

_LONGEST_S = 0.1
_CALM_HOPS = 1.98
"""An alarm takes two windows, or one after others that leaned. The rest is for an uneven clock."""


class Gathering:
    def __init__(self) -> None:
        self._blocks: list[Block] = []
        self._due_by_speaker: dict[str, float] = {}
        self._wait_s = 0.0
        self._passed_t = math.nan
        """The last time that was let through, on the clock of the blocks."""

    def add(self, block: Block) -> list[Block]:
        """The blocks to work on now."""
        ready = self.take() if block.gap else []
        self._blocks.append(block)
        if block.gap or not len(block) or not 0 < block.t[-1] - self._passed_t < self._wait_s:
            ready += self.take()
        return ready

    def take(self) -> list[Block]:
        """All that has been gathered."""
        if not self._blocks:
            return []
        block, self._blocks, self._wait_s = Block.joined(self._blocks), [], 0.0
        self._passed_t = float(block.t[-1]) if len(block) else math.nan
        return [block]

    def heard(self, speaker: str, window: Window) -> None:
        hops = _CALM_HOPS - any(window.leaning_windows.values())
        self._due_by_speaker[speaker] = window.time + hops * window.hop_s

    def relax(self, now: float) -> None:
        """No new fault is suspected `now`, so the next window of each kind may wait."""
        if self._due_by_speaker:
            self._wait_s = min(_LONGEST_S, min(self._due_by_speaker.values()) - now)
