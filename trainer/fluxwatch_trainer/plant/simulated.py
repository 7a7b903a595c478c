"""A simulated plant with a fault that the shipped model has no name for."""

from dataclasses import replace
from random import Random

from fluxwatch.api import MOTOR_FAULTS, MotorFacts
from fluxwatch.diagnosis.lanes import Lane
from fluxwatch.diagnosis.recordings import learn_baseline
from fluxwatch_plugins.classifiers.onnx import OnnxClassifier
from fluxwatch_plugins.extractors.gfrf.extractor import GfrfExtractor
from fluxwatch_sim import DUTIES, Conditions, Fault, Scenario, Simulation, Telemetry, random_drive
from fluxwatch_trainer.plant.windows import LANE, PlantWindows, watch
from fluxwatch_trainer.population import FIRST_UNSEEN_SEED
from fluxwatch_trainer.truth import Yardstick, winding_at
from fluxwatch_trainer.workers import map_seeds

FAULT = "dragging_brake"
LABELS = (*MOTOR_FAULTS, FAULT)
_MOTORS, _HEALTHY_RUNS, _FAULTY_RUNS, _RUN_S = 8, 42, 9, 12.0


def simulate_plant() -> PlantWindows:
    seeds = range(FIRST_UNSEEN_SEED, FIRST_UNSEEN_SEED + _MOTORS)
    return PlantWindows.joined(map_seeds(_motor, seeds, "Simulating a plant"))


def _motor(seed: int) -> PlantWindows:
    """Slow windows of one motor. Its brake drags too lightly for any built-in fault to be sure."""
    rng, drive = Random(f"plant {seed}"), random_drive(seed)
    scenario = Scenario(drive, DUTIES["variable"], Telemetry(200, "dq"), seed=1000 * seed)
    learning, lane = Simulation(scenario), Lane(LANE, GfrfExtractor(), OnnxClassifier())
    baseline = learn_baseline([lane], MotorFacts(warm=True), [learning.advance(60)])
    friction_share = Yardstick.of(drive, baseline.lanes[LANE]).friction_share
    warm, parts = learning.truth, []
    for run in range(_HEALTHY_RUNS + _FAULTY_RUNS):
        faulty = run >= _HEALTHY_RUNS
        resistance = rng.uniform(1.06, 1.2) if faulty else rng.uniform(0.85, 1.08)
        friction = rng.uniform(1.2, 1.8) if faulty else rng.uniform(1.0, 1.12)
        winding_c = winding_at(resistance, warm.winding_c)
        magnet_c = warm.magnet_c + 0.5 * (winding_c - warm.winding_c)
        conditions = Conditions(
            winding_c=winding_c, magnet_c=magnet_c, load_scale=rng.uniform(0.6, 1.15)
        )
        drag = Fault("poor_lubrication", min(1 + (friction - 1) / friction_share, 999))
        this_run = replace(
            scenario, faults=(drag,), conditions=conditions, seed=1000 * seed + run + 1
        )
        seen = watch([Simulation(this_run).advance(_RUN_S)], baseline, lane)
        faults = frozenset([FAULT] if faulty else [])
        slow = ((window, faults) for window in seen if window.kind == "slow")
        parts.append(PlantWindows.of(slow, LABELS, this_run.seed))
    return PlantWindows.joined(parts)
