"""Reads each fast window's residuals against the baseline, as the size of a short."""

from typing import NamedTuple

import numpy as np

from fluxwatch_plugins.extractors.gfrf.imbalance import FOLDED_SPREAD, ImbalanceBaseline, Residuals
from fluxwatch_plugins.extractors.gfrf.records import Records, Timing

_SENSOR_DRIFT = 0.0005
"""The negative-sequence current that ageing and warming sensors may add, per unit of current."""
_RIPPLE_MIRROR = 1.5
"""The load current may make a wavering angle this much stronger at the order +2 than at -2."""


class Reading(NamedTuple):
    """One fast window. Sizes are those of `imbalance`."""

    t: float
    resolved: bool
    usable: bool
    short: complex
    mirror: float
    """The size of the same residual at the order +2."""
    tone: float
    """What a folded tone may add to `short`: the part of `mirror` that no current accounts for,
    or all of `short` where it fits the healthy motor at an alias frequency."""
    error: float
    """From noise, which averages out."""
    bias: float
    """From the baseline and from slow drift, which does not."""
    folded: float
    """From harmonics that the sample rate folds onto the negative sequence at this speed."""
    transient: float
    """The power in `short` that a passing disturbance accounts for."""
    harmonic: float
    """How far the order +2 exceeds -2, with no disturbance to explain it, in variances."""
    gain_pattern: complex
    """How `short` would vary if a current sensor's gain were off."""
    speed: float
    """Per unit, signed."""


READING = np.dtype(list(Reading.__annotations__.items()))


class ImbalanceReader:
    def __init__(self, baseline: ImbalanceBaseline) -> None:
        self._baseline = baseline
        self._mean, self._covariance = baseline.arrays()

    def read(self, found: Residuals, timing: Timing) -> Records:
        baseline, columns = self._baseline, found.regressors
        change = found.voltage - columns @ self._mean
        size = np.abs(found.impedance)
        fewer_samples = max(
            1.0, baseline.samples_per_window * timing.period_s / timing.fast_window_s
        )
        noise = (baseline.noise[0] + baseline.noise[1] * size**2) * fewer_samples
        unknown = ((columns @ self._covariance) * columns.conj()).sum(axis=1).real
        drift = _SENSOR_DRIFT * size * np.abs(found.fundamental_current)
        to_short = -2 / (found.impedance * found.fundamental_voltage.conj() + 1e-9)
        gain = np.abs(to_short)
        readings = np.empty(len(size), READING)
        readings["t"], readings["resolved"], readings["usable"] = (
            found.t,
            found.resolved,
            found.usable,
        )
        readings["short"] = change[:, 0] * to_short
        # A glitch or a step spreads over all orders. A real short may reach +2, but not -1.
        mirror_power, drop_power = np.abs(change[:, 1]) ** 2, found.mirror_drop**2
        mirror = mirror_power - baseline.beside[0] * noise
        direct = found.direct**2 - baseline.beside[1] * noise
        readings["transient"] = (
            np.maximum(np.where(found.orders_apart, np.minimum(mirror, direct), mirror), 0)
            * gain**2
        )
        # A ripple that is in the voltage and not in the current is the controller's, folded down.
        readings["mirror"] = np.sqrt(mirror_power) * gain
        in_current = drop_power > mirror_power / 2
        tone = np.sqrt(np.maximum(mirror_power - drop_power - noise, 0)) - found.mirror_doubt
        tone = np.where(found.aliased, np.abs(change[:, 0]), np.maximum(tone, 0) * ~in_current)
        readings["tone"] = tone * gain
        # An encoder's ripple shows at both orders, so only what exceeds that counts.
        third = (
            mirror - (_RIPPLE_MIRROR * np.abs(change[:, 0])) ** 2 - 4 * np.maximum(direct, 0)
        ) / (baseline.beside[0] * noise + found.doubt + found.folded)
        readings["harmonic"] = np.maximum(third, 0) * (found.orders_apart & in_current)
        readings["error"] = np.sqrt(noise + found.doubt) * gain
        readings["bias"] = np.sqrt(np.abs(unknown) + drift**2) * gain
        readings["folded"] = FOLDED_SPREAD * np.sqrt(found.folded) * gain
        readings["gain_pattern"], readings["speed"] = columns[:, 0] * to_short, found.speed
        return readings
