"""Assesses each fault of a slow window, in the light of the motor's heat and of the others."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fluxwatch.api import (
    ANOMALY,
    INTER_TURN_SHORT,
    OVERHEATING,
    POOR_LUBRICATION,
    SENSOR_FAULT,
    ComplexArray,
    Evidence,
    FloatArray,
    Layout,
)
from fluxwatch_plugins.extractors.gfrf import novelty, shorts, summary
from fluxwatch_plugins.extractors.gfrf.findings import (
    LUBRICATION_RATIO,
    MAX_RESISTANCE_ERROR,
    NO_MOVE,
    SHORT_SIZE,
    Report,
)
from fluxwatch_plugins.extractors.gfrf.friction import Friction
from fluxwatch_plugins.extractors.gfrf.learned import Learned
from fluxwatch_plugins.extractors.gfrf.load import Terms
from fluxwatch_plugins.extractors.gfrf.pooling import LIKELY_DEVIATIONS, Imbalance
from fluxwatch_plugins.extractors.gfrf.records import Timing
from fluxwatch_plugins.extractors.gfrf.thermal import (
    COPPER_ZERO_C,
    FLUX_PER_RESISTANCE,
    OVERHEATING_RATIO,
    PROVISIONAL_RATIO,
    Heat,
)
from fluxwatch_plugins.extractors.gfrf.tracker import ElectricalChange

_CHILLY = 0.25
_THROTTLE_DOUBT = 0.6
"""A change of the square law, as a share of it, passes for this much friction."""
_MAX_UNLEARNED_TORQUE = 0.002
_UNLEARNED = "the torque is vague at this speed and load; `agent learn --extend` adds them"
_MEANINGLESS_ERROR = 0.25
_NAMING_S, _STEADY_HASTE = 12.0, 2.5
_MAX_POOLED_SHORT_ERROR = 0.005


class Assessor:
    """Each method adds what it finds to the window's `Report`."""

    def __init__(self, learned: Learned, max_temperature_c: float) -> None:
        self._learned = learned
        self._max_temperature_c = max_temperature_c
        self.heat = Heat(not learned.warm, not learned.warm or learned.still_warming)
        self.shaft = Friction(learned.mechanical)
        self._shifted_s = 0.0

    def heat_and_flux(
        self,
        report: Report,
        change: ElectricalChange,
        short: Imbalance | None,
        temperature_c: float | None,
        hop_s: float,
        current: ComplexArray,
    ) -> None:
        motor, heat = self._learned.electrical, self.heat
        if short and short.likely:
            # The fit allows for a short's current, but only as far as its effect is linear.
            flux_doubt = short.size**2 * motor.lq / 2
            resistance_doubt = flux_doubt * motor.lq / motor.belief.values["resistance"]
            doubts = np.diag([resistance_doubt, flux_doubt]) ** 2
            change = replace(change, covariance=change.covariance + doubts)
        line = OVERHEATING_RATIO * heat.warm_up * heat.working_resistance - 1
        # What counts is the doubt at the line. A vague baseline cannot vouch for no change either.
        judged = math.hypot(min(abs(change.ratios[0] - 1), line), 0.3 * change.size_errors[0])
        ratios, covariance = change.ratios, change.doubted(judged)
        if temperature_c is not None and covariance[0, 0] > (MAX_RESISTANCE_ERROR / 2) ** 2:
            sensed = self._with_temperature(change, temperature_c)
            ratios, covariance = sensed or (ratios, covariance)
        error, flux_error = np.sqrt(covariance.diagonal()).tolist()
        if error < MAX_RESISTANCE_ERROR:
            cool_magnets = bool(ratios[1] - flux_error > heat.working_flux)
            heat.follow(float(ratios[0]), error, hop_s, cool_magnets=cool_magnets)
            loaded = float(np.abs(current).mean()) > 0.5 * motor.typical_current
            heat.settle(float(ratios[0]), float(ratios[1]), hop_s, loaded=loaded)
        else:
            # Cold magnets are stronger, and the flux is often sharp where the resistance is not.
            gained = ratios[1] - 2 * flux_error - heat.working_flux
            by_flux = heat.working_resistance * (1 - gained / FLUX_PER_RESISTANCE)
            heat.feel(float(min(ratios[0] + 2 * error, by_flux)))
        heat.first_look(float(ratios[1]), flux_error)
        working = np.array([heat.working_resistance, heat.working_flux])
        ratios, covariance = ratios / working, covariance / np.outer(working, working)
        report.add_heat_and_flux(ratios, covariance, heat)
        if error > _MEANINGLESS_ERROR and not motor.knows_resistance:
            ratios, covariance = change.against(motor.plausible_resistance)
            ratios, covariance = ratios / working, covariance / np.outer(working, working)
        attributable = not report.not_assessed
        shift = novelty.unattributed_shift(ratios, covariance, heat, attributable=attributable)
        # A known fault gets the time to be named first; on a steady duty that would be in vain.
        waited_s = hop_s * (_STEADY_HASTE if error > 5 * MAX_RESISTANCE_ERROR else 1)
        self._shifted_s = self._shifted_s + waited_s if shift else 0.0
        doubt = 0.0 if not shift else 1.0 if self._shifted_s > _NAMING_S else 0.4
        report.checks |= {SENSOR_FAULT: 0.0, ANOMALY: doubt}
        if shift:
            report.evidence[ANOMALY] = shift

    def _with_temperature(
        self, change: ElectricalChange, temperature_c: float
    ) -> tuple[FloatArray, FloatArray] | None:
        """Let the winding's sensor stand in for a resistance that the signals leave vague."""
        baseline_c = self._learned.temperature_c
        if baseline_c is None:
            return None
        rise = (temperature_c - baseline_c) / (baseline_c - COPPER_ZERO_C)
        ratios, covariance = change.ratios, change.doubted(math.hypot(rise, 0.015))
        surprise, variance = 1 + rise - ratios[0], covariance[0, 0] + (0.015 + 0.1 * abs(rise)) ** 2
        # A sensor that the signals contradict may be dead, or the resistance may lie elsewhere.
        if surprise**2 > (9 if variance < MAX_RESISTANCE_ERROR**2 else 25) * variance:
            return None
        gain = covariance[0] / variance
        return ratios + gain * surprise, covariance - np.outer(gain, covariance[0])

    def friction(
        self,
        report: Report,
        balance: Terms,
        change: ElectricalChange,
        short: Imbalance | None,
    ) -> None:
        if hidden := summary.friction_hidden(self._learned):
            report.not_assessed[POOR_LUBRICATION] = hidden
            return
        if change.unlearned > _MAX_UNLEARNED_TORQUE:
            report.not_assessed[POOR_LUBRICATION] = _UNLEARNED
            return
        chilly = self.heat.cold_friction > 1 + _CHILLY
        fitted = self.shaft.add(balance, self.heat.cold_friction if chilly else 1.0)
        if fitted is None:
            report.not_assessed[POOR_LUBRICATION] = NO_MOVE
            return
        belief = self._learned.mechanical.belief
        own, reference = belief.values["friction"], self._learned.mechanical.reference_friction
        flux_ratio = float(change.ratios[1]) if change.covariance[1, 1] < 0.03**2 else 1.0
        added = (own + (fitted[0] - 1) * reference) * flux_ratio - own
        error = math.hypot(
            fitted[1] * reference,
            belief.error("friction"),
            _THROTTLE_DOUBT * belief.values["square_law"],
            0.001 + 0.02 * abs(flux_ratio - 1),
        )
        if short and short.size > 2 * short.error:
            # The lag of its current is only typical, and matters more the larger it is.
            error = math.hypot(error, (0.06 + short.size) * short.size, short.error / 2)
        own_ratio = 1 + added / own if belief.error("friction") < 0.35 * own else None
        ratio = 1 + added / reference
        sees_shorts = self._learned.imbalance is not None
        report.add_friction(ratio, error / reference, added, own_ratio, sees_shorts=sees_shorts)
        report.leaning_windows[POOR_LUBRICATION] = self.shaft.moves_above_line
        if (
            chilly
            and not self.shaft.runs_freely
            and ratio - 2 * error / reference < LUBRICATION_RATIO
        ):
            report.not_assessed[POOR_LUBRICATION] = "the grease may still be cold"

    def short(
        self, report: Report, pooled: Imbalance | None, layout: Layout, timing: Timing
    ) -> None:
        if pooled is None:
            hidden = summary.short_hidden(self._learned, layout, timing)
            report.not_assessed[INTER_TURN_SHORT] = hidden or shorts.OFF_SPEED
            return
        # A size within the noise fades: over hours, noise reaches further than training saw.
        size = pooled.size * min(pooled.deviations / LIKELY_DEVIATIONS, 1)
        report.findings = report.findings._replace(short=size, short_error=pooled.error)
        # One disturbed second is in three pools, so a doubtful size would confirm itself.
        doubtful = pooled.size > SHORT_SIZE or pooled.error > _MAX_POOLED_SHORT_ERROR
        if doubtful and not pooled.likely:
            report.not_assessed[INTER_TURN_SHORT] = shorts.TOO_NOISY
            return
        current_a = self._learned.electrical.alignment.scale.current_a
        phase = (
            shorts.phase_name(pooled.lead_rad, pooled.direction, layout) if pooled.likely else None
        )
        report.evidence[INTER_TURN_SHORT] = shorts.evidence(pooled.size, current_a, phase)

    def hot_winding(self, report: Report, temperature_c: float | None) -> None:
        if temperature_c is None or temperature_c <= self._max_temperature_c:
            return
        report.not_assessed.pop(OVERHEATING, None)
        report.checks[OVERHEATING] = 1.0
        report.evidence[OVERHEATING] = Evidence(
            f"the winding is at {temperature_c:.0f} °C, above its "
            f"limit of {self._max_temperature_c:.0f} °C",
            100 * (PROVISIONAL_RATIO - 1),
            "% resistance",
            {"temperature": temperature_c},
        )

    def notes(self) -> Sequence[str]:
        if not self.heat.provisional:
            return ()
        return (
            "the thermal reference is provisional: until the resistance has been level under load "
            f"for 30 minutes, only +{PROVISIONAL_RATIO - 1:.0%} "
            "or the temperature limit is overheating",
        )
