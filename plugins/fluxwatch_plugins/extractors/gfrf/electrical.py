"""The voltage equation of the motor and its inverter, linear in named coefficients.

    u = R i + L di/dt + j w (flux + Ld i_d + j Lq i_q) + dead time + saturation + delays

Quantities are per unit of the baseline's `Scale`, and `w` is the speed signal itself, so that no
pole-pair count is needed. Real parts are the d axis and imaginary parts the q axis.
"""

from dataclasses import dataclass
from typing import Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from fluxwatch.api import ComplexArray, FloatArray
from fluxwatch_plugins.extractors.gfrf.envelope import Envelope
from fluxwatch_plugins.extractors.gfrf.records import Records
from fluxwatch_plugins.extractors.gfrf.regression import Belief
from fluxwatch_plugins.extractors.gfrf.rows import Rows

CORE = ("resistance", "flux", "angle", "lq", "ld", "dead_time", "delay")
SHAPE = (
    *(
        "dead_time_knee",
        "dead_time_tail",
        "dead_time_lag",
        "sample_hold",
        "skin_effect",
        "offset_d",
        "offset_q",
    ),
    *("d_w2", "d_w_iq_abs_iq", "d_w_iq3", "d_w_id_iq", "d_w_id", "d_w_iq2"),
    *("q_w_abs_w", "q_w_iq", "q_w_abs_iq", "q_w_iq2", "q_w_iq4", "q_w_id2", "q_w_id_iq2"),
)
"""Small corrections: the axis, then the product of speed and currents that each multiplies."""
FLUX_TERMS = frozenset(
    {"flux", "angle", "lq", "ld", *(name for name in SHAPE if name[1:5] == "_w_i"), "q_w_abs_iq"}
)
"""Those that are speed times a flux linkage, and so make torque."""
DYNAMIC = ("ld_transient", "lq_transient", "speed_lag_q", "speed_lag_d", "speed_lag_weakened")
NAMES = (*CORE, *SHAPE, *DYNAMIC)
RESISTANCE, FLUX, ANGLE, LQ, LD, DEAD_TIME = range(6)
SPEED_LAG = NAMES.index("speed_lag_q")

MIN_SPEED = 0.05
_SMALL_CURRENT = 0.04
_TYPICAL_INDUCTANCE = 0.3
_LEAST_DEAD_TIME, _MOST_RESISTANCE = -0.05, 0.12
RIPPLE_ORDERS = np.array([6.0, 12.0, 18.0])
_RIPPLE_SIZES = 0.01 * (6 / RIPPLE_ORDERS) ** 2
"""What dead time and the magnets' shape add to the voltage at those orders, at most."""

Reference = Literal["angle", "back_emf", "magnitude"]
"""What shows where the d axis lies."""


class Scale(msgspec.Struct, frozen=True):
    """Near the top of what the baseline saw."""

    current_a: float
    voltage_v: float
    speed_rad_s: float
    """Of the speed signal, negative if that runs against the phase order."""

    def __post_init__(self) -> None:
        if not (self.current_a > 0 and self.voltage_v > 0 and self.speed_rad_s):
            raise ValueError("a scale is zero")


class Alignment(msgspec.Struct, frozen=True):
    """Turns bins into per-unit d and q components."""

    reference: Reference
    scale: Scale
    offset_rad: float = 0.0
    """The d axis lies this far ahead of `theta`."""
    delay_rad: float = 0.0
    """How far the rotor turns, at unit speed, before a stated voltage takes effect."""
    resistance: float = 0.05
    flux: float = 0.9
    lq: float = 0.3
    dead_time: float = 0.0

    def apply(
        self, current: ComplexArray, voltage: ComplexArray, speed: FloatArray
    ) -> tuple[ComplexArray, ComplexArray, FloatArray, ComplexArray]:
        """Per-unit current, voltage and speed, and the turn that was applied to the vectors."""
        i, u = current / self.scale.current_a, voltage / self.scale.voltage_v
        w = speed / self.scale.speed_rad_s
        if self.reference == "magnitude":
            # With nothing but magnitudes, take the current to be on the q axis and motoring.
            w, size = np.abs(w), np.abs(u)
            u_d = -np.minimum(np.abs(self.lq * w * i), 0.9 * size)
            return i, u_d + 1j * np.sqrt(size**2 - u_d**2), w, np.ones_like(i)
        u = u * np.exp(-1j * self.delay_rad * w)
        if self.reference == "angle":
            turn = np.full(len(i), np.exp(-1j * self.offset_rad))
        else:
            resistance = self.resistance + self.dead_time / (np.abs(i) + _SMALL_CURRENT)
            back_emf = (u - (resistance + 1j * self.lq * w) * i) * w
            turn = 1j * np.exp(-1j * np.angle(back_emf))
        return i * turn, u * turn, w, turn


class Jitter(msgspec.Struct, frozen=True):
    """The noise of a row's current and speed, per unit."""

    current: float
    speed: float


class Noise(msgspec.Struct, frozen=True):
    """The scatter of a row about the fit, per unit of voltage."""

    d: float
    q: float


class ElectricalBaseline(msgspec.Struct, frozen=True):
    alignment: Alignment
    belief: Belief
    noise: Noise
    jitter: Jitter
    excess: float
    envelope: Envelope
    typical_current: float

    @property
    def unphysical(self) -> float:
        """How far resistance and dead time were traded past what any drive has, per unit."""
        known = self.belief.values
        return max(-known["resistance"], _LEAST_DEAD_TIME - known["dead_time"], 0.0)

    @property
    def resistance_error(self) -> float:
        return self.belief.error("resistance") + 2 * self.unphysical

    @property
    def plausible_resistance(self) -> float:
        """The high end of what the resistance may be, and no more than a small motor has."""
        return min(abs(self.belief.values["resistance"]) + self.resistance_error, _MOST_RESISTANCE)

    @property
    def knows_resistance(self) -> bool:
        """A fit from a few loads at one speed is further off than its large error says."""
        resistance = self.belief.values["resistance"]
        share = 0.25 if self.envelope.several_speeds else 0.12
        return self.resistance_error < max(share * resistance, min(0.3 * resistance, 0.003))

    def vouches_for(self, current: ComplexArray, speed: FloatArray) -> NDArray[np.bool_]:
        """Where the voltages can be judged."""
        seen = self.envelope
        # In a weakened field, one speed fits many motors that agree nowhere else.
        extrapolates = not seen.weakened or seen.several_speeds or self.knows_resistance
        return seen.holds(current, speed, extrapolates=extrapolates)

    @property
    def lq(self) -> float:
        """The q inductance; at least a typical one where the running did not show it."""
        fitted = self.belief.values["lq"]
        shown = self.alignment.reference != "angle" or self.belief.error("lq") < 0.3 * abs(fitted)
        return fitted if shown else max(fitted, _TYPICAL_INDUCTANCE)

    @property
    def knows_saliency(self) -> bool:
        """The d current moved enough to show the d inductance."""
        moved = self.envelope.highest_i_d - self.envelope.lowest_i_d
        with_angle = self.alignment.reference == "angle"
        shown = moved > 0.04 if with_angle else moved > 0.2 and self.envelope.several_speeds
        return shown and self.belief.error("ld") < 0.2 * abs(self.lq)

    @property
    def ld(self) -> float:
        """The d inductance; a typical one where the running did not show it."""
        ratio = self.belief.values["ld"] / self.lq
        return self.lq * (min(max(ratio, 0.3), 1.1) if self.knows_saliency else 0.9)


@dataclass(frozen=True, slots=True)
class Equations:
    """One complex equation per row: `voltage = columns @ coefficients`."""

    columns: ComplexArray
    voltage: ComplexArray
    current: ComplexArray
    speed: FloatArray
    acceleration: FloatArray
    doubt: FloatArray
    """Model error to expect beyond the noise, per unit of voltage."""
    running: NDArray[np.bool_]
    bin_voltage: ComplexArray
    bin_columns: ComplexArray
    bin_current: ComplexArray


def static_columns(i: ComplexArray, u: ComplexArray, w: FloatArray) -> ComplexArray:
    """The columns of `CORE` and `SHAPE`, at these currents and speeds."""
    i_d, i_q = i.real, i.imag
    power = i_d**2 + i_q**2
    sharp, knee, tail = (i / np.sqrt(power + width**2) for width in (0.015, 0.06, 0.25))
    w_iq, w_id, iq2, size_q = w * i_q, w * i_d, i_q * i_q, np.abs(i_q)
    ones = np.ones_like(w)
    return np.array(
        [
            *(i, 1j * w, w, -w_iq, 1j * w_id, sharp, 1j * w * u),
            *(knee - sharp, tail - knee, 1j * w * sharp, w * w * u, w * w * i, ones, 1j * ones),
            *(w * w, w_iq * size_q, w_iq * iq2, w_iq * i_d, w_id, w * iq2),
            *(w * np.array([np.abs(w), i_q, size_q, iq2, iq2 * iq2, i_d * i_d, i_d * iq2]) * 1j),
        ]
    ).T


def equations(bins: Records, rows: Rows, alignment: Alignment) -> Equations:
    i, u, w, _ = alignment.apply(bins["current"], bins["voltage"], bins["speed"])
    static = static_columns(i, u, w)
    columns = np.empty((len(rows), len(NAMES)), complex)
    columns[:, : -len(DYNAMIC)] = rows.mean(static)
    current, speed, voltage = columns[:, RESISTANCE], columns[:, ANGLE].real, rows.mean(u)
    di, dw = rows.rate(i), rows.rate(w)
    columns[:, -len(DYNAMIC) :] = np.array(
        [di.real, 1j * di.imag, 1j * dw, dw * current.imag, 1j * dw * current.real]
    ).T
    size = np.abs(current)
    # An inverter that is off reports no voltage while the rotor coasts.
    off = (size < _SMALL_CURRENT) & (np.abs(voltage) < 0.3 * alignment.flux * np.abs(speed))
    running = rows.whole & (np.abs(speed) > MIN_SPEED) & ~off
    # Dead time is ill defined where the current is small or reverses.
    unsettled = np.maximum(0.0, 1 - np.abs(columns[:, DEAD_TIME])) + 0.3 * (size < _SMALL_CURRENT)
    doubt = 0.01 * unsettled + 1e-4 * np.abs(di) + 2e-4 * np.abs(dw)
    doubt += _folded_ripple(rows.mean(bins["cycles"]), rows.samples_each)
    return Equations(columns, voltage, current, speed, dw, doubt, running, u, static, i)


def ripple_beats(cycles_per_sample: FloatArray | float, samples: float) -> FloatArray:
    """How often each of `RIPPLE_ORDERS`, on the last axis, beats against the sample rate."""
    ripple = np.multiply.outer(np.abs(cycles_per_sample), RIPPLE_ORDERS)
    return np.asarray(np.abs(ripple - np.maximum(np.rint(ripple), 1)) * samples)


def _folded_ripple(cycles_per_sample: FloatArray, samples_per_row: int) -> FloatArray:
    """Where an order meets the sample rate, its ripple reads as a slow change of the load."""
    beats_per_row = ripple_beats(cycles_per_sample, samples_per_row)
    return np.asarray(1 / (1 + beats_per_row**6) @ _RIPPLE_SIZES)


def real_equations(
    found: Equations,
    used: NDArray[np.bool_],
    held: ComplexArray,
    coefficients: FloatArray,
    reference: Reference,
    noise: Noise,
) -> tuple[FloatArray, FloatArray]:
    """The `held` columns of the `used` rows, and the voltage that `coefficients` leave unexplained.

    Both are divided by the noise. The q rows come first, then the d rows if the angle is measured.
    """
    both = np.column_stack((held, found.voltage[used] - found.columns[used] @ coefficients))
    doubt = found.doubt[used, None]
    stacked = both.imag / np.hypot(noise.q, doubt)
    if reference == "angle":
        stacked = np.concatenate((stacked, both.real / np.hypot(noise.d, doubt)))
    return stacked[:, :-1], stacked[:, -1]


def short_columns(
    found: Equations, used: NDArray[np.bool_], motor: ElectricalBaseline
) -> ComplexArray:
    """What a short of unit size adds to the voltage: its current in phase, and lagging."""
    w, current = found.speed[used, None], found.voltage[used, None] / 2
    current = np.column_stack((current, 1j * w * current))
    linked = motor.ld * current.real + 1j * motor.lq * current.imag
    return np.asarray(motor.belief.values["resistance"] * current + 1j * w * linked)


def deviations(sizes: dict[str, float]) -> FloatArray:
    return np.array([max(sizes.get(name, 0.0), 1e-6) for name in NAMES])


def drift(baseline: ElectricalBaseline, looseness: float) -> FloatArray:
    """How far each coefficient may be from its baseline later on.

    `looseness`, at most 1, scales the corrections, which on many a motor hardly move.
    """
    known = {name: abs(value) for name, value in baseline.belief.values.items()}
    flux, lq, dead_time = known["flux"], known["lq"], known["dead_time"]
    resistance = known["resistance"] + baseline.belief.error("resistance")
    # Saturation follows the magnets' flux, and without an angle so does the frame itself.
    bend = 0.001 * lq + (0.0 if baseline.alignment.reference == "angle" else 0.008 * lq**2)
    sizes = {name: bend + 0.025 * known[name] for name in SHAPE if name[:2] in ("d_", "q_")}
    sizes |= {
        name: 0.1 * known[name] for name in (*DYNAMIC, "delay", "skin_effect", "dead_time_lag")
    }
    sizes |= {"ld": 0.03 * lq, "q_w_abs_w": 2e-4 * flux, "q_w_iq": bend / 4}
    sizes |= {"offset_d": 1e-4, "offset_q": 1e-4}
    sizes = {name: looseness * size for name, size in sizes.items()}
    sizes |= {"resistance": 0.7 * resistance, "flux": 0.3 * flux, "angle": 0.3 * flux}
    sizes |= {"lq": 0.3 * lq, "dead_time": 0.1 * dead_time, "dead_time_knee": 0.1 * dead_time}
    return deviations(sizes)
