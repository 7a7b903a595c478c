"""The motor's generalized frequency response functions, from d-axis current to shaft speed.

They follow by harmonic probing from equation 12 of the GFRF paper (see docs/papers.md).
Parameters and frequencies broadcast against each other. `s` is in rad/s: `1j * omega` for a
frequency response. H2 is the symmetric kernel.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Value = float | NDArray[np.floating[Any]]
Spectrum = NDArray[np.inexact[Any]]


@dataclass(frozen=True, slots=True)
class MotorParameters:
    resistance_ohm: Value
    inductance_h: Value
    flux_wb: Value
    inertia_kg_m2: Value
    friction_nm_s: Value
    load_nm: Value


def first_order(motor: MotorParameters, s: Spectrum) -> Spectrum:
    """H1(s), in rad/s per ampere."""
    gain = 1.5 * motor.flux_wb / motor.load_nm
    return np.asarray(gain * (s + motor.resistance_ohm / motor.inductance_h))


def second_order(motor: MotorParameters, s1: Spectrum, s2: Spectrum) -> Spectrum:
    """H2(s1, s2), in rad/s per square ampere."""
    mechanical = (motor.friction_nm_s + motor.inertia_kg_m2 * (s1 + s2) / 2) / motor.load_nm
    return np.asarray(-mechanical * first_order(motor, s1) * first_order(motor, s2))
