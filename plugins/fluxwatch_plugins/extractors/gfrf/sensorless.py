"""Finds the q inductance where there is no angle: the back-EMF lies on the q axis only behind it.

Reactive power gives about Ld, and in a weakened field not even that.
"""

from functools import cache
from itertools import product

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from fluxwatch.api import FloatArray
from fluxwatch_plugins.extractors.gfrf import electrical
from fluxwatch_plugins.extractors.gfrf.electrical import NAMES, Alignment, Equations, Scale
from fluxwatch_plugins.extractors.gfrf.envelope import Envelope
from fluxwatch_plugins.extractors.gfrf.records import Records
from fluxwatch_plugins.extractors.gfrf.regression import MAD_TO_SIGMA, robust_fit
from fluxwatch_plugins.extractors.gfrf.rows import Rows

LEAST_INDUCTANCE = 0.05
_INDUCTANCES = np.geomspace(0.1, 5, 28)
_FINE_STEPS = np.geomspace(0.85, 1.15, 13)
_MAX_SEARCH_ROWS = 400
_PLAIN_TERMS = [electrical.RESISTANCE, electrical.FLUX, electrical.DEAD_TIME]
_SALIENT_TERMS = [*_PLAIN_TERMS, electrical.LD, NAMES.index("delay")]
_TRANSIENTS = [NAMES.index("ld_transient"), NAMES.index("lq_transient")]
_STEP_S, _MIN_PAIRS, _LEAST_SPEED = 0.4, 30, 0.25


def magnitude_alignment(bins: Records, rows: Rows, start: Alignment) -> Alignment:
    def scatter(frame: Alignment) -> float:
        found = electrical.equations(bins, rows, frame)
        columns = found.columns[found.running][:, _PLAIN_TERMS].imag
        return _scatter(columns, found.voltage[found.running].imag)

    inductances = np.linspace(LEAST_INDUCTANCE, 0.8, 16).tolist()
    return min((replace(start, lq=lq) for lq in inductances), key=scatter)


def back_emf_alignment(bins: Records, rows: Rows, start: Alignment, found: Equations) -> Alignment:
    """`start` is what reactive power gave, and `found` are the equations in any frame."""
    rates = np.abs(found.columns[:, _TRANSIENTS]).sum(axis=1)
    calm = found.running & (rates <= np.quantile(rates[found.running], 0.7))
    stepped = _lq_from_steps(bins, rows, start, calm)
    if Envelope.of(found.current[calm], found.speed[calm]).several_speeds:
        return _best_fitting(found, calm, start, stepped)
    # At one speed some far-off frame always fits, with a negative flux if need be.
    return replace(start, lq=stepped or start.lq)


def _lq_from_steps(
    bins: Records, rows: Rows, start: Alignment, calm: NDArray[np.bool_]
) -> float | None:
    """The inductance behind which the back-EMF keeps in step with the rotor as the load changes.

    It needs bins in a frame that turns with the speed signal.
    """
    scale = start.scale
    i = rows.mean(bins["current"]) / scale.current_a
    u = rows.mean(bins["voltage"]) / scale.voltage_v
    w, apart = rows.mean(bins["speed"]) / scale.speed_rad_s, max(round(_STEP_S / rows.hop_s), 1)
    usable = calm & (np.abs(w) > _LEAST_SPEED) & (rows.mean(bins["cycles"]) != 0)
    late = np.flatnonzero(usable & (rows.unbroken_rows >= apart))
    late = late[late >= apart]
    late = late[usable[late - apart] & (w[late] * w[late - apart] > 0)]
    if len(late) < _MIN_PAIRS:
        return None
    early, lq, resistance = late - apart, 0.3, 0.05
    turned = np.cumsum(w)
    for _ in range(6):
        emf = np.where(usable, u - (resistance + 1j * lq * w) * i, 1)
        # The speed signal may lag, which turns the frame with the speed, or be scaled a little.
        causes = np.array([(w * i / emf).real, (i / emf).imag, w, turned]).T
        columns, slip = causes[late] - causes[early], np.angle(emf[late] / emf[early])
        noise = MAD_TO_SIGMA * np.median(np.abs(slip - columns @ np.linalg.lstsq(columns, slip)[0]))
        fit = robust_fit(
            columns / (noise + 1e-3),
            slip / (noise + 1e-3),
            np.array([0, 0.05 - resistance, 0, 0]),
            np.diag([2.0, 0.05, 5.0, 1.0]) ** 2,
            2 * apart,
        )
        lq, resistance = lq + float(fit.mean[0]), resistance + float(fit.mean[1])
    error = max(fit.covariance[0, 0] ** 0.5, abs(fit.mean[0]))
    sharp, contradicts = error < 0.12 * lq, error < min(0.35 * lq, (lq - start.lq) / 2.5)
    return lq if sharp or contradicts else None


def _best_fitting(
    found: Equations, calm: NDArray[np.bool_], start: Alignment, known_lq: float | None
) -> Alignment:
    """The frame in which few terms fit the q equation best."""
    chosen = np.flatnonzero(calm)[:: 1 + calm.sum() // _MAX_SEARCH_ROWS]
    signals = found.current[chosen], found.voltage[chosen], found.speed[chosen]

    @cache
    def scatter(lq: float, delay_rad: float) -> float:
        unit = replace(start, scale=Scale(1, 1, 1), lq=lq, delay_rad=delay_rad)
        i, u, w, _ = unit.apply(*signals)
        columns = electrical.static_columns(i, u, w)[:, _SALIENT_TERMS].imag
        return _scatter(np.column_stack((columns, found.acceleration[chosen])), u.imag)

    def search(inductances: FloatArray, delays_rad: list[float]) -> tuple[float, float]:
        frames = list(product(inductances.tolist(), delays_rad))
        least = min(scatter(*frame) for frame in frames)
        # Without field weakening the minimum is flat on its far side.
        lq, delay_rad = next(frame for frame in frames if scatter(*frame) <= 1.1 * least)
        return lq, delay_rad

    start = replace(start, lq=known_lq or start.lq)
    coarse, fine = (np.array([known_lq]), np.ones(1)) if known_lq else (_INDUCTANCES, _FINE_STEPS)
    lq, delay_rad = search(coarse, [start.delay_rad, 0.0])
    lq, delay_rad = search(lq * fine, [delay_rad, delay_rad - 0.07, delay_rad + 0.07])
    if scatter(start.lq, start.delay_rad) < 1.5 * scatter(lq, delay_rad):
        return start
    return replace(start, lq=lq, delay_rad=delay_rad)


def _scatter(columns: FloatArray, target: FloatArray) -> float:
    return float(np.abs(target - columns @ np.linalg.lstsq(columns, target)[0]).mean())
