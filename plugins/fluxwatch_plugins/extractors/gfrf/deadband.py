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
    NAMES,
    RESISTANCE,
    Alignment,
    Equations,
    Jitter,
    Noise,
    static_columns,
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
        self._moved = np.empty((0, len(NAMES)), complex)

    def hold(self, columns: ComplexArray) -> ComplexArray:
        """`columns`, with each row that has not moved replaced by the row where it settled."""
        table = np.concatenate(
            (columns, columns[:1] if self._anchor is None else self._anchor[None])
        )
        currents, speeds = table[:, RESISTANCE].tolist(), table[:, ANGLE].real.tolist()
        current_band = max(_DEVIATIONS * self._jitter.current, 0.02)
        speed_band = max(_DEVIATIONS * self._jitter.speed, 0.005)
        anchor, anchors, moved = -1, [], []
        for row in range(len(columns)):
            if (
                abs(currents[row] - currents[anchor]) > current_band
                or abs(speeds[row] - speeds[anchor]) > speed_band
            ):
                anchor = row
                moved.append(row)
            anchors.append(anchor)
        self._anchor, self._moved = table[anchor], table[moved]
        return table[anchors]

    def pull(self, alignment: Alignment, noise: Noise) -> FloatArray:
        """`[coefficient, cause]`: what noise in the rows last held may add to the normal equations."""
        current, speed = self._moved[:, RESISTANCE], self._moved[:, ANGLE].real
        step_i, step_w = self._jitter.current, self._jitter.speed
        nudged = static_columns(
            (current + np.array([[0], [step_i], [1j * step_i], [0]])).ravel(),
            (speed + np.array([[0], [0], [0], [step_w]])).ravel(),
            alignment,
        )
        sums = nudged.reshape(4, len(speed), nudged.shape[1]).sum(axis=1)
        moved = _CORRELATION * (sums[1:] - sums[0]).T
        pull = np.zeros((len(NAMES), 6))
        pull[: len(moved), :3] = moved.imag / noise.q
        pull[: len(moved), 3:] = moved.real / noise.d * (alignment.reference == "angle")
        return pull
