"""All that decides a simulation."""

from dataclasses import dataclass, field
from typing import Literal, get_args, get_origin, get_type_hints

from fluxwatch.api import InputError, unknown_name
from fluxwatch_sim.conditions import Change, Conditions
from fluxwatch_sim.drive import Drive
from fluxwatch_sim.duty import DUTIES, Duty
from fluxwatch_sim.faults import Fault
from fluxwatch_sim.presets import PRESETS
from fluxwatch_sim.telemetry import Telemetry

MIN_RATE_HZ, MAX_RATE_HZ = 1.0, 100e3


@dataclass(frozen=True, slots=True)
class Scenario:
    drive: Drive = PRESETS["demo"]
    duty: Duty = DUTIES["variable"]
    telemetry: Telemetry = field(default_factory=Telemetry)
    faults: tuple[Fault, ...] = ()
    warm: bool = True
    """Start running, at this duty's working temperature; otherwise at rest, at the ambient."""
    conditions: Conditions = field(default_factory=Conditions)
    changes: tuple[Change, ...] = ()
    seed: int = 0

    def __post_init__(self) -> None:
        if not MIN_RATE_HZ <= self.telemetry.rate_hz <= MAX_RATE_HZ:
            raise InputError(
                f"the rate is {self.telemetry.rate_hz:g} Hz; "
                f"give one from {MIN_RATE_HZ:g} to {MAX_RATE_HZ:g}"
            )
        for part in (self.telemetry, self.duty):
            for name, hint in get_type_hints(type(part)).items():
                if get_origin(hint) is Literal and getattr(part, name) not in get_args(hint):
                    raise InputError(unknown_name(name, getattr(part, name), get_args(hint)))
