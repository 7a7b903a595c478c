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

    def all_in_range(self, values: FloatArray) -> bool:
        """A missing value is not."""
        return bool((np.abs(values) <= self._limits[:, None]).all())

    def out_of_range(self, values: FloatArray) -> NDArray[np.bool_]:
        """Which samples hold a value that no drive reaches."""
        return np.asarray((np.abs(values) > self._limits[:, None]).any(axis=0))

    def spikes(self, values: FloatArray) -> NDArray[np.bool_]:
        """Which of the samples `[REACH:-REACH]` leave the course of the signal and come back.

        The second difference beside a sample is the error of extending a straight line to it
        from that side. A step or a kink misses from one side only; a spoiled sample from both.
        """
        steps = values[:, 1:] - values[:, :-1]
        bends = steps[:, 1:] - steps[:, :-1]
        for row in self._angles:
            bends[row] = (bends[row] + math.pi) % math.tau - math.pi
        sizes = np.abs(bends)
        errors = np.minimum(sizes[:, :-2], sizes[:, 2:])
        limit = _TIMES_USUAL_BEND * _upper_quartile(sizes) + self._harmless
        limit[0] += _upper_quartile(np.abs(steps[:1]))[0] / 2
        if not (errors > limit[:, None]).any():  # as nearly always; the rest only raises the limit
            return np.zeros(errors.shape[1], bool)
        misses = errors > (limit + self._flicker(values, steps))[:, None]
        # A fast real change also misses from both sides, but in opposite directions, and it stays
        # between the levels before and after it.
        middle = values[:, REACH:-REACH]
        between = (middle - values[:, : -2 * REACH]) * (values[:, 2 * REACH :] - middle) >= 0
        misses &= (bends[:, :-2] * bends[:, 2:] > 0) | ~between
        return np.asarray(misses.any(axis=0))

    def _flicker(self, values: FloatArray, steps: FloatArray) -> FloatArray:
        """What a quiet channel may jump by: a coarse sensor flickers by one count."""
        sizes = np.abs(steps)
        count = np.where(sizes > 0, sizes, np.inf).min(axis=1)
        own_level = np.nan_to_num(_upper_quartile(np.abs(values)))
        level = (self._same_unit * own_level).max(axis=1)
        level[[0, *self._angles]] = 0.0
        return np.asarray(np.clip(1.5 * count, 0.02 * level, 0.25 * level))


def _upper_quartile(rows: FloatArray) -> FloatArray:
    """Reorders `rows`."""
    rank = 3 * (rows.shape[1] - 1) // 4
    rows.partition(rank)
    return rows[:, rank]
