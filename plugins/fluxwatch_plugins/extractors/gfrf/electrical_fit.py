"""Learns the voltage equation of a healthy motor."""

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from fluxwatch.api import FloatArray, InputError
from fluxwatch_plugins.extractors.gfrf import electrical
from fluxwatch_plugins.extractors.gfrf.deadband import Deadband, measure_jitter
from fluxwatch_plugins.extractors.gfrf.electrical import (
    NAMES,
    Alignment,
    ElectricalBaseline,
    Equations,
    Noise,
)
from fluxwatch_plugins.extractors.gfrf.envelope import Envelope
from fluxwatch_plugins.extractors.gfrf.first_alignment import first_alignment
from fluxwatch_plugins.extractors.gfrf.records import Records
from fluxwatch_plugins.extractors.gfrf.regression import (
    MAD_TO_SIGMA,
    Belief,
    Fit,
    block_diagonal,
    robust_fit,
)
from fluxwatch_plugins.extractors.gfrf.rows import Rows

MIN_ROWS = 10
_NOISE_FLOOR = 1e-4
_LEAST_JITTER = 0.005
"""Where the current follows the speed, as a pump's does, even this much departure is noise."""


def fit_electrical(
    bins: Records, rows: Rows, start: Alignment, old: ElectricalBaseline | None, warm: bool
) -> tuple[ElectricalBaseline, Equations]:
    """Fit from the scale and reference in `start`, or add to what `old` knows."""
    alignment = old.alignment if old else start
    found = _running_equations(bins, rows, alignment)
    if not old:
        alignment = first_alignment(bins, rows, start, found)
        found = _running_equations(bins, rows, alignment)
    noise, jitter = (old.noise, old.jitter) if old else (Noise(0.002, 0.002), measure_jitter(found))
    sizes = {"resistance": 0.05, "flux": 1.0, "lq": max(abs(alignment.lq), 0.05), "dead_time": 0.02}
    latest = None
    for remaining in (4, 3, 2, 1, 0):
        mean, covariance = old.belief.arrays(NAMES) if old else _prior(alignment, sizes)
        latest = mean if latest is None else latest
        deadband = Deadband(jitter)
        held = deadband.hold(found.columns[found.running])
        columns, target = electrical.real_equations(
            found, found.running, held, latest, alignment.reference, noise
        )
        target += columns @ latest
        known = {name: abs(old.belief.values[name]) for name in sizes} if old else sizes
        heat, heat_sizes = _heat_columns(rows, found.running, columns, old is not None, warm)
        heat_sizes *= np.repeat([known["resistance"], 0.25 * known["flux"]], len(heat_sizes) // 2)
        fit = robust_fit(
            np.column_stack((columns, heat)),
            target,
            np.append(mean, np.zeros(len(heat_sizes))),
            block_diagonal(covariance, heat_sizes + 1e-6),
            rows.sharing_an_error,
        )
        bias = (
            fit.covariance[:, : len(NAMES)]
            @ deadband.pull(noise, _LEAST_JITTER * _follows_speed(found))
            / fit.excess
        )
        belief = Belief.of(NAMES, fit.mean, fit.covariance + bias @ bias.T)
        latest = fit.mean[: len(NAMES)]
        if remaining and not old:
            noise = _rescale_noise(fit, int(found.running.sum()), noise)
            sizes = {
                name: min(abs(belief.values[name]) + 0.5 * belief.error(name), 3.0)
                for name in sizes
            }
            alignment = _refine(alignment, belief.values)
            if alignment.reference == "angle":
                latest[[electrical.ANGLE, NAMES.index("delay")]] = 0
            found = _running_equations(bins, rows, alignment)
    current = found.current[found.running]
    envelope = Envelope.of(current, found.speed[found.running])
    envelope = envelope.joined(old.envelope) if old else envelope
    typical = old.typical_current if old else float(np.sqrt(np.mean(np.abs(current) ** 2)))
    excess = max(fit.excess, old.excess if old else 0.0)
    return ElectricalBaseline(alignment, belief, noise, jitter, excess, envelope, typical), found


def _running_equations(bins: Records, rows: Rows, alignment: Alignment) -> Equations:
    found = electrical.equations(bins, rows, alignment)
    if found.running.sum() < MIN_ROWS:
        if rows.whole.sum() < len(rows) / 2:
            raise InputError("the signal has gaps every few hundredths of a second; mend the link")
        raise InputError(
            "the motor hardly runs in this data; record it running, for about a minute"
        )
    return found


def _follows_speed(found: Equations) -> bool:
    w, torque = found.speed[found.running], found.current.imag[found.running]
    law = np.array([np.sign(w), w, w * np.abs(w), found.acceleration[found.running]]).T
    return bool(np.std(torque - law @ np.linalg.lstsq(law, torque)[0]) < 0.04)


def _prior(alignment: Alignment, sizes: dict[str, float]) -> tuple[FloatArray, FloatArray]:
    """What holds for any motor, given the rough size of its main terms."""
    resistance, lq, dead_time = sizes["resistance"], sizes["lq"], sizes["dead_time"]
    measured = alignment.reference == "angle"
    spread = {
        "resistance": 0.12,
        "flux": 1.0,
        "angle": 0.15,
        "lq": 0.1 + 0.4 * abs(alignment.lq),
        "ld": 0.4 * lq,
    }
    spread |= {
        "dead_time": 0.04,
        "dead_time_knee": 0.7 * dead_time,
        "dead_time_tail": 0.1 * dead_time,
    }
    spread |= {"delay": 0.15 if measured else 0.03, "skin_effect": 0.05 * resistance}
    spread |= {"dead_time_lag": 0.2 * dead_time, "sample_hold": 0.004}
    spread |= {"offset_d": 0.002, "offset_q": 0.001, "d_w2": 0.01, "q_w_abs_w": 0.003}
    spread |= dict.fromkeys(("d_w_iq_abs_iq", "d_w_iq3", "d_w_id_iq"), 0.15 * lq)
    spread |= dict.fromkeys(("d_w_id", "d_w_iq2", "q_w_iq", "q_w_abs_iq", "q_w_iq4"), 0.02 * lq)
    spread |= dict.fromkeys(("q_w_iq2", "q_w_id2", "q_w_id_iq2"), 0.1 * lq + (not measured) * lq**2)
    # These multiply a rate per second, so they are inductances and lags in seconds.
    spread |= dict.fromkeys(electrical.DYNAMIC, 0.01)
    mean = {"resistance": 0.05, "flux": 0.8, "lq": alignment.lq, "ld": 0.85 * alignment.lq}
    if measured:
        # What is already folded into the frame counts, or each round could add as much again.
        mean["delay"] = -alignment.delay_rad
    return np.array([mean.get(name, 0.0) for name in NAMES]), np.diag(
        electrical.deviations(spread) ** 2
    )


def _heat_columns(
    rows: Rows, used: NDArray[np.bool_], columns: FloatArray, extends: bool, warm: bool
) -> tuple[FloatArray, FloatArray]:
    """Let resistance and flux drift towards their values at the end, by these relative sizes."""
    progress = np.linspace(-1, 1, int(used.sum()))
    duration_s = len(progress) * rows.hop_s
    swing = min(0.05 if warm else 0.2, duration_s * (2e-4 if warm else 1e-3))
    shapes, sizes = [progress - 1, 1.5 * (progress**2 - 1)], [swing, swing / 3]
    if extends:
        shapes, sizes = [*shapes, np.ones_like(progress)], [*sizes, 0.05 if warm else 0.25]
    tiled = np.tile(np.array(shapes).T, (len(columns) // len(progress), 1))
    heat = [tiled * columns[:, [index]] for index in (electrical.RESISTANCE, electrical.FLUX)]
    return np.column_stack(heat), np.array(sizes * 2)


def _rescale_noise(fit: Fit, count: int, noise: Noise) -> Noise:
    def scatter(residual: FloatArray) -> float:
        return float(MAD_TO_SIGMA * np.median(np.abs(residual))) if len(residual) else 1.0

    return Noise(
        max(noise.d * scatter(fit.residual[count:]), 3 * _NOISE_FLOOR),
        max(noise.q * scatter(fit.residual[:count]), _NOISE_FLOOR),
    )


def _refine(alignment: Alignment, values: dict[str, float]) -> Alignment:
    """Fold what the fit found into the frame, so that its linear terms stay small."""
    alignment = replace(
        alignment,
        resistance=values["resistance"],
        flux=abs(values["flux"]),
        dead_time=values["dead_time"],
    )
    if alignment.reference != "angle":
        return alignment
    return replace(
        alignment,
        offset_rad=alignment.offset_rad - float(np.arctan2(values["angle"], values["flux"])),
        delay_rad=alignment.delay_rad + values["delay"],
        lq=values["lq"],
    )
