"""Sample times for a drive that sends none."""

from collections import deque

import numpy as np

_FIRST_MEASUREMENT_S = 2.0
_LATER_MEASUREMENT_S = 10.0  # long enough to outweigh the backlog that may follow a pause
_POINT_SPACING_S = 0.1
_POINTS = 300
_PAUSE_S = 0.5
_PAUSE_ARRIVALS = 4


class ArrivalClock:
    """Measures the sample period from arrivals that come late and in bursts.

    Each arrival gives a point (samples so far, time). The period is the median slope between
    points that lie half the history apart, so a minority of late arrivals does not move it.
    """

    def __init__(self, rate_hz: float | None = None) -> None:
        self.period_s = 1 / rate_hz if rate_hz else None
        """None until it has been measured, unless the rate was given."""
        self._measuring = rate_hz is None
        self._points: deque[tuple[int, float]] = deque(maxlen=_POINTS)
        self._waits: deque[float] = deque(maxlen=32)
        self._span_needed_s = _FIRST_MEASUREMENT_S
        self._samples = 0
        self._last_arrival: float | None = None

    def arrive(self, samples: int, now: float) -> bool:
        """Note `samples` more at `now`, in seconds. True if the drive paused before them."""
        paused = False
        if self._last_arrival is not None:
            wait = now - self._last_arrival
            paused = wait > _PAUSE_S and self._is_unusual(wait)
            self._waits.append(wait)
        self._last_arrival = now
        self._samples += samples
        if paused:
            self.interrupt()
        if self._measuring and (not self._points or now - self._points[-1][1] >= _POINT_SPACING_S):
            self._points.append((self._samples, now))
            self._measure()
        return paused

    def interrupt(self) -> None:
        """An unknown number of samples was lost. The period holds until it is measured anew."""
        self._points.clear()
        if self.period_s is not None:
            self._span_needed_s = _LATER_MEASUREMENT_S

    def _is_unusual(self, wait: float) -> bool:
        return not self._waits or wait > _PAUSE_ARRIVALS * float(np.median(self._waits))

    def _measure(self) -> None:
        half = len(self._points) // 2
        if half < 2 or self._points[-1][1] - self._points[0][1] < self._span_needed_s:
            return
        points = np.array(self._points)
        samples, seconds = (points[-half:] - points[:half]).T
        self.period_s = float(np.median(seconds / samples))
