"""Weighs each slice's friction against all that came before.

The belief is a distribution over the ratio to the reference friction, with warm grease. Friction
seldom jumps and a single slice often strays, so it takes several moves that agree to shift it.
"""

import math

import numpy as np

from fluxwatch.api import FloatArray, Json
from fluxwatch_plugins.extractors.gfrf.findings import LUBRICATION_RATIO
from fluxwatch_plugins.extractors.gfrf.load import LoadFilter, Terms
from fluxwatch_plugins.extractors.gfrf.mechanical import (
    NAMES,
    MechanicalBaseline,
    SliceFriction,
    slice_friction,
)

_RATIOS = np.concatenate((np.arange(-1, 4, 0.1), 4 * 1.1 ** np.arange(25)))
_HEALTHY = np.exp(-0.5 * ((_RATIOS - 1) / 0.15) ** 2)
_HEALTHY /= _HEALTHY.sum()
_AFTER_JUMP = _RATIOS.clip(1, 3) ** -5.0
_AFTER_JUMP /= _AFTER_JUMP.sum()
"""A bearing seldom leaps far, but a stray often does: a great ratio takes more moves to believe."""
_OPEN_MIND = np.where(_RATIOS > LUBRICATION_RATIO, _AFTER_JUMP.max() / _AFTER_JUMP, 1.0)
"""Undoes that doubt: it may hold back an alarm, but must not vouch for a healthy bearing."""
_JUMP, _FIRST_JUMP, _CREEP = 4e-4, 0.02, 0.01
"""The chances of a jump, in a slice and since the baseline, and of a step to the next ratio."""
_FREEDOM, _SCALE = 2.0, 0.65
"""A slice's error follows Student's t, at this share of its stated size."""
_RESOLUTION, _SURPRISE_DOUBT = 0.02, 0.06
_RECENT_MOVES, _USUAL_MOVES, _UNREST_DOUBT = 10, 30, 12.0
_ROWS_IN_A_STEP, _DOUBT_PER_ROW = 3, 0.13
"""A load that steps for more rows is ramping, and its ends may have slipped through the filter."""
_LOW_TAIL = 0.001
"""A raised friction's error takes this tail for a normal one's 1%, to allow for rare strays."""
_MIN_MOVES, _CHANCE_EXCESS = 3, 2.0
_LONGEST_WIDE_HOP_S = 0.07
"""Between rows further apart, a step of the load is within the wide leeway."""
_LEAST_LEAP, _LEAP_DEVIATIONS, _LEAP_DOUBT = 0.06, 5.0, 0.12
_LONGEST_UNSEEN_S = 600.0
_UNSEEN_WANDER = 0.003
"""Per root second without a move."""


def _quantile(weights: FloatArray, share: float) -> float:
    return float(np.interp(share * weights.sum(), weights.cumsum() - weights / 2, _RATIOS))


class _Unrest:
    """While a load ramps, slices are vaguer than usual, and they all stray the same way."""

    def __init__(self) -> None:
        self._moves, self._recent, self._usual = 0, 0.0, 0.0

    def doubted(self, seen: SliceFriction, stepping_rows: int) -> SliceFriction:
        """`seen`, made vaguer as far as its steps and the recent errors exceed the usual."""
        self._moves += 1
        self._recent += (math.log(seen.error) - self._recent) / min(self._moves, _RECENT_MOVES)
        self._usual += (math.log(seen.error) - self._usual) / min(self._moves, _USUAL_MOVES)
        excess = max(math.expm1(self._recent - self._usual), 0.0)
        ramping = 1 + _DOUBT_PER_ROW * max(stepping_rows - _ROWS_IN_A_STEP, 0)
        return seen._replace(error=seen.error * ramping * math.hypot(1, _UNREST_DOUBT * excess))


class Friction:
    def __init__(self, shaft: MechanicalBaseline) -> None:
        self._shaft = shaft
        self._coefficients, _ = shaft.belief.arrays(NAMES)
        self._load = LoadFilter(shaft.noise, shaft.inertia)
        self._wide_load = LoadFilter(shaft.noise, shaft.inertia, wary=False)
        self._belief = (1 - _FIRST_JUMP) * _HEALTHY + _FIRST_JUMP / len(_RATIOS)
        self._moves, self._unseen_s = 0, 0.0
        self._slices_since_add, self._unrest = 0, _Unrest()
        self._ratio, self._error = 1.0, math.inf
        self.runs_freely = False
        """The newest telling move showed friction below the line, however cold the grease."""
        self.moves_above_line = 0
        """For how many moves in a row a fault has been likelier than not."""

    def age(self, seconds: float) -> None:
        """A slice has passed, whether the motor ran, stood or went unseen."""
        self._unseen_s += seconds
        self._slices_since_add += 1

    def add(self, balance: Terms, cold: float) -> tuple[float, float] | None:
        """The ratio and its error, if recent moves show them.

        Cold grease may multiply friction by `cold`.
        """
        reference = self._shaft.reference_friction
        if self._slices_since_add > 1:
            self._load.interrupt()
            self._wide_load.interrupt()
        self._slices_since_add = 0
        seen = self._measure(balance)
        if seen:
            ratio = min(1 + seen.added / reference, float(_RATIOS[-1]))
            # The cold gets the benefit of the doubt, or strays would ratchet the belief up.
            warm_ratio = max(ratio / cold, min(ratio, 1.0))
            error = seen.error * max(self._shaft.excess / _CHANCE_EXCESS, 1) ** 0.5 / reference
            self._weigh(warm_ratio, error)
            self._moves, self._unseen_s = min(self._moves + 1, _MIN_MOVES), 0.0
            if abs(ratio - LUBRICATION_RATIO) > error:
                self.runs_freely = 0 < ratio < LUBRICATION_RATIO
            self._summarise()
            above = self._ratio > LUBRICATION_RATIO
            self.moves_above_line = self.moves_above_line + 1 if above else 0
        if self._moves < _MIN_MOVES or self._unseen_s > _LONGEST_UNSEEN_S:
            return None
        return self._ratio, math.sqrt(self._error**2 + _UNSEEN_WANDER**2 * self._unseen_s)

    def _measure(self, balance: Terms) -> SliceFriction | None:
        """From the wary filter, unless the friction has leapt beyond what that one lets through."""
        added = (self._ratio - 1) * self._shaft.reference_friction
        present = self._coefficients + np.array([added, 0, 0])
        wary = slice_friction(*self._load.equations(balance, present), self._coefficients)
        doubted = wary and self._unrest.doubted(wary, self._load.stepping_rows)
        if balance.hop_s > _LONGEST_WIDE_HOP_S:
            return doubted
        wide = slice_friction(*self._wide_load.equations(balance, present), self._coefficients)
        # A step of the load can mislead the wide filter for seconds. A real leap shows in both.
        if wary and abs(wary.added - added) < _LEAST_LEAP / 4 + _LEAP_DEVIATIONS / 2 * wary.error:
            return doubted
        if wide and abs(wide.added - added) > max(_LEAST_LEAP, _LEAP_DEVIATIONS * wide.error):
            # A step of the load may have slipped through, so it takes several leaps that agree.
            return wide._replace(error=max(wide.error, _LEAP_DOUBT * abs(wide.added - added)))
        return doubted

    def _weigh(self, ratio: float, error: float) -> None:
        belief = np.convolve(self._belief, (_CREEP, 1 - 2 * _CREEP, _CREEP), "same")
        variance = (_SCALE * error) ** 2 + (_RESOLUTION * max(ratio, 1)) ** 2
        variance += (_SURPRISE_DOUBT * (ratio - self._ratio)) ** 2
        likelihood = (1 + (ratio - _RATIOS) ** 2 / (_FREEDOM * variance)) ** (-(_FREEDOM + 1) / 2)
        belief = (belief + _JUMP * _AFTER_JUMP) * likelihood
        self._belief = belief / belief.sum()

    def _summarise(self) -> None:
        """The median, and the error that gives the belief's tail on the side of the line."""
        self._ratio = _quantile(self._belief, 0.5)
        if self._ratio > (1 + LUBRICATION_RATIO) / 2:
            self._error = (self._ratio - _quantile(self._belief, _LOW_TAIL)) / 2.33
        else:
            self._error = (_quantile(self._belief * _OPEN_MIND, 0.98) - self._ratio) / 2.05

    def save(self) -> Json:
        return {"belief": self._belief.tolist(), "moves": self._moves}

    def restore(self, saved: Json) -> None:
        self._belief = np.array(saved["belief"], float).reshape(_RATIOS.shape)
        self._moves, self._unseen_s = int(saved["moves"]), math.inf
        self._summarise()
