"""The inverter, averaged over a switching period."""

import math
from dataclasses import dataclass

from fluxwatch_sim.motor import Motor
from fluxwatch_sim.records import blank, compiled
from fluxwatch_sim.vectors import SQRT3, from_phases, squared, to_phases


@dataclass(frozen=True, slots=True)
class Inverter:
    supply_v: float
    """The DC link."""
    switching_hz: float = 8000.0
    dead_time_s: float = 1e-6
    """What is left after any compensation."""
    knee: float = 0.03
    """The current, as a fraction of rated, over which the dead-time error changes sign."""
    delay_periods: int = 1
    """Control periods between sampling and the start of the new voltage: 0, 1 or 2."""
    trip: float = 3.5
    """The current, in multiples of rated, above which the hardware opens all switches."""

    @property
    def voltage_limit_v(self) -> float:
        """The largest phase voltage of linear modulation."""
        return self.supply_v / SQRT3

    @property
    def dead_share(self) -> float:
        return self.dead_time_s * self.switching_hz


class InverterState:
    waiting: complex
    waiting_longer: complex
    knee_a: float
    trip_a: float


def start_inverter(inverter: Inverter, motor: Motor, step_s: float) -> InverterState:
    state = blank(InverterState)
    # A knee narrower than the current that dead time drives in one step would chatter.
    chatter_a = inverter.dead_share * inverter.supply_v * step_s / motor.inductance_d_h
    state.knee_a = max(inverter.knee * motor.rated_current_a, chatter_a, 1e-9)
    state.trip_a = inverter.trip * motor.rated_current_a
    return state


@compiled
def _soft_sign(current_a: float, knee_a: float) -> float:
    return current_a / math.sqrt(current_a * current_a + knee_a * knee_a)


@compiled
def modulate(
    inverter: Inverter, state: InverterState, command: complex, current: complex, supply_v: float
) -> complex:
    """Queue `command` and return the voltage of this period, all in the stator frame."""
    due = command
    if inverter.delay_periods > 0:
        due = state.waiting if inverter.delay_periods == 1 else state.waiting_longer
    state.waiting_longer, state.waiting = state.waiting, command
    if squared(current) > state.trip_a * state.trip_a:
        return current * (-supply_v / (SQRT3 * math.sqrt(squared(current))))
    a, b, c = to_phases(current)
    knee_a = state.knee_a
    signs = from_phases(_soft_sign(a, knee_a), _soft_sign(b, knee_a), _soft_sign(c, knee_a))
    return due - inverter.dead_share * supply_v * signs
