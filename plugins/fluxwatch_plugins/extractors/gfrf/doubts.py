"""What a fit's own covariance leaves out, because it takes the equations to be exact.

They are close where the baseline saw the motor run. Elsewhere new data can bend them to fit, and
the fit then looks sharp while the bend decides the resistance and the flux.
"""

import math

import numpy as np

from fluxwatch.api import ComplexArray, FloatArray
from fluxwatch_plugins.extractors.gfrf.electrical import (
    DEAD_TIME,
    FLUX,
    NAMES,
    RESISTANCE,
    ElectricalBaseline,
)

_FLOORS = np.array([0.01, 0.002])
_UNLEARNED_SHARE, _BEND_SHARE, _TRADE_SHARE = 0.4, 0.5, 0.2
"""How much of each remains as an error."""
_COLDEST_CHANGE, _VAGUEST_CHANGE, _UNKNOWN_CHANGE = -0.5, 0.35, 0.3
_LEAST_CURRENT = 0.2
_SUPPLY_SWING = 0.25


class Doubts:
    def __init__(self, motor: ElectricalBaseline, sizes: FloatArray) -> None:
        """`sizes` are the resistance and flux that changes are relative to."""
        self._motor, self._sizes = motor, sizes
        _, self._baseline_covariance = motor.belief.arrays(NAMES)
        self.unlearned = 0.0
        """How vague the baseline's voltage is at the recent operating points, per unit."""

    def widen(
        self, covariance: FloatArray, change: FloatArray, columns: ComplexArray, bend: FloatArray
    ) -> FloatArray:
        """The covariance of the relative `change` of resistance and flux, with the doubts added.

        `columns` are the slice's, and `bend` is how far the fit moved the baseline's terms.
        """
        motor, row = self._motor, columns[np.abs(columns[:, FLUX]).argsort()[len(columns) // 2]]
        current = max(abs(row[RESISTANCE]), _LEAST_CURRENT)
        # Flux acts on the q axis, and resistance along the current.
        parts = np.array([row.imag, (row * row[RESISTANCE].conjugate()).real / current])
        parts = parts if motor.alignment.reference == "angle" else parts[:1]
        vague = math.sqrt(((parts @ self._baseline_covariance) * parts).sum(axis=1).max())
        beyond_noise = vague - 2 * motor.noise.q * math.sqrt(motor.excess)
        self.unlearned = (max(beyond_noise, 0.0) + self.unlearned) / 2

        unlearned = _UNLEARNED_SHARE * self.unlearned
        per_resistance = covariance[0] / covariance[0, 0]
        traded, flux = unlearned / (current * self._sizes[RESISTANCE]), 0.0
        senseless = change[0] < _COLDEST_CHANGE or covariance[0, 0] > _VAGUEST_CHANGE**2
        if senseless or not motor.knows_resistance:
            # Ripple or noise has traded resistance for flux. Only the voltage they make is sure.
            traded = math.hypot(traded, change[0], _UNKNOWN_CHANGE)
            flux = _TRADE_SHARE * change[0] * per_resistance[FLUX]
        # No supply moves the dead time far. Where the fit did, it traded that for resistance.
        moved = abs(bend[DEAD_TIME]) - _SUPPLY_SWING * abs(motor.belief.values["dead_time"]) - 0.003
        traded = math.hypot(
            traded, _TRADE_SHARE * max(moved, 0) / (current * self._sizes[RESISTANCE])
        )
        bent = _BEND_SHARE * (row.imag @ bend)
        voltage = math.hypot(unlearned, bent, _TRADE_SHARE * motor.unphysical)
        if motor.alignment.reference == "back_emf" and not motor.knows_resistance:
            # A leading current shows a weakened field, whose inductance one speed does not reveal.
            voltage = math.hypot(voltage, _TRADE_SHARE * max(row[RESISTANCE].real, 0.0))
        flux = math.hypot(flux, voltage / (row[FLUX].imag * self._sizes[FLUX]))
        trade = traded * per_resistance
        return np.asarray(covariance + np.outer(trade, trade) + np.diag(_FLOORS**2 + (0, flux**2)))
