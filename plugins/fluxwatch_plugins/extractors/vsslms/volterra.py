"""A second-order Volterra model, identified by variable-step LMS (the GFRF paper, section 2.2)."""

import math
from dataclasses import dataclass

import numba
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from fluxwatch.api import ComplexArray, FloatArray

MAX_RESIDUAL = 0.5
"""A fit that leaves more than this share of the output's rms is not used."""
_SNAPSHOT_SAMPLES = 16


class FitError(Exception):
    """The signals gave no model; the message says why."""


@dataclass(frozen=True, slots=True)
class StepRule:
    """Equation 5: `step = memory * step + gain * error**2`, held between two limits.

    The error is in standard deviations of the output, and the step is relative to the power of
    the regressors, so that one rule serves any units and any number of taps. Past 2, LMS diverges.
    """

    largest: float = 1.0
    smallest: float = 0.2
    memory: float = 0.99
    gain: float = 0.1


DEFAULT_RULE = StepRule()


@dataclass(frozen=True, slots=True)
class Volterra:
    """`y[n] = offset + linear @ x + x @ quadratic @ x`, with `x[lag] = u[n - lag] - input_mean`."""

    input_mean: float
    offset: float
    linear: FloatArray
    quadratic: FloatArray
    """Symmetric, `[lag, lag]`."""
    residual: float
    """The rms error over the second half of the fit, as a share of the output's."""

    def predict(self, u: FloatArray) -> FloatArray:
        """The output for `u`, which is taken to rest at its mean before the first sample."""
        taps = len(self.linear)
        x = sliding_window_view(np.pad(u - self.input_mean, (taps - 1, 0)), taps)[:, ::-1]
        return np.asarray(self.offset + np.vecdot(x @ self.quadratic + self.linear, x))

    def second_order(self, frequencies: FloatArray) -> ComplexArray:
        """H2 `[f1, f2]`, the 2-D transform of the kernel, at `frequencies` in cycles per sample."""
        basis = np.exp(-2j * np.pi * np.outer(frequencies, np.arange(len(self.linear))))
        return np.asarray(basis @ self.quadratic @ basis.T)


def identify(
    u: FloatArray, y: FloatArray, taps: int, rule: StepRule = DEFAULT_RULE, passes: int = 1
) -> Volterra:
    """Fit the model from input `u` to output `y`, or raise `FitError`.

    More `passes` over the samples give weakly excited directions the time to converge.
    """
    u_mean, y_mean = float(u.mean()), float(y.mean())
    if not math.isfinite(u_mean + y_mean):
        raise FitError("some samples are missing")
    x, wanted = (u - u_mean).astype(np.float32), (y - y_mean).astype(np.float32)
    u_rms, y_rms = math.sqrt(x @ x / len(x)), math.sqrt(wanted @ wanted / len(x))
    if u_rms <= 1e-9 * abs(u_mean):
        raise FitError("too little excitation: the input does not move")
    if y_rms <= 1e-9 * abs(y_mean):
        raise FitError("the output does not move")
    x /= u_rms
    wanted /= y_rms
    # Each frequency in the input pins down two taps.
    if len(x) < 4 * taps or _frequencies_in(x) < taps / 2:
        raise FitError(
            f"too little excitation: the input holds too few frequencies for {taps} taps"
        )
    offset, linear, quadratic, residual = _adapt(
        np.tile(x, passes),
        np.tile(wanted, passes),
        taps,
        rule.largest,
        rule.smallest,
        rule.memory,
        rule.gain,
    )
    if not residual < 2:
        raise FitError("the fit diverged")
    if residual > MAX_RESIDUAL:
        raise FitError(f"the fit did not converge: its error is {residual:.0%} of the output")
    return Volterra(
        input_mean=u_mean,
        offset=y_mean + y_rms * offset,
        linear=linear * (y_rms / u_rms),
        quadratic=quadratic * (y_rms / u_rms**2),
        residual=residual,
    )


def _frequencies_in(x: NDArray[np.float32]) -> float:
    """How many equally strong lines would spread the power as widely as it is spread in `x`."""
    power = np.abs(np.fft.rfft(x, norm="forward")) ** 2
    return float(power.sum() ** 2 / (power @ power))


# All of fastmath but the promise that nothing is NaN or infinite, which a diverging fit breaks.
@numba.njit(cache=True, fastmath={"reassoc", "contract", "arcp", "nsz"}, error_model="numpy")
def _adapt(
    x: NDArray[np.float32],
    wanted: NDArray[np.float32],
    taps: int,
    largest: float,
    smallest: float,
    memory: float,
    gain: float,
) -> tuple[float, FloatArray, FloatArray, float]:
    """Equations 3 to 5 on standardised signals: the offset, both kernels and the residual.

    The kernels are averaged over the second half, which removes the jitter of single steps.

    The regressors are ordered as the lags of x, then each diagonal of the products. One sample
    later every group has moved on by one place, so the vector is a window that slides along
    `tape`, and only the first entry of each group is new.
    """
    samples = len(x)
    starts = np.empty(taps, np.uint64)
    count = taps
    for diagonal in range(taps):
        starts[diagonal] = count
        count += taps - diagonal
    padded = (count // 64 + 1) * 64  # whole vector registers; the surplus holds zeros
    tape = np.zeros(samples + padded + 1, np.float32)
    # Aligned to a cache line, so that no vector is stored in two halves.
    room = np.zeros(2 * padded + 16, np.float32)
    skip = int((64 - room.ctypes.data % 64) % 64) // 4
    kernel, previous = room[skip : skip + padded], room[skip + padded : skip + 2 * padded]
    backward = np.concatenate((x[::-1], np.zeros(taps, np.float32)))

    # A product that keeps its mean competes with the offset, and then converges very slowly.
    product_means = np.empty(taps, np.float32)
    for diagonal in range(taps):
        total, shifted = np.float32(0), backward[diagonal:]
        for n in range(samples):
            total += backward[n] * shifted[n]
        product_means[diagonal] = total / samples

    typical_power = 1.0 + count + taps
    offset = change = np.float32(0)
    step, late_error = largest, 0.0
    snapshots, offset_sum, kernel_sum = 0, 0.0, np.zeros(padded)
    late_from = samples // 2
    for n in range(samples):
        at = samples - 1 - n
        regressors, lags = tape[at : at + padded], backward[at : at + taps]
        newest = lags[0]
        regressors[0], regressors[count] = newest, 0
        for diagonal in range(taps):
            regressors[starts[diagonal]] = newest * lags[diagonal] - product_means[diagonal]
        if n < taps - 1:
            continue
        # The update for the previous sample shares its pass over the kernel with this prediction.
        predicted, power = offset, np.float32(1)
        for k in range(padded):
            regressor = regressors[k]
            weight = kernel[k] + change * previous[k]
            kernel[k], previous[k] = weight, regressor
            predicted += weight * regressor
            power += regressor * regressor
        error = float(wanted[n] - predicted)
        change = np.float32(step / max(float(power), typical_power) * error)
        offset += change
        step = min(max(memory * step + gain * error**2, smallest), largest)
        if n >= late_from:
            late_error += error**2
            if at % _SNAPSHOT_SAMPLES == 0:
                snapshots += 1
                offset_sum += float(offset)
                for k in range(padded):
                    kernel_sum[k] += kernel[k]
    mean, mean_offset = kernel_sum / snapshots, offset_sum / snapshots

    quadratic = np.zeros((taps, taps))
    for diagonal in range(taps):
        for lag in range(taps - diagonal):
            half = mean[int(starts[diagonal]) + lag] / 2
            mean_offset -= 2 * half * product_means[diagonal]
            quadratic[lag, lag + diagonal] += half
            quadratic[lag + diagonal, lag] += half
    residual = math.sqrt(late_error / (samples - late_from))
    return mean_offset, mean[:taps], quadratic, residual
