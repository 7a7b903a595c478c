"""The history of one fault's severity, and when it will reach its critical level."""

import math

import msgspec
import numpy as np

from fluxwatch.diagnosis.results import Forecast
from fluxwatch.signals import FloatArray

_FIRST_BUCKET_S = 120.0
_WIDEST_BUCKET_S = 86_400.0
_MAX_BUCKETS = 96
_MIN_BUCKETS = 12
_FITTED_BUCKETS = 48
_Z_90 = 1.8  # Student's t for a 90% interval, at the fewest buckets that are fitted
_BIAS = 0.025
"""The share by which a severity may be off for good, which no averaging removes."""
_LONGEST_REACH = 10.0
"""No forecast reaches further than this many times the history that it rests on."""


class Trend(msgspec.Struct):
    """Mean severity per bucket of time. Buckets widen as the history grows."""

    bucket_s: float = _FIRST_BUCKET_S
    buckets: list[tuple[float, float, int]] = []
    """The sum of times, the sum of severities, and their count."""

    def add(self, time: float, severity: float) -> None:
        if self.buckets:
            times, total, count = self.buckets[-1]
            if times / count // self.bucket_s == time // self.bucket_s:
                self.buckets[-1] = (times + time, total + severity, count + 1)
                return
        self.buckets.append((time, severity, 1))
        if len(self.buckets) > _MAX_BUCKETS:
            self._thin()

    def _thin(self) -> None:
        if self.bucket_s >= _WIDEST_BUCKET_S:
            del self.buckets[0]
            return
        self.bucket_s *= 2
        merged: dict[float, tuple[float, float, int]] = {}
        for times, total, count in self.buckets:
            key = times / count // self.bucket_s
            old = merged.get(key, (0.0, 0.0, 0))
            merged[key] = (old[0] + times, old[1] + total, old[2] + count)
        self.buckets = list(merged.values())

    def forecast(self, now: float, critical: float) -> Forecast | None:
        """None unless the severity rises steadily and is still below `critical`."""
        if len(self.buckets) < _MIN_BUCKETS:
            return None
        times, totals, counts = np.array(self.buckets[-_FITTED_BUCKETS:]).T
        hours, severity = (times / counts - now) / 3600, totals / counts
        level, level_error, slope, slope_error = _line(hours, severity)
        half = len(hours) // 2
        _, _, early, early_error = _line(hours[:half], severity[:half])
        _, _, late, late_error = _line(hours[half:], severity[half:])
        # A step or a warm-up that levels off rises in one half only.
        steady = early > 2 * early_error and late > 2 * late_error and late > early / 2
        if not steady or slope < 6 * slope_error or level >= critical:
            return None
        bend = max(0.0, abs(late - early) - math.hypot(early_error, late_error))
        slope_reach = _Z_90 * math.hypot(slope_error, bend, _BIAS * slope)
        margin, level_reach = critical - level, _Z_90 * math.hypot(level_error, _BIAS * critical)
        if slope_reach >= slope or margin / slope > _LONGEST_REACH * -hours[0]:
            return None
        return Forecast(
            hours=margin / slope,
            earliest_hours=max(0.0, margin - level_reach) / (slope + slope_reach),
            latest_hours=(margin + level_reach) / (slope - slope_reach),
        )


def _line(x: FloatArray, y: FloatArray) -> tuple[float, float, float, float]:
    """The level at x = 0 and the slope, each followed by its standard error."""
    centred = x - x.mean()
    spread = centred @ centred
    slope = centred @ y / spread
    residual = y - y.mean() - slope * centred
    power = residual @ residual + 1e-18
    # Neighbouring buckets share their errors, so they count for less than their number.
    correlation = min(max(residual[1:] @ residual[:-1] / power, 0.0), 0.9)
    variance = power / (len(x) - 2) * (1 + correlation) / (1 - correlation)
    level_variance = variance * (1 / len(x) + x.mean() ** 2 / spread)
    level = y.mean() - slope * x.mean()
    return float(level), math.sqrt(level_variance), float(slope), math.sqrt(variance / spread)
