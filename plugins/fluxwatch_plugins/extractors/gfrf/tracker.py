"""The slow lane's fits: how resistance, flux and friction differ from the baseline."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fluxwatch.api import FloatArray, Json
from fluxwatch_plugins.extractors.gfrf import electrical, mechanical
from fluxwatch_plugins.extractors.gfrf.deadband import Deadband
from fluxwatch_plugins.extractors.gfrf.electrical import (
    ANGLE,
    FLUX,
    LQ,
    RESISTANCE,
    Equations,
)
from fluxwatch_plugins.extractors.gfrf.learned import Learned
from fluxwatch_plugins.extractors.gfrf.regression import block_diagonal
from fluxwatch_plugins.extractors.gfrf.rolling import RollingFit, Tuning
from fluxwatch_plugins.extractors.gfrf.rows import Rows

_VOLTAGE_SLICES, _FRICTION_SLICES = 10, 7
_BASELINE_DOUBT = 2.0
"""The baseline's covariance is doubled, for the errors that its own fit could not see."""
_ERROR_FLOORS = np.array([0.01, 0.002])
_MIN_ROWS = 4
_TERMS = slice(2, 2 + len(electrical.NAMES))
"""The voltage fit has the two watched changes, then the baseline's terms, then a short's."""
_SHORT_TERMS, _SHORT_DOUBT = 2, 0.4


@dataclass(frozen=True, slots=True)
class ElectricalChange:
    ratios: FloatArray
    """Resistance and flux, against the baseline."""
    covariance: FloatArray
    flux_alone: float
    """The flux ratio that explains the same voltages with the resistance unchanged."""
    slip_rad: float
    """How far the d axis has turned; zero unless that is beyond doubt."""
    inductance_change: float
    """As a fraction; zero unless that is beyond doubt."""
    discord: float
    """How far, per unit, the voltages of different slices are from fitting one motor."""
    misfit: float
    """The scatter about the fit, as a multiple of the baseline's."""
    coefficients: FloatArray
    slices: int


class Tracker:
    def __init__(self, learned: Learned) -> None:
        self._motor, self._shaft = motor, shaft = learned.electrical, learned.mechanical
        self._coefficients, covariance = motor.belief.arrays(electrical.NAMES)
        self._latest, self._deadband = self._coefficients, Deadband(motor.jitter)
        self._sizes = np.abs(self._coefficients[:2]).clip(1e-4)
        self._size_errors = np.sqrt(covariance.diagonal()[:2]) / self._coefficients[:2].clip(1e-4)
        # Whatever the fit's doubts, the back-EMF is most of the voltage.
        self._size_errors[FLUX] = min(self._size_errors[FLUX], 0.06)
        drift = electrical.drift(motor)
        # Faults get coefficients of their own, since the baseline's errors share their columns.
        prior = _with_watched(drift[:2], _BASELINE_DOUBT * covariance, drift)
        self._voltages = RollingFit(
            block_diagonal(prior, np.full(_SHORT_TERMS, _SHORT_DOUBT)),
            Tuning(
                watched=2,
                wander=self._sizes * np.array([8e-4, 1e-4]),
                good_enough=self._sizes * np.array([0.035, 0.01]),
                slices=_VOLTAGE_SLICES,
                slices_after_change=2,
                excess=motor.excess,
            ),
        )
        self._torque_coefficients, covariance = shaft.belief.arrays(mechanical.NAMES)
        self._load = mechanical.LoadFilter(shaft.noise, shaft.wander)
        drift, friction = mechanical.drift(shaft), shaft.reference_friction
        per_slice = np.array(
            [
                0.05 * friction,
                0,
                mechanical.PAYLOAD_SHARE * drift[mechanical.INERTIA],
                0,
                0,
                mechanical.CREEP_CHANGE,
            ]
        )
        self._torques = RollingFit(
            _with_watched(drift[:1], _BASELINE_DOUBT * covariance, drift),
            Tuning(
                watched=1,
                wander=np.array([0.003 * friction]),
                good_enough=np.array([0.3 * friction]),
                slices=_FRICTION_SLICES,
                slices_after_change=3,
                excess=shaft.excess,
                per_slice=per_slice,
                needs_two=True,
            ),
        )

    def voltages(
        self, time: float, slice_s: float, found: Equations, used: NDArray[np.bool_], short: float
    ) -> ElectricalChange:
        """`short` is the size of a short in this slice, whose current is not quite known."""
        motor, latest = self._motor, self._latest
        held = np.zeros((np.count_nonzero(used), _TERMS.stop + _SHORT_TERMS), complex)
        held[:, _TERMS] = self._deadband.hold(found.columns[used])
        held[:, :2] = held[:, 2:4]
        if short:
            held[:, _TERMS.stop :] = short * electrical.short_columns(found, used, motor)
        columns, target = electrical.real_equations(
            found, used, held, latest, motor.alignment.reference, motor.noise
        )
        target += columns[:, _TERMS] @ (latest - self._coefficients)
        pull = np.zeros((held.shape[1], 2))
        pull[_TERMS] = self._deadband.pull(motor.noise)
        pull[:2] = pull[2:4]
        estimate = self._voltages.add(time, columns, target, pull, slice_s)
        change = estimate.change[:2] / self._sizes
        covariance = estimate.covariance[:2, :2] / np.outer(self._sizes, self._sizes)
        flux_alone = float(1 + change[1] - change[0] * covariance[0, 1] / covariance[0, 0])
        # A ratio is no surer than the baseline's value under it.
        vagueness = np.minimum(self._size_errors * np.hypot(change, 0.3 * self._size_errors), 1.0)
        covariance = covariance + np.diag(_ERROR_FLOORS**2 + vagueness**2)
        self._latest = now = self._coefficients + estimate.change[_TERMS]
        now[[RESISTANCE, FLUX]] += estimate.change[:2]
        errors = np.sqrt(estimate.covariance.diagonal()[_TERMS])

        def sure(index: int) -> float:
            moved = float(estimate.change[2 + index])
            return moved if abs(moved) > 5 * errors[index] else 0.0

        slip = math.atan2(sure(ANGLE), now[FLUX]) if sure(ANGLE) else 0.0
        inductance = sure(LQ) / self._coefficients[LQ]
        # As if every row of the slice were off by as much.
        discord = motor.noise.q * math.sqrt(estimate.discord * motor.excess / len(held))
        return ElectricalChange(
            1 + change,
            covariance,
            flux_alone,
            slip,
            inductance,
            discord,
            estimate.misfit,
            now,
            estimate.slices,
        )

    def friction(
        self, time: float, found: Equations, rows: Rows, used: NDArray[np.bool_], flux_ratio: float
    ) -> tuple[float, float] | None:
        """The added viscous friction and its error, per unit."""
        balance = mechanical.terms(found, rows, used, self._motor)
        columns, target = self._load.equations(balance, self._torque_coefficients)
        if len(target) < _MIN_ROWS:
            return None
        estimate = self._torques.add(
            time,
            np.column_stack((columns[:, 0], columns)),
            target - columns @ self._torque_coefficients,
            np.zeros((1 + len(mechanical.NAMES), 0)),
            len(rows) * rows.hop_s,
        )
        floor = math.hypot(
            0.06 * self._shaft.reference_friction, 0.001 + 0.02 * abs(flux_ratio - 1)
        )
        before = self._torque_coefficients[mechanical.FRICTION]
        return float((before + estimate.change[0]) * flux_ratio - before), math.sqrt(
            estimate.covariance[0, 0] + floor**2
        )

    def save(self) -> Json:
        return {"voltages": self._voltages.save(), "torques": self._torques.save()}

    def restore(self, saved: Json) -> None:
        self._voltages.restore(saved.get("voltages", {}))
        self._torques.restore(saved.get("torques", {}))


def _with_watched(watched: FloatArray, covariance: FloatArray, drift: FloatArray) -> FloatArray:
    """The prior of the watched changes, followed by that of everything else that may differ."""
    count = len(watched)
    prior = np.diag(np.concatenate((watched, np.full(count, 1e-6), drift[count:])) ** 2)
    prior[count:, count:] += covariance
    return prior
