"""A rolling fit of how a baseline's coefficients have changed.

Each slice of signal is reduced once to a Gram matrix of its equations. Its rows and columns are the
coefficients, the target, and any pulls that may bias the fit. The window is the sum of the newest
ones. It starts afresh where the motor changed, and reaches back into a memory of older slices when
it cannot tell enough by itself.
"""

import math
from dataclasses import dataclass

import numpy as np

from fluxwatch.api import FloatArray, Json
from fluxwatch_plugins.extractors.gfrf.regression import MAD_TO_SIGMA, median, robust_weights

_CHANGE_CHI_SQUARE = 25.0
_MEMORY_CHI_SQUARE = 14.0
_USUAL_STRAIN = 6.0
_MEMORY_LIFE_S = 3 * 86_400.0
_NO_OUTLIER = 2.5
"""In deviations. A slice with no larger residual is spared the reweighting."""
_TRUST_ROUNDS, _SETTLED = 5, 0.1
_TARGET = np.array([-1.0])
_RESTART_S = 3600.0
"""How old the memory is taken to be after a restart, whose length is not known."""


@dataclass(frozen=True, slots=True)
class Tuning:
    watched: int
    """The first so many coefficients are the ones that faults change."""
    wander: FloatArray
    """How far each of the first so many drifts in normal running, per root second."""
    shifts: FloatArray
    """How far each of the first so many may have stepped between the memory and the window."""
    per_slice: FloatArray
    """And how far from one slice to the next."""
    plain_step: FloatArray
    """A step of a watched coefficient by this much is the motor's own, whatever else shifted."""
    with_step: FloatArray
    """How far each of the first so many may move with such a step."""
    good_enough: FloatArray
    """With errors below these, the window needs no memory."""
    slices: int
    slices_after_change: int
    """How many slices must agree on a change before the older ones are dropped."""
    excess: float
    """The baseline's factor for errors that persist from row to row."""


@dataclass(frozen=True, slots=True)
class Estimate:
    change: FloatArray
    covariance: FloatArray
    misfit: float
    """The typical scatter of the window's slices, relative to the baseline's."""
    discord: float
    """What it costs the newest slice to share its coefficients with the others, in variances."""
    slices: int


@dataclass(frozen=True, slots=True)
class _Entry:
    time: float
    gram: FloatArray
    best_cost: float
    """What is left of the slice's squared error when it is fitted by itself."""
    scatter: float


@dataclass(frozen=True, slots=True)
class _Fit:
    gram: FloatArray
    change: FloatArray
    covariance: FloatArray

    def covariance_with_bias(self) -> FloatArray:
        count = len(self.change)
        bias = self.covariance @ self.gram[:count, count + 1 :]
        return np.asarray(self.covariance + bias @ bias.T)


class RollingFit:
    def __init__(self, priors: FloatArray, tuning: Tuning) -> None:
        """`priors` is a stack of covariances, loosest first. The data choose among them."""
        self._tuning = tuning
        self._precisions = np.linalg.inv(priors)
        self._prior_costs = np.linalg.slogdet(priors)[1]
        self._precision: FloatArray = self._precisions[0]
        self._good_variance = tuning.good_enough**2
        self._window: list[_Entry] = []
        self._memory: FloatArray | None = None
        self._memory_time: float | None = None
        self._before_step: _Fit | None = None
        self._scatters = [1.0] * 3
        self._latest = np.zeros(priors.shape[-1])

    def add(
        self, time: float, columns: FloatArray, target: FloatArray, pull: FloatArray, slice_s: float
    ) -> Estimate:
        """Take a slice's equations, divided by the baseline's noise, and fit the window.

        Each column of `pull` is an error that the right side of the normal equations may have.
        """
        longest_s = 4 * self._tuning.slices * slice_s
        self._window.append(self._reduce(time, columns, target, pull))
        while len(self._window) > self._tuning.slices or time - self._window[0].time > longest_s:
            self._remember(self._window.pop(0))
            self._before_step = None
        grams = np.array([entry.gram for entry in self._window])
        fit = self._solve(grams.sum(axis=0))
        if start := self._change_point(grams, fit):
            if start > self._tuning.slices_after_change:
                # The last slice may hold the step itself.
                self._before_step = self._solve(grams[: start - 1].sum(axis=0))
            self._window, grams, self._memory = self._window[start:], grams[start:], None
            fit = self._solve(grams.sum(axis=0))
        fit = self._likeliest(self._trusted(grams, fit.change))
        covariance = fit.covariance_with_bias()
        if self._before_step and self._stepped_plainly(self._before_step, fit):
            fit = self._solve(fit.gram + _loosen(self._before_step.gram, self._tuning.with_step))
            covariance = fit.covariance_with_bias()
        if self._memory is not None:
            both = self._solve(fit.gram + self._memory)
            if self._split_gain(self._memory[None], both)[0] > _MEMORY_CHI_SQUARE:
                self._memory = None
            elif (covariance.diagonal()[: self._tuning.watched] > self._good_variance).any():
                remembered = self._aged_memory(self._window[0].time)
                fit = self._solve(fit.gram + _loosen(remembered, self._tuning.shifts))
                covariance = fit.covariance_with_bias()
        # A fit that strains even the loosest prior has explained something that the model lacks.
        strain = float(fit.change @ self._precisions[0] @ fit.change)
        covariance *= max(1.0, strain / _USUAL_STRAIN)
        before, self._latest = self._latest, fit.change
        self._scatters = [*self._scatters[-2:], self._window[-1].scatter]
        newest = self._window[-1]
        discord = (
            max(float(_costs(newest.gram, before)) - newest.best_cost, 0.0) * newest.scatter**2
        )
        return Estimate(
            fit.change, covariance, sorted(self._scatters)[1], discord, len(self._window)
        )

    def _reduce(
        self, time: float, columns: FloatArray, target: FloatArray, pull: FloatArray
    ) -> _Entry:
        equations = np.concatenate((columns, target[:, None]), axis=1)
        plain, scatter = equations.T @ equations / self._tuning.excess, 1.0
        change = self._changes(plain)
        for tolerance in (2.0, 1.0):
            sizes = np.abs(target - columns @ change)
            if sizes.max() < _NO_OUTLIER * tolerance:
                continue
            scatter = max(1.0, MAD_TO_SIGMA * median(sizes))
            weights = robust_weights(sizes / (scatter * tolerance))
            plain = (equations.T * (weights / (self._tuning.excess * scatter**2))) @ equations
            change = self._changes(plain)
        count = len(change)
        gram = np.zeros((count + 1 + pull.shape[1],) * 2)
        gram[: count + 1, : count + 1] = plain
        gram[:count, count + 1 :] = pull / (self._tuning.excess * scatter)
        gram[count + 1 :, :count] = gram[:count, count + 1 :].T
        gram = _loosen(gram, self._tuning.per_slice)
        return _Entry(time, gram, float(_costs(gram, change)), scatter)

    def _solve(self, gram: FloatArray) -> _Fit:
        count = len(self._precision)
        covariance = np.linalg.inv(gram[:count, :count] + self._precision)
        return _Fit(gram, np.asarray(covariance @ gram[:count, count]), np.asarray(covariance))

    def _likeliest(self, gram: FloatArray) -> _Fit:
        """Take the prior under which these data are likeliest, and fit with it."""
        count = len(self._precision)
        informations, pull = gram[:count, :count] + self._precisions, gram[:count, count]
        explained = np.linalg.solve(informations, pull) @ pull
        costs = self._prior_costs + np.linalg.slogdet(informations)[1] - explained
        self._precision = self._precisions[costs.argmin()]
        return self._solve(gram)

    def _changes(self, gram: FloatArray) -> FloatArray:
        """The solution alone."""
        count = len(self._precision)
        return np.asarray(
            np.linalg.solve(gram[:count, :count] + self._precision, gram[:count, count])
        )

    def _trusted(self, grams: FloatArray, change: FloatArray) -> FloatArray:
        """The sum of the slices, each weighted only as far as it agrees with the others."""
        best = np.array([entry.best_cost for entry in self._window])
        trust = np.ones(len(grams))
        for remaining in reversed(range(_TRUST_ROUNDS)):
            # A sound slice gains about one unit of cost for each thing that it can tell by itself.
            before, trust = trust, 4 / np.maximum(4.0, _costs(grams, change) - best)
            weighted = np.tensordot(trust, grams, 1)
            if not remaining or np.abs(trust / before - 1).max() < _SETTLED:
                break
            change = self._changes(weighted)
        return weighted

    def _change_point(self, grams: FloatArray, fit: _Fit) -> int:
        """The first slice after a step in the watched coefficients, or 0."""
        candidates = len(grams) - self._tuning.slices_after_change
        if candidates < 1:
            return 0
        gains = self._split_gain(grams[:candidates, : self._tuning.watched].cumsum(axis=0), fit)
        split = int(gains.argmax())
        if gains[split] < _CHANGE_CHI_SQUARE:
            return 0
        disagreement = _costs(fit.gram, fit.change) - sum(e.best_cost for e in self._window)
        return split + 1 if gains[split] > 0.6 * disagreement else 0

    def _stepped_plainly(self, before: _Fit, after: _Fit) -> bool:
        """If so, what the older slices knew of the other coefficients still holds."""
        watched = self._tuning.watched
        error = np.sqrt((before.covariance + after.covariance).diagonal()[:watched])
        step = np.abs(after.change - before.change)[:watched]
        return bool((step - 3 * error > self._tuning.plain_step).any())

    def _split_gain(self, parts: FloatArray, whole: _Fit) -> FloatArray:
        """The cost saved by giving each part of `whole` watched coefficients of its own."""
        watched, count = self._tuning.watched, len(whole.change)
        coupling = parts[:, :watched, :count]
        pull = parts[:, :watched, count] - coupling @ whole.change
        stiffness = coupling[:, :, :watched] + self._precision[:watched, :watched]
        stiffness -= coupling @ whole.covariance @ coupling.transpose(0, 2, 1)
        return np.asarray((pull * np.linalg.solve(stiffness, pull[..., None])[..., 0]).sum(axis=1))

    def _aged_memory(self, time: float) -> FloatArray:
        assert self._memory is not None
        age_s = _RESTART_S if self._memory_time is None else max(time - self._memory_time, 1e-3)
        kept = math.exp(-age_s / _MEMORY_LIFE_S)
        return _loosen(self._memory, self._tuning.wander * age_s**0.5) * kept

    def _remember(self, entry: _Entry) -> None:
        disagreement = float(_costs(entry.gram, self._latest)) - entry.best_cost
        gram = entry.gram / max(1.0, disagreement / 4)
        self._memory = gram if self._memory is None else gram + self._aged_memory(entry.time)
        self._memory_time = entry.time

    def save(self) -> Json:
        grams = [entry.gram for entry in self._window]
        grams += [] if self._memory is None else [self._memory]
        return {"memory": np.sum(grams, axis=0).tolist()} if grams else {}

    def restore(self, saved: Json) -> None:
        memory = np.array(saved.get("memory", ()), float)
        if memory.ndim == 2 and len(memory) > len(self._latest):
            self._memory, self._memory_time = memory, None


def _costs(grams: FloatArray, change: FloatArray) -> FloatArray:
    extended = np.concatenate((change, _TARGET))
    return np.asarray(grams[..., : len(extended), : len(extended)] @ extended @ extended)


def _loosen(gram: FloatArray, deviations: FloatArray) -> FloatArray:
    """The same evidence, about coefficients that have since moved by these deviations."""
    coupling = gram[: len(deviations)] * deviations[:, None]
    inner = coupling[:, : len(deviations)] * deviations + np.eye(len(deviations))
    loosened = gram - coupling.T @ np.linalg.solve(inner, coupling)
    # Rounding leaves it a little lopsided, and repeated loosening would make that grow.
    return np.asarray(loosened + loosened.T) / 2
