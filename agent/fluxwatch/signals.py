"""Samples as sources deliver them, and the one place where frames and units are defined.

Space vectors are complex and peak-valued: balanced phase currents of amplitude 1 A make a vector
of length 1 A. Phases run a, b, c, and the alpha axis lies on phase a. The rotor frame has d as its
real axis, and `stator = rotor * exp(1j * theta)`.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fluxwatch.errors import InputError

FloatArray: TypeAlias = NDArray[np.float64]
ComplexArray: TypeAlias = NDArray[np.complex128]
Frame: TypeAlias = Literal["rotor", "stator", "magnitude"]

CHANNEL_UNITS: Mapping[str, str] = {
    **dict.fromkeys(("i_d", "i_q", "i_alpha", "i_beta", "i_a", "i_b", "i_c", "i_rms"), "A"),
    **dict.fromkeys(("u_d", "u_q", "u_alpha", "u_beta", "u_a", "u_b", "u_c"), "V"),
    **dict.fromkeys(("u_ab", "u_bc", "u_rms"), "V"),
    "speed": "rad/s",
    "rpm": "1/min",
    "erpm": "1/min",
    "theta": "rad",
    "temperature": "°C",
}

_B = complex(-0.5, math.sqrt(3) / 2)  # the axis of phase b
_C = _B.conjugate()
_Recipe: TypeAlias = tuple[Frame, Mapping[str, complex]]

# Each way to a space vector, as weights on channels; the most informative comes first.
_CURRENTS: tuple[_Recipe, ...] = (
    ("stator", {"i_a": 2 / 3, "i_b": 2 / 3 * _B, "i_c": 2 / 3 * _C}),
    ("stator", {"i_a": 2 / 3 * (1 - _C), "i_b": 2 / 3 * (_B - _C)}),
    ("stator", {"i_alpha": 1, "i_beta": 1j}),
    ("rotor", {"i_d": 1, "i_q": 1j}),
    ("magnitude", {"i_rms": math.sqrt(2) * 1j}),
)
_VOLTAGES: tuple[_Recipe, ...] = (
    ("stator", {"u_a": 2 / 3, "u_b": 2 / 3 * _B, "u_c": 2 / 3 * _C}),
    ("stator", {"u_ab": 2 / 3, "u_bc": -2 / 3 * _C}),
    ("stator", {"u_alpha": 1, "u_beta": 1j}),
    ("rotor", {"u_d": 1, "u_q": 1j}),
    ("magnitude", {"u_rms": math.sqrt(2 / 3) * 1j}),
)
_SPEEDS_RAD_S = {"speed": 1.0, "rpm": math.tau / 60, "erpm": math.tau / 60}


@dataclass(frozen=True, slots=True)
class Block:
    """Consecutive samples of one motor.

    `t` is in seconds and rises; its origin is arbitrary and may change at a gap. Channels carry
    the names and units of `CHANNEL_UNITS`, each as long as `t`. NaN is a missing value.
    """

    motor: str
    t: FloatArray
    channels: Mapping[str, FloatArray]
    gap: bool = False
    """Samples were lost, or the clock restarted, just before this block."""

    def __len__(self) -> int:
        return len(self.t)

    def part(self, start: int, stop: int | None = None) -> "Block":
        """The samples from `start` up to `stop`, without copying."""
        channels = {name: values[start:stop] for name, values in self.channels.items()}
        return Block(self.motor, self.t[start:stop], channels, self.gap and start == 0)

    @staticmethod
    def joined(blocks: Sequence["Block"]) -> "Block":
        """Blocks that follow on from each other as one, with the channels that all of them have."""
        first = blocks[0]
        if len(blocks) == 1:
            return first
        shared = set(first.channels).intersection(*(block.channels for block in blocks))
        channels = {
            name: np.concatenate([block.channels[name] for block in blocks])
            for name in first.channels
            if name in shared
        }
        return Block(first.motor, np.concatenate([b.t for b in blocks]), channels, first.gap)


@dataclass(frozen=True, slots=True)
class Layout:
    """The channels that give a motor's current, voltage and speed."""

    current_frame: Frame
    current_weights: Mapping[str, complex]
    voltage_frame: Frame
    voltage_weights: Mapping[str, complex]
    speed_channel: str
    has_angle: bool

    @classmethod
    def of(cls, names: Collection[str]) -> "Layout":
        """Choose among the channels `names`, or raise `InputError` saying what is missing."""
        currents = _available("current", _CURRENTS, names)
        voltages = _available("voltage", _VOLTAGES, names)
        speed = next((name for name in _SPEEDS_RAD_S if name in names), None)
        if speed is None:
            raise InputError("no speed: one of speed, rpm or erpm is needed")
        has_angle = "theta" in names
        pairs = [
            (current, voltage)
            for current in currents
            for voltage in voltages
            if current[0] == voltage[0]
            or (has_angle and "magnitude" not in (current[0], voltage[0]))
        ]
        if not pairs:
            raise InputError(
                f"the current ({', '.join(currents[0][1])}) and the voltage "
                f"({', '.join(voltages[0][1])}) are in different frames: give both in one frame, "
                "or as vectors together with theta"
            )
        current, voltage = pairs[0]
        return cls(*current, *voltage, speed, has_angle)

    @property
    def required(self) -> tuple[str, ...]:
        """The channels that a sample is useless without."""
        angle = ("theta",) if self.has_angle else ()
        return (*self.current_weights, *self.voltage_weights, self.speed_channel, *angle)

    @property
    def speed_is_electrical(self) -> bool:
        return self.speed_channel == "erpm"

    def current(self, block: Block) -> ComplexArray:
        """Amperes, in `current_frame`. A magnitude lies on the imaginary axis."""
        return _combine(self.current_weights, block)

    def voltage(self, block: Block) -> ComplexArray:
        """Volts, phase to neutral, in `voltage_frame`."""
        return _combine(self.voltage_weights, block)

    def speed(self, block: Block) -> FloatArray:
        """rad/s: of the shaft, unless `speed_is_electrical`."""
        return block.channels[self.speed_channel] * _SPEEDS_RAD_S[self.speed_channel]


def _available(
    quantity: str, recipes: tuple[_Recipe, ...], names: Collection[str]
) -> list[_Recipe]:
    found = [recipe for recipe in recipes if all(name in names for name in recipe[1])]
    if found:
        return found
    for _, weights in sorted(recipes, key=lambda recipe: len(recipe[1])):
        if any(name in names for name in weights):
            present = ", ".join(name for name in weights if name in names)
            missing = ", ".join(name for name in weights if name not in names)
            raise InputError(f"{missing} is missing beside {present}")
    options = "; or ".join(" ".join(weights) for _, weights in recipes)
    raise InputError(f"no {quantity}: one of these sets is needed: {options}")


def _combine(weights: Mapping[str, complex], block: Block) -> ComplexArray:
    # One real matrix product, whose two columns are the vector's real and imaginary parts.
    parts = np.array(list(weights.values()), np.complex128).view(np.float64).reshape(-1, 2)
    signals = np.array([block.channels[name] for name in weights], np.float64)
    return (signals.T @ parts).view(np.complex128)[:, 0]
