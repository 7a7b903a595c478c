"""Which remedy helps most when a fault has few examples."""

import copy
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fluxwatch.api import InputError
from fluxwatch_plugins.classifiers.onnx import SHIPPED_MODEL
from fluxwatch_trainer.export import load_network
from fluxwatch_trainer.plant import augment, simulated, tuning, validation
from fluxwatch_trainer.plant.lessons import Lessons, Remedy
from fluxwatch_trainer.plant.signs import Signs
from fluxwatch_trainer.plant.windows import PlantWindows, load_plant
from fluxwatch_trainer.shipped import Recipe

FAULT_WINDOWS = (5, 10, 50)
FAULT_RECORDINGS = (2, 5)
UNTUNED = "shipped model"


@dataclass(frozen=True, slots=True)
class Trial:
    size: str
    seed: int
    training: PlantWindows
    test: PlantWindows
    signs: Sequence[Signs]
    """From all the fault's windows; they say which test windows can show it."""


def compare(
    trials: Iterator[Trial], recipe: Recipe, iterations: int
) -> dict[str, dict[str, list[float]]]:
    """The test error of each trial, by size and remedy."""
    teacher, _ = load_network(SHIPPED_MODEL)
    errors: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    replay = None
    for trial in trials:
        replay = replay or tuning.replayed_windows(recipe)[0]
        untuned = tuning.widened(teacher, trial.test.present.shape[1])
        networks = dict.fromkeys((UNTUNED, *Remedy), untuned)
        signs = [Signs.of(sign.label, sign.column, trial.training) for sign in trial.signs]
        # Where the few windows show nothing, training would refuse, and the shipped model stays.
        if all(sign.moved.any() and sign.shown_by(trial.training).any() for sign in signs):
            lessons = Lessons(teacher, trial.training, signs, replay, trial.seed)
            generated = augment.generate(trial.training, signs, trial.seed, iterations)
            for remedy in Remedy:
                networks[remedy] = copy.deepcopy(untuned)
                examples = lessons.examples(remedy, generated)
                tuning.tune(networks[remedy], examples, replace(recipe, seed=trial.seed))
        for name, network in networks.items():
            errors[trial.size][name].append(validation.error(network, trial.test, trial.signs))
        latest = (f"{name} {errors[trial.size][name][-1]:.1%}" for name in networks)
        print(f"Seed {trial.seed}, {trial.size}:", ", ".join(latest), file=sys.stderr)
    return errors


def recorded_trials(data: Path, seeds: int) -> Iterator[Trial]:
    """Each seed splits the folder anew, and keeps the fault windows of only a few recordings."""
    for seed in range(seeds):
        plant, rng = load_plant(data, seed), np.random.default_rng(seed)
        windows, signs = plant.training, tuning.learnable_signs(plant)
        drawn = [rng.permutation(np.unique(windows.recording[s.shown_by(windows)])) for s in signs]
        if min(map(len, drawn)) < min(FAULT_RECORDINGS):
            raise InputError(f"{data}: a comparison needs three recordings of each fault or more")
        for count in FAULT_RECORDINGS:
            if count <= min(map(len, drawn)):
                kept = np.isin(windows.recording, [each[:count] for each in drawn])
                few = windows.where(windows.healthy | kept)
                yield Trial(f"{count} recordings", seed, few, plant.validation, signs)


def simulated_trials(seeds: int) -> Iterator[Trial]:
    """Each seed holds out a third of the runs, and draws fault windows."""
    windows = simulated.simulate_plant()
    for seed in range(seeds):
        rng, runs = np.random.default_rng(seed), np.unique(windows.recording)
        tested = np.isin(windows.recording, rng.choice(runs, len(runs) // 3, replace=False))
        training, test = windows.where(~tested), windows.where(tested)
        sign = Signs.of(simulated.FAULT, simulated.LABELS.index(simulated.FAULT), training)
        drawn = rng.permutation(np.flatnonzero(sign.shown_by(training)))
        for count in FAULT_WINDOWS:
            few = training.where(np.concatenate((np.flatnonzero(training.healthy), drawn[:count])))
            yield Trial(f"{count} windows", seed, few, test, [sign])
