"""Filters what a machine changes at will out of the torque balance.

    torque = load + J dw/dt + B w + K w |w| + lag d(torque)/dt

The load, Coulomb friction included, wanders, ramps and steps, and the inertia J follows the
payload. A Kalman filter tracks both, and the same filter is applied to every other term, so what
remains is an equation in B, K and the lag alone. Torque is per unit of voltage x current / speed.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fluxwatch.api import FloatArray
from fluxwatch_plugins.extractors.gfrf.electrical import (
    ANGLE,
    CORE,
    FLUX_TERMS,
    SHAPE,
    ElectricalBaseline,
    Equations,
)
from fluxwatch_plugins.extractors.gfrf.rows import Rows

_LOAD_WANDER, _RAMP_WANDER, _INERTIA_WANDER = 0.3, 0.0002, 0.002
"""Per root second: in multiples of the noise, in torque per second, and as a share."""
_FIRST_RAMP, _FIRST_INERTIA, _INERTIA_PER_BREAK, _KNOWN_INERTIA = 0.02, 0.3, 0.008, 0.03
_RAMP_S, _TREND_S, _TREND_GAINS = 2.7, 2.0, (0.45, 0.08)
"""A state that keeps being corrected one way is changing, so it may wander that much faster:
the load's rate, and the inertia."""
_TORQUE_DOUBT = 0.003
"""Of the accelerating torque: saturation makes it this uncertain."""
_WEAKENING_DOUBT = 0.01
_LEAST_MOVE = 0.04
_STEP_DEVIATIONS = 5.3
_WARY_LEEWAY, _WIDE_LEEWAY = 0.06, 1.0
"""How much added friction is let through, and not taken for steps of the load."""


@dataclass(frozen=True, slots=True)
class Terms:
    values: FloatArray
    """Per row: w, w |w|, the torque's rate, the torque, dw/dt, and the weakening of the field."""
    unbroken: NDArray[np.bool_]
    hop_s: float

    def part(self, start: int, stop: int) -> "Terms":
        return Terms(self.values[start:stop], self.unbroken[start:stop], self.hop_s)


def terms(
    found: Equations, rows: Rows, used: NDArray[np.bool_], motor: ElectricalBaseline
) -> Terms:
    """The torque is the baseline's; weaker magnets scale it, and every coefficient with it."""
    known, w = motor.belief.values, found.speed
    flux_terms = np.array([known[name] * (name in FLUX_TERMS) for name in (*CORE, *SHAPE)])
    back_emf, speed = found.bin_columns @ flux_terms, found.bin_columns[:, ANGLE].real
    if motor.alignment.reference == "back_emf":
        # This frame hides a delay's share of the d voltage, which counts in a weakened field.
        back_emf -= known["delay"] * found.bin_columns[:, CORE.index("delay")].real
    torque = (back_emf * found.bin_current.conj()).real * speed / (speed**2 + 1e-12)
    weakening = known["lq"] * found.current.real
    unbroken = (rows.unbroken_rows > 0) & np.roll(found.running, 1)
    columns = (
        w,
        w * np.abs(w),
        rows.rate(torque),
        rows.mean(torque),
        found.acceleration,
        weakening,
    )
    return Terms(np.array(columns).T[used], unbroken[used], rows.hop_s)


class LoadFilter:
    """Its states are the load, the load's rate and the inertia, kept for each of four terms."""

    def __init__(self, noise: float, inertia: float, *, wary: bool = True) -> None:
        """A `wary` filter puts surprises down to load and inertia, a great friction among them."""
        self._leeway = _WARY_LEEWAY if wary else _WIDE_LEEWAY
        self._trend_gains = _TREND_GAINS if wary else (0.0, 0.0)
        self._noise, self._usual_inertia = noise, inertia
        self._states = np.zeros((3, 4))
        self._states[2, 3] = inertia
        self._covariance = (1.0, 0.0, 0.0, _FIRST_RAMP**2, 0.0, (_FIRST_INERTIA * inertia) ** 2)
        self._trends = (0.0, 0.0)
        self._last_speed = self._last_weakening = 0.0
        self._last_speeds: list[float] = []
        self.stepping_rows = 0
        """How many rows of the last slice were put down to steps of the load."""

    def inertia(self, coefficients: FloatArray) -> tuple[float, float]:
        """The present inertia and its error."""
        inertia = self._states[2, 3] - self._states[2, :3] @ coefficients
        return float(inertia), math.sqrt(self._covariance[5])

    def interrupt(self) -> None:
        """The next row does not follow on from the last."""
        self._last_speed = 0.0

    def equations(self, rows: Terms, coefficients: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Columns of B, K and the lag, and the target, over their noise; none without a move.

        `coefficients` serve only to spot what the load and the inertia do.
        """
        friction, square_law, lag = coefficients.tolist()
        hop_s, usual, noise = rows.hop_s, self._usual_inertia, self._noise**2
        fade, trend_fade = math.exp(-hop_s / _RAMP_S), math.exp(-hop_s / _TREND_S)
        # Plain floats are many times quicker here. The states are load (l), rate (r) and inertia
        # (j), each of the terms speed (w), square law (k), the torque's slope (s) and torque (t).
        # Two states' letters together are their covariance.
        (lw, lk, ls, lt), (rw, rk, rs, rt), (jw, jk, js, jt) = self._states.tolist()
        ll, lr, lj, rr, rj, jj = self._covariance
        (rate_trend, inertia_trend), (rate_gain, inertia_gain) = self._trends, self._trend_gains
        out: list[tuple[float, ...]] = []
        last_row_kept, self.stepping_rows = False, 0
        for row, unbroken in zip(rows.values.tolist(), rows.unbroken.tolist(), strict=True):
            w, k, slope, t, a, weakening = row
            lw, lk, ls, lt = lw + hop_s * rw, lk + hop_s * rk, ls + hop_s * rs, lt + hop_s * rt
            rw, rk, rs, rt = fade * rw, fade * rk, fade * rs, fade * rt
            ll += hop_s * (2 * lr + hop_s * rr + _LOAD_WANDER**2 * noise)
            ll += (_WEAKENING_DOUBT * t * (weakening - self._last_weakening)) ** 2
            lr, lj, rj = fade * (lr + hop_s * rr), lj + hop_s * rj, fade * rj
            rate_trend, inertia_trend = trend_fade * rate_trend, trend_fade * inertia_trend
            rr = fade**2 * rr + hop_s * (_RAMP_WANDER**2 + (rate_gain * rate_trend) ** 2)
            jj += hop_s * ((_INERTIA_WANDER * usual) ** 2 + (inertia_gain * inertia_trend) ** 2)

            dw, dk, ds, dt = w - lw - a * jw, k - lk - a * jk, slope - ls - a * js, t - lt - a * jt
            left = dt - friction * dw - square_law * dk - lag * ds
            doubt = noise + (_TORQUE_DOUBT * usual * a) ** 2
            variance = ll + a * (2 * lj + a * jj) + doubt
            spread = math.sqrt(variance)
            broken = not unbroken or w * self._last_speed <= 0
            self._last_speed, self._last_weakening = w, weakening
            # A fault must not be mistaken for a step of the load and thrown away.
            if broken or abs(left) > _STEP_DEVIATIONS * spread + self._leeway * abs(dw):
                self.stepping_rows += not broken
                if broken and jj < (_FIRST_INERTIA * usual) ** 2:
                    jj += (_INERTIA_PER_BREAK * usual) ** 2
                # The rows on either side of a step may lie on its edges.
                if last_row_kept:
                    out.pop()
                lw, lk, ls, lt, last_row_kept = lw + dw, lk + dk, ls + ds, lt + dt, False
                ll, lr, lj = a * a * jj + doubt + (0.2 * left) ** 2, -a * rj, -a * jj
                continue
            out.append((dw, dk, ds, dt, spread))
            last_row_kept = True

            gl, gr, gj = (
                (ll + a * lj) / variance,
                (lr + a * rj) / variance,
                (lj + a * jj) / variance,
            )
            lw, lk, ls, lt = lw + gl * dw, lk + gl * dk, ls + gl * ds, lt + gl * dt
            rw, rk, rs, rt = rw + gr * dw, rk + gr * dk, rs + gr * ds, rt + gr * dt
            jw, jk, js, jt = jw + gj * dw, jk + gj * dk, js + gj * ds, jt + gj * dt
            ll, lr, lj = ll - gl * gl * variance, lr - gl * gr * variance, lj - gl * gj * variance
            rr, rj, jj = rr - gr * gr * variance, rj - gr * gj * variance, jj - gj * gj * variance
            rate_trend += gr * left
            # Finding an inertia that was not known is no trend.
            inertia_trend += gj * left * min(1.0, (_KNOWN_INERTIA * usual) ** 2 / (jj + 1e-18))
        self._states = np.array([(lw, lk, ls, lt), (rw, rk, rs, rt), (jw, jk, js, jt)])
        self._covariance, self._trends = (ll, lr, lj, rr, rj, jj), (rate_trend, inertia_trend)
        table = np.array(out if self._has_moved(rows) else []).reshape(-1, 5)
        table /= table[:, 4:]
        return table[:, :3], table[:, 3]

    def _has_moved(self, rows: Terms) -> bool:
        """Over this slice and the last. A brief dip under a step of the load is no move."""
        newest = rows.values[:, 0].tolist()
        speeds, self._last_speeds = sorted(self._last_speeds + newest), newest
        brief = len(speeds) // 5
        return bool(speeds) and speeds[-1 - brief] - speeds[brief] > _LEAST_MOVE
