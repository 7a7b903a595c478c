"""The torque balance, with the unknown load filtered out.

    torque = J dw/dt + B w + K w |w| + lag d(torque)/dt + load + creep t

The load, Coulomb friction included, is taken to wander slowly and to step now and then. A Kalman
filter follows it, and the same filter is applied to every term, so what remains is an equation
between changes with the load gone. Torque is per unit of voltage x current / speed.
"""

import math
from dataclasses import dataclass

import msgspec
import numpy as np
from numpy.typing import NDArray

from fluxwatch.api import FloatArray
from fluxwatch_plugins.extractors.gfrf.electrical import (
    ANGLE,
    CORE,
    FLUX_TERMS,
    SHAPE,
    ElectricalBaseline,
    Equations,
)
from fluxwatch_plugins.extractors.gfrf.regression import MAD_TO_SIGMA, Belief, robust_fit
from fluxwatch_plugins.extractors.gfrf.rows import Rows

NAMES = ("friction", "inertia", "square_law", "speed_lag", "load_creep")
FRICTION, INERTIA, SQUARE_LAW = range(3)
MIN_FRICTION = 0.015
"""Friction is judged against at least this share of the top torque: twice nothing is harmless."""
PAYLOAD_SHARE = 0.15
"""How much the inertia may differ from one second to the next."""
_CREEP = 0.02
CREEP_CHANGE = 0.002
"""How fast the load may ramp, per second, and how much that may change in a second."""
_MIN_ROWS = 30
_TORQUE_DOUBT = 0.008
"""Of the accelerating torque: saturation makes it this uncertain."""
_WANDERS = (0.3, 1.0, 3.0)
"""The load's wander per root second, as multiples of the noise, among which learning chooses."""


class MechanicalBaseline(msgspec.Struct, frozen=True):
    belief: Belief
    noise: float
    wander: float
    excess: float

    @property
    def reference_friction(self) -> float:
        return max(self.belief.values["friction"], MIN_FRICTION)


@dataclass(frozen=True, slots=True)
class Terms:
    """Per row: the columns of `NAMES`, the torque, and how far field weakening may mislead."""

    values: list[list[float]]
    unbroken: list[bool]
    hop_s: float


def terms(
    found: Equations, rows: Rows, used: NDArray[np.bool_], motor: ElectricalBaseline
) -> Terms:
    """The torque is the baseline's; weaker magnets scale it, and every coefficient with it."""
    known, w = motor.belief.values, found.speed
    flux_terms = np.array([known[name] * (name in FLUX_TERMS) for name in (*CORE, *SHAPE)])
    back_emf, speed = found.bin_columns @ flux_terms, found.bin_columns[:, ANGLE].real
    torque = (back_emf * found.bin_current.conj()).real * speed / (speed**2 + 1e-12)
    weakening = known["lq"] * found.current.real
    unbroken = (rows.unbroken_rows > 0) & np.roll(found.running, 1)
    columns = (
        w,
        found.acceleration,
        w * np.abs(w),
        rows.rate(torque),
        rows.mean(torque),
        weakening,
    )
    return Terms(np.array(columns).T[used].tolist(), unbroken[used].tolist(), rows.hop_s)


class LoadFilter:
    def __init__(self, noise: float, wander: float) -> None:
        self._noise, self._wander = noise, wander
        self._level = [0.0] * 5
        self._variance, self._age_s = math.inf, 0.0
        self._weakening = 0.0
        self.spread_cost = 0.0
        """Twice the log of each equation's deviation, summed: the rest of their likelihood."""

    def equations(self, rows: Terms, coefficients: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Columns and target over their noise. `coefficients` serve to spot steps of the load."""
        friction, inertia, square_law, lag, _ = coefficients.tolist()
        drift, noise = self._wander**2 * rows.hop_s, self._noise**2
        # Speed, acceleration, speed squared, the torque's rate and the torque, as last filtered.
        w0, a0, k0, r0, t0 = self._level
        variance, age_s, last_weakening = self._variance, self._age_s, self._weakening
        out = []
        for (w, a, k, r, t, weakening), unbroken in zip(rows.values, rows.unbroken, strict=True):
            dw, da, dk, dr, dt = w - w0, a - a0, k - k0, r - r0, t - t0
            doubt = noise + (_TORQUE_DOUBT * inertia * a) ** 2
            variance += drift + (0.03 * t * (weakening - last_weakening)) ** 2
            last_weakening, spread, age_s = (
                weakening,
                math.sqrt(variance + doubt),
                age_s + rows.hop_s,
            )
            # A fault or a new payload must not be mistaken for a step and thrown away.
            leeway = (
                3 * spread + 0.4 * abs(inertia * da) + 0.1 * abs(dw) + 0.4 * abs(square_law * dk)
            )
            stepped = abs(dt - friction * dw - inertia * da - square_law * dk - lag * dr) > leeway
            if stepped or not unbroken or w * w0 <= 0:
                # The row after a step may still be on its edge, so it is hardly trusted.
                w0, a0, k0, r0, t0 = w, a, k, r, t
                variance, age_s = 100 * doubt + (0.2 * dt) ** 2, 0.0
                continue
            out.append((dw, da, dk, dr, age_s * math.copysign(1, t0), dt, spread))
            gain = variance / (variance + doubt)
            w0, a0, k0 = w0 + gain * dw, a0 + gain * da, k0 + gain * dk
            r0, t0 = r0 + gain * dr, t0 + gain * dt
            variance, age_s = variance * (1 - gain), age_s * (1 - gain)
        self._level, self._weakening = [w0, a0, k0, r0, t0], last_weakening
        self._variance, self._age_s = variance, age_s
        table = np.array(out).reshape(-1, 7)
        self.spread_cost = 2 * float(np.log(table[:, 6]).sum())
        table /= table[:, 6:]
        return table[:, :5], table[:, 5]


def fit_mechanical(
    found: Equations, rows: Rows, motor: ElectricalBaseline, old: MechanicalBaseline | None
) -> MechanicalBaseline:
    balance = terms(found, rows, found.running, motor)
    mean, covariance = (
        old.belief.arrays(NAMES)
        if old
        else (np.zeros(5), np.diag([0.2, 10.0, 0.5, 0.005, 1e-4]) ** 2)
    )
    run = rows.sharing_an_error
    learned = old or MechanicalBaseline(Belief.of(NAMES, mean, covariance), 0.01, 0.01, 1.0)
    steps = np.diff(np.array(balance.values), axis=0)[np.array(balance.unbroken[1:], bool)]
    if len(steps) < _MIN_ROWS:
        return learned
    # Plain differences give a first guess, without which steps of the load cannot be told.
    changes, torque = np.column_stack((steps[:, :4], np.zeros(len(steps)))), steps[:, 4]
    noise = max(MAD_TO_SIGMA * float(np.median(np.abs(torque))), 2e-4)
    guess = mean if old else robust_fit(changes / noise, torque / noise, mean, covariance, run).mean
    left = np.abs(torque - changes @ guess)
    noise = old.noise if old else max(float(np.quantile(left, 0.35)) / 0.64, 2e-4)

    def attempt(wander: float) -> tuple[float, MechanicalBaseline] | None:
        load = LoadFilter(noise, wander)
        columns, target = load.equations(balance, guess)
        if len(target) < _MIN_ROWS:
            return None
        target = target - _payloads(
            columns[:, INERTIA], target - columns @ guess, round(1 / rows.hop_s), guess[INERTIA]
        )
        fit = robust_fit(columns, target, mean, covariance, run)
        cost = (load.spread_cost + float(np.minimum(fit.residual**2, 9).sum())) / len(target)
        return cost, MechanicalBaseline(
            Belief.of(NAMES, fit.mean, fit.covariance), noise, wander, fit.excess
        )

    for _ in range(3):
        wanders = [old.wander] if old else [share * noise for share in _WANDERS]
        if attempts := [result for wander in wanders if (result := attempt(wander))]:
            learned = min(attempts, key=lambda result: result[0])[1]
            guess, _ = learned.belief.arrays(NAMES)
        if not old and abs(guess[SQUARE_LAW]) < 0.05:
            # No fan or pump: a free square law would only blur the friction.
            covariance = np.diag([0.2, 10.0, 0.001, 0.005, 1e-4]) ** 2
    return learned


def _payloads(acceleration: FloatArray, left: FloatArray, run: int, inertia: float) -> FloatArray:
    """The part of `left` that a different inertia in each `run` of rows explains."""
    group = np.arange(len(left)) // max(run, 8)
    stiffness = np.bincount(group, acceleration**2) + (PAYLOAD_SHARE * inertia + 1e-9) ** -2
    extra = np.bincount(group, acceleration * left) / stiffness
    return np.asarray((extra - np.average(extra, weights=stiffness))[group] * acceleration)


def drift(baseline: MechanicalBaseline) -> FloatArray:
    """How far each coefficient may be from its baseline later on: payloads and throttles change."""
    known = {name: abs(value) for name, value in baseline.belief.values.items()}
    friction = 4 * baseline.reference_friction
    return np.maximum([friction, known["inertia"], 0.5 * known["square_law"], 0.0, _CREEP], 1e-6)
