"""One estimate of a short from a few seconds of fast windows."""

import math
from dataclasses import dataclass

import numpy as np

from fluxwatch.api import ComplexArray, FloatArray
from fluxwatch_plugins.extractors.gfrf.imbalance import FOLDED_SPREAD
from fluxwatch_plugins.extractors.gfrf.records import Records

MIN_WINDOWS = 8
LIKELY_DEVIATIONS = 3.0
_OVERLAP_EXCESS = 1.5
"""Windows overlap, so their mean has this much more variance than if they did not."""
_VARIED_SPEED = 0.01
_FOLDED_SHARE, _FOLDED_POWER_SHARE = 0.2, 0.3
"""What is left of folded harmonics over several speeds, in a mean and in the lasting power."""
_MIRROR_NOISE, _TONE_SHARE, _GREATEST_TONE_DOUBT = 2.0, 0.25, 0.0025


@dataclass(frozen=True, slots=True)
class Imbalance:
    size: float
    error: float
    lead_rad: float | None = None
    """The phase of the short's admittance, if it is known."""
    direction: float = 1.0
    follows_current: bool = False
    """It grew with the current and not with the voltage, as a sensor's gain error does."""

    @property
    def deviations(self) -> float:
        return self.size / self.error

    @property
    def likely(self) -> bool:
        return self.deviations > LIKELY_DEVIATIONS


def pool(readings: Records, persistence: float | None) -> Imbalance | None:
    """`persistence` is the healthy motor's, if the phase of the imbalance is unknown."""
    readings = readings[readings["usable"]]
    if len(readings) < MIN_WINDOWS:
        return None
    short, speed, noises = readings["short"], readings["speed"], readings["error"] ** 2
    # A folded harmonic turns, so a mean loses it. In the lasting power it counts in full.
    folded_sizes = readings["folded"] / (1.0 if persistence is None else FOLDED_SPREAD)
    lasting = readings["bias"] ** 2 + folded_sizes**2
    weights = 1 / (noises + lasting + readings["transient"] + readings["tone"] ** 2)
    weights /= weights.sum()
    noise, mean_speed = float(weights**2 @ noises) * _OVERLAP_EXCESS, float(weights @ speed)
    varied = _spread(speed, weights * folded_sizes) > _VARIED_SPEED
    share = _FOLDED_SHARE if persistence is None else _FOLDED_POWER_SHARE
    folded = float(weights @ folded_sizes) * (share if varied else 1)
    bias = math.hypot(weights @ readings["bias"], folded, _encoder_doubt(readings, weights))
    if persistence is not None:
        power, doubt = lasting_power(short, weights, noises)
        natural = persistence * float(weights @ noises)
        return Imbalance(
            math.sqrt(max(power - natural, 0)), math.sqrt((doubt + natural) / 4 + noise + bias**2)
        )
    mean = complex(weights @ short)
    strays = np.abs(short - mean) ** 2
    error = math.sqrt(max(noise, float(weights**2 @ strays) * _OVERLAP_EXCESS) + bias**2)
    follows_current = abs(mean) > 4 * error and (
        _misfit_as_gain(short, readings["gain_pattern"], weights) < 0.4 * float(weights @ strays)
    )
    # The loop's inductance turns the admittance one way or the other, with the direction.
    direction = math.copysign(1, mean_speed)
    return Imbalance(abs(mean), error, float(np.angle(mean)), direction, follows_current)


def _encoder_doubt(readings: Records, weights: FloatArray) -> float:
    """While the speed holds, an encoder's tone may rest on the orders -2 and +2 together."""
    if _spread(readings["speed"], weights) > _VARIED_SPEED:
        return 0.0
    beyond_noise = weights @ (readings["mirror"] ** 2 - _MIRROR_NOISE * readings["error"] ** 2)
    return min(_TONE_SHARE * math.sqrt(max(beyond_noise, 0.0)), _GREATEST_TONE_DOUBT)


def lasting_power(
    phasors: ComplexArray, weights: FloatArray, noises: FloatArray
) -> tuple[float, float]:
    """The power that carries over between windows that do not overlap, and its error.

    Noise does not carry over, and a slow drift of the frame's angle does no harm.
    """
    pairs = np.sqrt(weights[2:] * weights[:-2])
    pairs /= pairs.sum()
    products = phasors[2:] * phasors[:-2].conj()
    variances = np.maximum(products.imag**2, noises[2:] * noises[:-2] / 2)
    return abs(complex(pairs @ products)), math.sqrt(_OVERLAP_EXCESS * (pairs**2 @ variances))


def _spread(values: FloatArray, weights: FloatArray) -> float:
    weights = weights / (weights.sum() + 1e-30)
    return math.sqrt(weights @ (values - weights @ values) ** 2)


def _misfit_as_gain(short: ComplexArray, pattern: ComplexArray, weights: FloatArray) -> float:
    gain_error = (weights @ (short * pattern.conj())) / (weights @ np.abs(pattern) ** 2 + 1e-12)
    return float(weights @ np.abs(short - gain_error * pattern) ** 2)
