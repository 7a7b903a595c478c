"""More windows of scarce faults, from the conditional VAE-WGAN, and the file that holds them."""

import io
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from fluxwatch.api import InputError, replace_file
from fluxwatch_plugins.extractors.gfrf.image import CONTRACT
from fluxwatch_trainer.generative import Recipe, train_generator
from fluxwatch_trainer.plant.lessons import ENOUGH, Generated, fault_windows
from fluxwatch_trainer.plant.signs import Signs
from fluxwatch_trainer.plant.windows import Plant, PlantWindows, progress_bar
from fluxwatch_trainer.shipped import images_of

_FORMAT = 1
_MAX_BYTES = 256 * 2**20


def scarce(windows: PlantWindows, signs: Sequence[Signs]) -> list[Signs]:
    return [sign for sign in signs if len(fault_windows(sign, windows)) < ENOUGH]


def generate(
    windows: PlantWindows, signs: Sequence[Signs], seed: int, iterations: int
) -> Generated:
    """`ENOUGH` images for each of `signs`. Healthy windows teach the generator what else varies."""
    like_faults = np.any([sign.visible_in(windows) for sign in signs], axis=0)
    healthy = np.random.default_rng(seed).permutation(
        windows.findings[windows.healthy & like_faults]
    )
    classes = [*(fault_windows(sign, windows).findings for sign in signs), healthy[:ENOUGH]]
    labels = torch.from_numpy(np.repeat(np.arange(len(classes)), list(map(len, classes))))
    recipe = Recipe(
        iterations=iterations, batch=32, learning_rate=2e-3, width=0.125, latent=len(classes) + 8
    )
    torch.manual_seed(seed)
    with progress_bar() as bar:
        task = bar.add_task("Training the VAE-WGAN", total=iterations)
        images = images_of(np.concatenate(classes))
        model = train_generator(images, labels, recipe, lambda *_: bar.advance(task))
    wanted = torch.arange(len(signs)).repeat_interleave(ENOUGH)
    return Generated(model.sample(wanted).contiguous(), [signs[index].label for index in wanted])


def save_generated(generated: Generated, plant: Plant, path: Path) -> None:
    content = io.BytesIO()
    np.savez_compressed(
        content,
        format=[_FORMAT, CONTRACT.version],
        images=generated.images.numpy(),
        faults=generated.faults,
        trained_on=plant.trained_on,
    )
    replace_file(path, content.getvalue())


def load_generated(path: Path, plant: Plant) -> Generated:
    remedy = "make it with `trainer augment`, with the same --data and --seed"
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > _MAX_BYTES:
                raise ValueError(f"over {_MAX_BYTES >> 20} MB")
        with np.load(path, allow_pickle=False) as arrays:
            if arrays["format"].tolist() != [_FORMAT, CONTRACT.version]:
                raise ValueError("another version")
            images, faults = arrays["images"].astype(np.float32), arrays["faults"].tolist()
            trained_on = arrays["trained_on"].tolist()
        if images.shape != (len(faults), *CONTRACT.shape) or not np.isfinite(images).all():
            raise ValueError("damaged images")
    except (OSError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: not usable as generated windows ({error}); {remedy}") from None
    if trained_on != plant.trained_on:
        raise InputError(
            f"{path}: made from other recordings than this run trains on, so it may copy those "
            f"that check the model; {remedy}"
        )
    return Generated(torch.from_numpy(images), faults)
