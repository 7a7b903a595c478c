"""The phasors of fast windows, at a few orders.

An order counts turns per electrical revolution in the rotor's frame: 0 is the fundamental, -2 the
negative sequence and -1 a direct current in the stator.
"""

import math
from functools import lru_cache

import numpy as np

from fluxwatch.api import ComplexArray
from fluxwatch_plugins.extractors.gfrf.records import PHASORS, Records

SIGNALS = 5
"""t + j speed, exp(j angle), current, voltage, and the unwrapped angle."""
_MAX_SHAKE_RAD = 0.002
"""More than this is a wild sample of the angle, not an encoder's steps."""
_SHAKE_RAD = 2.2 * math.pi
"""Past this turn in half a window, a change at twice the rotation cannot be real motion."""
_PARABOLA_VARIANCES = np.array([0.024, 0.131])
"""Of x² and x over -1 to 1, under the taper."""


def phasors_of(windows: ComplexArray, period_s: float, *, may_shake: bool) -> Records:
    """`windows` is `[window, signal, sample]`."""
    count, _, length = windows.shape
    tapers, parabolas, to_parabola = _window_shapes(length)
    means = windows @ tapers[0]
    flat = windows[:, 2:].reshape(-1, length)
    parabola = flat @ to_parabola
    signals = (flat - parabola @ parabolas).reshape(count, 3, -1)
    tapered = np.empty((count, 4, length), complex)
    np.multiply(signals, tapers[0], out=tapered[:, :3])
    np.multiply(signals[:, 0], tapers[1], out=tapered[:, 3])
    rotor = windows[:, 1]
    square = rotor * rotor
    sums = tapered @ np.array((square, square.conj(), rotor)).transpose(1, 2, 0)
    if may_shake:
        # An encoder's steps shake the frame faster than any rotor can, and pass for imbalance.
        fast = np.abs(parabola[2::3, 1, None, None]) > _SHAKE_RAD
        shake = sums[:, 2:3, :2]
        sums[:, :2, :2] += (
            1j * (fast & (np.abs(shake) < _MAX_SHAKE_RAD)) * means[:, 2:4, None] * shake
        )
    phasors = np.empty(count, PHASORS)
    phasors["t"], phasors["speed"] = windows[:, 0, -1].real, means[:, 0].imag
    phasors["current"][:, 0], phasors["current"][:, 1:] = means[:, 2], sums[:, 0]
    phasors["voltage"][:, 0], phasors["voltage"][:, 1:] = means[:, 3], sums[:, 1]
    phasors["chirp"] = np.abs(parabola[2::3, 0]) * (1.2 / math.pi)
    bends = np.abs(parabola[::3, :2]) ** 2 @ _PARABOLA_VARIANCES
    phasors["swing"] = np.sqrt(bends + 4 * np.abs(sums[:, 0, 2]) ** 2)
    phasors["current_slope"] = sums[:, 3] / -period_s
    return phasors


@lru_cache(maxsize=16)
def _window_shapes(length: int) -> tuple[ComplexArray, ComplexArray, ComplexArray]:
    """A taper and its slope per sample; x², x and 1; and what fits those. Motors share them."""
    position = (np.arange(length) + 0.5) / length
    taper = np.sin(np.pi * position) ** 2
    slope = np.pi * np.sin(2 * np.pi * position) / length
    # Taking a parabola out of each window keeps the fundamental from leaking into other orders.
    parabolas = np.vander(2 * position - 1, 3)
    weighted = parabolas.T * taper
    return (
        (np.array([taper, slope]) / taper.sum()).astype(complex),
        parabolas.T.astype(complex),
        np.linalg.solve(weighted @ parabolas, weighted).T.astype(complex),
    )
