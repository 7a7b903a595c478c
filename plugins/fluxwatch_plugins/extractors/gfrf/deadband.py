"""Keeps noise from passing for information.

At a steady operating point the current still jitters, and the controller answers that jitter with
voltage. A fit would read the controller's gain as the winding's resistance. So, for the purpose of
telling coefficients apart, a row counts as the same operating point as the one before it until
current or speed has moved well beyond its noise. Where they do move, the pull that their noise may
have on the fit goes into its uncertainty.
"""

import math

import numpy as np

from fluxwatch.api import ComplexArray, FloatArray
from fluxwatch_plugins.extractors.gfrf.electrical import (
    ANGLE,
    FLUX,
    NAMES,
    RESISTANCE,
    Equations,
    Jitter,
    Noise,
)

_DEVIATIONS = 5.0
_SETTLED_ROWS = 60
_CORRELATION = 0.5
"""Between the noise of a signal and that of the equation."""


def measure_jitter(found: Equations) -> Jitter:
    def noise(signal: FloatArray) -> float:
        # The quietest quarter of the second differences is noise even on a busy duty.
        bends = np.abs(np.diff(signal[found.running], 2))
        return float(np.quantile(bends, 0.25)) / 0.78

    current = max(noise(found.current.real), noise(found.current.imag))
    return Jitter(min(current, 0.03), min(noise(found.speed), 0.006))


class Deadband:
    def __init__(self, jitter: Jitter) -> None:
        self._jitter = jitter
        self._anchor = (complex(math.inf), math.inf)
        """The current and speed at which the newest operating point began."""
        self._mean: ComplexArray | float = 0.0
        self._count = self._moved = 0

    def hold(self, columns: ComplexArray) -> ComplexArray:
        """`columns`, with each row replaced by the mean of its operating point.

        Its first row would not do: that is still in a transient, which a fit would see as lasting.
        """
        starts = self._starts(columns)
        goes_on, self._moved = starts[:1] != [0], len(starts)
        edges = np.array([0] * goes_on + starts + [len(columns)])
        counts = edges[1:] - edges[:-1]
        means, count = np.add.reduceat(columns, edges[:-1]) / counts[:, None], int(counts[-1])
        if goes_on:
            # Once settled the mean stands, or a slow drift would pass for information.
            share = counts[0] / (counts[0] + self._count) * (self._count < _SETTLED_ROWS)
            means[0] = share * means[0] + (1 - share) * self._mean
        self._mean, self._count = means[-1], count if starts else self._count + count
        return np.repeat(means, counts, axis=0)

    def _starts(self, columns: ComplexArray) -> list[int]:
        """The rows at which a new operating point begins."""
        points = zip(columns[:, RESISTANCE].tolist(), columns[:, ANGLE].real.tolist(), strict=True)
        current_band = max(_DEVIATIONS * self._jitter.current, 0.04)
        speed_band = max(_DEVIATIONS * self._jitter.speed, 0.01)
        (at_current, at_speed), starts = self._anchor, []
        for row, (current, speed) in enumerate(points):
            if abs(current - at_current) > current_band or abs(speed - at_speed) > speed_band:
                at_current, at_speed = current, speed
                starts.append(row)
        self._anchor = at_current, at_speed
        return starts

    def pull(self, noise: Noise, least_jitter: float = 0.0) -> FloatArray:
        """`[coefficient, cause]`: what the last rows' noise may add to the normal equations."""
        pull = np.zeros((len(NAMES), 2))
        pull[RESISTANCE, 0], pull[FLUX, 1] = (
            max(self._jitter.current, least_jitter),
            self._jitter.speed,
        )
        return pull * (_CORRELATION * self._moved / noise.q)
