"""Keeps noise from passing for information.

At a steady operating point the current still jitters, and the controller answers that jitter with
voltage. A fit would read the controller's gain as the winding's resistance. So, for the purpose of
telling coefficients apart, a row counts as the same operating point as the one before it until
current or speed has moved well beyond its noise.
"""

import numpy as np

from fluxwatch.api import ComplexArray
from fluxwatch_plugins.extractors.gfrf.electrical import ANGLE, RESISTANCE, Bands, Equations

_DEVIATIONS = 5.0


def measure_bands(found: Equations) -> Bands:
    def noise(signal: np.ndarray) -> float:
        # The quietest quarter of the second differences is noise even on a busy duty.
        bends = np.abs(np.diff(signal[found.running], 2))
        return float(np.quantile(bends, 0.25)) / 0.78

    current = max(noise(found.current.real), noise(found.current.imag))
    return Bands(
        current=min(max(_DEVIATIONS * current, 0.02), 0.15),
        speed=min(max(_DEVIATIONS * noise(found.speed), 0.005), 0.03),
    )


class Deadband:
    def __init__(self, bands: Bands) -> None:
        self._bands = bands
        self._anchor: ComplexArray | None = None

    def hold(self, columns: ComplexArray) -> ComplexArray:
        """`columns`, with each row that has not moved replaced by the row where it settled."""
        table = np.concatenate(
            (columns, columns[:1] if self._anchor is None else self._anchor[None])
        )
        currents, speeds = table[:, RESISTANCE].tolist(), table[:, ANGLE].real.tolist()
        current_band, speed_band = self._bands.current, self._bands.speed
        anchor, anchors = -1, []
        for row in range(len(columns)):
            if (
                abs(currents[row] - currents[anchor]) > current_band
                or abs(speeds[row] - speeds[anchor]) > speed_band
            ):
                anchor = row
            anchors.append(anchor)
        self._anchor = table[anchor]
        return table[anchors]
