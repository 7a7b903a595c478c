"""Learns a healthy motor's own imbalance, and the noise around it."""

import math

import numpy as np

from fluxwatch.api import ComplexArray, FloatArray
from fluxwatch_plugins.extractors.gfrf.imbalance import ImbalanceBaseline, Residuals
from fluxwatch_plugins.extractors.gfrf.pooling import MIN_WINDOWS, lasting_power
from fluxwatch_plugins.extractors.gfrf.records import Timing
from fluxwatch_plugins.extractors.gfrf.regression import robust_weights

_PRIOR = np.array([0.01, 0.01, 0.003, 0.002, 0.002])
"""One for each of the residuals' regressors."""


def fit_imbalance(
    found: Residuals,
    coherent: bool,
    controller_gain: float,
    timing: Timing,
    old: ImbalanceBaseline | None,
) -> ImbalanceBaseline | None:
    used = found.usable
    if used.sum() < MIN_WINDOWS:
        return old
    columns, target, doubt = (
        found.regressors[used],
        found.voltage[used],
        (found.doubt + found.folded)[used],
    )
    size = np.abs(found.impedance[used]) ** 2
    prior_mean, prior = old.arrays() if old else _prior(coherent)
    variance, weights = np.full(len(size), 1e-4), np.ones(len(size))
    for _ in range(5):
        # Windows overlap by half and share slow errors, so each counts for a half.
        weighted = columns.conj().T * (weights / (2 * (variance + doubt)))
        covariance = np.linalg.inv(weighted @ columns + np.linalg.inv(prior))
        mean = prior_mean + covariance @ weighted @ (target - columns @ prior_mean)
        power = np.abs(target - columns @ mean)[:, 0] ** 2
        noise = _noise_law(power, size, doubt)
        variance = noise[0] + noise[1] * size
        weights = robust_weights(np.sqrt(2 * power / (variance + doubt)))
    others = np.array([np.abs(target - columns @ mean)[:, 1], found.direct[used]])
    mirror, direct = np.quantile(others**2 / variance, 0.9, axis=1).tolist()
    natural = np.median(np.abs(columns @ mean[:, 0] / found.fundamental_voltage[used]))
    persistence = None
    if not coherent:
        weights /= variance + doubt
        lasting, _ = lasting_power(target[:, 0], weights, variance)
        persistence = lasting / float(np.average(variance, weights=weights))
    if old:
        noise = (max(noise[0], old.noise[0]), max(noise[1], old.noise[1]))
    return ImbalanceBaseline(
        _pairs(mean),
        _pairs(covariance),
        noise,
        (mirror, direct),
        timing.samples_per_fast_window,
        persistence,
        float(natural),
        controller_gain,
    )


def _prior(coherent: bool) -> tuple[ComplexArray, FloatArray]:
    """Where its phase is unknown, the imbalance cannot be fitted and is held at zero."""
    return np.zeros((len(_PRIOR), 2), complex), np.diag(_PRIOR**2 if coherent else _PRIOR * 1e-12)


def _noise_law(power: FloatArray, size: FloatArray, doubt: FloatArray) -> tuple[float, float]:
    """The likeliest mix of a constant variance and one that grows with the impedance."""
    best = (math.inf, 0.0, 0.0)
    for share in (0.1, 0.3, 0.5, 0.7, 0.9):
        shape = (1 - share) + share * size / size.mean()
        # The power is exponential; an upper quantile resists outliers and keeps the tails.
        level = max(float(np.quantile(power / shape, 0.8)) / math.log(5), 1e-10)
        variance = level * shape + doubt
        cost = float(np.sum(np.log(variance) + np.minimum(power / variance, 6)))
        best = min(best, (cost, level * (1 - share), level * share / float(size.mean())))
    return best[1], best[2]


def _pairs(values: ComplexArray) -> list[list[tuple[float, float]]]:
    return [[(value.real, value.imag) for value in row] for row in values.tolist()]
