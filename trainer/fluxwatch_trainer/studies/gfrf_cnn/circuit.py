"""VSSLMS on a measured system: the 2009 Wiener-Hammerstein benchmark circuit."""

import itertools
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fluxwatch.api import FloatArray, InputError, Recording
from fluxwatch_plugins.extractors.vsslms.volterra import FitError, identify

FITTED_ROWS = 100_000
_RATE_HZ = 51_200.0
_TAPS, _PASSES = (28, 40, 60, 80), (1, 2, 4)


@dataclass(frozen=True, slots=True)
class CircuitFit:
    taps: int
    passes: int
    test_rows: int
    test_rmse_v: float


def fit_circuit(path: Path) -> CircuitFit:
    """Fit the first rows and test on the rest. The last fifth of the former picks the model."""
    u, y = _read(path)

    def rmse(taps: int, passes: int, fitted: int, stop: int) -> float:
        model = identify(u[:fitted], y[:fitted], taps, passes=passes)
        return float(np.sqrt(np.mean((model.predict(u[:stop]) - y[:stop])[fitted:] ** 2)))

    def validation(choice: tuple[int, int]) -> float:
        return rmse(*choice, FITTED_ROWS * 4 // 5, FITTED_ROWS)

    try:
        best = min(itertools.product(_TAPS, _PASSES), key=validation)
        return CircuitFit(*best, len(u) - FITTED_ROWS, rmse(*best, FITTED_ROWS, len(u)))
    except FitError as error:
        raise InputError(f"{path}: {error}; give the benchmark's data") from None


def _read(path: Path) -> tuple[FloatArray, FloatArray]:
    wanted = f"give the whole benchmark: over {FITTED_ROWS:,} rows of u and y, in volts"
    blocks = list(Recording(path, rate_hz=_RATE_HZ, channels=("u", "y")))
    u, y = (np.concatenate([block.channels[name] for block in blocks]) for name in "uy")
    if len(u) <= FITTED_ROWS:
        raise InputError(f"{path}: only {len(u):,} rows; {wanted}")
    if len(missing := np.flatnonzero(np.isnan(u + y))):
        raise InputError(f"{path}: row {missing[0] + 1} lacks a number; {wanted}")
    return u, y
