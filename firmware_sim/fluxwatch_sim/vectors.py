"""Cheap arithmetic on space vectors, in the conventions of `fluxwatch.signals`."""

import math

from fluxwatch_sim.records import compiled

SQRT3 = math.sqrt(3)


@compiled
def clamp(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@compiled
def squared(vector: complex) -> float:
    return vector.real * vector.real + vector.imag * vector.imag


@compiled
def dot(first: complex, second: complex) -> float:
    return first.real * second.real + first.imag * second.imag


@compiled
def phasor(angle_rad: float) -> complex:
    return complex(math.cos(angle_rad), math.sin(angle_rad))


@compiled
def small_phasor(angle_rad: float) -> complex:
    """`phasor` by its series: within 3e-5 up to 0.5 rad."""
    x = angle_rad * angle_rad
    return complex(1 - x * (1 / 2 - x * (1 / 24)), angle_rad * (1 - x * (1 / 6 - x * (1 / 120))))


@compiled
def to_phases(stator: complex) -> tuple[float, float, float]:
    shared, split = -0.5 * stator.real, 0.5 * SQRT3 * stator.imag
    return stator.real, shared + split, shared - split


@compiled
def from_phases(a: float, b: float, c: float) -> complex:
    return complex((2 * a - b - c) * (1 / 3), (b - c) * (1 / SQRT3))
