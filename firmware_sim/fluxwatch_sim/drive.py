"""A motor together with its electronics."""

from dataclasses import dataclass, field

from fluxwatch_sim.controller import Controller
from fluxwatch_sim.inverter import Inverter
from fluxwatch_sim.motor import Motor
from fluxwatch_sim.sensors import Sensors
from fluxwatch_sim.thermal import Thermal


@dataclass(frozen=True, slots=True)
class Drive:
    motor: Motor
    inverter: Inverter
    controller: Controller = field(default_factory=Controller)
    sensors: Sensors = field(default_factory=Sensors)
    thermal: Thermal = field(default_factory=Thermal)
    speed_range: float = 1.0
    """Top speed over rated speed. Above 1 the duty reaches into field weakening."""

    @property
    def rated_current_a(self) -> float:
        """Peak."""
        return self.motor.rated_current_a

    @property
    def rated_voltage_v(self) -> float:
        """Peak, phase to neutral."""
        return self.motor.rated_voltage_v

    @property
    def rated_torque_nm(self) -> float:
        return self.motor.rated_torque_nm

    @property
    def rated_speed_rad_s(self) -> float:
        return self.motor.rated_speed_rad_s

    @property
    def rated_power_w(self) -> float:
        return self.motor.rated_power_w

    @property
    def top_speed_rad_s(self) -> float:
        """What a duty's speeds are fractions of."""
        return self.rated_speed_rad_s * self.speed_range

    @property
    def full_load_nm(self) -> float:
        """What a duty's loads are fractions of: rated power at top speed."""
        return self.rated_torque_nm / self.speed_range
