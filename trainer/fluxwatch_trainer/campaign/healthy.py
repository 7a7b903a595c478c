"""Healthy running, with everything thrown at it that is not a fault."""

from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

from fluxwatch.api import MOTOR_FAULTS
from fluxwatch_sim import Simulation
from fluxwatch_trainer.campaign.bench import group_of, learn, run
from fluxwatch_trainer.population import draw_installation

_LOOK_EVERY_S = 20.0


@dataclass(frozen=True, slots=True)
class HealthyRun:
    seed: int
    group: str
    hours: float
    """Of signal, after learning."""
    false_alerts: list[str]
    not_assessed_share: dict[str, float]


def healthy_run(model: Path, hours: float, seed: int) -> HealthyRun:
    site, rng = draw_installation(seed), Random(f"healthy {seed}")
    warm = rng.random() < 0.7
    conditions = replace(site.scenario.conditions, cold_grease=rng.uniform(1.0, 3.0))
    simulation = site.simulate(500, warm=warm, conditions=conditions)
    monitor = learn(site, simulation, model, warm=warm)
    looks = max(1, round(hours * 3600 / _LOOK_EVERY_S))
    false_alerts, blind = [], dict.fromkeys(MOTOR_FAULTS, 0.0)
    for _ in range(looks):
        _disturb(simulation, rng)
        false_alerts += [
            f"{change.fault} at {change.signal_time:.0f} s: {change.evidence.summary}"
            for change in run(monitor, simulation, _LOOK_EVERY_S)
            if change.event == "raised"
        ]
        for fault in monitor.verdict().not_assessed.keys() & blind.keys():
            blind[fault] += 1 / looks
    return HealthyRun(seed, group_of(site), looks * _LOOK_EVERY_S / 3600, false_alerts, blind)


def _disturb(simulation: Simulation, rng: Random) -> None:
    """About every two minutes, one change."""
    if rng.random() > _LOOK_EVERY_S / 120:
        return
    ranges = {
        "load_scale": (0.5, 1.1),
        "speed_scale": (0.55, 1.05),
        "supply_scale": (0.92, 1.1),
        "inertia_scale": (0.7, 1.5),
        "throttle": (0.6, 1.05),
        "ambient_c": (15.0, 30.0),
    }
    event = rng.choice([*ranges, "load_scale", "gap", "gap", "cold start"])
    if event == "gap":
        simulation.skip(10 ** rng.uniform(-2, 2))
    elif event == "cold start":
        simulation.skip(rng.uniform(0.5, 12) * 3600, running=False)
    else:
        simulation.change(
            ramp_s=rng.choice((0.0, 1.0, 10.0)), **{event: rng.uniform(*ranges[event])}
        )
