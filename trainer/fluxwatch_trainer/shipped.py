"""Builds the shipped model from a seed: simulate, train, check, export."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch

from fluxwatch.api import MOTOR_FAULTS, FloatArray, InputError, Json
from fluxwatch.diagnosis.alarms import RAISE_SCORE
from fluxwatch_plugins.extractors.gfrf import image
from fluxwatch_plugins.onnx_model import ModelCard
from fluxwatch_trainer import checkpoint, team
from fluxwatch_trainer.dataset import Windows
from fluxwatch_trainer.export import export_model
from fluxwatch_trainer.fitting import Examples, Schedule, fit
from fluxwatch_trainer.network import FaultNet
from fluxwatch_trainer.population import FIRST_UNSEEN_SEED

MOTORS_PER_SEED = 100_000
_HELD_OUT_EVERY = 10
_FALSE_ALARM_COST = np.array([1.0, 4.0, 1.0, 8.0])
_WRONG_NAME_COST = np.array([0.3, 1.0, 0.3, 2.0])
"""Against missing a plain fault. Friction and shorts stray furthest on a healthy motor."""
_ABOVE_LINE_WEIGHT = 0.1
"""Between normal and plain either answer will do, so these windows only place the line."""
_BELOW_LINE_WEIGHT = np.array([0.011, 0.011, 0.011, 0.1])
"""A ninth as much puts the score that raises an alarm on the line. A short must be surer."""
_STRAY_SHARE = 0.1
_UNASSESSED_WEIGHT = 0.05


@dataclass(frozen=True, slots=True)
class Recipe:
    seed: int = 0
    motors: int = 2400
    epochs: int = 30


def images_of(findings: FloatArray) -> torch.Tensor:
    chunks = np.array_split(findings, len(findings) // 4096 + 1)
    return torch.from_numpy(np.concatenate([image.draw(chunk) for chunk in chunks]))


def _with_stray_friction(windows: Windows) -> FloatArray:
    """The findings, some with the friction moved by its error.

    Hours of running hold rarer strays than the seconds of each motor that training sees.
    """
    rng, found = np.random.default_rng(0), image.Findings(*windows.findings.T)
    strays = (rng.random(len(windows)) < _STRAY_SHARE) & ~windows.fast
    moves = np.minimum(found.friction_error, 1) * rng.normal(size=len(windows))
    return np.array(found._replace(friction=found.friction + strays * moves)).T


def examples_of(windows: Windows) -> Examples:
    sound = ~windows.faulty.any(axis=1, keepdims=True)
    costs = np.where(sound, _FALSE_ALARM_COST, _WRONG_NAME_COST)
    weights = np.select(
        [windows.normal, windows.plain, windows.faulty],
        [costs, 1.0, _ABOVE_LINE_WEIGHT],
        _BELOW_LINE_WEIGHT,
    )
    weights *= np.where(windows.assessed, 1.0, _UNASSESSED_WEIGHT * ~windows.fast[:, None])
    return Examples(
        images_of(_with_stray_friction(windows)),
        torch.from_numpy(windows.faulty).float(),
        torch.from_numpy(weights).float(),
    )


def training_windows(recipe: Recipe, checkpoints: Path | None = None) -> Windows:
    first = recipe.seed * MOTORS_PER_SEED
    if recipe.motors > MOTORS_PER_SEED or first + recipe.motors > FIRST_UNSEEN_SEED:
        raise InputError(
            f"give at most {MOTORS_PER_SEED} motors "
            f"and a seed below {FIRST_UNSEEN_SEED // MOTORS_PER_SEED}"
        )
    return simulate_together(range(first, first + recipe.motors), checkpoints)


def simulate_together(seeds: Sequence[int], checkpoints: Path | None) -> Windows:
    """Each process of the team simulates its share of the motors, and all get every window."""
    start, stop = (len(seeds) * (team.rank() + end) // team.size() for end in (0, 1))
    parts = team.gather(checkpoint.simulate_motors(seeds[start:stop], checkpoints))
    return Windows.joined([motor for part in parts for motor in part if motor is not None])


def build_model(
    recipe: Recipe, windows: Windows, out: Path, checkpoints: Path | None = None
) -> Json:
    """Train on `windows`, write the model, and return how it did on motors held out."""
    held_out = windows.motor % _HELD_OUT_EVERY == 0
    check = windows.where(held_out)
    validation = examples_of(check)
    torch.manual_seed(recipe.seed)
    network = FaultNet(image.CONTRACT.shape, len(MOTOR_FAULTS))
    schedule = Schedule(recipe.epochs, recipe.seed)
    run = fit(network, examples_of(windows.where(~held_out)), schedule, validation, checkpoints)
    results = built_in_results(network, check)
    training = {"data": "simulated", **asdict(recipe), "windows": len(windows), **run}
    card = ModelCard(
        name="gfrf-cnn",
        labels=MOTOR_FAULTS,
        contract=image.CONTRACT,
        training=training | {"held_out": results},
    )
    if team.leads():
        export_model(network, card, validation.images[:256], out)
    return results


def built_in_results(network: FaultNet, windows: Windows) -> Json:
    """How `network`, whose first outputs are `MOTOR_FAULTS`, does on simulated slow windows."""
    with torch.no_grad():
        alarming = network(images_of(windows.findings)).numpy() >= RAISE_SCORE
    slow = windows.assessed & ~windows.fast[:, None]
    plain, normal = windows.plain & slow, windows.normal & slow
    return {
        fault: {
            "plain_faults_caught": share(alarming[:, column], plain[:, column]),
            "normal_windows_flagged": share(alarming[:, column], normal[:, column]),
        }
        for column, fault in enumerate(MOTOR_FAULTS)
    }


def share(flags: np.ndarray, among: np.ndarray) -> float | None:
    return round(float(flags[among].mean()), 5) if among.any() else None
