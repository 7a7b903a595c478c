"""Finds the d axis roughly, from the simplest model that the signals allow."""

from functools import cache
from itertools import product

import numpy as np
from msgspec.structs import replace

from fluxwatch.api import ComplexArray, FloatArray
from fluxwatch_plugins.extractors.gfrf import electrical
from fluxwatch_plugins.extractors.gfrf.deadband import Deadband, measure_jitter
from fluxwatch_plugins.extractors.gfrf.electrical import NAMES, Alignment, Equations, Scale
from fluxwatch_plugins.extractors.gfrf.envelope import Envelope
from fluxwatch_plugins.extractors.gfrf.records import Records
from fluxwatch_plugins.extractors.gfrf.regression import robust_fit
from fluxwatch_plugins.extractors.gfrf.rows import Rows

_LEAST_INDUCTANCE = 0.05
_INDUCTANCES = np.geomspace(0.1, 5, 28)
_FINE_STEPS = np.geomspace(0.85, 1.15, 13)
_MAX_SEARCH_ROWS = 400
_PLAIN_TERMS = [electrical.RESISTANCE, electrical.FLUX, electrical.DEAD_TIME]
_SALIENT_TERMS = [*_PLAIN_TERMS, electrical.LD, NAMES.index("delay")]


def first_alignment(bins: Records, rows: Rows, start: Alignment, found: Equations) -> Alignment:
    """`found` are the equations in the frame `start`. The motor must run in some of them."""
    if start.reference == "magnitude":
        frames = [replace(start, lq=lq) for lq in np.linspace(_LEAST_INDUCTANCE, 0.8, 16).tolist()]
        return min(
            frames, key=lambda frame: _plain_scatter(electrical.equations(bins, rows, frame))
        )
    table = np.column_stack((found.columns, found.voltage))[found.running]
    held = Deadband(measure_jitter(found)).hold(table)
    i, u, w = held[:, electrical.RESISTANCE], held[:, -1], held[:, electrical.ANGLE].real
    start = _alignment_from_reactive_power(i, u, w, start, rows.sharing_an_error)
    if start.reference != "angle":
        # At one speed some far-off frame always fits, with a negative flux if need be.
        return _with_saliency(found, start) if Envelope.of(i, w).several_speeds else start
    terms = np.array([i, 1j * w * i, w, 1j * w, u]).T
    stacked = np.concatenate((terms.real, terms.imag)) / 0.02
    # One operating point cannot tell inductance from an angle offset, so there the prior decides.
    mean, spread = np.array([0.05, start.lq, 0, 0]), np.array([0.1, 0.3, 3, 3])
    fit = robust_fit(
        stacked[:, :-1], stacked[:, -1], mean, np.diag(spread**2), rows.sharing_an_error
    )
    resistance, lq, *emf = fit.mean.tolist()
    offset, flux = float(np.angle(complex(*emf) / 1j)), float(np.hypot(*emf))
    return replace(start, offset_rad=offset, delay_rad=0.0, resistance=resistance, flux=flux, lq=lq)


def _alignment_from_reactive_power(
    i: ComplexArray, u: ComplexArray, w: FloatArray, start: Alignment, run: int
) -> Alignment:
    """Below field weakening the current lies near the q axis, so this gives the inductance."""
    below = np.abs(w) <= np.quantile(np.abs(w), 0.6)
    i, u, w = i[below], u[below], w[below]
    apparent, square = u * i.conj(), np.abs(i) ** 2
    terms = np.array([w * square, w * apparent.real, w * square**2, apparent.imag]).T / 0.003
    prior = np.diag([0.5, 0.15, 0.05]) ** 2
    fit = robust_fit(terms[:, :-1], terms[:, -1], np.array([0.3, 0, 0]), prior, run)
    lq = fit.mean[0] + fit.mean[2] * np.mean(square)
    return replace(start, lq=max(float(lq), _LEAST_INDUCTANCE), delay_rad=float(fit.mean[1]))


def _with_saliency(found: Equations, start: Alignment) -> Alignment:
    """Reactive power gives about Ld, but the back-EMF lies on the q axis only behind Lq.

    In a weakened field it gives neither, so the search is wide.
    """
    changing = np.abs(found.columns[:, [NAMES.index("ld_transient"), NAMES.index("lq_transient")]])
    rates = changing.sum(axis=1)
    calm = np.flatnonzero(found.running & (rates <= np.quantile(rates[found.running], 0.7)))
    calm = calm[:: 1 + len(calm) // _MAX_SEARCH_ROWS]
    signals = found.current[calm], found.voltage[calm], found.speed[calm]

    @cache
    def scatter(lq: float, delay_rad: float) -> float:
        unit = replace(start, scale=Scale(1, 1, 1), lq=lq, delay_rad=delay_rad)
        i, u, w, _ = unit.apply(*signals)
        columns = electrical.static_columns(i, u, w)[:, _SALIENT_TERMS].imag
        return _scatter(np.column_stack((columns, found.acceleration[calm])), u.imag)

    def search(inductances: FloatArray, delays_rad: list[float]) -> tuple[float, float]:
        frames = list(product(inductances.tolist(), delays_rad))
        least = min(scatter(*frame) for frame in frames)
        # Without field weakening the minimum is flat on its far side.
        return next(frame for frame in frames if scatter(*frame) <= 1.1 * least)

    lq, delay_rad = search(_INDUCTANCES, [start.delay_rad, 0.0])
    lq, delay_rad = search(lq * _FINE_STEPS, [delay_rad, delay_rad - 0.07, delay_rad + 0.07])
    if scatter(start.lq, start.delay_rad) < 1.5 * scatter(lq, delay_rad):
        return start
    return replace(start, lq=lq, delay_rad=delay_rad)


def _plain_scatter(found: Equations) -> float:
    columns = found.columns[found.running][:, _PLAIN_TERMS].imag
    return _scatter(columns, found.voltage[found.running].imag)


def _scatter(columns: FloatArray, target: FloatArray) -> float:
    return float(np.abs(target - columns @ np.linalg.lstsq(columns, target)[0]).mean())
