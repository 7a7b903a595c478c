"""The unexplained voltage that repeats once per turn of the shaft."""

import math
from dataclasses import dataclass

import numpy as np

from fluxwatch.api import FloatArray
from fluxwatch_plugins.extractors.gfrf.electrical import (
    DYNAMIC,
    NAMES,
    RIPPLE_ORDERS,
    Equations,
    ripple_beats,
)
from fluxwatch_plugins.extractors.gfrf.records import Records, longest_run

_LD_TRANSIENT = NAMES.index(DYNAMIC[0])
_NOISE_PEAK = 16.0
MIN_BINS = 32
_MIN_TURNS, _MAX_TURNS_PER_BIN = 6, 0.8
_USUAL_POLE_PAIRS = np.arange(2, 9)
"""With one pair, a turn of the shaft has the order of a sensor's offset."""
_ORDERS = np.array([1.0, -1.0, 0.6, -0.6, 1.4, -1.4])
"""A step or a glitch raises the orders beside the first as much as the first itself."""
_HARMONIC_SIZES = 0.04 * (6 / RIPPLE_ORDERS) ** 2
_TAPER_WIDTH = 1.5
"""Tones that differ by fewer cycles than this in a slice cannot be told apart."""


@dataclass(frozen=True, slots=True)
class Ripple:
    shaft_per_speed: float
    size: float
    """Against the back-EMF."""
    speed: float
    """Per unit, unsigned."""
    folded: float
    """How much of `size` may be an inverter harmonic that the sample rate folds onto it."""


def shaft_ripples(
    bins: Records,
    found: Equations,
    coefficients: FloatArray,
    shaft_per_speed: float | None,
    top_speed: float,
    period_s: float,
) -> list[Ripple]:
    """Where only the electrical speed is known, there is one for each usual count of poles."""
    steps_s = np.diff(bins["t"])
    speed = (bins["speed"][1:] + bins["speed"][:-1]) / 2
    start, stop = longest_run((np.abs(speed) > 0.25 * top_speed) & (bins["age"][1:] > 0))
    if stop - start < MIN_BINS:
        return []
    turns = (speed * steps_s)[start:stop] / math.tau
    shafts = np.array([shaft_per_speed]) if shaft_per_speed else 1 / _USUAL_POLE_PAIRS
    shafts = shafts[
        (shafts * abs(turns.sum()) >= _MIN_TURNS)
        & (shafts * np.abs(turns).max() <= _MAX_TURNS_PER_BIN)
    ]
    if not len(shafts):
        return []
    left = found.bin_voltage - found.bin_columns @ coefficients[:_LD_TRANSIENT]
    inductive = coefficients[_LD_TRANSIENT + 1] * np.diff(found.bin_current) / steps_s
    left = ((left[1:] + left[:-1]) / 2 - inductive)[start:stop]
    taper = np.hanning(len(left))
    left = taper * (left - taper @ left / taper.sum())
    orders = np.exp(1j * math.tau * np.outer(shafts, _ORDERS)[..., None] * np.cumsum(turns))
    power = np.abs(orders @ left) ** 2
    tone = power[:, :2].sum(axis=1)
    # Four orders are a poor gauge of noise, so all that is left beside the tone gauges it too.
    noise = np.vdot(left, left).real - tone * (taper @ taper) / taper.sum() ** 2
    tone -= np.maximum(2 * power[:, 2:].sum(axis=1), _NOISE_PEAK * noise)
    mean_speed = float(np.abs(speed[start:stop]).mean()) / top_speed
    sizes = np.sqrt(tone.clip(0)) / (taper.sum() * mean_speed)
    samples = steps_s[start:stop].sum() / period_s
    folded = _folded(shafts * abs(turns.sum()), bins["cycles"][start:stop].mean(), samples)
    return [
        Ripple(shaft, size, mean_speed, bound / mean_speed)
        for shaft, size, bound in zip(shafts.tolist(), sizes.tolist(), folded.tolist(), strict=True)
    ]


def _folded(shaft_turns: FloatArray, cycles_per_sample: float, samples: float) -> FloatArray:
    """The most voltage, per unit, from harmonics that beat about once in each turn."""
    apart = (shaft_turns[:, None] - ripple_beats(cycles_per_sample, samples)) / _TAPER_WIDTH
    return np.asarray(1 / (1 + apart**6) @ _HARMONIC_SIZES)
