"""Reduces raw samples to what the fits need: short means, and phasors at a few orders.

Everything is turned into a frame that rotates with the rotor, up to a slowly changing angle that
later steps find.
"""

import math
from collections import deque

import numpy as np

from fluxwatch.api import Block, ComplexArray, FloatArray, Layout
from fluxwatch_plugins.extractors.gfrf.phasors import SIGNALS, phasors_of
from fluxwatch_plugins.extractors.gfrf.records import (
    BIN,
    BINS_PER_FAST_HOP,
    PHASORS,
    Records,
    Slice,
    Timing,
)

_RATE_SAMPLES = 16
_CACHED_SAMPLES = 4096
"""A long block is taken in parts of this size, which stay in the processor's cache."""


class FrontEnd:
    def __init__(self, layout: Layout, turns_per_speed: int | None) -> None:
        self.layout = layout
        self.turns_per_speed = turns_per_speed
        """Electrical radians per radian of the speed signal: signed pole pairs, or 1 for erpm."""
        self.timing: Timing | None = None
        self._recent: deque[Block] = deque()
        self._unpaced: list[Block] = []
        self._bins: list[Records] = []
        self._bin_count = 0
        self._restart()

    def _restart(self) -> None:
        self._held: ComplexArray = np.empty((SIGNALS, 0), complex)
        self._angle = 0.0
        self._binned = 0
        self._age = 0
        self._paced = False

    def feed(self, block: Block) -> tuple[list[Slice], Records]:
        """The slices and the fast windows that these samples complete."""
        slices: list[Slice] = []
        if block.gap:
            # The motor may come out of a long gap much colder, so no slice spans one.
            if (
                self._bins
                and self.timing
                and block.t[0] - self._bins[-1]["t"][-1] > 10 * self.timing.slice_s
            ):
                slices = self.flush()
            # A stretch too short for a bin is let go, or a link full of gaps would fill the memory.
            while not self._age and self._recent and not self._recent.pop().gap:
                pass
            self._restart()
            self._unpaced = []
        if self._paced and self.timing:
            # Raw samples serve only the unfinished slice and the newest fast windows.
            keep_from = block.t[0] - 4 * self.timing.fast_hop_s
            keep_from = min(keep_from, self._bins[0]["t"][0]) if self._bins else keep_from
            while self._recent and self._recent[0].t[-1] < keep_from:
                self._recent.popleft()
        self._recent.append(block)
        if not self._paced:
            self._unpaced.append(block)
            if sum(map(len, self._unpaced)) < _RATE_SAMPLES:
                return slices, np.empty(0, PHASORS)
            block, self._unpaced, self._paced = Block.joined(self._unpaced), [], True
            slices += self._pace(float(np.median(np.diff(block.t[:_RATE_SAMPLES]))))
        assert self.timing
        phasors = []
        for start in range(0, len(block), _CACHED_SAMPLES):
            part = (
                block.part(start, start + _CACHED_SAMPLES)
                if len(block) > _CACHED_SAMPLES
                else block
            )
            self._held = np.concatenate((self._held, self._rotate(part, self.timing)), axis=1)
            slices += self._bin(self.timing)
            phasors.append(self._fast_windows(self.timing))
        return slices, phasors[0] if len(phasors) == 1 else np.concatenate(phasors, dtype=PHASORS)

    def samples_to_slice(self) -> int:
        """How many more samples may be fed without going past the end of a slice."""
        if not self.timing or not self._paced:
            return _RATE_SAMPLES - sum(map(len, self._unpaced))
        bins = self.timing.bins_per_slice - self._bin_count
        return int(bins * self.timing.samples_per_bin - (self._held.shape[1] - self._binned))

    def flush(self) -> list[Slice]:
        """The unfinished slice."""
        return [self._slice(self._bin_count)] if self._bin_count else []

    def samples(self, start: float, stop: float) -> Block:
        """Recent raw samples, from `start` to `stop` inclusive."""
        blocks = [block for block in self._recent if block.t[-1] >= start and block.t[0] <= stop]
        blocks[0] = blocks[0].part(int(blocks[0].t.searchsorted(start)))
        blocks[-1] = blocks[-1].part(0, int(blocks[-1].t.searchsorted(stop, "right")))
        return Block.joined(blocks)

    def _pace(self, period_s: float) -> list[Slice]:
        if self.timing and 0.7 < period_s / self.timing.period_s < 1.4:
            return []
        unfinished = self.flush()
        self.timing = Timing.for_period(period_s)
        return unfinished

    def _rotate(self, block: Block, timing: Timing) -> ComplexArray:
        layout = self.layout
        rotated = np.empty((SIGNALS, len(block)), complex)
        current, voltage, speed = layout.current(block), layout.voltage(block), layout.speed(block)
        if layout.has_angle:
            angle = self._unwrapped(block.channels["theta"])
        elif self.has_rotor(timing):
            before = self._held[0, -1].real if self._held.size else block.t[0]
            steps_s = block.t - np.concatenate(([before], block.t[:-1]))
            angle = self._angle + ((self.turns_per_speed or 0) * speed * steps_s).cumsum()
        else:
            # The voltage is the only reference left; the fit finds the rotor from the back-EMF.
            angle = np.angle(voltage)
        self._angle, rotor = float(angle[-1]), _unit(angle)
        rotated[0].real, rotated[0].imag, rotated[1], rotated[4] = block.t, speed, rotor, angle
        back = rotor.conj()
        rotated[2] = current * back if layout.current_frame == "stator" else current
        rotated[3] = voltage * back if layout.voltage_frame == "stator" else voltage
        return rotated

    def _unwrapped(self, theta: FloatArray) -> FloatArray:
        steps = theta - np.concatenate(([self._angle], theta[:-1]))
        return np.asarray(theta - math.tau * np.rint(steps / math.tau).cumsum())

    def has_rotor(self, timing: Timing) -> bool:
        """Whether the rotor's angle can be followed from sample to sample."""
        vectors = self.layout.current_frame != "magnitude"
        return vectors and timing.has_fast_lane and self.turns_per_speed is not None

    def _bin(self, timing: Timing) -> list[Slice]:
        size = timing.samples_per_bin
        count = (self._held.shape[1] - self._binned) // size
        if not count:
            return []
        stop = self._binned + count * size
        means = self._held[:, self._binned : stop].reshape(SIGNALS, count, size).sum(axis=2) / size
        bins = np.empty(count, BIN)
        bins["t"], bins["speed"] = means[0].real, means[0].imag
        bins["current"], bins["voltage"] = means[2], means[3]
        turns = (self.turns_per_speed or 0) * self.has_rotor(timing)
        bins["cycles"] = means[0].imag * (turns * timing.period_s / math.tau)
        bins["age"] = np.arange(self._age, self._age + count)
        self._binned, self._age = stop, self._age + count
        self._bins.append(bins)
        self._bin_count += count
        whole = self._bin_count // timing.bins_per_slice
        return [self._slice(timing.bins_per_slice) for _ in range(whole)]

    def _slice(self, count: int) -> Slice:
        assert self.timing
        bins = np.concatenate(self._bins, dtype=BIN) if len(self._bins) > 1 else self._bins[0]
        self._bin_count -= count
        self._bins = [bins[count:]] if self._bin_count else []
        # A bin's time lies between samples, so a slice of one bin would otherwise have none.
        start, stop = bins["t"][0] - self.timing.bin_s / 2, bins["t"][count - 1]
        return Slice(bins[:count], self.samples(start, stop), self.timing)

    def _fast_windows(self, timing: Timing) -> Records:
        held, hop = self._held, BINS_PER_FAST_HOP * timing.samples_per_bin
        count = max(0, held.shape[1] // hop - 1)
        self._held, self._binned = held[:, count * hop :].copy(), self._binned - count * hop
        if not count or not self.has_rotor(timing):
            return np.empty(0, PHASORS)
        across, along = held.strides
        shape, strides = (count, SIGNALS, 2 * hop), (hop * along, across, along)
        windows: ComplexArray = np.ndarray(shape, complex, held, strides=strides)
        may_shake = self.layout.has_angle or self.layout.current_frame == "stator"
        return phasors_of(windows, timing.period_s, may_shake=may_shake)


def _unit(angle: FloatArray) -> ComplexArray:
    # Single precision is ten times faster here, and good to a microradian after wrapping.
    wrapped = (angle - math.tau * np.rint(angle / math.tau)).astype(np.float32)
    unit = np.empty(len(angle), complex)
    unit.real, unit.imag = np.cos(wrapped), np.sin(wrapped)
    return unit
