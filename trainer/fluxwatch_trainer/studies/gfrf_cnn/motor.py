"""The paper's motor (its equation 11) in its four states."""

from dataclasses import astuple

import numba
import numpy as np
from numpy.typing import NDArray

from fluxwatch.api import DEMAGNETIZATION, OVERHEATING, POOR_LUBRICATION, FloatArray
from fluxwatch_plugins.extractors.gfrf.response import MotorParameters

STATES = ("normal", "fever", "poor lubrication", "magnetic leakage")
FAULTS = (OVERHEATING, POOR_LUBRICATION, DEMAGNETIZATION)
"""The product's names for the states after the first."""

POLE_PAIRS = 4
RATE_HZ = 5000.0
PROBE_MEAN_V, PROBE_RMS_V, PROBE_BAND_HZ = 120.0, 30.0, 150.0

_SUBSTEPS = 4  # the rotor rings against the winding at 1.7 kHz
_SETTLING_SAMPLES = 250  # 25 time constants of that ringing


def paper_motors(resistance: FloatArray, friction: FloatArray, flux: FloatArray) -> MotorParameters:
    """With the inductance, inertia and load that the paper holds fixed."""
    return MotorParameters(resistance, 0.005, flux, 1.5e-6, friction, 3.0)


def parameter_table(motors: MotorParameters) -> FloatArray:
    """`[parameter, motor]`, in the order of the fields."""
    return np.array(np.broadcast_arrays(*astuple(motors)))


def alternating_states(per_state: int) -> NDArray[np.int64]:
    """Indices into `STATES`, mixed so that any split of them is balanced."""
    return np.tile(np.arange(len(STATES)), per_state)


def draw_motors(states: NDArray[np.int64], rng: np.random.Generator) -> MotorParameters:
    """One motor for each index into `STATES`, uniform within that state's ranges."""

    def draw(state: int, faulty: tuple[float, float], normal: tuple[float, float]) -> FloatArray:
        low, high = np.where((states == state)[:, None], faulty, normal).T
        return np.asarray(rng.uniform(low, high))

    return paper_motors(
        resistance=draw(1, (5.6, 7.0), (5.0, 5.5)),
        friction=draw(2, (3.2e-5, 1e-4), (2.0e-5, 3.2e-5)),
        flux=draw(3, (0.08, 0.18), (0.186, 0.186)),
    )


def draw_probes(count: int, seconds: float, rng: np.random.Generator) -> FloatArray:
    """u_q in volts, `[probe, sample]`: one period of random-phase noise about a steady voltage."""
    samples, lines = round(seconds * RATE_HZ), int(seconds * PROBE_BAND_HZ)
    spectrum = np.zeros((count, lines + 1), np.complex128)
    spectrum[:, 0] = PROBE_MEAN_V
    spectrum[:, 1:] = np.exp(2j * np.pi * rng.random((count, lines)))
    spectrum[:, 1:] *= PROBE_RMS_V / np.sqrt(2 * lines)
    return np.fft.irfft(spectrum, samples, norm="forward")


def simulate(motors: MotorParameters, probes: FloatArray) -> dict[str, FloatArray]:
    """Each motor's steady response to its periodic probe, as channels `[motor, sample]`."""
    i_d, i_q, speed = _integrate(parameter_table(motors), np.ascontiguousarray(probes.T))
    return {"u_q": probes, "i_d": i_d, "i_q": i_q, "speed": speed}


def with_noise(
    channels: dict[str, FloatArray], snr_db: float | None, rng: np.random.Generator
) -> dict[str, FloatArray]:
    """Add white noise, `snr_db` below each signal's rms."""
    if snr_db is None:
        return channels
    noisy = {}
    for name, values in channels.items():
        rms = np.sqrt(np.vecdot(values, values) / values.shape[-1])[..., None]
        noisy[name] = values + 10 ** (-snr_db / 20) * rms * rng.standard_normal(values.shape)
    return noisy


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _integrate(table: FloatArray, u_q: FloatArray) -> FloatArray:
    """Runge-Kutta on `u_q[sample, motor]`. Motors are the inner loop, which then vectorises."""
    samples, motors = u_q.shape
    resistance, inductance, flux, inertia, friction, load = table
    decay, emf, per_l = resistance / inductance, POLE_PAIRS * flux, 1 / inductance
    per_j = 1 / inertia
    step = 1 / (RATE_HZ * _SUBSTEPS)

    def slopes(m: int, d: float, q: float, w: float, u: float) -> tuple[float, float, float]:
        return (
            POLE_PAIRS * w * q - decay[m] * d,
            (u - emf[m] * w) * per_l[m] - POLE_PAIRS * w * d - decay[m] * q,
            (1.5 * emf[m] * q - friction[m] * w - load[m]) * per_j[m],
        )

    states = np.empty((3, motors, samples))
    i_d, i_q, speed = np.zeros(motors), load / (1.5 * emf), np.zeros(motors)
    for sample in range(-_SETTLING_SAMPLES, samples):
        if sample >= 0:
            for m in range(motors):
                states[0, m, sample], states[1, m, sample] = i_d[m], i_q[m]
                states[2, m, sample] = speed[m]
        now, following = u_q[sample % samples], u_q[(sample + 1) % samples]
        for substep in range(_SUBSTEPS):
            for m in range(motors):
                d, q, w, half = i_d[m], i_q[m], speed[m], step / 2
                rise = (following[m] - now[m]) / _SUBSTEPS
                u = now[m] + rise * substep
                d1, q1, w1 = slopes(m, d, q, w, u)
                d2, q2, w2 = slopes(m, d + half * d1, q + half * q1, w + half * w1, u + rise / 2)
                d3, q3, w3 = slopes(m, d + half * d2, q + half * q2, w + half * w2, u + rise / 2)
                d4, q4, w4 = slopes(m, d + step * d3, q + step * q3, w + step * w3, u + rise)
                i_d[m] = d + step / 6 * (d1 + 2 * (d2 + d3) + d4)
                i_q[m] = q + step / 6 * (q1 + 2 * (q2 + q3) + q4)
                speed[m] = w + step / 6 * (w1 + 2 * (w2 + w3) + w4)
    return states
