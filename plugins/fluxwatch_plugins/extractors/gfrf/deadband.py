"""Keeps noise from passing for information.

At a steady operating point the current still jitters, and the controller answers that jitter with
voltage. A fit would read the controller's gain as the winding's resistance. So, for the purpose of
telling coefficients apart, a row counts as the same operating point as the one before it until
current or speed has moved well beyond its noise. Where they do move, the pull that their noise may
have on the fit goes into its uncertainty.
"""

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
        self._anchor: ComplexArray | None = None
        self._moved = 0

    def hold(self, columns: ComplexArray) -> ComplexArray:
        """`columns`, with each row that has not moved replaced by the row where it settled."""
        table = np.concatenate(
            (columns, columns[:1] if self._anchor is None else self._anchor[None])
        )
        currents, speeds = table[:, RESISTANCE].tolist(), table[:, ANGLE].real.tolist()
        current_band = max(_DEVIATIONS * self._jitter.current, 0.04)
        speed_band = max(_DEVIATIONS * self._jitter.speed, 0.01)
        anchor, anchors, self._moved = -1, [], 0
        for row in range(len(columns)):
            if (
                abs(currents[row] - currents[anchor]) > current_band
                or abs(speeds[row] - speeds[anchor]) > speed_band
            ):
                anchor = row
                self._moved += 1
            anchors.append(anchor)
        self._anchor = table[anchor]
        return table[anchors]

    def pull(self, noise: Noise, least_jitter: float = 0.0) -> FloatArray:
        """`[coefficient, cause]`: what the last rows' noise may add to the normal equations."""
        pull = np.zeros((len(NAMES), 2))
        pull[RESISTANCE, 0], pull[FLUX, 1] = (
            max(self._jitter.current, least_jitter),
            self._jitter.speed,
        )
        return pull * (_CORRELATION * self._moved / noise.q)
