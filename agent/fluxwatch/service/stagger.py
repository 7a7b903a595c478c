"""Keeps live motors that start together from all ending a slow window in the same moment.

A hundred of those would hold up an alert for a quarter of a second, once every second.
"""

import numpy as np

from fluxwatch.service.inbox import Channel
from fluxwatch.service.spacer import Spacer
from fluxwatch.signals import Block

_SPACING_S = 0.01
_UNSPACED = 5
_LONGEST_S = 1.0


class Stagger:
    """Beyond the first few, motors are watched from moments that lie a little apart."""

    def __init__(self) -> None:
        self._spacer = Spacer(_UNSPACED * _SPACING_S)
        self._skip_s: dict[Channel, float] = {}

    def trim(self, channel: Channel, block: Block) -> Block:
        """The block, less what comes before its motor's start."""
        if channel not in self._skip_s:
            wait_s = self._spacer.wait_s(channel.taken_arrival, _SPACING_S)
            self._skip_s[channel] = wait_s % _LONGEST_S
        if not (skip_s := self._skip_s[channel]):
            return block
        left_s = skip_s - len(block) * (channel.meter.period_s or _LONGEST_S)
        self._skip_s[channel] = left_s if left_s > 0 else 0.0
        return block.part(int(np.searchsorted(block.t, block.t[0] + skip_s)))
