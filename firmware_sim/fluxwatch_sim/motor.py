"""The machine and its shaft: flux linkage and speed are the states, current follows from flux."""

import math
from dataclasses import dataclass

from fluxwatch_sim.records import compiled
from fluxwatch_sim.schedule import Knobs
from fluxwatch_sim.vectors import clamp, dot, phasor, small_phasor

REFERENCE_C = 20.0
COPPER_ZERO_C = -234.5
"""Where the resistance of copper extrapolates to zero: 0.39% per kelvin at 20 °C."""


@dataclass(frozen=True, slots=True)
class Motor:
    """Per-phase values at 20 °C. Currents, voltages and flux are peak values."""

    pole_pairs: int
    resistance_ohm: float
    inductance_d_h: float
    inductance_q_h: float
    flux_wb: float
    inertia_kgm2: float
    """Of the rotor and its load together."""
    viscous_nms: float
    """N·m per rad/s of the shaft, with warm grease."""
    coulomb_nm: float
    rated_current_a: float
    rated_speed_rad_s: float
    magnet_coefficient_per_k: float = -0.0011
    saturation: float = 0.0
    """Extra q current, as a fraction, that the rated q flux takes."""
    cross_saturation: float = 0.0
    """The d current, as a fraction of rated, that makes up for the rated q flux."""
    emf_5th: float = 0.0
    """Fraction of the fundamental back-EMF."""
    emf_7th: float = 0.0
    cogging: float = 0.0
    """Fraction of rated torque, twelve times per electrical turn."""
    leakage: float = 0.15
    """Fraction of the d inductance. It limits the current in shorted turns."""

    @property
    def rated_current_dq(self) -> complex:
        """Rated current at the angle of most torque."""
        saliency_wb = (self.inductance_q_h - self.inductance_d_h) * self.rated_current_a
        d = -2 * saliency_wb / (self.flux_wb + math.hypot(self.flux_wb, math.sqrt(8) * saliency_wb))
        return self.rated_current_a * complex(d, math.sqrt(1 - d * d))

    @property
    def rated_torque_nm(self) -> float:
        current = self.rated_current_dq
        flux = self.linear_flux(current)
        return 1.5 * self.pole_pairs * (flux.conjugate() * current).imag

    @property
    def rated_voltage_v(self) -> float:
        """Phase to neutral, at rated current and speed."""
        return abs(self.steady_voltage(self.rated_current_dq, self.rated_speed_rad_s))

    @property
    def rated_power_w(self) -> float:
        return self.rated_torque_nm * self.rated_speed_rad_s

    @property
    def inverse_d(self) -> float:
        return 1 / self.inductance_d_h

    @property
    def inverse_q(self) -> float:
        return 1 / self.inductance_q_h

    @property
    def saturation_gain(self) -> float:
        return self.saturation / (self.inductance_q_h**3 * self.rated_current_a**2)

    @property
    def cross_gain(self) -> float:
        return self.cross_saturation / (self.inductance_q_h**2 * self.rated_current_a)

    def linear_flux(self, current_dq: complex) -> complex:
        d, q = current_dq.real, current_dq.imag
        return complex(self.flux_wb + self.inductance_d_h * d, self.inductance_q_h * q)

    def steady_voltage(self, current_dq: complex, speed_rad_s: float) -> complex:
        """At 20 °C and without saturation."""
        emf = 1j * self.pole_pairs * speed_rad_s * self.linear_flux(current_dq)
        return self.resistance_ohm * current_dq + emf


class MotorState:
    flux_dq: complex
    magnetizing_dq: complex
    """The current that sets up the field: the terminal current less that of a short."""
    current_stator: complex
    rotor: complex
    """exp(j · electrical angle)"""
    shaft_rad: float
    speed_rad_s: float
    torque_nm: float
    load_nm: float
    loop_current_a: float
    """In the resistance that bridges the shorted turns."""

    # Refreshed every tick.
    resistance_ohm: float
    magnet_wb: float
    viscous_nms: float
    inertia_kgm2: float
    active_load_nm: float
    passive_load_nm: float
    fan_load_nms2: float
    short_axis: complex
    loop_gain_s: float
    loop_response: float
    open_axis: complex


@compiled
def resistance_at(motor: Motor, winding_c: float) -> float:
    return motor.resistance_ohm * (winding_c - COPPER_ZERO_C) / (REFERENCE_C - COPPER_ZERO_C)


@compiled
def flux_at(motor: Motor, magnet_c: float) -> float:
    return motor.flux_wb * (1 + motor.magnet_coefficient_per_k * (magnet_c - REFERENCE_C))


@compiled
def shorted_turns(motor: Motor, resistance_ohm: float, turns: float) -> tuple[float, float]:
    """Resistance and inductance that the fraction `turns` of a phase puts in the short's loop."""
    share = turns * (1 - 2 / 3 * turns)
    return share * resistance_ohm, share * motor.leakage * motor.inductance_d_h


@compiled
def refresh_motor(motor: Motor, state: MotorState, knobs: Knobs, step_s: float) -> None:
    """Take up the present temperatures and fault levels."""
    state.resistance_ohm = resistance_at(motor, knobs.winding_c)
    magnet_wb = flux_at(motor, knobs.magnet_c) * (1 - knobs.demagnetization)
    # A slow process that is scheduled as a step must not induce a current spike.
    state.flux_dq += magnet_wb - state.magnet_wb
    state.magnet_wb = magnet_wb
    state.shaft_rad -= math.tau * math.floor(state.shaft_rad / math.tau)
    state.rotor = phasor(motor.pole_pairs * state.shaft_rad)
    if knobs.lost_phase > 0 or knobs.failed_switch > 0:
        state.open_axis = phasor(knobs.open_phase * math.tau / 3)
    if knobs.inter_turn_short > 0:
        turns_ohm, loop_h = shorted_turns(motor, state.resistance_ohm, knobs.inter_turn_short)
        loop_ohm = turns_ohm + knobs.short_resistance_ohm
        state.short_axis = phasor(knobs.short_phase * math.tau / 3)
        state.loop_gain_s = knobs.inter_turn_short / loop_ohm
        state.loop_response = 1 - math.exp(-step_s * loop_ohm / loop_h)
    else:
        state.loop_current_a = state.loop_response = 0.0


@compiled
def _current(motor: Motor, armature_dq: complex) -> complex:
    """The gradient of the field energy d²/2Ld + q²/2Lq + saturation·q⁴/4 + cross·d·q²."""
    d, q = armature_dq.real, armature_dq.imag
    return complex(
        d * motor.inverse_d + motor.cross_gain * q * q,
        q * (motor.inverse_q + motor.saturation_gain * q * q + 2 * motor.cross_gain * d),
    )


@compiled
def _sixth(rotor: complex) -> complex:
    cube = rotor * rotor * rotor
    return cube * cube


@compiled
def _magnet_shape(motor: Motor, sixth: complex) -> complex:
    """The 5th and 7th harmonics of the stator are both the 6th of the rotor frame."""
    fifth, seventh = motor.emf_5th * (1 / 5), motor.emf_7th * (1 / 7)
    return complex(1 + (seventh + fifth) * sixth.real, (seventh - fifth) * sixth.imag)


@compiled
def _blocked_flux(
    motor: Motor, axis_dq: complex, armature_dq: complex, reach_wb: float, both_ways: bool
) -> float:
    """The flux along an open phase's axis that brings its current to zero.

    An open upper switch blocks one direction only, and only as fast as the lower rail can.
    """
    q = armature_dq.imag
    inverse_q = motor.inverse_q + 3 * motor.saturation_gain * q * q
    inverse_h = axis_dq.real**2 * motor.inverse_d + axis_dq.imag**2 * inverse_q
    needed_wb = -dot(_current(motor, armature_dq), axis_dq) / inverse_h
    return needed_wb if both_ways else max(min(needed_wb, 0.0), -reach_wb)


@compiled
def step_motor(
    motor: Motor, state: MotorState, knobs: Knobs, voltage: complex, supply_v: float, step_s: float
) -> complex:
    """Hold the stator-frame `voltage` for one step, and return the one at the terminals.

    Rotation and voltage are integrated exactly, resistance and torque by the midpoint rule.
    """
    half_rad = 0.5 * step_s * motor.pole_pairs * state.speed_rad_s
    half_turn = small_phasor(half_rad)
    back = half_turn.conjugate()
    rotor = state.rotor * half_turn
    voltage_dq = voltage * rotor.conjugate()
    start_dq = state.flux_dq * back
    magnet_wb, ripple = state.magnet_wb, 0.0
    if knobs.eccentricity > 0:
        # Half static, half dynamic; the air gap is half of the magnets' reluctance.
        shaft = phasor(state.shaft_rad)
        magnet_wb *= 1 + knobs.eccentricity**2 / 8 * (1 + shaft.real)
        ripple = 0.05 * knobs.eccentricity * shaft.imag

    sixth = _sixth(rotor)
    magnet_dq = magnet_wb * _magnet_shape(motor, sixth)
    middle_dq = start_dq + 0.5 * step_s * (voltage_dq - state.resistance_ohm * state.magnetizing_dq)
    middle_dq *= 1 + half_rad * half_rad * (1 / 6)  # from the chord's midpoint to its mean
    is_open = knobs.lost_phase > 0 or knobs.failed_switch > 0
    reach_wb = 2 / 3 * step_s * max(0.5 * supply_v + dot(voltage, state.open_axis), 0.0)
    if is_open:
        axis_dq = state.open_axis * rotor.conjugate()
        middle_dq += axis_dq * _blocked_flux(
            motor, axis_dq, middle_dq - magnet_dq, 0.5 * reach_wb, knobs.lost_phase > 0
        )
    current_dq = _current(motor, middle_dq - magnet_dq)
    fifth, seventh = motor.emf_5th * (6 / 5), motor.emf_7th * (6 / 7)
    magnet_slope = complex(-(seventh + fifth) * sixth.imag, (seventh - fifth) * sixth.real)
    torque_wb = 1j * middle_dq + magnet_wb * magnet_slope
    ripple += motor.cogging * 2 * sixth.real * sixth.imag
    state.torque_nm = (
        1.5 * motor.pole_pairs * dot(torque_wb, current_dq) + ripple * motor.rated_torque_nm
    )

    rotor *= half_turn
    magnet_dq = magnet_wb * _magnet_shape(motor, _sixth(rotor))
    flux_dq = (start_dq + step_s * (voltage_dq - state.resistance_ohm * current_dq)) * back
    if is_open:
        axis_dq = state.open_axis * rotor.conjugate()
        blocked_wb = _blocked_flux(
            motor, axis_dq, flux_dq - magnet_dq, reach_wb, knobs.lost_phase > 0
        )
        flux_dq += axis_dq * blocked_wb
        voltage += state.open_axis * (blocked_wb / step_s)
    state.flux_dq, state.rotor = flux_dq, rotor
    state.magnetizing_dq = _current(motor, flux_dq - magnet_dq)
    state.current_stator = state.magnetizing_dq * rotor
    if knobs.inter_turn_short > 0:
        settled_a = state.loop_gain_s * dot(voltage, state.short_axis)
        state.loop_current_a += state.loop_response * (settled_a - state.loop_current_a)
        added_a = 2 / 3 * knobs.inter_turn_short * state.loop_current_a
        state.current_stator += state.short_axis * added_a
    return voltage


@compiled
def step_shaft(motor: Motor, state: MotorState, runaway_rad_s: float, step_s: float) -> None:
    speed = state.speed_rad_s
    response = step_s / state.inertia_kgm2
    # Dry friction turns over within a band wide enough for an explicit step to be stable.
    band_rad_s = max(0.003 * motor.rated_speed_rad_s, 2 * motor.rated_torque_nm * response)
    direction = clamp(speed / band_rad_s, 1.0)
    state.load_nm = (
        state.active_load_nm
        + state.passive_load_nm * direction
        + state.fan_load_nms2 * speed * abs(speed)
    )
    friction_nm = state.viscous_nms * speed + motor.coulomb_nm * direction
    state.shaft_rad += step_s * speed
    speed += response * (state.torque_nm - state.load_nm - friction_nm)
    state.speed_rad_s = clamp(speed, runaway_rad_s)
