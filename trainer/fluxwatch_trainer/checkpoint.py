"""What an interrupted run leaves beside its model, for the same command to go on from.

Each file is named by a digest of all that made it, so that a run with other settings, data or
code never takes it up. This module loads no torch, since the simulating processes import it.
"""

import contextlib
import hashlib
import io
import shutil
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np

import fluxwatch_sim
from fluxwatch.api import InputError, replace_file
from fluxwatch_plugins.extractors import gfrf
from fluxwatch_trainer import dataset, population, truth
from fluxwatch_trainer.dataset import Windows
from fluxwatch_trainer.workers import map_seeds


def folder_for(model: Path) -> Path:
    return model.with_name(f"{model.name}.checkpoint")


def discard(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)


def digest(parts: Iterable[bytes | memoryview]) -> str:
    total = hashlib.sha256()
    for part in parts:
        total.update(part)
    return total.hexdigest()[:16]


def store(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(f"{path.parent}: {error.strerror}; choose another --out") from None
    replace_file(path, content)


def simulate_motors(seeds: Sequence[int], folder: Path | None) -> list[Windows | None]:
    """`dataset.windows_of` for each seed. With a `folder`, each motor is simulated only once."""
    work = partial(_kept_windows, folder, _code_digest()) if folder else dataset.windows_of
    return map_seeds(work, seeds, "Simulating motors")


def _code_digest() -> str:
    packages = (Path(package.__path__[0]) for package in (fluxwatch_sim, gfrf))
    sources = [path for package in packages for path in sorted(package.glob("*.py"))]
    sources += [Path(str(module.__file__)) for module in (dataset, population, truth)]
    return digest(path.read_bytes() for path in sources)


def _kept_windows(folder: Path, code: str, seed: int) -> Windows | None:
    path = folder / f"motor-{seed}-{code}.npz"
    missing_or_damaged = (OSError, EOFError, ValueError, TypeError, zipfile.BadZipFile)
    with contextlib.suppress(*missing_or_damaged), np.load(path, allow_pickle=False) as arrays:
        return Windows(**arrays) if arrays else None
    windows, content = dataset.windows_of(seed), io.BytesIO()
    np.savez(content, **({} if windows is None else asdict(windows)))
    store(path, content.getvalue())
    return windows
