"""Before the motor is judged: can the signals be believed, and is this a change of a known kind?"""

import math

from fluxwatch.api import ANOMALY, SENSOR_FAULT, Evidence
from fluxwatch_plugins.extractors.gfrf import novelty, shorts, traits
from fluxwatch_plugins.extractors.gfrf.electrical import Equations
from fluxwatch_plugins.extractors.gfrf.frontend import FrontEnd, Records, Slice
from fluxwatch_plugins.extractors.gfrf.learned import Learned
from fluxwatch_plugins.extractors.gfrf.pooling import Imbalance
from fluxwatch_plugins.extractors.gfrf.tracker import ElectricalChange

_MISFIT = 6.0
_MISFIT_VOLTAGE = 0.02
_SLIP_RAD = math.radians(8)
_INDUCTANCE_CHANGE = 0.18
_OFFSET = 0.03
_MEMORY_SLICES = 4
"""A mark that shows only at some speeds or loads is held this long, so that it can raise."""


class Screening:
    def __init__(self, learned: Learned) -> None:
        self._learned = learned
        self._held: tuple[str, Evidence] | None = None
        self._held_slices = 0
        self._hits = self._broken_slices = 0
        self._ripple = novelty.RippleWatch(learned.novelty)

    def examine(
        self,
        piece: Slice,
        front: FrontEnd,
        bins: Records,
        found: Equations,
        phasors: Records,
        change: ElectricalChange | None,
        short: Imbalance | None,
    ) -> tuple[str, Evidence] | None:
        """`sensor_fault` or `anomaly` with its evidence, or None if the motor can be judged."""
        motor = self._learned.electrical
        pattern = novelty.stator_pattern(phasors, motor)
        shorted = bool(short and short.size > max(4 * short.error, 0.02))
        misfit = bool(change and change.misfit > max(_MISFIT, _MISFIT_VOLTAGE / motor.noise.q))
        upset: tuple[str, Evidence] | None = None
        self._broken_slices = max(self._broken_slices - 1, 0)
        seen = traits.measure(piece.samples, front.layout)
        if failed := traits.sensor_problem(
            seen, self._learned.traits, front.layout, motor.alignment.scale, misfit=misfit
        ):
            upset = SENSOR_FAULT, Evidence(failed)
        elif pattern and (broken := novelty.broken_circuit(pattern)):
            upset, self._broken_slices = (ANOMALY, broken), 3 * _MEMORY_SLICES
        elif self._broken_slices and self._hits > 1:
            # A broken circuit upsets every other check, also at speeds where it cannot be seen.
            upset = self._held
        elif problem := self._sensor_problem(piece, front, pattern, change, short, misfit, shorted):
            upset = SENSOR_FAULT, Evidence(problem)
        elif change and not shorted and (novel := self._novelty(bins, found, change, misfit)):
            upset = ANOMALY, novel
        if upset:
            # Once or twice may be a passing disturbance; three times in a few seconds is not.
            self._hits = self._hits + 1 if self._held_slices else 1
            self._held, self._held_slices = upset, _MEMORY_SLICES
            return upset
        self._held_slices = max(self._held_slices - 1, 0)
        return self._held if self._held_slices and self._hits > 2 else None

    def _sensor_problem(
        self,
        piece: Slice,
        front: FrontEnd,
        pattern: novelty.StatorPattern | None,
        change: ElectricalChange | None,
        short: Imbalance | None,
        misfit: bool,
        shorted: bool,
    ) -> str | None:
        learned, layout = self._learned, front.layout
        scale = learned.electrical.alignment.scale
        if learned.turns_per_speed and piece.timing.has_fast_lane:
            faster = traits.speed_mismatch(piece.samples, layout, learned.turns_per_speed, scale)
            if faster:
                return (
                    f"the rotor's angle advances {faster:+.0%} against "
                    f"{layout.speed_channel}: one of them is wrong"
                )
        usual = learned.novelty.direct_residual
        if pattern and usual is not None and pattern.direct_residual > 0.05 + 4 * usual:
            return (
                "a current or voltage signal has an offset worth "
                f"{pattern.direct_residual * scale.current_a:.3g} A"
            )
        if short and pattern and shorts.voltage_only(short.size, pattern.negative_current):
            return shorts.VOLTAGE_SENSOR
        if short and short.follows_current:
            return (
                "the imbalance follows the current, not the voltage: a current sensor's gain is off"
            )
        if change and change.offset > _OFFSET and not shorted:
            return (
                "a voltage or speed signal has an offset worth "
                f"{change.offset * scale.voltage_v:.3g} V"
            )
        if change is None or shorted or misfit or learned.electrical.alignment.reference != "angle":
            return None
        known = learned.electrical.belief
        sure_of_inductance = known.error("lq") < 0.03 * abs(known.values["lq"])
        # A baseline from few operating points hardly knows where the d axis lies.
        leeway = (
            1
            if learned.electrical.knows_resistance
            and learned.electrical.belief.error("angle") < 0.01
            else 4
        )
        if abs(change.slip_rad) > _SLIP_RAD * leeway:
            return (
                "the rotor's angle has slipped by "
                f"{math.degrees(abs(change.slip_rad)):.0f} electrical degrees"
            )
        if (
            sure_of_inductance
            and leeway == 1
            and abs(change.inductance_change) > _INDUCTANCE_CHANGE
        ):
            return (
                f"the inductance reads {change.inductance_change:+.0%}: "
                "a current, voltage or speed scale is off"
            )
        return None

    def _novelty(
        self, bins: Records, found: Equations, change: ElectricalChange, misfit: bool
    ) -> Evidence | None:
        if misfit:
            return novelty.anomaly(
                f"the voltage strays {change.misfit:.0f} times as "
                "far from the motor's equations as it did",
                "a failing sensor or cable",
                "a failing inverter",
                "a loose encoder",
            )
        shaft_per_speed = self._learned.shaft_per_speed
        if self._learned.novelty.shaft_ripple is None or shaft_per_speed is None:
            return None
        ripple = novelty.shaft_ripple(
            bins,
            found,
            change.coefficients,
            shaft_per_speed,
            abs(self._learned.electrical.alignment.scale.speed_rad_s),
        )
        return self._ripple.judge(ripple) if ripple else None
