"""Holds the electrical angle against the speed signal: the pole pairs, or a wrong speed."""

import math

import numpy as np

from fluxwatch.api import Block, FloatArray, Layout
from fluxwatch_plugins.extractors.gfrf.electrical import Scale
from fluxwatch_plugins.extractors.gfrf.records import longest_run

_MAX_POLE_PAIRS = 200
_MIN_STEPS = 20


def _steps(samples: Block, layout: Layout) -> tuple[FloatArray, FloatArray] | None:
    """From sample to sample: the electrical angle turned, and the integral of the speed signal."""
    if layout.has_angle:
        angle = samples.channels["theta"]
    elif layout.voltage_frame == "stator":
        angle = np.angle(layout.voltage(samples))
    else:
        return None
    speed = layout.speed(samples)
    steps_s = np.diff(samples.t)
    near = steps_s < 2 * (samples.t[-1] - samples.t[0]) / max(len(steps_s), 1)
    if near.sum() < _MIN_STEPS:
        return None
    return np.diff(angle)[near], ((speed[1:] + speed[:-1]) * steps_s / 2)[near]


def _wrap(angle: FloatArray) -> FloatArray:
    return angle - math.tau * np.rint(angle / math.tau)


def turns_per_speed(samples: Block, layout: Layout) -> int | None:
    """The signed pole pairs (1 for erpm), if these samples show them beyond doubt."""
    if (steps := _steps(samples, layout)) is None:
        return None
    turned, expected = _wrap(steps[0]), steps[1]
    if np.abs(turned).sum() < 20 or abs(turned.sum()) < 0.5 * np.abs(turned).sum():
        return None
    ratio = float(turned @ expected / (expected @ expected + 1e-30))
    turns = round(ratio)
    agrees = np.cos(turned - turns * expected).mean() > 0.9
    return (
        turns
        if 0 < abs(turns) <= _MAX_POLE_PAIRS and abs(ratio - turns) < 0.02 * abs(turns) and agrees
        else None
    )


def speed_mismatch(samples: Block, layout: Layout, turns: int, scale: Scale) -> float:
    """How much faster the rotor turns than the speed signal says, beyond doubt, as a fraction."""
    if not layout.has_angle:
        # A small voltage has no angle to speak of.
        samples = samples.part(
            *longest_run(np.abs(layout.voltage(samples)) > 0.1 * scale.voltage_v)
        )
    if len(samples) <= _MIN_STEPS or (steps := _steps(samples, layout)) is None:
        return 0.0
    expected = turns * steps[1]
    slip, whole = float(_wrap(steps[0] - expected).sum()), float(expected.sum())
    # A filtered speed lags while it changes, and the voltage's angle moves with the load.
    lag = 0.03 * abs(turns) * float(np.ptp(layout.speed(samples))) + (
        0.5 if layout.has_angle else 3.0
    )
    if abs(slip) < lag + 0.015 * np.abs(expected).sum():
        return 0.0
    return slip / math.copysign(max(abs(whole), abs(slip)), whole)
