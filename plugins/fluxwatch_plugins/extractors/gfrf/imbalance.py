"""The negative-sequence response, which the symmetric model cannot express and a short creates.

A shorted turn acts as a conductance across one phase. It draws a negative-sequence current in
proportion to the conjugate of the voltage, which the controller hides, so it is read from the
voltage that the healthy model fails to explain. Sizes are given as the current added to the phase
at the top learned voltage, per unit of the top learned current.
"""

import math
from dataclasses import dataclass

import msgspec
import numpy as np
from numpy.typing import NDArray

from fluxwatch.api import ComplexArray, FloatArray
from fluxwatch_plugins.extractors.gfrf.electrical import MIN_SPEED, ElectricalBaseline
from fluxwatch_plugins.extractors.gfrf.records import Records, Timing

_MIN_CYCLES = 2.2
"""Of the negative sequence against the fundamental, in one window."""
_SIXTHS = 6.0 * np.array([k for k in range(-10, 11) if k])
_EMF_HARMONICS = 0.025 * (6 / np.abs(_SIXTHS)) ** 2.5
_HARMONICS = np.append(_SIXTHS, 1.0)
"""Saliency and the controller mirror a sensor's offset to the order +1."""
_MIRRORED_OFFSET = 0.008
_LEAST_DEAD_TIME = 0.03
"""A measured voltage holds the dead time's harmonics too, though the fit finds none."""
FOLDED_SPREAD = 0.4
"""The size of the folded harmonics is a bound. This share of it is their standard deviation."""
_KNOWN_SALIENCY_DOUBT, _UNKNOWN_SALIENCY_DOUBT = 0.15, 0.6
_ALIAS_MISFIT = 0.6
"""Wide, since the voltage's delay is only roughly known and turns it far at that frequency."""
_ORDERS = np.array([-2.0, 2.0])


class ImbalanceBaseline(msgspec.Struct, frozen=True):
    """The healthy motor's own imbalance, at the orders -2 and +2. Complex numbers are pairs."""

    coefficients: list[list[tuple[float, float]]]
    covariance: list[list[tuple[float, float]]]
    noise: tuple[float, float]
    """The variance of a window's residual: a constant, and a part that grows with impedance."""
    beside: tuple[float, float]
    """The most power that a healthy window has at the orders +2 and -1, against that variance."""
    samples_per_window: float
    persistence: float | None
    """Where the phase of the imbalance is unknown, the share of the noise that is not noise but the
    healthy motor's own imbalance. None where windows can be averaged."""
    natural: float
    """The healthy negative-sequence voltage that the model does not explain, per unit."""
    controller_gain: float
    """See `one_sided`."""

    def arrays(self) -> tuple[ComplexArray, ComplexArray]:
        """The coefficients and their covariance."""
        parts = np.array([1, 1j])
        return np.array(self.coefficients) @ parts, np.array(self.covariance) @ parts


@dataclass(frozen=True, slots=True)
class Residuals:
    """Per fast window, per unit, in the rotor's frame."""

    t: FloatArray
    voltage: ComplexArray
    """What the healthy model leaves at the orders -2 and +2."""
    direct: FloatArray
    """The size of what it leaves at the order -1."""
    mirror_drop: FloatArray
    """The voltage that the current at the order +2 drops in the motor."""
    mirror_doubt: FloatArray
    """The voltage at the order +2 that the negative sequence may make through unknown saliency."""
    aliased: NDArray[np.bool_]
    """The order -2 fits a healthy motor at a frequency one sample rate higher."""
    regressors: ComplexArray
    impedance: ComplexArray
    """To the negative sequence."""
    folded: FloatArray
    """The variance of harmonics that the sample rate folds onto the order -2."""
    doubt: FloatArray
    """The variance that dead time and a changing current may add."""
    fundamental_current: ComplexArray
    fundamental_voltage: ComplexArray
    resolved: NDArray[np.bool_]
    """The window holds enough cycles, and the sample rate is high enough."""
    orders_apart: NDArray[np.bool_]
    """It holds so many cycles that neighbouring orders do not leak into each other."""
    usable: NDArray[np.bool_]
    speed: FloatArray


def residuals(phasors: Records, motor: ElectricalBaseline, turns: int, timing: Timing) -> Residuals:
    known, scale = motor.belief.values, motor.alignment.scale
    current, voltage = phasors["current"], phasors["voltage"]
    i0, u0, w, turn = motor.alignment.apply(current[:, 0], voltage[:, 0], phasors["speed"])
    # Turning the frame by an angle also moves the phase of its orders.
    turned = np.array([turn.conj(), turn**3]).T
    i, u = current[:, 1:3] * turned / scale.current_a, voltage[:, 1:3] * turned / scale.voltage_v
    top_speed = turns * scale.speed_rad_s
    slopes = phasors["current_slope"] / (scale.current_a * top_speed)
    slope = slopes[:, :2] * turned
    half_difference = (motor.ld - motor.lq) / 2
    mean_l = motor.lq + half_difference
    linked = mean_l * i + half_difference * i[:, ::-1].conj()
    linked_slope = mean_l * slope + half_difference * slope[:, ::-1].conj()
    resistance = abs(known["resistance"])
    left = u - resistance * i - linked_slope - 1j * (1 + _ORDERS) * w[:, None] * linked
    direct = (
        voltage[:, 3] / scale.voltage_v
        - resistance / scale.current_a * current[:, 3]
        - mean_l * slopes[:, 2]
    )
    impedance = resistance - 1j * mean_l * w
    sample_rate = np.sign(w) * math.tau / (timing.period_s * top_speed)
    delayed = np.exp(-1j * motor.alignment.delay_rad * (sample_rate - w))
    left_as_alias = left[:, 0] + (delayed - 1) * u[:, 0] - 1j * sample_rate * linked[:, 0]

    # A wild current sample drops little voltage at the order -1, but shows in the current there.
    spread = np.maximum(np.abs(direct), np.abs(impedance * current[:, 3]) / scale.current_a)

    cycles_per_order = top_speed * w * (timing.fast_window_s / math.tau)
    samples = timing.samples_per_fast_window
    distance = np.abs(
        (cycles_per_order[:, None] * (_HARMONICS + 2) + samples / 2) % samples - samples / 2
    )
    # While the speed changes, a harmonic sweeps through its neighbourhood.
    sweep = phasors["chirp"][:, None] * np.abs(_HARMONICS + 2)
    dead_time = max(abs(known["dead_time"]), _LEAST_DEAD_TIME)
    sixths = dead_time / np.abs(_SIXTHS + 1) + _EMF_HARMONICS * np.abs(w[:, None])
    harmonic = np.column_stack((sixths, _MIRRORED_OFFSET * (1 + np.abs(impedance))))
    reach = 1 / (1 + np.maximum(distance - sweep, 0) ** 4)
    folded = ((harmonic * reach) ** 2 / (1 + sweep)).sum(axis=1)
    cycles = 2 * np.abs(cycles_per_order)
    # Dead time scatters over all orders where the current is small or reverses, and saturation
    # does where it changes within few cycles.
    swing = phasors["swing"] / scale.current_a
    unsettled = 1 / (1 + (np.abs(i0) / (2 * swing + 0.06)) ** 4)
    leak = (0.3 * known["dead_time"]) ** 2 * unsettled + (0.3 * np.abs(impedance) * swing) ** 2
    doubt = leak / (1 + (cycles / (1.5 * _MIN_CYCLES)) ** 3)
    resolved = (
        (cycles > _MIN_CYCLES) & (cycles < samples - 2 * _MIN_CYCLES) & (np.abs(w) > 2 * MIN_SPEED)
    )
    usable = (
        resolved
        & motor.envelope.holds(i0, w)
        & (np.abs(u0) > 0.3 * motor.alignment.flux * np.abs(w))
    )

    saliency_doubt = _KNOWN_SALIENCY_DOUBT if motor.knows_saliency else _UNKNOWN_SALIENCY_DOUBT
    i_star, u_star = i0.conj(), u0.conj()
    # Unequal current sensors, phase inductances and resistances, voltages, and switches.
    regressors = np.array(
        [impedance * i_star, 1j * w * i_star * mean_l, u_star, 1j * w, i_star / (np.abs(i0) + 0.03)]
    ).T
    return Residuals(
        phasors["t"],
        left,
        spread,
        np.abs(u[:, 1] - left[:, 1]),
        3 * saliency_doubt * np.abs(w * mean_l * i[:, 0]),
        np.abs(left_as_alias) < _ALIAS_MISFIT * np.abs(u[:, 0]),
        regressors,
        impedance,
        folded,
        doubt,
        i0,
        u0,
        resolved,
        cycles > 2.5 * _MIN_CYCLES,
        usable,
        w,
    )
