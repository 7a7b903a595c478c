"""Labelled windows from simulated motors, made by the daemon's own extractor."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from random import Random

import numpy as np
from numpy.typing import NDArray

from fluxwatch.api import (
    INTER_TURN_SHORT,
    MOTOR_FAULTS,
    FloatArray,
    InputError,
    LaneBaseline,
    MotorFacts,
)
from fluxwatch_plugins.extractors.gfrf import findings, thermal
from fluxwatch_plugins.extractors.gfrf.extractor import GfrfExtractor
from fluxwatch_plugins.extractors.gfrf.findings import GfrfWindow
from fluxwatch_plugins.extractors.gfrf.image import Findings
from fluxwatch_sim import Fault, Simulation, short_adding
from fluxwatch_trainer.population import Installation, draw_installation
from fluxwatch_trainer.truth import Yardstick, log_uniform, winding_at
from fluxwatch_trainer.workers import map_seeds

EPISODES = 8
_FAST_WINDOWS_PER_EPISODE = 3
_LINES = np.array(
    [
        thermal.OVERHEATING_RATIO,
        findings.LUBRICATION_RATIO,
        findings.DEMAGNETIZATION_LOSS,
        findings.SHORT_SIZE,
    ]
)
_NORMAL = np.array([1.10, 1.15, 0.005, 0.0])
_TARGETS = np.array([1.20, 1.9, 0.045, 0.008])


@dataclass(frozen=True, slots=True)
class Windows:
    """One row per window; the columns of the last three are `MOTOR_FAULTS`."""

    findings: FloatArray
    motor: NDArray[np.int64]
    fast: NDArray[np.bool_]
    severity: FloatArray
    """The true resistance ratio, friction ratio, flux loss beyond heat, and short."""
    assessed: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.motor)

    @property
    def faulty(self) -> NDArray[np.bool_]:
        return self.severity > _LINES

    @property
    def normal(self) -> NDArray[np.bool_]:
        """Within what a healthy motor does. Between this and `faulty`, either answer will do."""
        return self.severity <= _NORMAL

    @property
    def plain(self) -> NDArray[np.bool_]:
        """Large enough that it must be caught."""
        return self.severity >= _TARGETS

    def where(self, keep: NDArray[np.bool_]) -> "Windows":
        return Windows(*(getattr(self, field.name)[keep] for field in fields(self)))

    @classmethod
    def joined(cls, parts: Sequence["Windows"]) -> "Windows":
        return cls(
            *(
                np.concatenate([getattr(part, field.name) for part in parts])
                for field in fields(cls)
            )
        )


def simulate_windows(seeds: Sequence[int]) -> Windows:
    parts = map_seeds(windows_of, seeds, "Simulating motors")
    return Windows.joined([part for part in parts if part is not None])


def windows_of(seed: int) -> Windows | None:
    """Learn one installation, then watch it through episodes with random faults."""
    site, rng = draw_installation(seed), Random(f"episodes {seed}")
    simulation, extractor = site.simulate(0), GfrfExtractor()
    learner = extractor.learner(MotorFacts(site.facts.pole_pairs, warm=rng.random() < 0.8), None)
    learner.feed(simulation.advance(rng.choice((15, 30, 60))))
    try:
        baseline = learner.finish()
    except InputError:
        return None
    return Windows.joined(
        [_episode(site, simulation, baseline, run, rng) for run in range(1, EPISODES + 1)]
    )


def _episode(
    site: Installation, learned_on: Simulation, baseline: LaneBaseline, run: int, rng: Random
) -> Windows:
    drive, before = site.scenario.drive, learned_on.truth
    yardstick = Yardstick.of(drive, baseline)
    warm = bool(baseline.data["warm"])
    warm_up = thermal.Heat(not warm, not warm).warm_up
    resistance = warm_up * (
        1.08 + log_uniform(rng.random(), 0.02, 0.7)
        if rng.random() < 0.35
        else rng.triangular(0.72, 1.1, 1.05)
    )
    winding_c = winding_at(resistance, before.winding_c)
    magnet_c = before.magnet_c + rng.uniform(0.3, 1.0) * (winding_c - before.winding_c)
    faults, friction, short = [], 1.0, 0.0
    if rng.random() < 0.35:
        friction = 1 + log_uniform(rng.random(), 0.15, 6)
        faults.append(
            Fault("poor_lubrication", min(1 + (friction - 1) / yardstick.friction_share, 999))
        )
    if rng.random() < 0.35:
        allowed = thermal.FLUX_PER_RESISTANCE * max(resistance - 1, 0) * rng.random()
        faults.append(Fault("demagnetization", allowed + log_uniform(rng.random(), 0.01, 0.3)))
    if rng.random() < 0.3 and INTER_TURN_SHORT not in baseline.not_assessable:
        short = log_uniform(rng.random(), 0.002, 0.1 if rng.random() < 0.7 else 0.6)
        try:
            faults.append(
                short_adding(
                    drive, short / yardstick.short_per_rated, phase=rng.choice(("a", "b", "c"))
                )
            )
        except InputError:
            short = 0.0
    conditions = site.at_temperatures(
        winding_c,
        magnet_c,
        load_scale=rng.uniform(0.6, 1.15),
        supply_scale=rng.uniform(0.95, 1.1),
        inertia_scale=rng.uniform(0.8, 1.4),
    )
    simulation = site.simulate(run, faults=tuple(faults), conditions=conditions)
    seconds = rng.uniform(6, 12) * (1 if site.scenario.telemetry.rate_hz > 100 else 3)
    # The winding's own limit would add an alarm that needs no model.
    seen = GfrfExtractor(max_temperature_c=1000).watcher(baseline).feed(simulation.advance(seconds))

    usable = [
        window for window in seen if isinstance(window, GfrfWindow) and window.features is not None
    ]
    fast = [window for window in usable if window.kind == "fast"]
    kept = [window for window in usable if window.kind == "slow"]
    kept += rng.sample(fast, min(len(fast), _FAST_WINDOWS_PER_EPISODE))
    loss = (
        thermal.Heat(not warm, not warm).hot_flux(resistance)
        - simulation.truth.flux_wb / before.flux_wb
    )
    assessed = [
        [
            fault not in window.not_assessed and fault in (window.faults or MOTOR_FAULTS)
            for fault in MOTOR_FAULTS
        ]
        for window in kept
    ]
    windows = Windows(
        findings=np.array([window.findings for window in kept]).reshape(-1, len(Findings())),
        motor=np.full(len(kept), site.seed),
        fast=np.array([window.kind == "fast" for window in kept], bool),
        severity=np.tile([resistance / warm_up, friction, loss, short], (len(kept), 1)),
        assessed=np.array(assessed, bool).reshape(-1, len(MOTOR_FAULTS)),
    )
    return Windows.joined(
        [windows, _magnified(windows.where(windows.fast), log_uniform(rng.random(), 1.5, 12))]
    )


def _magnified(fast: Windows, factor: float) -> Windows:
    """The same fast windows with short and noise scaled alike, as on a far noisier drive."""
    fast.findings[:, -2:] *= factor
    fast.severity[:, -1] *= factor
    return fast
