"""Reduces raw samples to what the fits need: short means, and phasors at a few orders.

Everything is turned into a frame that rotates with the rotor, up to a slowly changing angle that
later steps find. An order counts turns per electrical revolution in that frame: 0 is the
fundamental, -2 the negative sequence and -1 a direct current in the stator.
"""

import math
from collections import deque
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fluxwatch.api import Block, ComplexArray, FloatArray, Layout

BIN_S = 0.008
ROW_S = 0.064
SLICE_S = 1.0
BINS_PER_FAST_HOP = 5
MIN_FAST_RATE_HZ = 400.0
_MIN_ROWS_PER_SLICE = 14
_RATE_SAMPLES = 16
_HELD_ROWS = 5
"""t + j speed, exp(j angle), current, voltage, and the unwrapped angle."""
_MAX_SHAKE_RAD = 0.002
"""More than this is a wild sample of the angle, not an encoder's steps."""
_SHAKE_RAD = 2.2 * math.pi
"""Past this turn in half a window, a change at twice the rotation cannot be real motion."""
_PARABOLA_VARIANCES = np.array([0.024, 0.131])
"""Of x² and x over -1 to 1, under the taper."""
_CACHED_SAMPLES = 4096
"""A long block is taken in parts of this size, which stay in the processor's cache."""

Records: TypeAlias = NDArray[Any]
BIN = np.dtype(
    [
        ("t", float),
        ("current", complex),
        ("voltage", complex),
        ("speed", float),
        ("age", int),  # bins since the last gap
    ]
)
PHASORS = np.dtype(
    [
        ("t", float),
        ("speed", float),
        ("swing", float),  # about the rms of the current's slow change within the window
        ("chirp", float),  # how far the electrical frequency strays within the window, in cycles
        # Each at the orders 0, -2, +2 and -1.
        ("current", complex, 4),
        ("voltage", complex, 4),
        # What the taper's slope adds to the phasors of di/dt at -2, +2 and -1, in A/s.
        ("current_slope", complex, 3),
    ]
)


@dataclass(frozen=True, slots=True)
class Timing:
    """How samples are grouped: into bins, bins into overlapping rows, and rows into slices."""

    period_s: float
    samples_per_bin: int
    bins_per_row: int
    row_hop_bins: int
    bins_per_slice: int

    @classmethod
    def for_period(cls, period_s: float) -> "Timing":
        samples = max(1, round(BIN_S / period_s))
        bin_s = samples * period_s
        taps = max(3, round(ROW_S / bin_s))
        hop = max(2, taps // 2)
        rows = max(_MIN_ROWS_PER_SLICE, round(SLICE_S / (hop * bin_s)))
        return cls(period_s, samples, taps, hop, rows * hop)

    @property
    def bin_s(self) -> float:
        return self.samples_per_bin * self.period_s

    @property
    def slice_s(self) -> float:
        return self.bins_per_slice * self.bin_s

    @property
    def fast_hop_s(self) -> float:
        return BINS_PER_FAST_HOP * self.bin_s

    @property
    def has_fast_lane(self) -> bool:
        return self.period_s <= 1 / MIN_FAST_RATE_HZ


@dataclass(frozen=True, slots=True)
class Slice:
    """About a second of bins: the unit in which the slow fits take evidence."""

    bins: Records
    samples: Block
    """The raw samples behind the bins."""
    timing: Timing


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
        self._held: ComplexArray = np.empty((_HELD_ROWS, 0), complex)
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
        length = 2 * BINS_PER_FAST_HOP * self.timing.samples_per_bin
        self._tapers, self._parabolas, self._to_parabola = _window_shapes(length)
        return unfinished

    def _rotate(self, block: Block, timing: Timing) -> ComplexArray:
        layout = self.layout
        rotated = np.empty((_HELD_ROWS, len(block)), complex)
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
        means = (
            self._held[:, self._binned : stop].reshape(_HELD_ROWS, count, size).sum(axis=2) / size
        )
        bins = np.empty(count, BIN)
        bins["t"], bins["speed"] = means[0].real, means[0].imag
        bins["current"], bins["voltage"] = means[2], means[3]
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
        shape, strides = (count, _HELD_ROWS, 2 * hop), (hop * along, across, along)
        windows: ComplexArray = np.ndarray(shape, complex, held, strides=strides)
        means = windows @ self._tapers[0]
        flat = windows[:, 2:].reshape(-1, 2 * hop)
        parabola = flat @ self._to_parabola
        signals = (flat - parabola @ self._parabolas).reshape(count, 3, -1)
        tapered = np.empty((count, 4, 2 * hop), complex)
        np.multiply(signals, self._tapers[0], out=tapered[:, :3])
        np.multiply(signals[:, 0], self._tapers[1], out=tapered[:, 3])
        rotor = windows[:, 1]
        square = rotor * rotor
        sums = tapered @ np.array((square, square.conj(), rotor)).transpose(1, 2, 0)
        if self.layout.has_angle or self.layout.current_frame == "stator":
            # An encoder's steps shake the frame faster than any rotor can, and pass for imbalance.
            fast = np.abs(parabola[2::3, 1, None, None]) > _SHAKE_RAD
            shake = sums[:, 2:3, :2]
            sums[:, :2, :2] += (
                1j * (fast & (np.abs(shake) < _MAX_SHAKE_RAD)) * means[:, 2:4, None] * shake
            )
        phasors = np.empty(count, PHASORS)
        phasors["t"], phasors["speed"] = windows[:, 0, -1].real, means[:, 0].imag
        phasors["current"][:, 0], phasors["current"][:, 1:] = means[:, 2], sums[:, 0]
        phasors["voltage"][:, 0], phasors["voltage"][:, 1:] = means[:, 3], sums[:, 1]
        phasors["chirp"] = np.abs(parabola[2::3, 0]) * (1.2 / math.pi)
        bends = np.abs(parabola[::3, :2]) ** 2 @ _PARABOLA_VARIANCES
        phasors["swing"] = np.sqrt(bends + 4 * np.abs(sums[:, 0, 2]) ** 2)
        phasors["current_slope"] = sums[:, 3] / -timing.period_s
        return phasors


@lru_cache(maxsize=16)
def _window_shapes(length: int) -> tuple[ComplexArray, ComplexArray, ComplexArray]:
    """A taper and its slope per sample; x², x and 1; and what fits those. Motors share them."""
    position = (np.arange(length) + 0.5) / length
    taper = np.sin(np.pi * position) ** 2
    slope = np.pi * np.sin(2 * np.pi * position) / length
    # Taking a parabola out of each window keeps the fundamental from leaking into other orders.
    parabolas = np.vander(2 * position - 1, 3)
    weighted = parabolas.T * taper
    return (
        (np.array([taper, slope]) / taper.sum()).astype(complex),
        parabolas.T.astype(complex),
        np.linalg.solve(weighted @ parabolas, weighted).T.astype(complex),
    )


def _unit(angle: FloatArray) -> ComplexArray:
    # Single precision is ten times faster here, and good to a microradian after wrapping.
    wrapped = (angle - math.tau * np.rint(angle / math.tau)).astype(np.float32)
    unit = np.empty(len(angle), complex)
    unit.real, unit.imag = np.cos(wrapped), np.sin(wrapped)
    return unit
