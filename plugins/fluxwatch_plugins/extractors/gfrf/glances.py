"""The surest reading of a short that the newest fast windows allow."""

import math
from typing import NamedTuple


class Reading(NamedTuple):
    """One fast window. Sizes are those of `imbalance`."""

    t: float
    resolved: bool
    usable: bool
    short: complex
    error: float
    """From noise, which averages out."""
    bias: float
    """From the baseline and from slow drift, which does not."""
    transient: float
    """The power in `short` that a passing disturbance accounts for."""
    harmonic: float
    """How far the order +2 stands out, with no disturbance to explain it, in variances."""
    gain_pattern: complex
    """How `short` would vary if a current sensor's gain were off."""
    direction: float


def glance(now: Reading, last: Reading | None) -> tuple[complex, float]:
    """The short and its error: from one window, or averaged with the one before if that is surer.

    A glitch touches two windows, so it cannot make two averages in a row look sure.
    """
    best, variance = now.short, now.error**2 + now.transient / 2 + now.bias**2
    if last:
        both = (now.short + last.short) / 2
        # Half-overlapping tapers share a sixth of their noise.
        noise = 0.29 * (now.error**2 + last.error**2) + min(now.transient, last.transient) / 2
        if abs(both) ** 2 * variance > abs(best) ** 2 * (noise + now.bias**2):
            best, variance = both, noise + now.bias**2
    # A third harmonic is a real short's second mark, and may add up to half to the evidence.
    surety = abs(best) ** 2 / variance
    return best, math.sqrt(variance / (1 + min(now.harmonic / (surety + 1e-9), 0.5)))
