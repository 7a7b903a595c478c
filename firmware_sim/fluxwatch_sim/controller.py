"""Field-oriented speed control. It knows the motor's 20 °C values and nothing of its faults."""

import math
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from fluxwatch.api import FloatArray
from fluxwatch_sim.motor import Motor
from fluxwatch_sim.records import blank, compiled
from fluxwatch_sim.vectors import clamp, small_phasor, squared

Amperes = TypeVar("Amperes", float, FloatArray)

VOLTAGE_RESERVE = 0.93
"""Field weakening holds the command at this share of the inverter's limit."""


@dataclass(frozen=True, slots=True)
class Controller:
    rate_hz: float = 4000.0
    """Raised to the next multiple of the telemetry rate."""
    current_bandwidth_hz: float = 120.0
    speed_bandwidth_hz: float = 6.0
    current_limit: float = 2.0
    """In multiples of rated current."""
    compensates_delay: bool = True
    """Turn the command ahead by the angle that the rotor covers until it takes effect."""


class ControllerState:
    speed_reference_rad_s: float
    acceleration_rad_s2: float
    speed_integral_a: float
    weakening_a: float
    current_integral_v: complex
    command_dq: complex
    command_stator: complex

    amps_per_acceleration: float
    speed_gain: float
    speed_step_gain: float
    current_bandwidth_rad_s: float
    current_step_gain: float
    weakening_step_gain: float
    weakening_limit_a: float
    limit_a: float
    lead_s: float


def tune(controller: Controller, motor: Motor, delay_s: float, step_s: float) -> ControllerState:
    state = blank(ControllerState)
    speed_rad_s = math.tau * controller.speed_bandwidth_hz
    current_rad_s = math.tau * controller.current_bandwidth_hz
    state.amps_per_acceleration = motor.inertia_kgm2 * motor.rated_current_a / motor.rated_torque_nm
    state.speed_gain = speed_rad_s * state.amps_per_acceleration
    state.speed_step_gain = state.speed_gain * speed_rad_s / 4 * step_s  # critically damped
    state.current_bandwidth_rad_s = current_rad_s
    # Cancelling the winding's pole alone would leave large motors slow to reject disturbances.
    integral_ohm = motor.resistance_ohm + 0.1 * current_rad_s * motor.inductance_d_h
    state.current_step_gain = current_rad_s * integral_ohm * step_s
    reactance_ohm = motor.pole_pairs * motor.rated_speed_rad_s * motor.inductance_d_h
    state.weakening_step_gain = 0.03 * current_rad_s * step_s / reactance_ohm
    state.limit_a = controller.current_limit * motor.rated_current_a
    state.weakening_limit_a = min(0.7 * state.limit_a, 0.9 * motor.flux_wb / motor.inductance_d_h)
    state.lead_s = delay_s + step_s / 2 if controller.compensates_delay else 0.0
    return state


@compiled
def most_torque_d(motor: Motor, q_a: Amperes) -> Amperes:
    """The d current that goes with `q_a` for the most torque per ampere."""
    saliency_wb = 2 * (motor.inductance_q_h - motor.inductance_d_h) * q_a
    root_wb: Amperes = np.sqrt(motor.flux_wb * motor.flux_wb + saliency_wb * saliency_wb)
    return -saliency_wb * q_a / (motor.flux_wb + root_wb)


@compiled
def _current_reference(
    motor: Motor, state: ControllerState, speed_rad_s: float, limit_v: float
) -> complex:
    error = state.speed_reference_rad_s - speed_rad_s
    wanted_a = (
        state.speed_gain * error
        + state.speed_integral_a
        + state.amps_per_acceleration * state.acceleration_rad_s2
    )
    # Asking for q current that the voltage cannot drive would starve the field weakening.
    reactance_ohm = max(abs(speed_rad_s), 1e-3) * motor.pole_pairs * motor.inductance_q_h
    q_a = clamp(wanted_a, min(state.limit_a, limit_v / reactance_ohm))
    d_a = most_torque_d(motor, q_a) + state.weakening_a
    d_a = max(d_a, -state.weakening_limit_a)
    q_a = clamp(q_a, math.sqrt(state.limit_a * state.limit_a - d_a * d_a))
    if q_a == wanted_a or error * wanted_a < 0:
        state.speed_integral_a += state.speed_step_gain * error
    return complex(d_a, q_a)


@compiled
def control(
    motor: Motor,
    state: ControllerState,
    current_dq: complex,
    speed_rad_s: float,
    frame: complex,
    limit_v: float,
) -> None:
    """Set the voltage command from the measured current, speed and rotor `frame`."""
    error = _current_reference(motor, state, speed_rad_s, limit_v) - current_dq
    electrical_rad_s = motor.pole_pairs * speed_rad_s
    error_wb = complex(motor.inductance_d_h * error.real, motor.inductance_q_h * error.imag)
    emf = electrical_rad_s * complex(
        -motor.inductance_q_h * current_dq.imag,
        motor.inductance_d_h * current_dq.real + motor.flux_wb,
    )
    command = state.current_bandwidth_rad_s * error_wb + state.current_integral_v + emf
    state.current_integral_v += state.current_step_gain * error
    length_v = math.sqrt(squared(command))
    if length_v > limit_v:
        limited = command * (limit_v / length_v)
        state.current_integral_v += 0.1 * (limited - command)
        command = limited
    spare_v = VOLTAGE_RESERVE * limit_v - min(length_v, 1.2 * limit_v)
    weakening_a = state.weakening_a + state.weakening_step_gain * spare_v
    state.weakening_a = max(min(weakening_a, 0.0), -state.weakening_limit_a)
    state.command_dq = command
    state.command_stator = (
        command * frame * small_phasor(clamp(state.lead_s * electrical_rad_s, 1.0))
    )
