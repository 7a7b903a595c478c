"""The surest reading of a short that the newest fast windows allow.

At certain speeds an encoder's steps beat against the control period, and sampling folds that tone
onto the negative sequence. Three things tell it from a short: it lies on one axis of the voltage,
it wanders in phase, and it comes and goes for as long as the speed holds.
"""

import math
from collections import deque
from typing import NamedTuple

from fluxwatch_plugins.extractors.gfrf.readings import Reading

_SURE_DEVIATIONS, _FADE_DEVIATIONS = 4.5, 3.0
_BEYOND_DOUBT_DEVIATIONS, _BORNE_OUT_DEVIATIONS = 6.5, 6.0
_ONSET_HOPS, _MEMORY_HOPS = 2.5, 25.0
"""A short's own onset fills the newest windows, so only those before it count as unrest."""
_UNKNOWN_TONES = 0.0045
"""Over hours, a healthy drive makes brief tones that no model here covers."""
_SAME_SPEED = 0.01
_SAME_PHASE = math.cos(0.6)


class Glance(NamedTuple):
    short: complex
    error: float

    @property
    def sure(self) -> bool:
        return abs(self.short) > _SURE_DEVIATIONS * self.error


class Glances:
    """Reads each window in the light of those before it."""

    def __init__(self, *, coherent: bool) -> None:
        self._coherent = coherent
        self._last: Reading | None = None
        self._glance = Glance(0j, 1.0)
        self._unrest: deque[tuple[float, float, float]] = deque()
        """Time, speed and excess power of recent windows in which both orders stood out."""

    def add(self, now: Reading, hop_s: float) -> Glance:
        last = self._last
        if last and not (last.usable and now.t - last.t < 1.5 * hop_s):
            last = None
        unrest = self._recent_unrest(now, hop_s)
        glance = _glance(now, last if self._coherent else None, unrest)
        if last and not glance.sure and _bears_out(glance, self._glance):
            glance = Glance(glance.short, abs(glance.short) / _BORNE_OUT_DEVIATIONS)
        if last and self._glance.sure and glance.sure:
            turned = now.short * last.short.conjugate()
            if turned.real < _SAME_PHASE * abs(turned):
                glance = Glance(glance.short, abs(now.short - last.short))
        self._last, self._glance = now, glance
        return glance

    def _recent_unrest(self, now: Reading, hop_s: float) -> float:
        unrest = self._unrest
        while unrest and now.t - unrest[0][0] > _MEMORY_HOPS * hop_s:
            unrest.popleft()
        variance = now.error**2 + now.bias**2 + now.folded**2 + _UNKNOWN_TONES**2
        excess = min(abs(now.short), now.mirror) ** 2 - 2.5 * variance
        if excess > 1.5 * variance and now.usable:
            unrest.append((now.t, now.speed, excess))
        worst = 0.0
        for t, speed, power in unrest:
            if now.t - t > _ONSET_HOPS * hop_s and abs(now.speed - speed) < _SAME_SPEED * abs(
                speed
            ):
                worst = max(worst, power)
        return worst


def _bears_out(now: Glance, before: Glance) -> bool:
    """A step of the load blurs a window, but it may still repeat a beyond-doubt reading."""
    size = abs(before.short)
    agrees = abs(now.short - before.short) < 0.35 * size
    return size > _BEYOND_DOUBT_DEVIATIONS * before.error and agrees and size > 2 * now.error


def _glance(now: Reading, last: Reading | None, unrest: float) -> Glance:
    """From one window, or averaged with the one before if that is surer.

    A glitch must not make two averages in a row look sure, so a reading that fades is not averaged.
    """
    best, tone, unrest = now.short, now.tone, unrest + _UNKNOWN_TONES**2
    variance = now.error**2 + now.transient / 2 + now.bias**2 + now.folded**2 + unrest
    surety = max(abs(best) - tone, 0) ** 2 / variance
    if last and abs(last.short) < abs(now.short) + _FADE_DEVIATIONS * now.error:
        both, both_tone = (now.short + last.short) / 2, (now.tone + last.tone) / 2
        # Half-overlapping tapers share a sixth of their noise.
        noise = 0.29 * (now.error**2 + last.error**2) + min(now.transient, last.transient) / 2
        both_variance = noise + now.bias**2 + ((now.folded + last.folded) / 2) ** 2 + unrest
        both_surety = max(abs(both) - both_tone, 0) ** 2 / both_variance
        if both_surety > surety:
            best, tone, variance, surety = both, both_tone, both_variance, both_surety
    # A third harmonic is a real short's second mark, and may double the evidence.
    error = math.sqrt(variance / (1 + min(now.harmonic / (surety + 1e-9), 1.0)))
    # The error grows by what the tone may explain, so that the size stays as it was measured.
    return Glance(best, error + tone / _SURE_DEVIATIONS)
