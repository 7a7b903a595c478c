"""What the drive reports of all that it measures."""

import math
from dataclasses import dataclass
from typing import Literal

from fluxwatch_sim.controller import ControllerState
from fluxwatch_sim.motor import Motor
from fluxwatch_sim.noise import gaussians
from fluxwatch_sim.records import compiled
from fluxwatch_sim.sensors import Sensors, SensorState
from fluxwatch_sim.vectors import from_phases, squared, to_phases

FRAMES = ("dq", "alpha_beta", "abc", "rms")
_DQ, _ALPHA_BETA, _ABC, _RMS = range(4)
CURRENT_ROW, VOLTAGE_ROW, SPEED_ROW, ANGLE_ROW, TEMPERATURE_ROW, ROWS = 0, 3, 6, 7, 8, 9
"""Rows of the kernel's output. Current and voltage have three each."""


@dataclass(frozen=True, slots=True)
class Telemetry:
    rate_hz: float = 2000.0
    frame: Literal["dq", "alpha_beta", "abc", "rms"] = "dq"
    averaged: bool = False
    """Currents, voltages and speed are means since the previous sample."""
    i_c: bool = True
    line_voltages: bool = False
    """In the abc frame, u_ab and u_bc in place of the phase voltages."""
    voltage: Literal["commanded", "measured"] = "commanded"
    """A measured voltage is the mean over the control period that has just ended."""
    theta: bool = True
    angle_offset_rad: float = 0.0
    """Added to theta. Reported dq values are in the frame of that theta."""
    temperature: bool = False
    speed: Literal["speed", "rpm", "erpm"] = "speed"

    @property
    def frame_code(self) -> int:
        return FRAMES.index(self.frame)

    @property
    def measures_voltage(self) -> bool:
        return self.voltage == "measured"

    @property
    def offset_turn(self) -> complex:
        return complex(math.cos(self.angle_offset_rad), -math.sin(self.angle_offset_rad))

    @property
    def rows(self) -> dict[str, int]:
        """Each reported channel, with its row in the kernel's output."""
        axes = {"dq": "d q", "alpha_beta": "alpha beta", "abc": "a b c", "rms": "rms"}
        currents = voltages = axes[self.frame].split()
        if self.frame == "abc":
            currents = currents if self.i_c else ["a", "b"]
            voltages = ["ab", "bc"] if self.line_voltages else voltages
        return {
            **{f"i_{axis}": row for row, axis in enumerate(currents, CURRENT_ROW)},
            **{f"u_{axis}": row for row, axis in enumerate(voltages, VOLTAGE_ROW)},
            self.speed: SPEED_ROW,
            **({"theta": ANGLE_ROW} if self.theta else {}),
            **({"temperature": TEMPERATURE_ROW} if self.temperature else {}),
        }

    def speed_scale(self, motor: Motor) -> float:
        """From rad/s of the shaft to the reported unit."""
        rpm = 60 / math.tau
        return {"speed": 1.0, "rpm": rpm, "erpm": rpm * motor.pole_pairs}[self.speed]


@compiled
def report_current(telemetry: Telemetry, sensed: SensorState) -> tuple[float, float, float]:
    if telemetry.frame_code == _ABC:
        return sensed.i_a, sensed.i_b, sensed.i_c
    current = sensed.current_stator
    if telemetry.frame_code == _RMS:
        return math.sqrt(0.5 * squared(current)), 0.0, 0.0
    if telemetry.frame_code == _DQ:
        current *= sensed.frame.conjugate() * telemetry.offset_turn
    return current.real, current.imag, 0.0


@compiled
def report_voltage(
    telemetry: Telemetry,
    sensors: Sensors,
    sensed: SensorState,
    controller: ControllerState,
    terminal: complex,
    rated_v: float,
    step: int,
) -> tuple[float, float, float]:
    stator, rotor = controller.command_stator, controller.command_dq
    a, b, c = to_phases(terminal if telemetry.measures_voltage else stator)
    if telemetry.measures_voltage:
        noise_a, noise_b, noise_c, _ = gaussians(sensed.stream, 2 * step + 1)
        noise_v = sensors.voltage_noise * rated_v
        a += a * sensors.voltage_gain_a + noise_v * noise_a
        b += b * sensors.voltage_gain_b + noise_v * noise_b
        c += noise_v * noise_c
        stator = from_phases(a, b, c)
        rotor = stator * sensed.frame.conjugate()
    if telemetry.frame_code == _ABC:
        return (a - b, b - c, 0.0) if telemetry.line_voltages else (a, b, c)
    if telemetry.frame_code == _RMS:
        return math.sqrt(1.5 * squared(stator)), 0.0, 0.0
    voltage = rotor * telemetry.offset_turn if telemetry.frame_code == _DQ else stator
    return voltage.real, voltage.imag, 0.0
