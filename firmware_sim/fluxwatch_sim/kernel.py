"""The compiled loop. Importing this module loads numba."""

import hashlib
import inspect
import math
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numba
from numba.extending import register_jitable

from fluxwatch.api import FloatArray
from fluxwatch_sim.controller import ControllerState, control
from fluxwatch_sim.drive import Drive
from fluxwatch_sim.duty import Duty, DutyState, follow
from fluxwatch_sim.inverter import Inverter, InverterState, modulate
from fluxwatch_sim.motor import Motor, MotorState, refresh_motor, step_motor, step_shaft
from fluxwatch_sim.noise import gaussians
from fluxwatch_sim.records import KERNEL_FUNCTIONS, compiled
from fluxwatch_sim.schedule import Knobs, apply_moves
from fluxwatch_sim.sensors import LOOP_CHANNELS, Sensors, SensorState, sense, spoil
from fluxwatch_sim.telemetry import (
    ANGLE_ROW,
    SPEED_ROW,
    TEMPERATURE_ROW,
    VOLTAGE_ROW,
    Telemetry,
    report_current,
    report_voltage,
)
from fluxwatch_sim.thermal import Thermal, ThermalState, heat, losses
from fluxwatch_sim.vectors import phasor, squared

_FIRST_REPORTED_SITE = len(LOOP_CHANNELS)
_RIPPLE_TIME_S = 0.05


class Clock:
    """A step is a control period. Slow things change once a tick, about every 2 ms."""

    step: int
    steps_to_tick: int
    terminal_voltage: complex

    rate_hz: float
    steps_per_tick: int
    steps_per_sample: int


class Parts(NamedTuple):
    """The parameters and states of a simulation, as records."""

    drive: Drive
    motor: Motor
    inverter: Inverter
    sensors: Sensors
    thermal: Thermal
    duty: Duty
    telemetry: Telemetry
    clock: Clock
    knobs: Knobs
    resting: Knobs
    plant: MotorState
    bridge: InverterState
    controller: ControllerState
    sensed: SensorState
    temperatures: ThermalState
    course: DutyState


@compiled
def _follow_duty(parts: Parts, motion: FloatArray, loads: FloatArray, tick_s: float) -> None:
    drive, duty, course = parts.drive, parts.duty, parts.course
    knobs, plant = parts.knobs, parts.plant
    course.motion_row, speed, slope, payload = follow(motion, course.motion_row, course.seconds)
    course.load_row, load, _, _ = follow(loads, course.load_row, course.seconds)
    course.seconds += tick_s
    decay = tick_s / _RIPPLE_TIME_S
    kick = gaussians(course.stream, parts.clock.step // parts.clock.steps_per_tick)[0]
    course.ripple += math.sqrt(2 * decay) * kick - decay * course.ripple

    top_rad_s = drive.top_speed_rad_s * knobs.speed_scale
    parts.controller.speed_reference_rad_s = top_rad_s * speed
    parts.controller.acceleration_rad_s2 = top_rad_s * slope
    load_nm = drive.full_load_nm * knobs.load_scale * load * (1 + duty.roughness * course.ripple)
    plant.active_load_nm = duty.active_share * load_nm
    plant.passive_load_nm = duty.passive_share * load_nm
    plant.fan_load_nms2 = duty.square_share * knobs.throttle * load_nm / drive.top_speed_rad_s**2
    plant.inertia_kgm2 = parts.motor.inertia_kgm2 * knobs.inertia_scale * payload


@compiled
def _follow_knobs(parts: Parts, tick_s: float, step_s: float) -> None:
    motor, knobs, plant, temperatures = parts.motor, parts.knobs, parts.plant, parts.temperatures
    loss = losses(
        squared(plant.current_stator) / motor.rated_current_a**2,
        (plant.speed_rad_s / parts.drive.top_speed_rad_s) ** 2,
    )
    heat(parts.thermal, temperatures, knobs, loss, True, tick_s)
    refresh_motor(motor, plant, knobs, step_s)
    grease = 1 + (knobs.cold_grease - 1) * (1 - temperatures.bearing_warmth)
    plant.viscous_nms = motor.viscous_nms * grease * knobs.poor_lubrication
    parts.sensed.misalignment = phasor(parts.sensors.encoder_offset_rad + knobs.slipped_encoder)


@compiled
def _add_to_sample(parts: Parts, out: FloatArray, sample: int, weight: float) -> None:
    telemetry, sensed, clock = parts.telemetry, parts.sensed, parts.clock
    current = report_current(telemetry, sensed)
    voltage = report_voltage(
        telemetry,
        parts.sensors,
        sensed,
        parts.controller,
        clock.terminal_voltage,
        parts.motor.rated_voltage_v,
        clock.step,
    )
    for axis in range(3):
        out[axis, sample] += weight * current[axis]
        out[VOLTAGE_ROW + axis, sample] += weight * voltage[axis]
    out[SPEED_ROW, sample] += weight * sensed.speed_rad_s


@compiled
def _finish_sample(parts: Parts, out: FloatArray, sample: int) -> None:
    motor, sensed, knobs = parts.motor, parts.sensed, parts.knobs
    angle_rad = sensed.angle_rad + parts.telemetry.angle_offset_rad
    out[ANGLE_ROW, sample] = angle_rad - math.tau * math.floor(angle_rad / math.tau + 0.5)
    if parts.telemetry.temperature:
        noise = gaussians(sensed.stream, 2 * parts.clock.step + 1)[3]
        out[TEMPERATURE_ROW, sample] = knobs.winding_c + parts.sensors.temperature_noise_k * noise
    site = int(knobs.sensor_site)
    row = site - _FIRST_REPORTED_SITE
    if row >= 0:
        rated = motor.rated_current_a if row < VOLTAGE_ROW else motor.rated_voltage_v
        rated = motor.rated_speed_rad_s if row == SPEED_ROW else rated
        out[row, sample] = spoil(out[row, sample], site, rated, sensed, knobs)


def _compile() -> Callable[..., object]:
    options = {"fastmath": True, "error_model": "numpy", "_nrt": False}
    for function in KERNEL_FUNCTIONS:
        register_jitable(forceinline=True, **options)(function)
    # numba's cache watches only this file, but its key includes what a closure captures.
    files = sorted({inspect.getfile(function) for function in KERNEL_FUNCTIONS})
    sources = hashlib.sha256(b"".join(Path(file).read_bytes() for file in files)).hexdigest()

    def run(
        parts: Parts,
        knob_values: FloatArray,
        resting_values: FloatArray,
        moves: FloatArray,
        motion: FloatArray,
        loads: FloatArray,
        out: FloatArray,
    ) -> None:
        """Fill the zeroed columns of `out`, one a sample, and leave `parts` ready for more."""
        _ = sources
        clock, motor, knobs = parts.clock, parts.motor, parts.knobs
        plant, sensed, controller = parts.plant, parts.sensed, parts.controller
        step_s = 1 / clock.rate_hz
        tick_s = clock.steps_per_tick * step_s
        reported_steps = clock.steps_per_sample if parts.telemetry.averaged else 1
        runaway_rad_s = 1.6 * parts.drive.top_speed_rad_s
        parts.course.motion_row = parts.course.load_row = 0
        for sample in range(out.shape[1]):
            for steps_left in range(clock.steps_per_sample, 0, -1):
                if clock.steps_to_tick == 0:
                    clock.steps_to_tick = clock.steps_per_tick
                    parts.resting.winding_c = parts.temperatures.winding_c
                    parts.resting.magnet_c = parts.temperatures.magnet_c
                    apply_moves(knob_values, resting_values, moves, (clock.step + 0.5) * step_s)
                    _follow_knobs(parts, tick_s, step_s)
                    _follow_duty(parts, motion, loads, tick_s)
                clock.steps_to_tick -= 1

                sense(parts.sensors, sensed, motor, plant, knobs, clock.step, step_s)
                current_dq = sensed.current_stator * sensed.frame.conjugate()
                limit_v = parts.inverter.voltage_limit_v * knobs.supply_scale
                control(motor, controller, current_dq, sensed.speed_rad_s, sensed.frame, limit_v)
                controller.speed_reference_rad_s += step_s * controller.acceleration_rad_s2
                if steps_left <= reported_steps:
                    _add_to_sample(parts, out, sample, 1 / reported_steps)
                if steps_left == 1:
                    _finish_sample(parts, out, sample)

                supply_v = parts.inverter.supply_v * knobs.supply_scale
                command = controller.command_stator
                voltage = modulate(
                    parts.inverter, parts.bridge, command, plant.current_stator, supply_v
                )
                clock.terminal_voltage = step_motor(motor, plant, knobs, voltage, supply_v, step_s)
                step_shaft(motor, plant, runaway_rad_s, step_s)
                clock.step += 1

    return numba.njit(cache=True, nogil=True, no_cfunc_wrapper=True, **options)(run)  # type: ignore[call-overload,no-any-return]


run = _compile()
