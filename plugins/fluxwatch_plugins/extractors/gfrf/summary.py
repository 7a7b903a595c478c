"""What commissioning found, for people: physical values, blind spots and doubts."""

import math

from fluxwatch.api import (
    DEMAGNETIZATION,
    INTER_TURN_SHORT,
    OVERHEATING,
    POOR_LUBRICATION,
    Layout,
    MotorFacts,
    Quantity,
)
from fluxwatch_plugins.extractors.gfrf.learned import Learned
from fluxwatch_plugins.extractors.gfrf.records import MIN_FAST_RATE_HZ, Timing

_EXTEND = "`agent learn --extend` with such running adds it"
_PUMP_SHARE = 0.15


def quantities(learned: Learned) -> dict[str, Quantity]:
    """Per phase, with peak-valued flux. Without the pole pairs, values are per shaft radian."""
    voltages, torques = learned.electrical.belief, learned.mechanical.belief
    scale, turns, shaft = (
        learned.electrical.alignment.scale,
        learned.turns_per_speed,
        learned.shaft_per_speed,
    )
    speed, ohm = abs(scale.speed_rad_s), scale.voltage_v / scale.current_a
    electrical_rad_s = speed * abs(turns or 1)
    times_poles = "" if turns else " x pole pairs"
    shaft_rad_s = speed * (shaft or 1)
    torque_nm = 1.5 * scale.voltage_v * scale.current_a / shaft_rad_s
    per_poles = "" if shaft else " / pole pairs²"
    measured = learned.electrical.alignment.reference == "angle"
    henry = ohm / electrical_rad_s
    return {
        "resistance": _quantity(
            voltages.values["resistance"], learned.electrical.resistance_error, ohm, "Ω"
        ),
        "flux": _quantity(
            *voltages.estimate("flux"), scale.voltage_v / electrical_rad_s, "Wb" + times_poles
        ),
        "inductance_d": _quantity(
            *voltages.estimate("ld"), henry if measured else None, "H" + times_poles
        ),
        "inductance_q": _quantity(
            *voltages.estimate("lq"), henry if measured else None, "H" + times_poles
        ),
        "inertia": _quantity(
            learned.mechanical.inertia,
            learned.mechanical.inertia_error,
            torque_nm / shaft_rad_s,
            "kg·m²" + per_poles,
        ),
        "friction": _quantity(
            *torques.estimate("friction"), torque_nm / shaft_rad_s, "N·m·s/rad" + per_poles
        ),
        "pole_pairs": Quantity(abs(turns) / shaft if turns and shaft else None, ""),
    }


def _quantity(value: float, error: float, unit_size: float | None, unit: str) -> Quantity:
    if unit_size is None or not error < 0.5 * value:
        return Quantity(None, unit)
    return Quantity(value * unit_size, unit, error * unit_size)


def not_assessable(learned: Learned, layout: Layout, timing: Timing) -> dict[str, str]:
    blind = {}
    if not learned.electrical.knows_resistance and learned.temperature_c is None:
        reason = (
            "resistance and flux part only when load and speed "
            f"vary, or with a temperature signal; {_EXTEND}"
        )
        blind = {OVERHEATING: reason, DEMAGNETIZATION: reason}
    if hidden := friction_hidden(learned):
        blind[POOR_LUBRICATION] = hidden
    if hidden := short_hidden(learned, layout, timing):
        blind[INTER_TURN_SHORT] = hidden
    return blind


def friction_hidden(learned: Learned) -> str | None:
    torques, reference = learned.mechanical.belief, learned.mechanical.reference_friction
    if torques.values["square_law"] > max(_PUMP_SHARE, 3 * torques.error("square_law")):
        return "the load rises with speed, as a fan's or pump's does, and hides friction"
    if torques.values["friction"] > 0.3:
        return "the load rises with speed, and hides friction"
    if torques.error("friction") > 0.5 * reference:
        return f"friction shows only when the speed changes while the load holds; {_EXTEND}"
    return None


def short_hidden(learned: Learned, layout: Layout, timing: Timing) -> str | None:
    if layout.current_frame == "magnitude":
        return "it needs phase currents and voltages, or dq values, not magnitudes"
    if not timing.has_fast_lane:
        return (
            f"it needs {MIN_FAST_RATE_HZ:.0f} samples a second "
            f"or more, not {1 / timing.period_s:.3g}"
        )
    if learned.turns_per_speed is None:
        return (
            "it needs theta, phase signals, erpm or the pole pairs, "
            "and several samples per electrical cycle"
        )
    if learned.imbalance is None:
        return (
            "it needs 14 electrical cycles a second or more, "
            f"with several samples in each; {_EXTEND}"
        )
    return None


def warnings(
    learned: Learned, layout: Layout, facts: MotorFacts, running_s: float, *, extended: bool
) -> list[str]:
    found = []
    motor = learned.electrical
    if running_s < 10 and not extended:
        found.append(f"the motor ran for only {running_s:.1f} s; a minute makes a surer baseline")
    if learned.imbalance and learned.imbalance.natural > 0.01:
        found.append(
            f"the phases are unbalanced by {learned.imbalance.natural:.1%} "
            "of the voltage; check the "
            "sensors and the winding, since a short that is there now is learned as normal"
        )
    scatter = motor.noise.q * math.sqrt(motor.excess)
    if scatter > 0.03:
        found.append(
            f"the motor's equations fit poorly, to {scatter:.0%} of the voltage; run `agent check`"
        )
    for name in ("resistance", "flux"):
        if motor.belief.values[name] < -5 * motor.belief.error(name):
            found.append(f"the {name} comes out negative; a sign or the phase order is wrong")
    seen = abs(learned.turns_per_speed or 0)
    if facts.pole_pairs and seen and not layout.speed_is_electrical and seen != facts.pole_pairs:
        found.append(f"the signals show {seen} pole pairs, not {facts.pole_pairs}; {seen} is used")
    if learned.warm and learned.still_warming:
        found.append("the motor was said to be warm, but its temperature was still rising")
    return found
