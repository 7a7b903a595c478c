"""VSSLMS on a measured system: the 2009 Wiener-Hammerstein benchmark circuit."""

import itertools
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fluxwatch.api import FloatArray, InputError
from fluxwatch_plugins.extractors.vsslms.volterra import FitError, identify

FITTED_ROWS = 100_000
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
    import pyarrow
    import pyarrow.csv

    wanted = f"give a CSV file with the columns u and y, in volts, and over {FITTED_ROWS:,} rows"
    types = dict.fromkeys("uy", pyarrow.float64())
    columns = pyarrow.csv.ConvertOptions(column_types=types, include_columns=list(types))
    try:
        table = pyarrow.csv.read_csv(path, convert_options=columns)
    except (OSError, pyarrow.ArrowException) as error:
        raise InputError(f"{path}: {str(error)[:200]!r}; {wanted}") from None
    u, y = (table[name].to_numpy() for name in "uy")
    if len(u) <= FITTED_ROWS:
        raise InputError(f"{path}: only {len(u):,} rows; {wanted}")
    if len(missing := np.flatnonzero(~np.isfinite(u + y))):
        raise InputError(f"{path}: row {missing[0] + 1} lacks a value; {wanted}")
    return u, y
