"""What the front end makes of samples: bins, slices and phasors, and their timing."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fluxwatch.api import Block

_BIN_S = 0.008
_ROW_S = 0.064
_SLICE_S = 1.0
BINS_PER_FAST_HOP = 5
MIN_FAST_RATE_HZ = 400.0
_MIN_ROWS_PER_SLICE = 14

Records: TypeAlias = NDArray[Any]
BIN = np.dtype(
    [
        ("t", float),
        ("current", complex),
        ("voltage", complex),
        ("speed", float),
        ("age", int),  # bins since the last gap
        ("cycles", float),  # electrical cycles per sample; zero unless the rotor can be followed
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
        samples = max(1, round(_BIN_S / period_s))
        bin_s = samples * period_s
        taps = max(3, round(_ROW_S / bin_s))
        hop = max(2, taps // 2)
        rows = max(_MIN_ROWS_PER_SLICE, round(_SLICE_S / (hop * bin_s)))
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
    def fast_window_s(self) -> float:
        """Fast windows overlap by half."""
        return 2 * self.fast_hop_s

    @property
    def samples_per_fast_window(self) -> float:
        return self.fast_window_s / self.period_s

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

    def count_within(self, phasors: Records) -> int:
        """How many of these fast windows have ended by the end of the slice."""
        return int(phasors["t"].searchsorted(self.bins["t"][-1] + self.timing.bin_s))


def longest_run(flags: NDArray[np.bool_]) -> tuple[int, int]:
    """The start and stop of the longest stretch of true flags."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
    start, stop = max(edges.tolist(), key=lambda edge: edge[1] - edge[0], default=(0, 0))
    return start, stop
