"""Gaussian noise as a function of a stream and a counter, so that no draw disturbs another."""

from statistics import NormalDist

import numpy as np

from fluxwatch_sim.records import compiled

_QUANTILES = np.array([NormalDist().inv_cdf((level + 0.5) / 4096) for level in range(4096)])


@compiled
def gaussians(stream: int, counter: int) -> tuple[float, float, float, float]:
    """Four standard normal draws of 12 bits each, from one round of the SplitMix64 mixer."""
    mixed = np.uint64(stream) + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits = np.int64(mixed ^ (mixed >> np.uint64(31)))
    return (
        _QUANTILES[bits & 4095],
        _QUANTILES[(bits >> 16) & 4095],
        _QUANTILES[(bits >> 32) & 4095],
        _QUANTILES[(bits >> 48) & 4095],
    )
