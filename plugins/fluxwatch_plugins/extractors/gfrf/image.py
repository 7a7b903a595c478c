"""The CNN's input: the second-order GFRF against the motor's own baseline.

Both axes are logarithmic and anchored at the motor's mechanical and electrical corners, so the
same change of a parameter gives the same picture on every motor. Friction shows where both
frequencies lie below the mechanical corner, resistance below the electrical one, flux everywhere.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fluxwatch.api import Contract, FloatArray
from fluxwatch_plugins.extractors.gfrf.response import MotorParameters, Spectrum, second_order

CHANNELS = (
    "magnitude against the baseline",
    "phase against the baseline",
    "magnitude that normal heat explains",
    "uncertainty of the magnitude",
    "negative-sequence response",
    "uncertainty of the negative sequence",
)
SIZE = 12
CONTRACT = Contract("gfrf", 1, (len(CHANNELS), SIZE, SIZE))

_BASELINE = MotorParameters(1000.0, 1.0, 1.0, 1.0, 1.0, 1.0)
_S = 1j * np.geomspace(0.1, 1e4, SIZE)
_GAIN = 5.0


class Findings(NamedTuple):
    """What an image is drawn from. Ratios are to the baseline at its working temperature."""

    resistance: float = 1.0
    flux: float = 1.0
    friction: float = 1.0
    warm_up: float = 1.0
    """The resistance ratio that normal warming may still add."""
    hot_flux: float = 1.0
    """The lowest flux ratio that heat explains."""
    resistance_error: float = 0.2
    flux_error: float = 0.08
    friction_error: float = 2.0
    short: float = 0.0
    short_error: float = 0.1


_RATIOS, _ERRORS = slice(0, 3), slice(5, 8)
_LOWEST = np.array(Findings(0.5, 0.5, 0.3, 1.0, 0.5, 0.004, 0.001, 0.03, 0.0, 1e-4))
_HIGHEST = np.array(Findings(2.5, 1.3, 8.0, 1.5, 1.0, 0.2, 0.08, 2.0, 1.0, 0.1))


def _relative(
    resistance: FloatArray | float, flux: FloatArray | float, friction: FloatArray | float
) -> Spectrum:
    motor = replace(
        _BASELINE, resistance_ohm=1000.0 * resistance, flux_wb=flux, friction_nm_s=friction
    )
    return np.asarray(second_order(motor, _S[:, None], _S) / _REFERENCE)


_REFERENCE = second_order(_BASELINE, _S[:, None], _S)
_PER_RESISTANCE = np.log(np.abs(_relative(1.01, 1.0, 1.0))) / 0.01
_PER_FRICTION = np.log(np.abs(_relative(1.0, 1.0, 1.01))) / 0.01


def draw(findings: FloatArray) -> NDArray[np.float32]:
    """Images `[window, channel, row, column]` from rows of `Findings`."""
    drawn = findings.clip(_LOWEST, _HIGHEST)
    # A value too vague for the scale fades, or its wildness would sway the other faults' scores.
    fade = np.minimum(drawn[:, _ERRORS] / (findings[:, _ERRORS] + 1e-12), 1) ** 2
    drawn[:, _RATIOS] = 1 + (drawn[:, _RATIOS] - 1) * fade
    found = Findings(*drawn.T[:, :, None, None])
    images = np.empty((len(findings), *CONTRACT.shape), np.float32)
    response = _relative(found.resistance, found.flux, found.friction)
    images[:, 0] = _GAIN * np.log(np.abs(response))
    images[:, 1] = _GAIN * np.angle(response)
    images[:, 2] = _GAIN * np.log(np.abs(_relative(found.warm_up, found.hot_flux, 1.0)))
    variance = (2 * found.flux_error) ** 2 + (_PER_RESISTANCE * found.resistance_error) ** 2
    images[:, 3] = 0.5 * np.log((variance + (_PER_FRICTION * found.friction_error) ** 2) / 0.05**2)
    _draw_imbalance(images, findings[:, -2], findings[:, -1])
    return images


def draw_fast(short: FloatArray, error: FloatArray) -> NDArray[np.float32]:
    """Images of windows too brief to say anything but what they say about the imbalance."""
    images = np.repeat(_UNINFORMED, len(short), axis=0)
    _draw_imbalance(images, short, error)
    return images


def _draw_imbalance(images: NDArray[np.float32], short: FloatArray, error: FloatArray) -> None:
    images[:, 4] = np.arcsinh(np.minimum(short, _HIGHEST[-2]) / 0.003)[:, None, None]
    images[:, 5] = np.log(np.minimum(error + _LOWEST[-1], _HIGHEST[-1]) / 0.002)[:, None, None]


_UNINFORMED = draw(np.array([Findings()]))
