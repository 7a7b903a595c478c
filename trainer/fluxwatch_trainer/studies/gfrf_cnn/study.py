"""Runs the stages of the GFRF and CNN study."""

import functools
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.decomposition import PCA

from fluxwatch_trainer.studies.gfrf_cnn.closed_form import closed_form_examples
from fluxwatch_trainer.studies.gfrf_cnn.cnn import PaperSchedule, train_as_the_paper, train_best
from fluxwatch_trainer.studies.gfrf_cnn.deep_rivals import DEEP_RIVALS, tune_and_test
from fluxwatch_trainer.studies.gfrf_cnn.identified import METHODS, Condition, identified_images
from fluxwatch_trainer.studies.gfrf_cnn.svm_rivals import SVM_RIVALS, svm_rival
from fluxwatch_trainer.studies.stages import Arrays, Stages
from fluxwatch_trainer.studies.supervised import Examples, confusion, outputs, weights

CONDITIONS = tuple(
    Condition(snr_db, seconds, repeated_probe)
    for snr_db, seconds in ((None, 2.0), (60.0, 2.0), (40.0, 10.0))
    for repeated_probe in (False, True)
)
NOISE_FREE = Condition(None, 2.0, repeated_probe=True)
"""Stands in for the paper's own signals."""
EXPORTED = Condition(60.0, 2.0, repeated_probe=True)


@dataclass(frozen=True, slots=True)
class Size:
    """Counts of images and runs are per state."""

    images: int
    schedule: PaperSchedule
    steps: int
    svm_images: int
    runs: int
    identified_steps: int
    conditions: tuple[Condition, ...] = CONDITIONS


FULL = Size(
    30_000, PaperSchedule(2000), steps=3000, svm_images=200, runs=2000, identified_steps=1000
)
QUICK = Size(
    50,
    PaperSchedule(2, batch=20),
    steps=12,
    svm_images=10,
    runs=10,
    identified_steps=20,
    conditions=(NOISE_FREE, EXPORTED, Condition(40.0, 2.0, repeated_probe=False)),
)


@dataclass(frozen=True, slots=True)
class Results:
    """Each result has a `confusion` matrix over its test images."""

    size: Size
    paper: Arrays
    best: Arrays
    deep_rivals: dict[str, Arrays]
    svm_rivals: dict[str, Arrays]
    """With our CNN on the same few images."""
    images: dict[Condition, Arrays]
    identified: dict[tuple[Condition, str], Arrays]


def run_study(size: Size, stages: Stages) -> Results:
    @functools.cache
    def closed_form() -> tuple[Examples, Examples]:
        return closed_form_examples(size.images).split()

    def as_the_paper() -> Arrays:
        train, test = closed_form()
        return {"confusion": confusion(train_as_the_paper(train, size.schedule), test)}

    def deep_rival(name: str) -> Arrays:
        return tune_and_test(name, *closed_form(), size.steps)

    images, identified = {}, {}
    for condition in size.conditions:
        settings = (condition, size.runs)
        simulate = functools.partial(identified_images, *settings)
        images[condition] = stages.run(f"runs at {condition}", settings, simulate)
        for method in METHODS:
            examples = Examples.of(images[condition][method], images[condition]["states"])
            learn = functools.partial(
                _best_recipe, *examples.split(), size.identified_steps, method != "time signal"
            )
            name = f"{method} at {condition}"
            identified[condition, method] = stages.run(
                name, (settings, size.identified_steps), learn
            )

    full = (size.images, size.steps)
    best = stages.run("our recipe", full, lambda: _best_recipe(*closed_form(), size.steps))
    deep = {
        name: stages.run(name, full, functools.partial(deep_rival, name)) for name in DEEP_RIVALS
    }

    few = closed_form_examples(size.svm_images)
    cnn = functools.partial(_cnn_features, few, size.identified_steps)
    svm = {"CNN": stages.run("CNN on few images", (size.svm_images, size.identified_steps), cnn)}
    for name in SVM_RIVALS:
        svm[name] = stages.run(name, size.svm_images, functools.partial(svm_rival, name, few))

    paper = stages.run("paper's CNN and schedule", (size.images, size.schedule), as_the_paper)
    return Results(size, paper, best, deep, svm, images, identified)


def _best_recipe(train: Examples, test: Examples, steps: int, logarithm: bool = True) -> Arrays:
    model, scaling = train_best(train, steps, logarithm=logarithm)
    return {"confusion": confusion(model, test), "choice": np.array(scaling), **weights(model)}


def _cnn_features(examples: Examples, steps: int) -> Arrays:
    train, test = examples.split()
    model, _ = train_best(train, steps)
    scaling, network = model
    hidden = outputs(torch.nn.Sequential(scaling, *list(network.children())[:-1]), examples.inputs)
    return {"confusion": confusion(model, test), "points": PCA(2).fit_transform(hidden.numpy())}
