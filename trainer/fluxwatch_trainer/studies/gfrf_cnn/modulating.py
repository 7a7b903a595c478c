"""Fits the parameters of equation 11 to noisy signals, by modulating functions."""

from dataclasses import replace

import numpy as np

from fluxwatch.api import FloatArray
from fluxwatch_plugins.extractors.gfrf.records import BIN, Timing
from fluxwatch_plugins.extractors.gfrf.response import MotorParameters
from fluxwatch_plugins.extractors.gfrf.rows import Rows
from fluxwatch_trainer.studies.gfrf_cnn.motor import POLE_PAIRS, RATE_HZ

# 6.4 ms: short enough to pass the probe's 150 Hz, which a drive's 64 ms bump would remove.
_TIMING = replace(
    Timing.for_period(1 / RATE_HZ), samples_per_bin=1, bins_per_row=32, row_hop_bins=8
)


def fit_motor(
    u_q: FloatArray, i_d: FloatArray, i_q: FloatArray, speed: FloatArray
) -> MotorParameters:
    """All six parameters from one run; only the pole pairs are taken as known."""
    bins = np.zeros(len(speed), BIN)
    bins["age"] = np.arange(len(speed))
    bins["t"] = bins["age"] / RATE_HZ
    rows, electrical = Rows(bins, _TIMING), POLE_PAIRS * speed
    signals = (u_q, i_d, i_q, speed, electrical * i_d, electrical * i_q)
    voltage, current_d, current_q, shaft, coupled_d, coupled_q = map(rows.mean, signals)
    rate_d, rate_q, acceleration = map(rows.rate, (i_d, i_q, speed))

    # The d equation gives r / L on its own, which leaves the q equation two unknowns.
    (decay,) = _solve(coupled_q - rate_d, current_d)
    inductance, flux = _solve(voltage, decay * current_q + rate_q + coupled_d, POLE_PAIRS * shaft)
    torque = 1.5 * POLE_PAIRS * flux * current_q
    inertia, friction, load = _solve(torque, acceleration, shaft, np.ones_like(shaft))
    return MotorParameters(decay * inductance, inductance, flux, inertia, friction, load)


def _solve(target: FloatArray, *columns: FloatArray) -> list[float]:
    return [float(value) for value in np.linalg.lstsq(np.column_stack(columns), target)[0]]
