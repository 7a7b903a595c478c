"""A learned installation, ready for trials."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from fluxwatch.api import AlarmChange, Context
from fluxwatch.diagnosis.baseline import Baseline
from fluxwatch.diagnosis.lanes import Lane, build_lanes
from fluxwatch.diagnosis.monitor import Monitor
from fluxwatch.diagnosis.settings import LaneSettings, MotorSettings
from fluxwatch.registry import Registry
from fluxwatch_sim import Simulation, Truth
from fluxwatch_trainer.population import Installation, draw_installation

_BLOCK_S = 5.0
_LONGEST_LEARNING_S = 600.0


@cache
def lanes_for(model: Path) -> list[Lane]:
    settings = LaneSettings(classifier={"type": "onnx", "model": str(model)})
    return build_lanes(Registry.installed(), [settings], Context())


def is_fast(site: Installation) -> bool:
    return site.scenario.telemetry.rate_hz >= 1000


def group_of(site: Installation) -> str:
    duty = {"conveyor": "steady speed", "pump": "pump or fan"}.get(site.duty_name, "varied duty")
    return f"{duty}, {'1 kHz or more' if is_fast(site) else '10 to 200 Hz'}"


def run(monitor: Monitor, simulation: Simulation, seconds: float) -> list[AlarmChange]:
    changes = []
    while seconds > 0:
        changes += monitor.feed(simulation.advance(min(seconds, _BLOCK_S)))
        seconds -= _BLOCK_S
    return changes


def learn(site: Installation, simulation: Simulation, model: Path, *, warm: bool) -> Monitor:
    """A monitor at default settings, which has learned by itself."""
    monitor = Monitor(
        lanes_for(model), MotorSettings(pole_pairs=site.facts.pole_pairs, warm=warm), None
    )
    while monitor.baseline is None:
        if simulation.time_s > _LONGEST_LEARNING_S:
            raise RuntimeError(
                f"installation {site.seed} was not learned: {monitor.verdict().notes}"
            )
        monitor.feed(simulation.advance(2.0))
    return monitor


@dataclass(frozen=True, slots=True)
class Bench:
    site: Installation
    model: Path
    baseline: Baseline
    learned_at: Truth

    @classmethod
    def of(cls, seed: int, model: Path) -> "Bench":
        site = draw_installation(seed)
        simulation = site.simulate(0)
        baseline = learn(site, simulation, model, warm=True).baseline
        assert baseline
        return cls(site, model, baseline, simulation.truth)

    def monitor(self) -> Monitor:
        return Monitor(lanes_for(self.model), MotorSettings(), self.baseline)
