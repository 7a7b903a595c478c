"""The VAE-WGAN paper's four signals, as images with one electrical cycle in each row."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fluxwatch.api import Block, Contract, InputError, Layout

SIGNALS = ("phase A current", "phase B current", "torque", "negative-sequence current")
UNITS = ("A", "A", "N·m", "A")
CYCLES = POINTS = 16
"""An image's rows and columns."""
SIGNALS_CONTRACT = Contract("vae signals", 1, (len(SIGNALS), CYCLES, POINTS))
WINDOW_S = 0.2

_FEWEST_SAMPLES_A_CYCLE = 12
_MOST_DRIFT = 0.2
"""Of the current's amplitude. A changing current leaks into the negative sequence."""


@dataclass(frozen=True, slots=True)
class Signals:
    image: NDArray[np.float32]
    """`[signal, cycle, point]` in `UNITS`. A row starts where the phase A current peaks."""
    current_a: float
    """The amplitude of the positive sequence."""
    speed_rad_s: float

    @property
    def negative_sequence_a(self) -> float:
        return float(self.image[3].mean())


def four_signals(span: Block) -> Signals | str:
    """The newest cycles of an unbroken span, or why it has too few to show."""
    layout = Layout.of(span.channels)
    if not layout.has_angle or layout.current_frame == "magnitude" or layout.speed_is_electrical:
        raise InputError(
            "extractor vae: it needs current and voltage as vectors, theta, and the shaft's speed "
            f"(speed or rpm), but the data has {', '.join(span.channels)}"
        )
    theta = np.unwrap(span.channels["theta"])
    speed = layout.speed(span)
    # One more cycle feeds the negative-sequence filter, and one lets the rows be aligned.
    cycles = (theta[-1] - theta[0]) / math.tau
    if cycles < CYCLES + 2 or np.diff(theta).min() <= 0 or speed.min() <= 0:
        return f"the motor did not turn forward through {CYCLES + 2} electrical cycles in a window"
    if len(span) < _FEWEST_SAMPLES_A_CYCLE * cycles:
        return f"fewer than {_FEWEST_SAMPLES_A_CYCLE} samples arrive per electrical cycle"

    to_rotor = np.exp(-1j * theta)
    current = layout.current(span) * (to_rotor if layout.current_frame == "stator" else 1)
    voltage = layout.voltage(span) * (to_rotor if layout.voltage_frame == "stator" else 1)
    # Drives report no torque, so it is the input power over the speed, losses included.
    torque = 1.5 * (voltage * current.conj()).real / speed

    end = theta[-1] - (theta[-1] + np.angle(current.mean())) % math.tau
    angles = end - math.tau / POINTS * np.arange((CYCLES + 1) * POINTS, 0, -1)
    # The rotor frame is where the current is smooth enough to interpolate.
    rotor = np.interp(angles, theta, current)
    amplitudes = np.abs(rotor.reshape(-1, POINTS).mean(1))
    if not np.ptp(amplitudes) < _MOST_DRIFT * amplitudes.mean():
        return "the load was changing"
    stator = rotor * np.exp(1j * angles)
    negative = np.convolve(stator * np.exp(1j * angles), np.full(POINTS, 1 / POINTS), "valid")
    traces = (
        stator.real,
        (stator * np.exp(-1j * math.tau / 3)).real,
        np.interp(angles, theta, torque),
        np.abs(negative),
    )
    image = np.array([trace[-CYCLES * POINTS :] for trace in traces], np.float32)
    return Signals(
        image.reshape(SIGNALS_CONTRACT.shape), float(amplitudes.mean()), float(speed.mean())
    )
