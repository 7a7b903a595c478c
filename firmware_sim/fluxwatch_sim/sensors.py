"""The drive's current sensors and encoder, and the way any sensor fails."""

import math
from dataclasses import dataclass
from random import Random

from fluxwatch_sim.motor import Motor, MotorState
from fluxwatch_sim.noise import gaussians
from fluxwatch_sim.records import blank, compiled
from fluxwatch_sim.schedule import UNCLIPPED, Knobs
from fluxwatch_sim.vectors import clamp, from_phases, to_phases

LOOP_CHANNELS = ("i_a", "i_b", "i_c", "speed")
"""The sensors that the controller reads. A channel's place here is its fault site."""


@dataclass(frozen=True, slots=True)
class Sensors:
    """Noise (rms) and offsets are fractions of the rated value; gains are relative errors."""

    current_noise: float = 0.003
    current_bits: int = 12
    current_range: float = 4.0
    """The converter spans plus and minus this many times the rated current."""
    three_currents: bool = True
    """With two sensors, the current of phase c is what a and b leave."""
    gain_a: float = 0.002
    gain_b: float = -0.001
    gain_c: float = 0.0
    offset_a: float = 0.002
    offset_b: float = -0.001
    offset_c: float = 0.0005
    voltage_noise: float = 0.002
    """This and the two gains affect measured voltages, and not commanded ones."""
    voltage_gain_a: float = 0.001
    voltage_gain_b: float = -0.001
    encoder_counts: int = 16384
    encoder_offset_rad: float = 0.0
    """The electrical angle by which the controller's frame leads the magnets."""
    speed_noise: float = 0.001
    """Before the filter."""
    speed_filter_s: float = 0.002
    temperature_noise_k: float = 0.1


class SensorState:
    i_a: float
    i_b: float
    i_c: float
    current_stator: complex
    speed_rad_s: float
    angle_rad: float
    """Electrical, not wrapped."""
    frame: complex
    filtered_speed_rad_s: float
    count_error_rad: float
    stuck: bool
    last_good: float
    """What a stuck sensor keeps reading."""

    misalignment: complex
    stream: int
    current_step_a: float
    filter_response: float


def start_sensors(sensors: Sensors, motor: Motor, seed: int, step_s: float) -> SensorState:
    state = blank(SensorState)
    state.stream = Random(f"noise {seed}").getrandbits(63)
    span_a = 2 * sensors.current_range * motor.rated_current_a
    state.current_step_a = span_a / 2**sensors.current_bits
    state.filter_response = step_s / (sensors.speed_filter_s + step_s)
    return state


@compiled
def spoil(value: float, site: int, rated: float, state: SensorState, knobs: Knobs) -> float:
    """What the sensor at `site` reads when `value` is right."""
    if knobs.sensor_site != site:
        return value
    if not state.stuck:
        state.last_good, state.stuck = value, knobs.sensor_stuck > 0
    value = state.last_good * knobs.sensor_gain + knobs.sensor_offset * rated
    return clamp(value, knobs.sensor_clipped * rated) if knobs.sensor_clipped < UNCLIPPED else value


@compiled
def _convert(current_a: float, step_a: float, range_a: float) -> float:
    return step_a * math.floor(clamp(current_a, range_a) / step_a + 0.5)


@compiled
def sense(
    sensors: Sensors,
    state: SensorState,
    motor: Motor,
    plant: MotorState,
    knobs: Knobs,
    step: int,
    step_s: float,
) -> None:
    """Sample the currents and the encoder."""
    if knobs.sensor_stuck == 0:
        state.stuck = False
    noise_a, noise_b, noise_c, noise_speed = gaussians(state.stream, 2 * step)
    rated, noise = motor.rated_current_a, sensors.current_noise
    step_a, range_a = state.current_step_a, sensors.current_range * rated
    a, b, c = to_phases(plant.current_stator)
    a += a * sensors.gain_a + rated * (sensors.offset_a + noise * noise_a)
    b += b * sensors.gain_b + rated * (sensors.offset_b + noise * noise_b)
    c += c * sensors.gain_c + rated * (sensors.offset_c + noise * noise_c)
    a = spoil(_convert(a, step_a, range_a), 0, rated, state, knobs)
    b = spoil(_convert(b, step_a, range_a), 1, rated, state, knobs)
    c = spoil(_convert(c, step_a, range_a), 2, rated, state, knobs)
    if not sensors.three_currents:
        c = -a - b
    state.i_a, state.i_b, state.i_c = a, b, c
    state.current_stator = from_phases(a, b, c)

    count_rad = math.tau / sensors.encoder_counts
    error_rad = count_rad * math.floor(plant.shaft_rad / count_rad + 0.5) - plant.shaft_rad
    raw_speed = plant.speed_rad_s + (error_rad - state.count_error_rad) / step_s
    raw_speed += sensors.speed_noise * motor.rated_speed_rad_s * noise_speed
    state.count_error_rad = error_rad
    state.filtered_speed_rad_s += state.filter_response * (raw_speed - state.filtered_speed_rad_s)
    state.speed_rad_s = spoil(state.filtered_speed_rad_s, 3, motor.rated_speed_rad_s, state, knobs)
    state.frame = plant.rotor * state.misalignment * complex(1.0, motor.pole_pairs * error_rad)
    offset_rad = sensors.encoder_offset_rad + knobs.slipped_encoder
    state.angle_rad = motor.pole_pairs * (plant.shaft_rad + error_rad) + offset_rad
