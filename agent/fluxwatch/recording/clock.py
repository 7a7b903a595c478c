"""Makes a strictly rising time from stamps that wrap, restart, repeat or are rounded."""

import itertools
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from fluxwatch.errors import InputError
from fluxwatch.signals import FloatArray

MAX_REPEATS = 200_000

_LATEST_S = 1e11  # a Unix time in seconds is below this, and one in milliseconds above
_LOOKAHEAD_STAMPS = 256
_FINEST_ROUNDING = 0.01
"""As a share of the step. Stamps that are rounded more finely count as exact."""
_CALENDAR_PERIODS_S = (1.0, 60.0, 3600.0, 43_200.0, 86_400.0)
_COUNTER_BITS = (16, 24, 31, 32)
_REMEDY = "correct it, or leave it out with --map t= and give --rate HZ"


class Clock:
    """Takes one file's stamps piece by piece.

    The end of each piece is not settled: the caller hands it in again, ahead of the next piece.
    """

    def __init__(self, tick_s: float) -> None:
        ticks_s = {abs(tick_s), 1e-3, 1e-6}
        counters = (tick * 2**bits for tick, bits in itertools.product(ticks_s, _COUNTER_BITS))
        self._periods_s = np.array([*_CALENDAR_PERIODS_S, *counters])
        self._offset_s = 0.0
        self._next_s: float | None = None
        self.events: Counter[str] = Counter()
        """How often the clock `wrapped` or `restarted`, and how many stamps were `respaced`."""

    def settle(self, stamps: FloatArray, final: bool) -> tuple[FloatArray, NDArray[np.bool_]]:
        """The times of the leading samples, all if `final`, and every restart in `stamps`."""
        if _is_steady(stamps):
            times, count = stamps + self._offset_s, len(stamps)
            if not final:
                count -= min(_LOOKAHEAD_STAMPS, count - count // 2)
                self._next_s = times[count]
            return times[:count], np.zeros(len(stamps), bool)
        unwrapped, wraps, restarts = self._unwrap(stamps)
        starts = np.flatnonzero(np.diff(unwrapped, prepend=-np.inf) > 0)
        longest_run = np.diff(starts, append=len(stamps)).max()
        if longest_run > MAX_REPEATS or (final and len(starts) == 1 and longest_run > 1):
            raise InputError(f"the time stands still at {stamps[0]:g}; {_REMEDY}")
        times = _respace(unwrapped, starts, self._next_s) if len(starts) > 1 else unwrapped
        count = len(stamps)
        if not final:
            count = starts[max(len(starts) // 2, len(starts) - _LOOKAHEAD_STAMPS)]
            if count:
                self._offset_s = unwrapped[count] - stamps[count]
                self._next_s = times[count]
        # The step to the first unsettled sample is not seen again, so it counts now.
        self.events["wrapped"] += int(wraps[: count + 1].sum())
        self.events["restarted"] += int(restarts[: count + 1].sum())
        self.events["respaced"] += int(np.count_nonzero(times[:count] != unwrapped[:count]))
        return times[:count], restarts

    def _unwrap(
        self, stamps: FloatArray
    ) -> tuple[FloatArray, NDArray[np.bool_], NDArray[np.bool_]]:
        steps = np.diff(stamps, prepend=stamps[0])
        wraps, restarts = np.zeros((2, len(stamps)), bool)
        back = np.flatnonzero(steps < 0)
        if not len(back):
            return stamps + self._offset_s, wraps, restarts
        forward = steps[steps > 0]
        if len(back) > len(forward):
            raise InputError("the time runs backward; sort the rows with the oldest first")
        usual = np.median(forward)
        # A wrap is a step back that some period turns into an ordinary step forward.
        mended = steps[back, None] + self._periods_s
        mended = np.where(mended > 0, mended, np.inf).min(axis=1)
        wraps[back] = mended <= 4 * usual
        restarts[back] = ~wraps[back]
        corrections = np.zeros(len(stamps))
        corrections[back] = np.where(wraps[back], mended, 10 * usual) - steps[back]
        return stamps + (self._offset_s + np.cumsum(corrections)), wraps, restarts


def _is_steady(stamps: FloatArray) -> bool:
    """Whether the stamps rise in steps so even that there is nothing to mend."""
    if len(stamps) < 2:
        return False
    steps = stamps[1:] - stamps[:-1]
    shortest = steps.min()
    return bool(steps.max() - shortest < _FINEST_ROUNDING * shortest)


def strays(stamps: FloatArray) -> NDArray[np.bool_]:
    """The stamps that are missing, or out of line with two neighbours that agree."""
    stray = ~(abs(stamps) < _LATEST_S)
    if stray.any() and np.isfinite(stamps[stray]).sum() > len(stamps) / 2:
        raise InputError(
            f"the time reads {np.nanmedian(stamps):g}, which is not in seconds; "
            "state its scale, as in --map t=COLUMN/1000 for milliseconds"
        )
    before, middle, after = stamps[:-2], stamps[1:-1], stamps[2:]
    stray[1:-1] |= (before <= after) & ((middle < before) | (middle > after))
    return stray


def _respace(stamps: FloatArray, starts: NDArray[np.intp], first_s: float | None) -> FloatArray:
    """Spread repeated stamps, and take the rounding out of those of a steady clock.

    A stamp is closest to the truth where it changes. These knots are joined by lines, and the
    knots that stray from a longer line by no more than rounding explains are passed over.
    """
    times = stamps[starts]
    steps = np.diff(times)
    repeats = len(starts) < len(stamps)
    resolution = np.median(steps) if len(starts) < 0.95 * len(stamps) else _rounding(steps)
    if not repeats and not resolution:
        return stamps
    lengths = np.diff(starts, append=len(stamps))
    pauses = steps > 1.5 * np.quantile(steps, 0.9, method="lower")
    # The first run of equal stamps, and one after a pause, may have lost its beginning.
    opening = np.append(True, pauses)
    closing = np.append(pauses, True)
    inner = ~(opening | closing)
    paced = inner if inner.any() else np.append(~pauses, False)
    period = steps[paced[:-1]].sum() / lengths[paced].sum()

    late = np.flatnonzero(opening & ~closing)
    times[late] = np.maximum(times[late], times[late + 1] - lengths[late] * period)
    if first_s is not None and first_s < times[1]:
        times[0] = first_s
    ends = np.flatnonzero(closing & (lengths > 1))
    room = np.append(np.diff(times), np.inf)[ends] / lengths[ends]
    end_times = times[ends] + (lengths[ends] - 1) * np.minimum(period, room)
    knots = np.insert(starts, ends + 1, starts[ends] + lengths[ends] - 1)
    times = np.insert(times, ends + 1, end_times)

    kept = np.insert(opening | closing, ends + 1, True)
    kept = _simplify(knots, times, kept, min(period, resolution))
    return np.interp(np.arange(len(stamps)), knots[kept], times[kept])


def _rounding(steps: FloatArray) -> float:
    """The resolution to which a steady clock was rounded; 0 for exact or irregular stamps.

    Rounding leaves two sizes of step, and, unlike lost samples, does not add up over many steps.
    """
    span = 32
    sample = steps[:4096]
    if len(sample) < 2 * span:
        return 0.0
    short, long = np.quantile(sample, (0.05, 0.95), method="nearest")
    resolution = float(long - short)
    if resolution < _FINEST_ROUNDING * short:
        return 0.0
    two_sizes = np.minimum(abs(sample - short), abs(sample - long)) < 0.05 * resolution
    sums = np.convolve(sample, np.ones(span), "valid")
    spread = np.ptp(np.quantile(sums, (0.1, 0.9)))
    return resolution if two_sizes.mean() > 0.9 and spread < 1.1 * resolution else 0.0


def _simplify(
    knots: NDArray[np.intp], times: FloatArray, kept: NDArray[np.bool_], tolerance: float
) -> NDArray[np.bool_]:
    """Halve every line between `kept` knots until all knots lie within `tolerance` of theirs."""
    if not tolerance:
        return np.ones(len(knots), bool)
    while True:
        anchors = np.flatnonzero(kept)
        error = abs(np.interp(knots, knots[anchors], times[anchors]) - times)
        failing = (np.maximum.reduceat(error, anchors[:-1]) > tolerance) & (np.diff(anchors) > 1)
        if not failing.any():
            return kept
        kept[(anchors[:-1] + anchors[1:])[failing] // 2] = True
