"""What varies around a healthy motor."""

import math
from dataclasses import dataclass, fields

from fluxwatch.api import InputError, unknown_name
from fluxwatch_sim.schedule import Move


@dataclass(frozen=True, slots=True)
class Conditions:
    ambient_c: float = 25.0
    winding_c: float | None = None
    """Holds the winding at this temperature. None leaves it to the thermal model."""
    magnet_c: float | None = None
    cold_grease: float = 1.0
    """The factor on viscous friction while the bearing is cold; it fades as that warms."""
    supply_scale: float = 1.0
    inertia_scale: float = 1.0
    """A payload that the controller is not tuned for."""
    throttle: float = 1.0
    """The factor on a square-law load."""
    load_scale: float = 1.0
    speed_scale: float = 1.0

    def changes(self) -> list["Change"]:
        values = {name: getattr(self, name) for name in _NAMES}
        return [Change(name, value, -1e9) for name, value in values.items() if value is not None]


_NAMES = tuple(field.name for field in fields(Conditions))


@dataclass(frozen=True, slots=True)
class Change:
    """Takes one of the `Conditions` to `value`, and back over `fade_s` from `end_s` on."""

    name: str
    value: float
    at_s: float = 0.0
    ramp_s: float = 0.0
    end_s: float = math.inf
    fade_s: float = 0.0

    def __post_init__(self) -> None:
        if self.name not in _NAMES:
            raise InputError(unknown_name("condition", self.name, _NAMES))
        lowest = 0.05 if self.name in ("supply_scale", "inertia_scale", "cold_grease") else -200.0
        if not lowest <= self.value < math.inf:
            raise InputError(f"{self.name} is {self.value}; give a finite number from {lowest} up")

    def move(self) -> Move:
        return Move(self.name, self.value, self.at_s, self.ramp_s, self.end_s, self.fade_s)
