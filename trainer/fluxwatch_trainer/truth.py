"""Puts simulated faults into the units in which the extractor reports them, and back."""

import math
from dataclasses import dataclass

from fluxwatch.api import LaneBaseline
from fluxwatch_plugins.extractors.gfrf.learned import Learned
from fluxwatch_plugins.extractors.gfrf.thermal import COPPER_ZERO_C
from fluxwatch_sim import Drive


@dataclass(frozen=True, slots=True)
class Yardstick:
    friction_share: float
    """The true viscous friction over the friction that the extractor judges against."""
    short_per_rated: float
    """The reported size of a short that adds the rated current at rated speed."""

    @classmethod
    def of(cls, drive: Drive, baseline: LaneBaseline) -> "Yardstick":
        learned, motor = Learned.of(baseline), drive.motor
        scale = learned.electrical.alignment.scale
        erpm = learned.shaft_per_speed != 1.0
        shaft_rad_s = abs(scale.speed_rad_s) / (motor.pole_pairs if erpm else 1)
        torque_nm = 1.5 * scale.voltage_v * scale.current_a / shaft_rad_s
        friction = motor.viscous_nms * shaft_rad_s / torque_nm
        rated_emf_v = 0.945 * motor.flux_wb * motor.pole_pairs * motor.rated_speed_rad_s
        short = scale.voltage_v / rated_emf_v * motor.rated_current_a / scale.current_a
        return cls(friction / learned.mechanical.reference_friction, short)


def winding_at(ratio: float, working_c: float) -> float:
    """The temperature, °C, at which the resistance is `ratio` times that at `working_c`."""
    return COPPER_ZERO_C + ratio * (working_c - COPPER_ZERO_C)


def log_uniform(fraction: float, low: float, high: float) -> float:
    return low * math.pow(high / low, fraction)
