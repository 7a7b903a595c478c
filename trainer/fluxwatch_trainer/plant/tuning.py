"""Fine-tunes the shipped model on a plant's recordings, and writes it only if it holds up."""

import copy
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import torch

from fluxwatch.api import MOTOR_FAULTS, InputError, Json
from fluxwatch_plugins.classifiers.onnx import SHIPPED_MODEL
from fluxwatch_plugins.onnx_model import ModelCard
from fluxwatch_trainer import team
from fluxwatch_trainer.dataset import Windows
from fluxwatch_trainer.export import export_model, load_network
from fluxwatch_trainer.fitting import Examples, Schedule, fit
from fluxwatch_trainer.network import FaultNet
from fluxwatch_trainer.plant import augment, validation
from fluxwatch_trainer.plant.lessons import Lessons, Remedy
from fluxwatch_trainer.plant.signs import Signs
from fluxwatch_trainer.plant.windows import Plant, load_plant
from fluxwatch_trainer.shipped import Recipe, built_in_results, training_windows

DEFAULTS = Recipe(motors=40, epochs=10)
_HELD_OUT_EVERY = 4
_UNLIKELY_LOGIT = -4.0


def tune_model(
    recipe: Recipe, data: Path, augmented: Path | None, out: Path, checkpoints: Path | None = None
) -> Json:
    """Write the model, and return the `training` part of its card."""
    plant = load_plant(data, recipe.seed)
    signs = learnable_signs(plant)
    generated = augment.load_generated(augmented, plant) if augmented else None
    teacher, shipped = load_network(SHIPPED_MODEL)
    replay, unseen = replayed_windows(recipe, checkpoints)
    lessons = Lessons(teacher, plant.training, signs, replay, recipe.seed)
    checked = Lessons(teacher, plant.validation, signs, unseen, recipe.seed).examples(Remedy.COPIES)

    remedies = [Remedy.COPIES]
    if augment.scarce(plant.training, signs):
        remedies += [Remedy.GRAFTS, *([Remedy.GENERATED] if generated else [])]
    tuned, errors = {}, {}
    for remedy in remedies:
        network = widened(teacher, len(plant.labels))
        examples = lessons.examples(remedy, generated)
        run = tune(network, examples, recipe, checked, checkpoints, f"Training with {remedy}")
        tuned[remedy] = network, run
        errors[remedy] = validation.error(network, plant.validation, signs)
    # The first of equals wins, so made windows are used only for a gain.
    best = team.from_leader(lambda: min(remedies, key=errors.__getitem__))
    network, run = tuned[best]

    faults = validation.fault_results(network, plant.validation, signs)
    before, after = (built_in_results(each, unseen) for each in (teacher, network))
    validation.require_sound(network, teacher, plant.validation, signs, unseen)
    training = {
        "data": "the user's recordings, and simulated motors",
        "from": shipped.identity,
        **asdict(recipe),
        **run,
        "windows": len(plant.training),
        "held_out_files": plant.held_out,
        "needs": {sign.label: sign.needs for sign in signs if sign.new},
        "faults": faults,
        "remedy": best,
        "error_by_remedy": {str(remedy): error for remedy, error in errors.items()},
        "simulated_before": before,
        "simulated_after": after,
        "warnings": plant.warnings + validation.confusions(network, plant, signs, unseen),
    }
    card = ModelCard(
        name="gfrf-cnn-tuned",
        labels=plant.labels,
        contract=shipped.card.contract,
        training=training,
    )
    if team.leads():
        export_model(network, card, checked.images[:: len(checked) // 256 + 1], out)
    return training


def signs_of(plant: Plant) -> list[Signs]:
    return [Signs.of(fault, plant.labels.index(fault), plant.training) for fault in plant.faults]


def learnable_signs(plant: Plant) -> Sequence[Signs]:
    signs = signs_of(plant)
    for sign in signs:
        if not sign.moved.any():
            what = (
                "the fitted resistance, flux, friction or phase imbalance, which is all that the "
                "model sees"
                if sign.new
                else "the quantity that this built-in fault stands for"
            )
            raise InputError(
                f"`{sign.label}` cannot be told from healthy: its recordings do not measurably "
                f"move {what}. Check the labels and intervals, record it under varying speed and "
                "load, or leave its folder out"
            )
        if not all(sign.shown_by(side).any() for side in (plant.training, plant.validation)):
            raise InputError(
                f"`{sign.label}` shows as {sign.describe()}, but too few of its recordings measure "
                "that to both train and check on; add some under varying speed and load"
            )
    return signs


def replayed_windows(recipe: Recipe, checkpoints: Path | None = None) -> tuple[Windows, Windows]:
    """Simulated windows to train on, and those of other motors to check on."""
    windows = training_windows(recipe, checkpoints)
    held_out = windows.motor % _HELD_OUT_EVERY == 0
    return windows.where(~held_out), windows.where(held_out)


def widened(teacher: FaultNet, labels: int) -> FaultNet:
    """A copy with outputs for the new faults, which start out silent."""
    network, known = copy.deepcopy(teacher), len(MOTOR_FAULTS)
    network.head = torch.nn.Linear(teacher.head.in_features, labels)
    with torch.no_grad():
        network.head.weight.zero_()[:known] = teacher.head.weight
        network.head.bias.fill_(_UNLIKELY_LOGIT)[:known] = teacher.head.bias
    return network


def tune(
    network: FaultNet,
    examples: Examples,
    recipe: Recipe,
    checked: Examples | None = None,
    checkpoints: Path | None = None,
    description: str | None = None,
) -> Json:
    schedule = Schedule(recipe.epochs, recipe.seed, learning_rate=1e-3, batch=128)
    return fit(network, examples, schedule, checked, checkpoints, description)
