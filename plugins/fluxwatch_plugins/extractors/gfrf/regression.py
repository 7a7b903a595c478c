"""Robust Bayesian least squares, on equations that are already divided by their noise."""

from dataclasses import dataclass

import msgspec
import numpy as np

from fluxwatch.api import FloatArray

MAD_TO_SIGMA = 1.4826


class Belief(msgspec.Struct, frozen=True):
    """Named coefficients and their covariance, as a baseline stores them."""

    values: dict[str, float]
    covariance: list[list[float]]

    @classmethod
    def of(cls, names: tuple[str, ...], mean: FloatArray, covariance: FloatArray) -> "Belief":
        count = len(names)
        values = dict(zip(names, mean[:count].tolist(), strict=True))
        return cls(values, covariance[:count, :count].tolist())

    def __post_init__(self) -> None:
        if np.shape(self.covariance) != (len(self.values), len(self.values)):
            raise ValueError("the covariance does not match the coefficients")

    def arrays(self, names: tuple[str, ...]) -> tuple[FloatArray, FloatArray]:
        order = [list(self.values).index(name) for name in names]
        mean = np.array([self.values[name] for name in names])
        return mean, np.array(self.covariance)[np.ix_(order, order)]

    def estimate(self, name: str) -> tuple[float, float]:
        return self.values[name], self.error(name)

    def error(self, name: str) -> float:
        index = list(self.values).index(name)
        return float(self.covariance[index][index] ** 0.5)


@dataclass(frozen=True, slots=True)
class Fit:
    mean: FloatArray
    covariance: FloatArray
    residual: FloatArray
    excess: float
    """By how much the equations' variance must be multiplied to count them as independent."""


def robust_weights(standardised: FloatArray) -> FloatArray:
    """Near 1 up to two deviations, and falling so fast that a wild value has no pull."""
    return 1 / (1 + (standardised / 3.5) ** 4)


def median(values: FloatArray) -> float:
    """The upper median; several times quicker than numpy's on short arrays."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def serial_excess(residual: FloatArray, run: int) -> float:
    """The variance of sums over `run` neighbours, per term: errors that persist count in full."""
    run = max(1, min(run, len(residual) // 4))
    sums = residual[: len(residual) // run * run].reshape(-1, run).sum(axis=1)
    return float(sums @ sums / (len(sums) * run))


def robust_fit(
    columns: FloatArray,
    target: FloatArray,
    prior_mean: FloatArray,
    prior_covariance: FloatArray,
    run: int,
) -> Fit:
    """Fit a baseline. `run` neighbouring equations may share their error."""
    precision = np.linalg.inv(prior_covariance)
    offset = target - columns @ prior_mean
    step: FloatArray = np.zeros(len(prior_mean))
    residual = offset
    weights, excess = np.ones(len(target)), 1.0
    for iteration in range(10):
        scatter = max(MAD_TO_SIGMA * median(np.abs(residual)), 1e-6)
        if iteration:
            # The threshold tightens slowly, so that rare but true points are fitted first.
            weights = robust_weights(residual / (max(scatter, 1.0) * max(1.0, 8 / 2**iteration)))
            kept = weights * residual
            excess = max(serial_excess(kept, run), scatter**2, 1.0)
        weighted = columns.T * (weights / excess)
        information = weighted @ columns + precision
        step = np.asarray(np.linalg.solve(information, weighted @ offset), float)
        residual = offset - columns @ step
    covariance = np.linalg.inv(information)
    return Fit(prior_mean + step, (covariance + covariance.T) / 2, residual, excess)


def block_diagonal(first: FloatArray, deviations: FloatArray) -> FloatArray:
    """The covariance `first`, extended by independent parameters."""
    joined = np.diag(np.concatenate((np.zeros(len(first)), deviations**2)))
    joined[: len(first), : len(first)] = first
    return joined
