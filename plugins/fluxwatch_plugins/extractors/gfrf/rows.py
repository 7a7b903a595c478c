"""Modulating functions: bins smoothed by a bump, and differentiated by the bump's slope.

Both sides of a differential equation pass through the same bump, so the equation still holds
between the rows, and nothing noisy is ever differentiated.
"""

from functools import cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fluxwatch.api import FloatArray
from fluxwatch_plugins.extractors.gfrf.records import Records, Timing

Numbers = TypeVar("Numbers", bound=NDArray[Any])
_SHARED_ERROR_S = 0.5


class Rows:
    """The rows over `bins`. Signals have time on their first axis."""

    def __init__(self, bins: Records, timing: Timing) -> None:
        taps, self.hop_s = timing.bins_per_row, timing.row_hop_bins * timing.bin_s
        self._bump, self._slope = _bump(taps)
        last = np.arange(len(bins) - 1, taps - 2, -timing.row_hop_bins)[::-1]
        self._taps = last[:, None] + np.arange(1 - taps, 1)
        self.last_bin = last
        self.whole = bins["age"][last] >= taps - 1
        """The row spans no gap."""
        self.unbroken_rows = (bins["age"][last] - (taps - 1)) // timing.row_hop_bins
        """How many earlier rows lie in the same stretch."""
        self.samples_each = taps * timing.samples_per_bin
        self._time_step = bins["t"][self._taps] @ self._slope

    def __len__(self) -> int:
        return len(self.last_bin)

    @property
    def sharing_an_error(self) -> int:
        """How many neighbouring rows may share their error."""
        return max(6, round(_SHARED_ERROR_S / self.hop_s))

    def mean(self, signal: Numbers) -> Numbers:
        return self._apply(self._bump, signal)

    def rate(self, signal: Numbers) -> Numbers:
        """The derivative, per second; exact for a ramp, however irregular the time stamps."""
        rate: Numbers = (self._apply(self._slope, signal).T / self._time_step).T
        return rate

    def _apply(self, weights: FloatArray, signal: Numbers) -> Numbers:
        gathered = signal[self._taps]
        applied: Numbers = gathered @ weights if signal.ndim == 1 else weights @ gathered
        return applied


@cache
def _bump(taps: int) -> tuple[FloatArray, FloatArray]:
    phase = np.pi * np.arange(1, taps + 1) / (taps + 1)
    return np.sin(phase) ** 2 / np.sum(np.sin(phase) ** 2), -np.sin(2 * phase)
