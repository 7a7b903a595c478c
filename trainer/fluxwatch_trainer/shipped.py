"""Builds the shipped model from a seed: simulate, train, check, export."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch

from fluxwatch.api import MOTOR_FAULTS, InputError, Json
from fluxwatch_plugins.extractors.gfrf import image
from fluxwatch_plugins.onnx_model import ModelCard
from fluxwatch_trainer.dataset import Windows, simulate_windows
from fluxwatch_trainer.export import export_model
from fluxwatch_trainer.fitting import Examples, fit
from fluxwatch_trainer.network import FaultNet
from fluxwatch_trainer.population import FIRST_UNSEEN_SEED

MOTORS_PER_SEED = 100_000
_HELD_OUT_EVERY = 10
_NORMAL_WEIGHT = np.array([6.0, 12.0, 8.0, 30.0])
"""A plant's motors are healthy far more often than the training set's, and scores must say so."""
_UNASSESSED_WEIGHT = 0.05


@dataclass(frozen=True, slots=True)
class Recipe:
    seed: int = 0
    motors: int = 2400
    epochs: int = 30


def examples_of(windows: Windows) -> Examples:
    chunks = np.array_split(windows.findings, len(windows) // 4096 + 1)
    weights = np.where(windows.normal, _NORMAL_WEIGHT, 1.0)
    weights *= np.where(windows.assessed, 1.0, _UNASSESSED_WEIGHT * ~windows.fast[:, None])
    return Examples(
        torch.from_numpy(np.concatenate([image.draw(chunk) for chunk in chunks])),
        torch.from_numpy(windows.faulty).float(),
        torch.from_numpy(weights).float(),
    )


def training_windows(recipe: Recipe) -> Windows:
    first = recipe.seed * MOTORS_PER_SEED
    if recipe.motors > MOTORS_PER_SEED or first + recipe.motors > FIRST_UNSEEN_SEED:
        raise InputError(
            f"give at most {MOTORS_PER_SEED} motors and a seed below {FIRST_UNSEEN_SEED // MOTORS_PER_SEED}"
        )
    return simulate_windows(range(first, first + recipe.motors))


def build_model(recipe: Recipe, windows: Windows, out: Path) -> Json:
    """Train on `windows`, write the model, and return how it did on motors held out."""
    held_out = windows.motor % _HELD_OUT_EVERY == 0
    torch.manual_seed(recipe.seed)
    network = FaultNet(image.CONTRACT.shape, len(MOTOR_FAULTS))
    fit(network, examples_of(windows.where(~held_out)), recipe.epochs, recipe.seed)
    check = windows.where(held_out)
    images = examples_of(check).images
    with torch.no_grad():
        alarming = network(images).numpy() >= 0.9
    slow = check.assessed & ~check.fast[:, None]
    results = {
        fault: {
            "plain_faults_caught": _share(alarming[:, column], (check.plain & slow)[:, column]),
            "normal_windows_flagged": _share(alarming[:, column], (check.normal & slow)[:, column]),
        }
        for column, fault in enumerate(MOTOR_FAULTS)
    }
    training = {"data": "simulated", **asdict(recipe), "windows": len(windows), "held_out": results}
    card = ModelCard(
        name="gfrf-cnn", labels=MOTOR_FAULTS, contract=image.CONTRACT, training=training
    )
    export_model(network, card, images[:256], out)
    return results


def _share(flags: np.ndarray, among: np.ndarray) -> float | None:
    return round(float(flags[among].mean()), 5) if among.any() else None
