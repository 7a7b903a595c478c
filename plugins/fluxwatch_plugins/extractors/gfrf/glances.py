"""The surest reading of a short that the newest fast windows allow."""

import math
from collections import deque
from typing import NamedTuple

_MOMENT_WINDOWS = 7
_SAME_SPEED = 0.002
_TONE_DOUBT = 1.6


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
    speed: float
    """Per unit, signed."""


class Glances:
    """Reads each window in the light of those before it.

    At certain speeds, an encoder's steps or an inverter's harmonics fold onto the negative sequence
    more strongly than any model foresees. Such a tone comes as the speed arrives. So a reading gets
    its full weight only if all was quiet a moment ago, at the very same speed.
    """

    def __init__(self, *, coherent: bool) -> None:
        self._coherent = coherent
        self._recent: deque[Reading] = deque(maxlen=_MOMENT_WINDOWS)

    def add(self, now: Reading, hop_s: float) -> tuple[complex, float]:
        """The short and its error."""
        recent = self._recent
        if recent and not (recent[-1].usable and now.t - recent[-1].t < 1.5 * hop_s):
            recent.clear()
        short, error = _glance(now, recent[-1] if recent and self._coherent else None)
        then = recent[0] if len(recent) == _MOMENT_WINDOWS else None
        sudden = (
            then
            and abs(now.speed - then.speed) < _SAME_SPEED * abs(now.speed)
            and abs(then.short) < 2.5 * math.hypot(then.error, then.bias)
        )
        recent.append(now)
        return short, error if sudden else error * _TONE_DOUBT


def _glance(now: Reading, last: Reading | None) -> tuple[complex, float]:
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
