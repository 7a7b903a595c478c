"""Fault trials: a healthy lead-in, a step to a known severity, and what was raised."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from random import Random
from typing import Literal

from fluxwatch.api import (
    ANOMALY,
    DEMAGNETIZATION,
    INTER_TURN_SHORT,
    MOTOR_FAULTS,
    OVERHEATING,
    POOR_LUBRICATION,
    SENSOR_FAULT,
    InputError,
)
from fluxwatch_plugins.extractors.gfrf.thermal import FLUX_PER_RESISTANCE
from fluxwatch_sim import SENSOR_FAULTS, UNTRAINED_FAULTS, Fault, short_adding
from fluxwatch_trainer.campaign.bench import Bench, group_of, is_fast, run
from fluxwatch_trainer.truth import log_uniform, winding_at

TARGETS = {OVERHEATING: 0.2, POOR_LUBRICATION: 1.0, DEMAGNETIZATION: 0.05, INTER_TURN_SHORT: 0.01}
"""Added resistance, added friction, flux lost beyond heat, and rated current added to a phase."""
CLEAR_SHORT = 0.1
DEADLINE_S = 10.0
_SLOW_DEADLINE_S = 45.0
_PHASES: tuple[Literal["a", "b", "c"], ...] = ("a", "b", "c")
_LEAD_IN_S = 10.0
_UNTAUGHT_S, _CLEAR_SHORT_S = 20.0, 5.0
_MIN_FRICTION_SHARE = 0.02

Kind = Literal["target", "sweep", "clear short", "untaught"]


@dataclass(frozen=True, slots=True)
class Trial:
    seed: int
    group: str
    kind: Kind
    injected: dict[str, float]
    expected: frozenset[str]
    delays_s: dict[str, float]
    """From the onset to each alert that was raised; negative before it."""
    not_assessed: frozenset[str]
    """At the end of the trial."""
    true_phase: str
    named_phase: str | None
    critical: frozenset[str]

    @property
    def right(self) -> bool:
        return self.delays_s.keys() == self.expected and min(self.delays_s.values()) >= 0


def fault_trials(model: Path, seed: int) -> list[Trial]:
    bench, rng = Bench.of(seed, model), Random(f"trials {seed}")
    trials = (
        _trial(bench, number, kind, injected, rng)
        for number, (kind, injected) in enumerate(_plan(bench, rng), 1)
    )
    return [trial for trial in trials if trial]


def _plan(bench: Bench, rng: Random) -> Iterator[tuple[Kind, dict[str, float]]]:
    drive = bench.site.scenario.drive
    friction_share = drive.motor.viscous_nms * drive.rated_speed_rad_s / drive.rated_torque_nm
    faults = [
        f for f in MOTOR_FAULTS if f != POOR_LUBRICATION or friction_share >= _MIN_FRICTION_SHARE
    ]
    for names in [*combinations(faults, 1), *rng.sample(list(combinations(faults, 2)), 3)]:
        yield "target", {name: TARGETS[name] for name in names}
    for name in rng.sample(faults, 2):
        yield "sweep", {name: TARGETS[name] * log_uniform(rng.random(), 0.25, 4)}
    if is_fast(bench.site):
        yield "clear short", {INTER_TURN_SHORT: CLEAR_SHORT}
        yield "untaught", {rng.choice(UNTRAINED_FAULTS): 1.0}
        yield "untaught", {rng.choice(SENSOR_FAULTS): 1.0}


def _trial(
    bench: Bench, number: int, kind: Kind, injected: dict[str, float], rng: Random
) -> Trial | None:
    site, before = bench.site, bench.learned_at
    simulation = site.simulate(
        number, conditions=site.at_temperatures(before.winding_c, before.magnet_c)
    )
    monitor, phase = bench.monitor(), rng.choice(_PHASES)
    changes = run(monitor, simulation, _LEAD_IN_S + rng.random())
    # No signal shows a short at rest, so its clock starts within the duty's range of speeds.
    lowest_rad_s = 0.95 * site.scenario.duty.speed[0] * site.scenario.drive.top_speed_rad_s
    while (
        kind == "clear short"
        and abs(simulation.truth.speed_rad_s) < lowest_rad_s
        and simulation.time_s < 60
    ):
        changes += run(monitor, simulation, 0.5)
    onset_s = simulation.time_s
    try:
        for name in injected:
            simulation.add(
                replace(_fault(bench, name, injected, rng), onset_s=onset_s, phase=phase)
            )
    except InputError:  # this drive cannot have that fault, such as a short too big for its winding
        return None
    seconds = {"untaught": _UNTAUGHT_S, "clear short": _CLEAR_SHORT_S}.get(
        kind, DEADLINE_S if is_fast(site) else _SLOW_DEADLINE_S
    )
    raised = [
        change for change in changes + run(monitor, simulation, seconds) if change.event == "raised"
    ]
    short = next((change for change in raised if change.fault == INTER_TURN_SHORT), None)
    expected = {
        SENSOR_FAULT if name in SENSOR_FAULTS else ANOMALY if name in UNTRAINED_FAULTS else name
        for name in injected
    }
    return Trial(
        site.seed,
        group_of(site),
        kind,
        injected,
        frozenset(expected),
        {change.fault: change.signal_time - onset_s for change in reversed(raised)},
        frozenset(monitor.verdict().not_assessed),
        phase,
        str(short.evidence.details["phase"])
        if short and "phase" in short.evidence.details
        else None,
        frozenset(change.fault for change in raised if change.level == "critical"),
    )


def _fault(bench: Bench, name: str, injected: dict[str, float], rng: Random) -> Fault:
    scenario, before, size = bench.site.scenario, bench.learned_at, injected[name]
    drive, heat = scenario.drive, injected.get(OVERHEATING, 0.0)
    if name == OVERHEATING:
        return Fault(name, size, magnet_share=drive.thermal.magnet_share)
    if name == POOR_LUBRICATION:
        return Fault(name, 1 + size)
    if name == DEMAGNETIZATION:
        kelvin = drive.thermal.magnet_share * (
            winding_at(1 + heat, before.winding_c) - before.winding_c
        )
        hot = (
            1 + drive.motor.magnet_coefficient_per_k * kelvin * drive.motor.flux_wb / before.flux_wb
        )
        return Fault(name, 1 - (1 - FLUX_PER_RESISTANCE * heat - size) / hot)
    if name == INTER_TURN_SHORT:
        return short_adding(drive, size, drive.top_speed_rad_s * sum(scenario.duty.speed) / 2)
    if name == "eccentricity":
        return Fault(name, rng.uniform(0.3, 0.6))
    if name == "slipped_encoder":
        return Fault(name, rng.choice((-1, 1)) * rng.uniform(0.3, 0.6))
    if name not in SENSOR_FAULTS:
        return Fault(name)
    channel = rng.choice(("current", "current", "voltage", "speed"))
    size = {
        "sensor_clipped": 0.3,
        "sensor_offset": 0.15,
        "sensor_gain": rng.choice((0.8, 1.25)),
    }.get(name, 1.0)
    return Fault(name, size, ramp_s=3.0 if name == "sensor_offset" else 0.0, channel=channel)
