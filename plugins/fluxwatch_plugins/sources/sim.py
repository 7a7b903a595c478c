"""The `sim` source: a simulated drive, for trying the monitor without one."""

import math
import threading
import time
from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import Meta

from fluxwatch.api import Block, Factory, InputError, Settings, Source, hookimpl, unknown_name

_HURRY = 10.0  # how much faster than the wall clock the time before the first fault passes
_BLOCK_S = 0.05
_FAST_BLOCK_S = 0.5


class SimSettings(Settings, frozen=True):
    name: str = "sim"
    motor: str = "demo"
    """A preset, or "random"."""
    duty: str = "variable"
    fault: str | None = None
    """Sets in and stays; "none" keeps the motor healthy. Unset, four faults come and go."""
    fault_at: Annotated[float, Meta(ge=0, le=1e9)] | None = None
    severity: float | None = None
    fast: bool = False
    seed: int = 0
    rate: float = 2000.0
    frame: Literal["dq", "alpha_beta", "abc", "rms"] = "dq"
    duration: Annotated[float, Meta(gt=0)] | None = None

    def __post_init__(self) -> None:
        if self.fault in (None, "none") and (self.fault_at, self.severity) != (None, None):
            raise ValueError("fault_at and severity need a fault")


class SimSource(Source):
    live = False
    simulated = True
    warm = True

    def __init__(self, settings: SimSettings) -> None:
        import fluxwatch_sim as sim

        self.motors = (settings.name,)
        self._settings = settings
        self._onset_s = sim.DEFAULT_ONSET_S if settings.fault_at is None else settings.fault_at
        if settings.duty not in sim.DUTIES:
            raise InputError(unknown_name("duty", settings.duty, sim.DUTIES))
        drive = sim.find_drive(settings.motor, settings.seed)
        faults: tuple[sim.Fault, ...] = ()
        if settings.fault is not None and settings.fault != "none":
            faults = (sim.default_fault(settings.fault, drive, self._onset_s, settings.severity),)
        self._scenario = sim.Scenario(
            drive,
            sim.DUTIES[settings.duty],
            sim.Telemetry(settings.rate, settings.frame),
            faults,
            seed=settings.seed,
        )

    def read(self, stop: threading.Event) -> Iterator[Block]:
        import fluxwatch_sim as sim

        settings = self._settings
        simulation = sim.Simulation(self._scenario, settings.name)
        tour = sim.fault_tour(self._scenario.drive)
        planned_s = 0.0 if settings.fault is None else math.inf
        hurried_s = min(self._onset_s, sim.DEFAULT_ONSET_S)
        done_s, duration_s = 0.0, settings.duration or math.inf
        due = time.monotonic()
        while done_s < duration_s - 1e-9 and not stop.is_set():
            if planned_s <= done_s:
                fault = next(tour)
                simulation.add(fault)
                planned_s = fault.end_s
            pace = _HURRY if done_s < hurried_s else 1.0
            seconds = min(_FAST_BLOCK_S if settings.fast else _BLOCK_S * pace, duration_s - done_s)
            block = simulation.advance(seconds)
            done_s += seconds
            if not settings.fast:
                due += seconds / pace
                stop.wait(max(due - time.monotonic(), 0.0))
            if len(block):
                yield block


@hookimpl
def fluxwatch_sources() -> list[Factory[Source]]:
    summary = "a simulated drive whose faults come and go"
    return [Factory("sim", summary, SimSettings, lambda settings, _: SimSource(settings))]
