"""The slow lane's fit of the voltages: how resistance and flux differ from the baseline."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fluxwatch.api import FloatArray, Json
from fluxwatch_plugins.extractors.gfrf import electrical
from fluxwatch_plugins.extractors.gfrf.deadband import Deadband
from fluxwatch_plugins.extractors.gfrf.doubts import Doubts
from fluxwatch_plugins.extractors.gfrf.electrical import (
    ANGLE,
    DEAD_TIME,
    FLUX,
    LQ,
    RESISTANCE,
    SPEED_LAG,
    ElectricalBaseline,
    Equations,
)
from fluxwatch_plugins.extractors.gfrf.regression import block_diagonal
from fluxwatch_plugins.extractors.gfrf.rolling import RollingFit, Tuning

SLIP_RAD = math.radians(8)
_BASELINE_DOUBT = 2.0
"""The baseline's covariance is doubled, for the errors that its own fit could not see."""
_LOOSENESSES = (1.0, 0.35, 0.1)
_SUPPLY_HOLDS_S = 200.0
_PLAIN_FLUX_STEP = 0.015
"""More than a change of supply can mimic. It can mimic any step of the resistance."""
_OF_THE_MOTOR = np.array([not name.startswith("dead_time") for name in electrical.NAMES])
_TERMS = slice(2, 2 + len(electrical.NAMES))
"""The voltage fit has the two watched changes, then the baseline's terms, then a short's."""
_SHORT_TERMS, _SHORT_DOUBT = 2, 0.4


@dataclass(frozen=True, slots=True)
class ElectricalChange:
    ratios: FloatArray
    """Resistance and flux, against the baseline."""
    covariance: FloatArray
    """Without the error of the baseline's own values; see `doubted`."""
    unlearned: float
    """How vague the baseline's voltage is at the recent operating points, per unit."""
    sizes: FloatArray
    """The baseline's own resistance and flux, per unit."""
    size_errors: FloatArray
    """Their relative errors."""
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

    def doubted(self, resistance_change: float) -> FloatArray:
        """The covariance, were the resistance to have changed by this much.

        A ratio is no surer than the baseline's value under it.
        """
        changes = np.array([resistance_change, self.ratios[1] - 1])
        return np.asarray(self.covariance + np.diag(self.size_errors * changes) ** 2)

    def against(self, resistance: float) -> tuple[FloatArray, FloatArray]:
        """The ratios and their covariance, were this the baseline's resistance."""
        scale = np.array([self.sizes[RESISTANCE] / resistance, 1.0])
        return 1 + (self.ratios - 1) * scale, self.covariance * np.outer(scale, scale)


class Tracker:
    def __init__(self, motor: ElectricalBaseline) -> None:
        self._motor = motor
        self._coefficients, covariance = motor.belief.arrays(electrical.NAMES)
        self._latest, self._deadband = self._coefficients, Deadband(motor.jitter)
        self._sizes = np.abs(self._coefficients[:2]).clip(1e-4)
        self._doubts = Doubts(motor, self._sizes)
        errors = np.array([motor.resistance_error, motor.belief.error("flux")])
        # Whatever the fit's doubts, the back-EMF is most of the voltage.
        self._size_errors = np.minimum(errors / self._coefficients[:2].clip(1e-4), (3.0, 0.06))
        # The magnets' voltage follows the true speed, which is ahead of a filtered speed signal.
        self._lag_s = self._coefficients[SPEED_LAG] / self._sizes[FLUX]
        drifts = [electrical.drift(motor, looseness) for looseness in _LOOSENESSES]
        # Faults get coefficients of their own, since the baseline's errors share their columns.
        priors = [_with_watched(_BASELINE_DOUBT * covariance, drift) for drift in drifts]
        # The dead time's voltage follows the supply, which may change at any moment.
        shifts = np.zeros(_TERMS.start + DEAD_TIME + 1)
        shifts[-1] = drifts[0][DEAD_TIME]
        wander = shifts / _SUPPLY_HOLDS_S**0.5
        wander[:2] = self._sizes * np.array([8e-4, 1e-4])
        # Saturation follows the magnets' flux, but the inverter does not.
        with_step = np.concatenate((drifts[0][:2], drifts[0] * _OF_THE_MOTOR))
        self._voltages = RollingFit(
            np.array(
                [block_diagonal(each, np.full(_SHORT_TERMS, _SHORT_DOUBT)) for each in priors]
            ),
            Tuning(
                watched=2,
                wander=wander,
                shifts=shifts,
                per_slice=0.1 * shifts,
                plain_step=self._sizes * np.array([math.inf, _PLAIN_FLUX_STEP]),
                with_step=with_step,
                good_enough=self._sizes * np.array([0.035, 0.01]),
                slices=10,
                slices_after_change=2,
                excess=motor.excess,
            ),
        )

    def add(
        self, time: float, slice_s: float, found: Equations, used: NDArray[np.bool_], short: float
    ) -> ElectricalChange:
        """`short` is the size of a short in this slice, whose current is not quite known."""
        motor, latest = self._motor, self._latest
        held = np.zeros((np.count_nonzero(used), _TERMS.stop + _SHORT_TERMS), complex)
        held[:, _TERMS] = self._deadband.hold(found.columns[used])
        held[:, :2] = held[:, 2:4]
        held[:, FLUX] += self._lag_s * held[:, _TERMS.start + SPEED_LAG]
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
        covariance = self._doubts.widen(
            covariance, change, held[:, _TERMS], estimate.change[_TERMS]
        )
        self._latest = now = self._coefficients + estimate.change[_TERMS]
        now[[RESISTANCE, FLUX]] += estimate.change[:2]
        now[SPEED_LAG] += self._lag_s * estimate.change[FLUX]
        errors = np.sqrt(estimate.covariance.diagonal()[_TERMS])

        def beyond_doubt(term: int) -> float:
            moved = float(estimate.change[_TERMS][term])
            sure = abs(moved) > 5 * errors[term] and self._shows_on_d_axis(found, used, term, moved)
            return moved if sure else 0.0

        slip = math.atan2(estimate.change[_TERMS][ANGLE], now[FLUX])
        if abs(slip) > SLIP_RAD:
            # A slip that cannot be named for sure still turns load current into field current.
            covariance[FLUX, FLUX] += (motor.lq * slip) ** 2
        # As if every row of the slice were off by as much.
        discord = motor.noise.q * math.sqrt(estimate.discord * motor.excess / len(held))
        return ElectricalChange(
            1 + change,
            covariance,
            self._doubts.unlearned,
            self._sizes,
            self._size_errors,
            slip if beyond_doubt(ANGLE) else 0.0,
            beyond_doubt(LQ) / self._coefficients[LQ],
            discord,
            estimate.misfit,
            now,
            estimate.slices,
        )

    def _shows_on_d_axis(
        self, found: Equations, used: NDArray[np.bool_], term: int, moved: float
    ) -> bool:
        """Whether the voltage itself has changed, and the fit did not trade `term` for another."""
        left = (found.voltage[used] - found.columns[used] @ self._coefficients).real
        expected = moved * found.columns[used, term].real
        return bool(left @ expected > 0.4 * (expected @ expected))

    def save(self) -> Json:
        return self._voltages.save()

    def restore(self, saved: Json) -> None:
        self._voltages.restore(saved)


def _with_watched(covariance: FloatArray, drift: FloatArray) -> FloatArray:
    """The prior of the watched changes, followed by that of everything else that may differ."""
    prior = np.diag(np.concatenate((drift[:2], (1e-6, 1e-6), drift[2:])) ** 2)
    prior[2:, 2:] += covariance
    return prior
