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
from fluxwatch_plugins.extractors.gfrf.frontend import Records, Timing
from fluxwatch_plugins.extractors.gfrf.glances import Reading
from fluxwatch_plugins.extractors.gfrf.pooling import MIN_WINDOWS, lasting_power
from fluxwatch_plugins.extractors.gfrf.regression import robust_weights

_MIN_CYCLES = 2.2
"""Of the negative sequence against the fundamental, in one window."""
_HARMONICS = 6.0 * np.array([k for k in range(-10, 11) if k])
_EMF_HARMONICS = 0.025 * (6 / np.abs(_HARMONICS)) ** 2.5
_LEAST_DEAD_TIME = 0.03
"""A measured voltage holds the dead time's harmonics too, though the fit finds none."""
_ORDERS = np.array([-2.0, 2.0])
_SENSOR_DRIFT = 0.0005
"""The negative-sequence current that ageing and warming sensors may add, per unit of current."""
_PRIOR = np.array([0.01, 0.01, 0.003, 0.002, 0.002])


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


READING = np.dtype(list(Reading.__annotations__.items()))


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

    # A wild current sample drops little voltage at the order -1, but shows in the current there.
    spread = np.maximum(np.abs(direct), np.abs(impedance * current[:, 3]) / scale.current_a)

    cycles_per_order = top_speed * w * (2 * timing.fast_hop_s / math.tau)
    samples = 2 * timing.fast_hop_s / timing.period_s
    distance = np.abs(
        (cycles_per_order[:, None] * (_HARMONICS + 2) + samples / 2) % samples - samples / 2
    )
    # While the speed changes, a harmonic sweeps through its neighbourhood.
    sweep = phasors["chirp"][:, None] * np.abs(_HARMONICS + 2)
    dead_time = max(abs(known["dead_time"]), _LEAST_DEAD_TIME)
    harmonic = dead_time / np.abs(_HARMONICS + 1) + _EMF_HARMONICS * np.abs(w[:, None])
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


def fit_imbalance(
    found: Residuals, coherent: bool, timing: Timing, old: ImbalanceBaseline | None
) -> ImbalanceBaseline | None:
    used = found.usable
    if used.sum() < MIN_WINDOWS:
        return old
    columns, target, doubt = (
        found.regressors[used],
        found.voltage[used],
        (found.doubt + found.folded)[used],
    )
    size = np.abs(found.impedance[used]) ** 2
    prior_mean = _complex(old.coefficients) if old else np.zeros((len(_PRIOR), 2), complex)
    prior = _complex(old.covariance) if old else np.diag(_PRIOR**2 if coherent else _PRIOR * 1e-12)
    variance, weights = np.full(len(size), 1e-4), np.ones(len(size))
    for _ in range(5):
        # Windows overlap by half and share slow errors, so each counts for a quarter.
        weighted = columns.conj().T * (weights / (4 * (variance + doubt)))
        covariance = np.linalg.inv(weighted @ columns + np.linalg.inv(prior))
        mean = prior_mean + covariance @ weighted @ (target - columns @ prior_mean)
        power = np.abs(target - columns @ mean)[:, 0] ** 2
        noise = _noise_law(power, size, doubt)
        variance = noise[0] + noise[1] * size
        weights = robust_weights(np.sqrt(2 * power / (variance + doubt)))
    others = np.array([np.abs(target - columns @ mean)[:, 1], found.direct[used]])
    mirror, direct = np.quantile(others**2 / variance, 0.9, axis=1).tolist()
    natural = np.median(np.abs(columns @ mean[:, 0] / found.fundamental_voltage[used]))
    persistence = None
    if not coherent:
        weights /= variance + doubt
        lasting, _ = lasting_power(target[:, 0], weights, variance)
        persistence = lasting / float(np.average(variance, weights=weights))
    if old:
        noise = (max(noise[0], old.noise[0]), max(noise[1], old.noise[1]))
    samples = 2 * timing.fast_hop_s / timing.period_s
    return ImbalanceBaseline(
        _pairs(mean),
        _pairs(covariance),
        noise,
        (mirror, direct),
        samples,
        persistence,
        float(natural),
    )


def _noise_law(power: FloatArray, size: FloatArray, doubt: FloatArray) -> tuple[float, float]:
    """The likeliest mix of a constant variance and one that grows with the impedance."""
    best = (math.inf, 0.0, 0.0)
    for share in (0.1, 0.3, 0.5, 0.7, 0.9):
        shape = (1 - share) + share * size / size.mean()
        # The power is exponential; an upper quantile resists outliers and keeps the tails.
        level = max(float(np.quantile(power / shape, 0.8)) / math.log(5), 1e-10)
        variance = level * shape + doubt
        cost = float(np.sum(np.log(variance) + np.minimum(power / variance, 6)))
        best = min(best, (cost, level * (1 - share), level * share / float(size.mean())))
    return best[1], best[2]


class ImbalanceReader:
    def __init__(self, baseline: ImbalanceBaseline) -> None:
        self._baseline = baseline
        self._mean, self._covariance = (
            _complex(baseline.coefficients),
            _complex(baseline.covariance),
        )

    def read(self, found: Residuals, timing: Timing) -> Records:
        baseline, columns = self._baseline, found.regressors
        change = found.voltage - columns @ self._mean
        size = np.abs(found.impedance)
        fewer_samples = max(
            1.0, baseline.samples_per_window * timing.period_s / (2 * timing.fast_hop_s)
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
        readings["tone"] = np.sqrt(np.maximum(mirror_power - drop_power - noise, 0)) * gain
        third = (mirror - 4 * np.maximum(direct, 0)) / (
            baseline.beside[0] * noise + found.doubt + found.folded
        )
        readings["harmonic"] = np.maximum(third, 0) * (
            found.orders_apart & (drop_power > mirror_power / 2)
        )
        readings["error"] = np.sqrt(noise + found.doubt) * gain
        readings["bias"] = np.sqrt(np.abs(unknown) + drift**2) * gain
        readings["folded"] = np.sqrt(found.folded) * gain
        readings["gain_pattern"], readings["speed"] = columns[:, 0] * to_short, found.speed
        return readings


def phase_of(lead_rad: float, direction: float) -> str | None:
    """The shorted phase. The admittance turns by twice that phase's axis, plus the loop's lag."""
    for name, axis_rad in (("a", 0.0), ("b", math.tau / 3), ("c", -math.tau / 3)):
        lag_rad = direction * math.remainder(lead_rad - 2 * axis_rad, math.tau)
        if math.radians(-35) < lag_rad < math.radians(55):
            return name
    return None


def _pairs(values: ComplexArray) -> list[list[tuple[float, float]]]:
    return [[(value.real, value.imag) for value in row] for row in values.tolist()]


def _complex(pairs: list[list[tuple[float, float]]]) -> ComplexArray:
    return np.asarray(np.array(pairs) @ np.array([1, 1j]))
