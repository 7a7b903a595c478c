"""Runs every part of the campaign."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from fluxwatch_trainer.campaign.bench import group_of, lanes_for
from fluxwatch_trainer.campaign.drift import Drift, drift_trial
from fluxwatch_trainer.campaign.faults import Trial, fault_trials
from fluxwatch_trainer.campaign.healthy import HealthyRun, healthy_run
from fluxwatch_trainer.campaign.scoring import Scoring
from fluxwatch_trainer.dataset import simulate_windows
from fluxwatch_trainer.population import FIRST_UNSEEN_SEED, draw_installation
from fluxwatch_trainer.workers import map_seeds

_DRIFT_EVERY = 5


@dataclass(frozen=True, slots=True)
class Results:
    model: str
    motors: int
    trials: list[Trial]
    healthy: list[HealthyRun]
    drifts: list[Drift]
    scoring: Scoring


def run_campaign(model: Path, motors: int, healthy_hours: float, seed: int) -> Results:
    classifier = lanes_for(model)[0].classifier
    first = FIRST_UNSEEN_SEED + seed * motors
    seeds = range(first, first + motors)
    varied = [each for each in seeds if group_of(draw_installation(each)).startswith("varied")]
    trials = map_seeds(partial(fault_trials, model), seeds, "Faults")
    return Results(
        model=classifier.model,
        motors=motors,
        trials=[trial for of_motor in trials for trial in of_motor],
        healthy=map_seeds(
            partial(healthy_run, model, healthy_hours / motors), seeds, "Healthy hours"
        ),
        drifts=map_seeds(partial(drift_trial, model), varied[::_DRIFT_EVERY], "Slow drifts"),
        scoring=Scoring(simulate_windows(seeds), classifier),
    )
