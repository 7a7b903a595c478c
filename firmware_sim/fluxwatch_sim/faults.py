"""The faults, and how each moves the knobs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from fluxwatch.api import InputError, unknown_name
from fluxwatch_sim.drive import Drive
from fluxwatch_sim.motor import flux_at, resistance_at, shorted_turns
from fluxwatch_sim.schedule import UNCLIPPED, Knobs, Move, envelope
from fluxwatch_sim.sensors import LOOP_CHANNELS
from fluxwatch_sim.telemetry import CURRENT_ROW, SPEED_ROW, VOLTAGE_ROW, Telemetry

MOTOR_FAULTS = ("overheating", "poor_lubrication", "demagnetization", "inter_turn_short")
UNTRAINED_FAULTS = ("eccentricity", "lost_phase", "failed_switch")
_CHANNEL_FAULTS = ("sensor_stuck", "sensor_clipped", "sensor_offset", "sensor_gain")
SENSOR_FAULTS = (*_CHANNEL_FAULTS, "slipped_encoder")

_SEVERITIES: Mapping[str, tuple[float, float, str]] = {
    "overheating": (0, 1.5, "extra resistance as a fraction of the warm value"),
    "poor_lubrication": (0, 1000, "the factor on viscous friction"),
    "demagnetization": (0, 0.9, "the fraction of flux lost"),
    "inter_turn_short": (0, 0.9, "the fraction of a phase's turns"),
    "eccentricity": (0, 1, "a fraction of the air gap"),
    "lost_phase": (0, 1, "on or off"),
    "failed_switch": (0, 1, "on or off"),
    "sensor_stuck": (0, 1, "on or off"),
    "sensor_clipped": (0, UNCLIPPED, "the level as a fraction of the rated value"),
    "sensor_offset": (-4, 4, "a fraction of the rated value"),
    "sensor_gain": (-1000, 1000, "the factor on the reading"),
    "slipped_encoder": (-math.pi, math.pi, "electrical radians"),
}
_PHASES = ("a", "b", "c")


@dataclass(frozen=True, slots=True)
class Fault:
    """Grows to `severity` over `ramp_s`, and fades over `fade_s` from `end_s` on.

    docs/simulator.md gives the unit of each fault's severity.
    """

    name: str
    severity: float = 1.0
    onset_s: float = 0.0
    ramp_s: float = 0.0
    end_s: float = math.inf
    fade_s: float = 0.0
    phase: Literal["a", "b", "c"] = "a"
    """Of a short, a lost phase or a failed switch."""
    resistance_ohm: float = 0.0
    """What bridges the shorted turns."""
    magnet_share: float | None = None
    """Of overheating: the magnets take this share of the winding's extra kelvins at once.

    None lets them follow with their thermal lag.
    """
    channel: str = "current"
    """Of a sensor fault: a reported channel, or the first "current", "voltage" or "speed"."""
    in_loop: bool = False
    """The controller reads the faulty sensor too. It has i_a, i_b, i_c and speed."""

    def __post_init__(self) -> None:
        if self.name not in _SEVERITIES:
            raise InputError(unknown_name("fault", self.name, _SEVERITIES))
        low, high, unit = _SEVERITIES[self.name]
        if not low <= self.severity <= high:
            raise InputError(
                f"{self.name}: the severity is {unit}, from {low:g} to {high:g}, "
                f"not {self.severity:g}"
            )
        if self.phase not in _PHASES:
            raise InputError(f"{self.name}: {unknown_name('phase', self.phase, _PHASES)}")
        spans = (self.ramp_s, self.fade_s, self.resistance_ohm, self.end_s - self.onset_s)
        if not all(span >= 0 for span in spans):
            raise InputError(
                f"{self.name}: ramp_s, fade_s and resistance_ohm cannot be negative, "
                "nor end_s before onset_s"
            )

    def share(self, t: float) -> float:
        """How far the fault has developed at time `t`, from 0 to 1."""
        return envelope(t, self.onset_s, self.ramp_s, self.end_s, self.fade_s)

    def level(self, t: float) -> float:
        """The severity at time `t`."""
        healthy: float = getattr(Knobs(), self.name)
        return healthy * (1 - self.share(t)) + self.severity * self.share(t)

    def place(self, drive: Drive, telemetry: Telemetry) -> tuple[str, int] | None:
        """The knob that says where this fault sits, and its value."""
        if self.name == "inter_turn_short":
            return "short_phase", _PHASES.index(self.phase)
        if self.name in ("lost_phase", "failed_switch"):
            return "open_phase", _PHASES.index(self.phase)
        if self.name not in _CHANNEL_FAULTS:
            return None
        if self.in_loop:
            sites = {name: site for site, name in enumerate(LOOP_CHANNELS)} | {"current": 0}
            if not drive.sensors.three_currents:
                del sites["i_c"]
        else:
            rows = {"current": CURRENT_ROW, "voltage": VOLTAGE_ROW, "speed": SPEED_ROW}
            rows |= {name: row for name, row in telemetry.rows.items() if row <= SPEED_ROW}
            sites = {name: len(LOOP_CHANNELS) + row for name, row in rows.items()}
        if self.channel not in sites:
            kind = "sensor of the controller" if self.in_loop else "reported channel"
            raise InputError(f"{self.name}: {unknown_name(kind, self.channel, sites)}")
        return "sensor_site", sites[self.channel]

    def moves(self, drive: Drive, telemetry: Telemetry) -> list[Move]:
        ramped = {self.name: self.severity}
        held: dict[str, float] = {}
        if place := self.place(drive, telemetry):
            held[place[0]] = place[1]
        if self.name == "inter_turn_short":
            held["short_resistance_ohm"] = self.resistance_ohm
        if self.name == "overheating":
            ramped["magnet_heat_lagged"] = self.severity if self.magnet_share is None else 0.0
            ramped["magnet_heat_prompt"] = self.severity * (self.magnet_share or 0.0)
        timing = (self.onset_s, self.ramp_s, self.end_s, self.fade_s)
        gone_s = self.end_s + self.fade_s
        return [
            *(Move(knob, value, *timing) for knob, value in ramped.items()),
            *(Move(knob, value, self.onset_s, end_s=gone_s) for knob, value in held.items()),
        ]


def short_adding(
    drive: Drive,
    current_fraction: float,
    speed_rad_s: float | None = None,
    *,
    onset_s: float = 0.0,
    ramp_s: float = 0.0,
    end_s: float = math.inf,
    phase: Literal["a", "b", "c"] = "a",
    turns: float | None = None,
    winding_c: float = 70.0,
) -> Fault:
    """The short that adds `current_fraction` of rated current to its phase, without load.

    That holds at `speed_rad_s`, by default the rated speed; the added current follows the voltage.
    Without `turns`, there are enough for a dead short to add three times as much.
    """
    motor = drive.motor
    electrical_rad_s = motor.pole_pairs * abs(speed_rad_s or motor.rated_speed_rad_s)
    voltage_v = min(electrical_rad_s * flux_at(motor, winding_c), drive.inverter.voltage_limit_v)
    resistance_ohm = resistance_at(motor, winding_c)
    added_a = current_fraction * motor.rated_current_a
    if not added_a > 0:
        raise InputError(f"a short must add some current, not {current_fraction:g} of rated")
    if turns is None:
        leakage_ohm = electrical_rad_s * motor.leakage * motor.inductance_d_h
        ratio = 3 * added_a * math.hypot(resistance_ohm, leakage_ohm) / voltage_v
        turns = min(1.5 * ratio / (1 + ratio), 0.9)
    turns_ohm, loop_h = shorted_turns(motor, resistance_ohm, turns)
    loop_ohm = 2 / 3 * turns**2 * voltage_v / added_a
    if loop_ohm < math.hypot(turns_ohm, electrical_rad_s * loop_h):
        raise InputError(
            f"even a dead short of {turns:.2%} of the turns adds less than {current_fraction:.1%} "
            "of rated current at this speed; short more turns"
        )
    bridge_ohm = math.sqrt(loop_ohm**2 - (electrical_rad_s * loop_h) ** 2) - turns_ohm
    return Fault(
        "inter_turn_short", turns, onset_s, ramp_s, end_s, phase=phase, resistance_ohm=bridge_ohm
    )
