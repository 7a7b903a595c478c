"""A few seconds of one motor, joined into arrays for the checks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from fluxwatch.diagnosis.stretches import MAX_MAGNITUDE
from fluxwatch.signals import Block, ComplexArray, FloatArray, Layout

Mask: TypeAlias = NDArray[np.bool_]

MIN_RUNNING_SAMPLES = 50


def join(blocks: Sequence[Block]) -> tuple[Block, Mask]:
    """One block with every channel, and for each of its steps whether it crosses a marked gap."""
    names = dict.fromkeys(name for block in blocks for name in block.channels)
    channels = {
        name: np.concatenate([b.channels.get(name, np.full(len(b), np.nan)) for b in blocks])
        for name in names
    }
    t = np.concatenate([block.t for block in blocks])
    marked = np.zeros(len(t) - 1, bool)
    marked[np.cumsum([len(block) for block in blocks])[:-1] - 1] = [b.gap for b in blocks[1:]]
    return Block(blocks[0].motor, t, channels), marked


def complete(block: Block, layout: Layout) -> Mask:
    """Which samples have every required channel."""
    present = [abs(block.channels[name]) < _limit(name) for name in layout.required]
    return np.asarray(np.all(present, axis=0))


def _limit(channel: str) -> float:
    return np.inf if channel == "theta" else MAX_MAGNITUDE


def peak(values: FloatArray | ComplexArray) -> float:
    """The largest magnitude, short of what a few wild values would make it."""
    return float(np.quantile(abs(values), 0.98))


def noise(values: FloatArray) -> float:
    """About the standard deviation of the white noise on a smooth signal."""
    return float(np.median(abs(np.diff(values))))


@dataclass(frozen=True, slots=True)
class Samples:
    """Complete samples, in A, V and rad/s."""

    block: Block
    layout: Layout
    current: ComplexArray
    voltage: ComplexArray
    speed: FloatArray
    adjacent: Mask
    """For each step, whether no sample is missing in it."""

    @classmethod
    def select(cls, block: Block, layout: Layout, unbroken: Mask, chosen: Mask) -> "Samples":
        rows = np.flatnonzero(chosen)
        channels = {name: values[rows] for name, values in block.channels.items()}
        block = Block(block.motor, block.t[rows], channels)
        adjacent = (np.diff(rows) == 1) & unbroken[rows[:-1]]
        vectors = layout.current(block), layout.voltage(block)
        return cls(block, layout, *vectors, layout.speed(block), adjacent)

    def running(self) -> "Samples | None":
        """The samples well above standstill, if there are enough to judge by."""
        fast = abs(self.speed) > max(0.2 * peak(self.speed), 6 * noise(self.speed))
        if fast.sum() < MIN_RUNNING_SAMPLES:
            return None
        return self.select(self.block, self.layout, self.adjacent, fast)

    def power(self) -> FloatArray | None:
        """Watts into the motor; None where only magnitudes are known."""
        if self.layout.current_frame == "magnitude":
            return None
        current = self.current
        if self.layout.current_frame != self.layout.voltage_frame:
            sign = 1 if self.layout.current_frame == "rotor" else -1
            current = current * np.exp(sign * 1j * self.block.channels["theta"])
        return 1.5 * (self.voltage * current.conj()).real
