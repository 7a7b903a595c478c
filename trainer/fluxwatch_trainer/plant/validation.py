"""Judges a fine-tuned network on held-out recordings, at the score that raises an alarm."""

from collections.abc import Sequence

import numpy as np
import torch

from fluxwatch.api import MOTOR_FAULTS, OVERHEATING, FloatArray, InputError, Json
from fluxwatch.diagnosis.alarms import RAISE_SCORE
from fluxwatch_trainer.dataset import Windows
from fluxwatch_trainer.network import FaultNet
from fluxwatch_trainer.plant.lessons import as_seen_by, mimics, provisional
from fluxwatch_trainer.plant.signs import Signs
from fluxwatch_trainer.plant.windows import Flags, Plant, PlantWindows
from fluxwatch_trainer.shipped import images_of, share

_LEAST_CAUGHT = 0.5
_MOST_FLAGGED = 0.01
_MOST_FORGOTTEN = 0.05
_CONFUSED_SHARE = 0.25


@torch.no_grad()
def flags_of(network: FaultNet, findings: FloatArray) -> Flags:
    """`[window, label]`."""
    parts = np.array_split(findings, len(findings) // 4096 + 1)
    return np.concatenate([network(images_of(part)).numpy() >= RAISE_SCORE for part in parts])


def fault_results(network: FaultNet, windows: PlantWindows, signs: Sequence[Signs]) -> Json:
    flags, results = flags_of(network, windows.findings), {}
    for sign in signs:
        shown, healthy = sign.shown_by(windows), windows.healthy & _asked(sign.column, windows)
        results[sign.label] = {
            "moves": sign.describe(),
            "fault_windows": int(shown.sum()),
            "caught": share(flags[:, sign.column], shown) or 0.0,
            "healthy_windows": int(healthy.sum()),
            "flagged": share(flags[:, sign.column], healthy) or 0.0,
        }
    return results


def error(network: FaultNet, windows: PlantWindows, signs: Sequence[Signs]) -> float:
    """The mean of the shares of fault windows missed and of healthy windows flagged."""
    results = fault_results(network, windows, signs).values()
    return round(float(np.mean([1 - each["caught"] + each["flagged"] for each in results])) / 2, 5)


def require_sound(
    network: FaultNet,
    teacher: FaultNet,
    windows: PlantWindows,
    signs: Sequence[Signs],
    simulated: Windows,
) -> None:
    """Raise `InputError` if the network misses a fault, cries wolf, or has forgotten one."""
    problems = [
        f"`{label}` is caught in only {result['caught']:.0%} of its held-out windows"
        for label, result in fault_results(network, windows, signs).items()
        if result["caught"] < _LEAST_CAUGHT
    ]
    own, own_before = (flags_of(each, windows.findings) for each in (network, teacher))
    other, other_before = (flags_of(each, simulated.findings) for each in (network, teacher))

    def gained(now: Flags, before: Flags, column: int, among: Flags) -> float:
        earlier = share(before[:, column], among) if column < len(MOTOR_FAULTS) else None
        return (share(now[:, column], among) or 0.0) - (earlier or 0.0)

    labels = dict(enumerate(MOTOR_FAULTS)) | {sign.column: sign.label for sign in signs}
    for column, label in labels.items():
        asked = _asked(column, simulated)
        false_flags = {
            "your": gained(own, own_before, column, windows.healthy & _asked(column, windows)),
            "simulated": gained(other, other_before, column, simulated.normal.all(axis=1) & asked),
        }
        problems += [
            f"`{label}` cannot be told from healthy: it is raised on {rise:.1%} more of {whose} "
            "healthy windows"
            for whose, rise in false_flags.items()
            if rise > _MOST_FLAGGED
        ]
        if column < len(MOTOR_FAULTS):
            lost = -gained(other, other_before, column, simulated.plain[:, column] & asked)
            if lost > _MOST_FORGOTTEN:
                problems.append(f"`{label}` would be caught in {lost:.0%} fewer simulated windows")
    if problems:
        raise InputError(
            f"no model was written: {'; '.join(problems)}. Check the labels and intervals, and "
            "add recordings of the fault and of healthy running at other loads and temperatures"
        )


def confusions(
    network: FaultNet, plant: Plant, signs: Sequence[Signs], simulated: Windows
) -> list[str]:
    """What each new fault cannot be told from."""
    windows = plant.validation
    seen = as_seen_by(windows.where(windows.healthy), simulated, np.random.default_rng(0))
    simulated = Windows.joined([simulated, seen])
    own, other = flags_of(network, windows.findings), flags_of(network, simulated.findings)
    alone = simulated.plain & simulated.assessed & ~simulated.fast[:, None]
    alone &= (~simulated.normal).sum(axis=1, keepdims=True) == 1
    warnings = []
    for sign in (sign for sign in signs if sign.new):
        shown = plant.training.findings[sign.shown_by(plant.training)]
        if OVERHEATING in sign.needs and provisional(shown).any():
            warnings.append(
                f"`{sign.label}` rests on the resistance, which also rises as a motor warms up; "
                "if the healthy recordings are of the warm motor, set `warm = true` in motor.toml"
            )
        alike = other[:, sign.column] | mimics(sign, simulated)
        without = ~windows.present[:, sign.column]
        for column, label in enumerate(plant.labels):
            recorded = windows.present[:, column] & without & ~windows.fast
            rates = [share(own[:, sign.column], recorded)]
            if column < len(MOTOR_FAULTS):
                rates.append(share(alike, alone[:, column]))
            if max(rate or 0.0 for rate in rates) >= _CONFUSED_SHARE:
                warnings.append(
                    f"`{sign.label}` cannot be told from `{label}`, which moves the same "
                    f"quantities: a motor with only `{label}` may raise it too"
                )
    return warnings


def _asked(column: int, windows: PlantWindows | Windows) -> Flags:
    """The windows in which the agent heeds that output."""
    return windows.assessed[:, column] if column < len(MOTOR_FAULTS) else ~windows.fast
