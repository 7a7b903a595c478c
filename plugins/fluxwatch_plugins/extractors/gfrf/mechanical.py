"""The healthy shaft's torque balance, and what one slice of it says about friction."""

import math
from typing import NamedTuple

import msgspec
import numpy as np

from fluxwatch.api import FloatArray
from fluxwatch_plugins.extractors.gfrf.load import LoadFilter, Terms
from fluxwatch_plugins.extractors.gfrf.regression import MAD_TO_SIGMA, Belief, robust_fit

NAMES = ("friction", "square_law", "speed_lag")
_SQUARE_LAW = 1
MIN_FRICTION = 0.015
"""Friction is judged against at least this share of the top torque: twice nothing is harmless."""
_MAX_SLICE_ERROR = 0.02
"""Vaguer slices are left out: many of them add up to a sure answer that is only their bias."""
_SPREADS = np.array([0.2, 0.5, 0.005])
_UNKNOWN_INERTIA = 10.0
_LASTING_SHARE = 0.6
_MIN_ROWS, _MIN_SLICE_ROWS = 30, 4
_USUAL_SCATTER, _LEAST_SCATTER = 0.8, 0.3
"""The variance of a slice's equations about its own fit, while load and inertia behave."""


class MechanicalBaseline(msgspec.Struct, frozen=True):
    belief: Belief
    inertia: float
    inertia_error: float
    noise: float
    excess: float
    """How many times their variance the slices' frictions scattered, and at least 1."""

    @property
    def reference_friction(self) -> float:
        return max(self.belief.values["friction"], MIN_FRICTION)


class SliceFriction(NamedTuple):
    added: float
    error: float


def slice_friction(
    columns: FloatArray, target: FloatArray, coefficients: FloatArray
) -> SliceFriction | None:
    """From a slice of the load filter's equations. None unless the speed really changed."""
    speed, left = columns[:, 0], target - columns @ coefficients
    information = float(speed @ speed)
    if len(left) < _MIN_SLICE_ROWS or information * _MAX_SLICE_ERROR**2 < 1:
        return None
    added = float(speed @ left) / information
    scatter = (float(left @ left) - added**2 * information) / (len(left) - 1)
    return SliceFriction(
        added, math.sqrt(max(scatter, _LEAST_SCATTER) / _USUAL_SCATTER / information)
    )


def fit_mechanical(
    balance: Terms, rows_per_slice: int, old: MechanicalBaseline | None
) -> MechanicalBaseline:
    # A baseline that saw no move has nothing to add to.
    old = old if old and old.inertia_error < _UNKNOWN_INERTIA else None
    mean, prior = old.belief.arrays(NAMES) if old else (np.zeros(3), np.diag(_SPREADS**2))
    steps = np.diff(balance.values, axis=0)[balance.unbroken[1:]]
    unknown = MechanicalBaseline(Belief.of(NAMES, mean, prior), 0.0, _UNKNOWN_INERTIA, 0.01, 1.0)
    if len(steps) < _MIN_ROWS:
        return old or unknown
    run = max(rows_per_slice // 2, 6)
    guess, inertia, noise = (mean, old.inertia, old.noise) if old else _rough_fit(steps, run)
    for _ in range(3):
        load, moves, inertias = LoadFilter(noise, inertia), [], []
        for start in range(0, len(balance.values), rows_per_slice):
            equations = load.equations(balance.part(start, start + rows_per_slice), guess)
            inertias.append(load.inertia(guess))
            if slice_friction(*equations, guess):
                moves.append(equations)
        inertia, inertia_error = np.median(inertias, axis=0).tolist()
        if not moves:
            return old or unknown
        columns, target = (np.concatenate(part) for part in zip(*moves, strict=True))
        fit = robust_fit(columns, target, mean, prior, run)
        guess, square_law_error = fit.mean, math.sqrt(fit.covariance[_SQUARE_LAW, _SQUARE_LAW])
        added, errors = np.array([slice_friction(*move, guess) for move in moves]).T
        strays = MAD_TO_SIGMA * np.median(np.abs(added) / errors)
        excess = max(old.excess if old else 1.0, float(strays) ** 2)
        if not old and guess[_SQUARE_LAW] < max(0.05, 2 * square_law_error):
            # No fan or pump: a free square law would only blur the friction.
            prior[_SQUARE_LAW, _SQUARE_LAW] = 0.001**2
    # Slices that disagree beyond their errors saw different frictions, and no mean holds for all.
    unevenness = _LASTING_SHARE * math.sqrt(excess - 1) * float(np.median(errors))
    lacking = max(unevenness**2 - fit.covariance[0, 0], 0.0)
    belief = Belief.of(NAMES, fit.mean, fit.covariance + np.diag([lacking, 0, 0]))
    return MechanicalBaseline(belief, inertia, inertia_error, noise, excess)


def _rough_fit(steps: FloatArray, run: int) -> tuple[FloatArray, float, float]:
    """Coefficients, inertia and noise from plain differences. The load filter needs them."""
    *others, torque, acceleration, _ = steps.T
    changes = np.column_stack((*others, acceleration))
    noise = max(MAD_TO_SIGMA * float(np.median(np.abs(torque))), 2e-4)
    prior = np.diag(np.append(_SPREADS, _UNKNOWN_INERTIA) ** 2)
    fitted = robust_fit(changes / noise, torque / noise, np.zeros(4), prior, run).mean
    left = np.abs(torque - changes @ fitted)
    return fitted[:3], float(fitted[3]), max(float(np.quantile(left, 0.35)) / 0.64, 2e-4)
