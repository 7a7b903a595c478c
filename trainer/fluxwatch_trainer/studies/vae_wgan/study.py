"""Runs the stages of the VAE-WGAN study."""

import copy
import functools
from dataclasses import dataclass, replace

import numpy as np
import torch
from sklearn.decomposition import PCA
from sklearn.metrics import confusion_matrix
from sklearn.tree import DecisionTreeClassifier
from torch import nn

from fluxwatch_trainer.generative import GenerativeModel, Recipe, train_generator
from fluxwatch_trainer.generative.networks import Scale
from fluxwatch_trainer.studies.stages import Arrays, Stages
from fluxwatch_trainer.studies.supervised import (
    Examples,
    confusion,
    load_weights,
    outputs,
    train_classifier,
    tuned_svm,
    weights,
)
from fluxwatch_trainer.studies.vae_wgan.shorts import (
    CLASSES,
    TEST_LOADS,
    TRAINING_LOADS,
    simulate_windows,
)


@dataclass(frozen=True, slots=True)
class Size:
    healthy_windows: int
    windows_a_fault: int
    test_windows_a_class: int
    recipe: Recipe
    early_iteration: int
    classifier_steps: int

    @property
    def recipes(self) -> dict[str, Recipe]:
        return {
            "VAE-WGAN": self.recipe,
            "VAE-GAN": replace(self.recipe, adversary="gan"),
            "VAE": replace(self.recipe, adversary="none"),
            "WGAN": replace(self.recipe, encodes=False),
            "GAN": replace(self.recipe, encodes=False, adversary="gan"),
        }


FULL = Size(3000, 250, 320, Recipe(width=0.5), early_iteration=2000, classifier_steps=1000)
QUICK = Size(
    40,
    20,
    20,
    Recipe(iterations=40, batch=16, learning_rate=5e-3, width=0.06),
    early_iteration=16,
    classifier_steps=100,
)


@dataclass(frozen=True, slots=True)
class Results:
    size: Size
    training_windows: Arrays
    train: Examples
    test: Examples
    models: dict[str, GenerativeModel]
    latents: dict[str, tuple[np.ndarray, np.ndarray]]
    """The test windows' latent features, early in training and at its end."""
    samples: dict[str, Examples]
    classifiers: dict[str, Arrays]
    """Each has a `confusion` matrix over the test windows."""


def latent_classifier(latent: int) -> nn.Sequential:
    """Three hidden layers, as in the paper's Table 2, on the latent means and log variances."""
    return nn.Sequential(
        *(nn.Linear(2 * latent, 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU()),
        *(nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, len(CLASSES))),
    )


def run_study(size: Size, stages: Stages) -> Results:
    counts = (size.healthy_windows, *[size.windows_a_fault] * (len(CLASSES) - 1))
    training = (counts, TRAINING_LOADS, 0)
    testing = ((size.test_windows_a_class,) * len(CLASSES), TEST_LOADS, 1)
    seen = stages.run("training windows", training, lambda: simulate_windows(*training))
    unseen = stages.run("test windows", testing, lambda: simulate_windows(*testing))
    train, test = (Examples.of(windows["images"], windows["labels"]) for windows in (seen, unseen))

    data = (training, testing)
    classifiers = {
        "thresholds": stages.run("thresholds", data, lambda: _thresholds(train, test)),
        "SVM": stages.run("SVM", data, lambda: _svm(train, train, test)),
    }
    models, latents, samples = {}, {}, {}
    for name, recipe in size.recipes.items():
        settings = (data, recipe, size.early_iteration)
        trained = stages.run(name, settings, functools.partial(_train, train, test, recipe, size))
        model = models[name] = GenerativeModel(
            train.inputs, len(CLASSES), recipe.latent, recipe.width
        )
        load_weights(model, trained)
        samples[name] = Examples.of(trained["samples"], trained["sample_labels"])
        expanded = train + samples[name]
        if recipe.encodes:
            latents[name] = trained["early"], outputs(model.feature_network(), test.inputs).numpy()
            classify = functools.partial(_on_latents, model, expanded, test, size)
        else:
            name, classify = f"SVM-{name}", functools.partial(_svm, train, expanded, test)
        classifiers[name] = stages.run(
            f"{name} classifier", (settings, size.classifier_steps), classify
        )
    return Results(size, seen, train, test, models, latents, samples, classifiers)


def _train(train: Examples, test: Examples, recipe: Recipe, size: Size) -> Arrays:
    """The model, and samples that bring each fault up to the number of healthy windows."""
    result: Arrays = {}

    def look(iteration: int, model: GenerativeModel) -> None:
        if iteration == size.early_iteration:
            features = copy.deepcopy(model).cpu().feature_network()
            result["early"] = outputs(features, test.inputs).numpy()

    model = train_generator(train.inputs, train.labels, recipe, look)
    labels = torch.arange(1, len(CLASSES)).repeat(size.healthy_windows - size.windows_a_fault)
    samples = model.sample(labels).numpy()
    return {**result, "samples": samples, "sample_labels": labels.numpy(), **weights(model)}


def _on_latents(model: GenerativeModel, expanded: Examples, test: Examples, size: Size) -> Arrays:
    features, classifier = model.feature_network(), latent_classifier(size.recipe.latent)
    train_classifier(classifier, expanded.through(features), size.classifier_steps)
    return {"confusion": confusion(classifier, test.through(features)), **weights(classifier)}


def _svm(real: Examples, expanded: Examples, test: Examples) -> Arrays:
    """An SVM on the principal components of the real windows, tuned on a part of `expanded`."""
    scale = Scale(real.inputs)
    pixels = [scale(part.inputs).flatten(1).numpy() for part in (real, expanded, test)]
    components = PCA(16, random_state=0).fit(pixels[0])
    known, unknown = map(components.transform, pixels[1:])
    labels, trial = expanded.labels.numpy(), torch.randperm(len(expanded))[:1500].numpy()
    searches = {count: tuned_svm(known[trial, :count], labels[trial]) for count in (2, 4, 16)}
    count = max(searches, key=lambda count: searches[count].best_score_)
    svm = searches[count].best_estimator_.fit(known[:, :count], labels)
    return {"confusion": confusion_matrix(test.labels, svm.predict(unknown[:, :count]))}


def _thresholds(train: Examples, test: Examples) -> Arrays:
    """No network at all: three levels of the mean negative-sequence current."""
    known, unknown = (part.inputs[:, 3].mean((1, 2))[:, None].numpy() for part in (train, test))
    levels = DecisionTreeClassifier(max_leaf_nodes=len(CLASSES)).fit(known, train.labels)
    return {"confusion": confusion_matrix(test.labels, levels.predict(unknown))}
