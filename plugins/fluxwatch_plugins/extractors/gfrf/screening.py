"""Before the motor is judged: can the signals be believed, and is this a change of a known kind?"""

import math
from collections import defaultdict
from dataclasses import dataclass

from fluxwatch.api import ANOMALY, SENSOR_FAULT, Evidence, Layout
from fluxwatch_plugins.extractors.gfrf import novelty, one_sided, traits, turning
from fluxwatch_plugins.extractors.gfrf.electrical import Equations
from fluxwatch_plugins.extractors.gfrf.learned import Learned
from fluxwatch_plugins.extractors.gfrf.marks import Hold, Tone
from fluxwatch_plugins.extractors.gfrf.pooling import Imbalance
from fluxwatch_plugins.extractors.gfrf.records import Records, Slice
from fluxwatch_plugins.extractors.gfrf.ripple import shaft_ripples
from fluxwatch_plugins.extractors.gfrf.tracker import SLIP_RAD, ElectricalChange

_MISFIT = 6.0
_MISFIT_VOLTAGE = 0.02
_LEARNED = 0.015
_INDUCTANCE_CHANGE = 0.18
_DISCORD_VOLTAGE, _LONGEST_DISCORD_SLICE_S = 0.005, 5.0
_UNSETTLED_SLICES, _DISCORDANT_SLICES = 3, 9
"""A step makes two slices in a row disagree with those before them. More is no settled change."""
_BROKEN_SLICES = 12


@dataclass(frozen=True, slots=True)
class Upset:
    fault: str
    """`sensor_fault` or `anomaly`."""
    evidence: Evidence


class Screening:
    def __init__(self, learned: Learned) -> None:
        self._learned, self._motor = learned, learned.electrical
        self._scale = learned.electrical.alignment.scale
        self._hold: Hold[Upset] = Hold()
        self._broken_slices = self._discords = 0
        ripple, direct = learned.novelty.shaft_ripple, learned.novelty.direct_residual
        # Trying several counts of poles gives chance more tries.
        least = 0.003 if learned.shaft_per_speed else 0.005
        self._ripples: dict[float, Tone] | None = (
            None if ripple is None else defaultdict(lambda: Tone(least + 3 * ripple))
        )
        self._direct = None if direct is None else Tone(0.05 + 4 * direct)

    @property
    def unsettled(self) -> bool:
        """Each second's voltages fit another motor, so no fitted change can be believed."""
        return self._discords >= _UNSETTLED_SLICES

    def examine(
        self,
        piece: Slice,
        layout: Layout,
        bins: Records,
        found: Equations,
        phasors: Records,
        change: ElectricalChange | None,
        short: Imbalance | None,
    ) -> Upset | None:
        """None if the motor can be judged."""
        pattern = novelty.stator_pattern(phasors, self._motor)
        misfit = bool(
            change and change.misfit > max(_MISFIT, _MISFIT_VOLTAGE / self._motor.noise.q)
        )
        if short and short.size > max(4 * short.error, 0.02):
            change, self._discords = None, 0  # the short explains whatever else the fit found
        if change:
            self._count_discord(change, piece.timing.slice_s)
        self._broken_slices = max(self._broken_slices - 1, 0)
        seen, upset = traits.measure(piece.samples, layout), None
        if failed := traits.sensor_problem(
            seen, self._learned.traits, layout, self._scale, misfit=misfit
        ):
            upset = Upset(SENSOR_FAULT, Evidence(failed))
        elif pattern and (broken := novelty.broken_circuit(pattern)):
            upset, self._broken_slices = Upset(ANOMALY, broken), _BROKEN_SLICES
        elif self._broken_slices and self._hold.hits > 1:
            # A broken circuit upsets every other check, also at speeds where it cannot be seen.
            upset = self._hold.mark
        elif problem := (
            self._wrong_speed(piece, layout)
            or self._uneven_sensors(pattern, short, phasors)
            or (change and self._shifted_signal(change, misfit=misfit))
        ):
            upset = Upset(SENSOR_FAULT, Evidence(problem))
        elif change and (
            novel := _misfit(change) if misfit else self._shaft(piece, bins, found, change)
        ):
            upset = Upset(ANOMALY, novel)
        elif self._discords >= _DISCORDANT_SLICES:
            upset = Upset(
                SENSOR_FAULT,
                Evidence("no one motor fits the voltages: a voltage or speed signal has an offset"),
            )
        return self._hold.follow(upset)

    def _count_discord(self, change: ElectricalChange, slice_s: float) -> None:
        # A baseline from one operating point misjudges all others, and over a long slice heat
        # alone moves the voltage.
        telling = self._motor.knows_resistance and slice_s < _LONGEST_DISCORD_SLICE_S
        limit = max(_MISFIT * self._motor.noise.q, _DISCORD_VOLTAGE)
        step = 1 if telling and change.discord > limit else -2
        self._discords = min(max(self._discords + step, 0), _DISCORDANT_SLICES + 4)

    def _wrong_speed(self, piece: Slice, layout: Layout) -> str | None:
        turns = self._learned.turns_per_speed
        if not turns or not piece.timing.has_fast_lane:
            return None
        if not (faster := turning.speed_mismatch(piece.samples, layout, turns, self._scale)):
            return None
        return (
            f"the rotor's angle advances {faster:+.0%} against "
            f"{layout.speed_channel}: one of them is wrong"
        )

    def _uneven_sensors(
        self, pattern: novelty.StatorPattern | None, short: Imbalance | None, phasors: Records
    ) -> str | None:
        if (
            pattern
            and self._direct
            and self._direct.is_real(pattern.direct_residual, pattern.speed)
        ):
            return (
                "a current or voltage signal has an offset worth "
                f"{pattern.direct_residual * self._scale.current_a:.3g} A"
            )
        if not (short and short.likely and self._learned.imbalance):
            return None
        if short.follows_current:
            return (
                "the imbalance follows the current, not the voltage: a current sensor's gain is off"
            )
        gain = self._learned.imbalance.controller_gain
        return one_sided.faulty_signal(short.size, phasors, self._scale, gain) if pattern else None

    def _shifted_signal(self, change: ElectricalChange, *, misfit: bool) -> str | None:
        """A slipped angle or a wrong scale, from the terms that it has moved."""
        motor, known = self._motor, self._motor.belief
        if misfit or motor.alignment.reference != "angle":
            return None
        # A baseline from few operating points hardly knows where the d axis lies.
        sure_of_axis = motor.knows_resistance and known.error("angle") < 0.01
        limit_rad = SLIP_RAD * (1 if sure_of_axis else 2)
        if abs(change.slip_rad) > limit_rad and (sure_of_axis or change.unlearned < _LEARNED):
            return (
                "the rotor's angle has slipped by "
                f"{math.degrees(abs(change.slip_rad)):.0f} electrical degrees"
            )
        sure_of_inductance = sure_of_axis and known.error("lq") < 0.03 * abs(known.values["lq"])
        if sure_of_inductance and abs(change.inductance_change) > _INDUCTANCE_CHANGE:
            return (
                f"the inductance reads {change.inductance_change:+.0%}: "
                "a current, voltage or speed scale is off"
            )
        return None

    def _shaft(
        self, piece: Slice, bins: Records, found: Equations, change: ElectricalChange
    ) -> Evidence | None:
        shaft_per_speed, top_speed = self._learned.shaft_per_speed, abs(self._scale.speed_rad_s)
        if self._ripples is None:
            return None
        seen = shaft_ripples(
            bins, found, change.coefficients, shaft_per_speed, top_speed, piece.timing.period_s
        )
        # A folded harmonic waxes and wanes with the load, so it can appear at a steady speed.
        real = [
            each.size
            for each in seen
            if not 0 < each.size < each.folded
            and self._ripples[each.shaft_per_speed].is_real(each.size, each.speed)
        ]
        if not real:
            return None
        return novelty.anomaly(
            f"the back-EMF varies by {max(real):.1%} once per turn",
            "eccentricity",
            "a damaged magnet",
            "a bent shaft",
        )


def _misfit(change: ElectricalChange) -> Evidence:
    return novelty.anomaly(
        f"the voltage strays {change.misfit:.0f} times as far from the motor's equations as it did",
        "a failing sensor or cable",
        "a failing inverter",
        "a loose encoder",
    )
