"""Finds the samples that a flipped or lost digit has spoiled, since text has no checksum."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fluxwatch.api import CHANNEL_UNITS, FloatArray

REACH = 2
"""A sample is judged by this many neighbours on each side."""

# By unit: a value that no drive reaches, and an error too small to matter.
_BEYOND_ANY_DRIVE = {"A": 1e5, "V": 1e5, "rad/s": 2e5, "1/min": 2e6, "rad": 1e12, "°C": 1e3}
_HARMLESS = {"A": 0.02, "V": 0.05, "rad/s": 0.5, "1/min": 5.0, "rad": 0.05, "°C": 2.0}
_LATEST_STAMP_S = 1e11  # Unix time in seconds is below this, and in milliseconds above

# For white noise this is 17 standard deviations.
_TIMES_USUAL_BEND = 6.0


class Plausibility:
    """Judges arrays with a row for the time and then one for each of `channels`."""

    def __init__(self, channels: Sequence[str]) -> None:
        units = ["s", *(CHANNEL_UNITS[name] for name in channels)]
        self._limits = np.array([_BEYOND_ANY_DRIVE.get(unit, _LATEST_STAMP_S) for unit in units])
        self._harmless = np.array([_HARMLESS.get(unit, 0.0) for unit in units])
        self._same_unit = np.equal.outer(units, units)
        self._angles = [row for row, unit in enumerate(units) if unit == "rad"]

    def out_of_range(self, values: FloatArray) -> NDArray[np.bool_]:
        """Which samples hold a value that no drive reaches."""
        return np.asarray((np.abs(values) > self._limits[:, None]).any(axis=0))

    def spikes(self, values: FloatArray) -> NDArray[np.bool_]:
        """Which of the samples `[REACH:-REACH]` leave the course of the signal and come back.

        The second difference beside a sample is the error of extending a straight line to it
        from that side. A step or a kink misses from one side only; a spoiled sample from both.
        """
        steps = np.diff(values)
        bends = np.diff(steps)
        bends[self._angles] = np.remainder(bends[self._angles] + math.pi, math.tau) - math.pi
        limit = _TIMES_USUAL_BEND * _upper_quartile(np.abs(bends)) + self._floor(values, steps)
        from_left, from_right = bends[:, :-2], bends[:, 2:]
        misses = np.minimum(np.abs(from_left), np.abs(from_right)) > limit[:, None]
        if misses.any():
            # A fast real change also misses from both sides, but in opposite directions, and
            # it stays between the levels before and after it.
            middle = values[:, REACH:-REACH]
            between = (middle - values[:, : -2 * REACH]) * (values[:, 2 * REACH :] - middle) >= 0
            misses &= (from_left * from_right > 0) | ~between
        return np.asarray(misses.any(axis=0))

    def _floor(self, values: FloatArray, steps: FloatArray) -> FloatArray:
        """What a quiet channel may jump by: a coarse sensor flickers by one count."""
        sizes = np.abs(steps)
        count = np.where(sizes > 0, sizes, np.inf).min(axis=1)
        own_level = np.nan_to_num(_upper_quartile(np.abs(values)))
        level = (self._same_unit * own_level).max(axis=1)
        level[self._angles] = 0.0
        floor: FloatArray = self._harmless + np.clip(1.5 * count, 0.02 * level, 0.25 * level)
        floor[0] = _upper_quartile(sizes[:1])[0] / 2
        return floor


def _upper_quartile(rows: FloatArray) -> FloatArray:
    rank = 3 * (rows.shape[1] - 1) // 4
    return np.partition(rows, rank, axis=1)[:, rank]
