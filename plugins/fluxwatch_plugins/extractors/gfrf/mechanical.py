"""The torque balance, differenced over a fifth of a second so that the unknown load drops out.

    torque = J dw/dt + B w + Coulomb friction + K w |w| + load

A step of the load is an outlier to the fit. Torque is per unit of voltage x current / speed.
"""

import msgspec
import numpy as np
from numpy.typing import NDArray

from fluxwatch.api import FloatArray
from fluxwatch_plugins.extractors.gfrf.electrical import ElectricalBaseline, Equations
from fluxwatch_plugins.extractors.gfrf.regression import MAD_TO_SIGMA, Belief, robust_fit
from fluxwatch_plugins.extractors.gfrf.rows import Rows

NAMES = ("friction", "inertia", "square_law", "speed_lag")
FRICTION, INERTIA, SQUARE_LAW = range(3)
DIFFERENCE_S = 0.2
MIN_FRICTION = 0.012
"""Friction is judged against at least this share of the top torque: twice nothing is harmless."""
_MIN_ROWS = 30


class MechanicalBaseline(msgspec.Struct, frozen=True):
    belief: Belief
    noise: float
    excess: float

    @property
    def reference_friction(self) -> float:
        return max(self.belief.values["friction"], MIN_FRICTION)


def lag_rows(row_hop_s: float) -> int:
    return max(2, round(DIFFERENCE_S / row_hop_s))


def equations(
    found: Equations,
    rows: Rows,
    used: NDArray[np.bool_],
    motor: ElectricalBaseline,
    flux_ratio: float,
    noise: float,
    inertia: float,
) -> tuple[FloatArray, FloatArray]:
    """Columns and target over the noise, for the `used` rows that have a usable partner."""
    lag, known = lag_rows(rows.hop_s), motor.belief.values
    if len(rows) < lag + 3:
        return np.empty((0, len(NAMES))), np.empty(0)
    i, w = found.bin_current, found.speed
    reluctance = rows.mean((known["ld"] - known["lq"]) * i.real * i.imag)
    torque = known["flux"] * flux_ratio * found.current.imag + reluctance
    jerk = np.zeros_like(w)
    jerk[1:-1] = (found.acceleration[2:] - found.acceleration[:-2]) / (2 * rows.hop_s)
    weakening = known["lq"] * found.current.real
    levels = np.array([w, found.acceleration, w * np.abs(w), jerk, torque, weakening]).T
    steps = levels[lag:] - levels[:-lag]
    # Coulomb friction flips with the direction, so both rows must turn the same way.
    usable = (
        used[lag:]
        & found.running[:-lag]
        & (rows.unbroken_rows[lag:] > lag)
        & (w[lag:] * w[:-lag] > 0)
    )
    usable[[0, -1]] = False
    usable[:-1] &= rows.whole[lag + 1 :]
    steps = steps[usable]
    # The torque model is good to a few percent, and worse where the d current moves.
    doubt = 0.02 * inertia * np.abs(steps[:, 1]) + 0.1 * np.abs(steps[:, 5] * torque[lag:][usable])
    steps /= np.hypot(noise, doubt)[:, None]
    return steps[:, :4], steps[:, 4]


def fit_mechanical(
    found: Equations, rows: Rows, motor: ElectricalBaseline, old: MechanicalBaseline | None
) -> MechanicalBaseline:
    noise, inertia = (old.noise, old.belief.values["inertia"]) if old else (0.01, 0.0)
    mean, covariance = np.zeros(len(NAMES)), np.diag([0.2, 10.0, 0.5, 0.01]) ** 2
    if old:
        mean, covariance = old.belief.arrays(NAMES)
    learned = old or MechanicalBaseline(Belief.of(NAMES, mean, covariance), noise, 1.0)
    for _ in range(3):
        columns, target = equations(found, rows, found.running, motor, 1.0, noise, abs(inertia))
        if len(target) < _MIN_ROWS:
            break
        fit = robust_fit(columns, target, mean, covariance, 2 * lag_rows(rows.hop_s))
        if not old and abs(fit.mean[SQUARE_LAW]) < 0.05:
            # No fan or pump: a free square law would only blur the friction.
            covariance = np.diag([0.2, 10.0, 0.003, 0.01]) ** 2
        learned = MechanicalBaseline(Belief.of(NAMES, fit.mean, fit.covariance), noise, fit.excess)
        if not old:
            noise = max(noise * MAD_TO_SIGMA * float(np.median(np.abs(fit.residual))), 2e-4)
            inertia = float(fit.mean[INERTIA])
    return learned


def drift(baseline: MechanicalBaseline) -> FloatArray:
    """How far each coefficient may be from its baseline later on: payloads and throttles change."""
    known = {name: abs(value) for name, value in baseline.belief.values.items()}
    friction = 4 * baseline.reference_friction
    return (
        np.array([friction, known["inertia"], 0.5 * known["square_law"], known["speed_lag"]]) + 1e-6
    )
