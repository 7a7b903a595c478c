"""Finds the d axis roughly, from the simplest model that the signals allow."""

import numpy as np
from msgspec.structs import replace

from fluxwatch.api import ComplexArray, FloatArray
from fluxwatch_plugins.extractors.gfrf import electrical, sensorless
from fluxwatch_plugins.extractors.gfrf.deadband import Deadband, measure_jitter
from fluxwatch_plugins.extractors.gfrf.electrical import Alignment, Equations
from fluxwatch_plugins.extractors.gfrf.records import Records
from fluxwatch_plugins.extractors.gfrf.regression import robust_fit
from fluxwatch_plugins.extractors.gfrf.rows import Rows


def first_alignment(bins: Records, rows: Rows, start: Alignment, found: Equations) -> Alignment:
    """`found` are the equations in the frame `start`. The motor must run in some of them."""
    if start.reference == "magnitude":
        return sensorless.magnitude_alignment(bins, rows, start)
    table = np.column_stack((found.columns, found.voltage))[found.running]
    held = Deadband(measure_jitter(found)).hold(table)
    i, u, w = held[:, electrical.RESISTANCE], held[:, -1], held[:, electrical.ANGLE].real
    start = _alignment_from_reactive_power(i, u, w, start, rows.sharing_an_error)
    if start.reference != "angle":
        return sensorless.back_emf_alignment(bins, rows, start, found)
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
    return replace(
        start, lq=max(float(lq), sensorless.LEAST_INDUCTANCE), delay_rad=float(fit.mean[1])
    )
