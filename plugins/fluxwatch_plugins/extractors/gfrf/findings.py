"""From fitted changes to what each fault's window says: evidence, or why it cannot tell."""

import math
from dataclasses import dataclass, field

import numpy as np

from fluxwatch.api import (
    DEMAGNETIZATION,
    OVERHEATING,
    POOR_LUBRICATION,
    Evidence,
    FloatArray,
    Window,
)
from fluxwatch_plugins.extractors.gfrf.image import Findings
from fluxwatch_plugins.extractors.gfrf.thermal import (
    FLUX_PER_RESISTANCE,
    OVERHEATING_RATIO,
    RESISTANCE_PER_KELVIN,
    Heat,
)

DEMAGNETIZATION_LOSS = 0.025
LUBRICATION_RATIO = 1.5
SHORT_SIZE = 0.004
"""With `OVERHEATING_RATIO`, the sizes at which the CNN is taught that each fault begins."""

MAX_RESISTANCE_ERROR = 0.06
_MAX_FLUX_ERROR = 0.02
_MAX_FRICTION_ERROR, _PLAIN_FRICTION = 0.35, 4.0
_SURE_DEVIATIONS, _SUSPECT_DEVIATIONS, _CLEARED_DEVIATIONS = 3.5, 0.7, 1.8
_MAX_TELLING_VAGUENESS = 1.7
_HOT_MAGNETS, _SUSPECT_RISE, _LONE_RISE_DEVIATIONS = 0.995, 0.12, 4.0
_REACH = 2.5
"""In deviations: how far from its estimate a value may well lie."""
_TRUSTED_COLD = 0.85
"""A vague resistance ratio below this says more about the fit than about the winding."""
_NOTHING_FOUND = Findings()
NO_MOVE = "the speed hardly changed, or the load changed with it"
_OR_A_SHORT = "; a winding short drags alike, and these signals cannot show one"
_TOO_STEADY = "load and speed vary too little to tell resistance from flux"


@dataclass(frozen=True, slots=True)
class GfrfWindow(Window):
    findings: Findings = _NOTHING_FOUND
    """What the features were drawn from; the trainer keeps these in place of images."""


@dataclass(slots=True)
class Report:
    """The parts of a slow window, as they are worked out."""

    findings: Findings = _NOTHING_FOUND
    evidence: dict[str, Evidence] = field(default_factory=dict)
    not_assessed: dict[str, str] = field(default_factory=dict)
    checks: dict[str, float] = field(default_factory=dict)
    leaning_windows: dict[str, int] = field(default_factory=dict)
    estimates: dict[str, float | None] = field(
        default_factory=lambda: dict.fromkeys(("resistance_ratio", "flux_ratio", "friction_ratio"))
    )

    def add_heat_and_flux(self, ratios: FloatArray, covariance: FloatArray, heat: Heat) -> None:
        """`ratios` are resistance and flux, against the motor at its working temperature."""
        resistance, flux = ratios.tolist()
        resistance_error, flux_error = np.sqrt(covariance.diagonal()).tolist()
        hot_flux = heat.hot_flux(resistance)
        # The loss beyond heat is as uncertain as the heat, but only a winding that may be warmer
        # than the baseline's explains anything.
        coldness = 1 - max(resistance, _TRUSTED_COLD)
        warm_share = min(max(1 - coldness / (_REACH * resistance_error), 0.0), 1.0)
        gradient = np.array([warm_share * FLUX_PER_RESISTANCE, 1.0])
        loss_error = math.sqrt(gradient @ covariance @ gradient)
        if resistance - _REACH * resistance_error < 1:
            loss_error = max(loss_error, flux_error)
        self.findings = self.findings._replace(
            resistance=resistance,
            flux=flux,
            warm_up=heat.warm_up,
            hot_flux=hot_flux,
            resistance_error=resistance_error,
            flux_error=loss_error,
        )
        if resistance_error < 2 * MAX_RESISTANCE_ERROR:
            self.estimates["resistance_ratio"] = round(resistance * heat.working_resistance, 4)
        if flux_error < _MAX_FLUX_ERROR:
            self.estimates["flux_ratio"] = round(flux * heat.working_flux, 4)

        # A change of supply can add to a vague resistance, but it leaves the flux alone.
        hot_magnets = flux + 2 * flux_error < _HOT_MAGNETS
        unsure_rise = (
            _SUSPECT_RISE < resistance - heat.warm_up < _LONE_RISE_DEVIATIONS * resistance_error
        )
        rise, kelvin = resistance - 1, (resistance - 1) / RESISTANCE_PER_KELVIN
        self._add(
            OVERHEATING,
            resistance - OVERHEATING_RATIO * heat.warm_up,
            math.inf
            if unsure_rise and not hot_magnets
            else resistance_error / MAX_RESISTANCE_ERROR,
            resistance_error,
            Evidence(
                f"resistance {rise:+z.0%}, about {abs(kelvin):.0f} K "
                f"{'above' if rise >= 0 else 'below'} the baseline",
                round(100 * (resistance / heat.warm_up - 1), 2),
                "% resistance",
                {
                    "resistance_ratio": round(resistance, 4),
                    "uncertainty": round(resistance_error, 4),
                },
            ),
            _TOO_STEADY,
        )
        loss = hot_flux - flux
        self._add(
            DEMAGNETIZATION,
            loss - DEMAGNETIZATION_LOSS,
            loss_error / _MAX_FLUX_ERROR,
            loss_error,
            Evidence(
                f"flux {flux - 1:+z.1%}, where heat explains down to {hot_flux - 1:+z.1%}",
                round(100 * max(loss, 0.0), 2),
                "% flux",
                {"flux_ratio": round(flux, 4), "uncertainty": round(loss_error, 4)},
            ),
            _TOO_STEADY,
        )

    def add_friction(
        self,
        ratio: float,
        error: float,
        extra_torque_share: float,
        own_ratio: float | None,
        *,
        sees_shorts: bool,
    ) -> None:
        """`ratio` is to the reference friction, `own_ratio` to the baseline's if that is known."""
        # A great friction is plain however vague its size, so its error counts in proportion.
        scale = max(ratio / _PLAIN_FRICTION, 1.0)
        self.findings = self.findings._replace(friction=ratio, friction_error=error / scale)
        if error < _MAX_FRICTION_ERROR * max(ratio, 1) and own_ratio is not None:
            self.estimates["friction_ratio"] = round(own_ratio, 3)
        self._add(
            POOR_LUBRICATION,
            ratio - LUBRICATION_RATIO,
            error / (scale * _MAX_FRICTION_ERROR),
            error,
            Evidence(
                f"viscous friction x{ratio:.1f}, {extra_torque_share:+z.1%} "
                f"of the top torque at top speed{'' if sees_shorts else _OR_A_SHORT}",
                round(ratio, 2),
                "x friction",
                {"friction_ratio": round(ratio, 3), "uncertainty": round(error, 3)},
            ),
            NO_MOVE,
        )

    def _add(
        self,
        fault: str,
        margin: float,
        vagueness: float,
        error: float,
        evidence: Evidence,
        reason: str,
    ) -> None:
        """A fault is assessed if its estimate is sharp, or too far from the line to need that."""
        far = vagueness <= 2 and abs(margin) > _SURE_DEVIATIONS * error
        # One that lies well off the line may be vaguer; the classifier weighs its error.
        # A vague friction is no such estimate: its belief is torn between two values.
        off_line = not -_CLEARED_DEVIATIONS < margin / error < _SUSPECT_DEVIATIONS
        telling = vagueness <= _MAX_TELLING_VAGUENESS and off_line and fault != POOR_LUBRICATION
        if vagueness <= 1 or far or telling:
            self.evidence[fault] = evidence
        else:
            self.not_assessed[fault] = reason
