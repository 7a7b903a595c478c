"""An imbalance that only the current or only the voltage shows lies in that signal.

A current controller answers a short's negative-sequence current with a negative-sequence voltage.
How strongly is learned from its answer to noise. Its gain is per unit, and zero where the signals
show no controller, as behind a scalar drive.
"""

import numpy as np

from fluxwatch.api import ComplexArray
from fluxwatch_plugins.extractors.gfrf.electrical import ElectricalBaseline, Scale
from fluxwatch_plugins.extractors.gfrf.records import Records

_SURE_DEVIATIONS = 4.5
_LEAST_SIZE = 0.015
"""The answer to a smaller short may cancel against the voltage sensors' own imbalance."""
_SLOWEST_GAIN = 0.15
_LEAST_ANSWER = 0.25
"""Of the learned gain. At the supply's limit a controller keeps about half."""


def _negative_sequences(phasors: Records, scale: Scale) -> tuple[ComplexArray, ComplexArray]:
    return phasors["current"][:, 1] / scale.current_a, phasors["voltage"][:, 1] / scale.voltage_v


def controller_gain(phasors: Records, scale: Scale) -> float:
    """A winding only takes power, so a voltage that opposes the current is a controller's."""
    # Differences take out whatever imbalance the sensors have of their own.
    current, voltage = (np.diff(each[::2]) for each in _negative_sequences(phasors, scale))
    gains = -(voltage * current.conj()).real / (np.abs(current) ** 2 + 1e-18)
    if np.sign(gains).sum() < _SURE_DEVIATIONS * len(gains) ** 0.5 or not len(gains):
        return 0.0
    return float(np.median(gains))


def least_gain(motor: ElectricalBaseline) -> float:
    """For when noise hides the answer. No scalar drive has an angle and never magnetizes."""
    seen = motor.envelope
    oriented = motor.alignment.reference == "angle" and seen.highest_i_d < 0.1 * seen.current
    return _SLOWEST_GAIN if oriented else 0.0


def faulty_signal(size: float, phasors: Records, scale: Scale, gain: float) -> str | None:
    """Why these fast windows, which read as a short of this size, show none."""
    current, voltage = _negative_sequences(phasors, scale)
    current_rms, voltage_rms = np.sqrt(np.mean(np.abs([current, voltage]) ** 2, axis=1))
    # No controller hides a large short this well.
    if size > 0.12 and current_rms < 0.01 * size:
        return "the voltages are unbalanced, but the currents not at all: a voltage signal is off"
    if size > _LEAST_SIZE and voltage_rms < _LEAST_ANSWER * gain * current_rms:
        return "the currents are unbalanced, but the drive does not answer: a current signal is off"
    return None
