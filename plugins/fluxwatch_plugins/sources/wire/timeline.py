"""From samples without a checksum or a counter to blocks with a rising time and marked gaps."""

import itertools
from collections.abc import Collection, Mapping

import numpy as np
from numpy.typing import NDArray

from fluxwatch.api import Block, FloatArray, Layout
from fluxwatch_plugins.sources.wire.clock import ArrivalClock
from fluxwatch_plugins.sources.wire.plausibility import REACH, Plausibility
from fluxwatch_plugins.sources.wire.tally import Tally

_CONTEXT_SAMPLES = 64
_FEWEST_TO_JUDGE = 16
_GAP_IN_USUAL_STEPS = 1.5

# A table has a column for each sample. Its first row is the time, or the sample's number if the
# drive sends no time; the channels follow; its last row is 1 where a gap precedes the sample.
_TIME, _GAP = 0, -1


class _Sieve:
    """Drops samples from successive tables, and marks a gap where they were."""

    def __init__(self, gap_is_due: bool = False) -> None:
        self.gap_is_due = gap_is_due

    def without(self, table: FloatArray, dropped: NDArray[np.bool_]) -> FloatArray:
        if not len(dropped) or not (self.gap_is_due or np.count_nonzero(dropped)):
            return table
        table[_GAP, np.append(self.gap_is_due, dropped[:-1])] = 1
        self.gap_is_due = bool(dropped[-1])
        return table[:, ~dropped]


class Timeline:
    """One motor's samples, always with the same `names`, among which `t` is optional.

    With `hold_back`, for a link without any checksum, no sample passes before it has been judged.
    """

    def __init__(
        self,
        motor: str,
        names: Collection[str],
        tally: Tally,
        *,
        rate_hz: float | None,
        hold_back: bool,
        after_gap: bool,
    ) -> None:
        self._motor = motor
        self._tally = tally
        self._channels = [name for name in names if name != "t"]
        required = Layout.of(names).required
        self._required = [_TIME, *(1 + self._channels.index(name) for name in required)]
        self._clock = None if "t" in names else ArrivalClock(rate_hz)
        self._plausibility = Plausibility(self._channels)
        self._hold_back = hold_back
        self._unreadable, self._spiky = _Sieve(after_gap), _Sieve()
        self._context = np.empty((len(self._channels) + 2, 0))
        self._judged = 0
        self._count = 0
        self._last_s: float | None = None
        self._last_number = 0.0
        self._steps_s = np.empty(0)
        self._gap_is_due = False

    def add(self, samples: Mapping[str, FloatArray], now: float) -> list[Block]:
        """Take samples that arrived at `now`. One with NaN in a required channel is damaged."""
        count = len(samples[self._channels[0]])
        if self._clock is None:
            time = samples["t"]
        else:
            time = np.arange(self._count, self._count + count, dtype=np.float64)
            self._count += count
            self._unreadable.gap_is_due |= self._clock.arrive(count, now)
        table = np.array([time, *(samples[name] for name in self._channels), np.zeros(count)])

        if self._unreadable.gap_is_due or not self._plausibility.all_in_range(table[:_GAP]):
            table = self._without_unreadable(table)
        table = self._vetted(table) if self._hold_back else self._without_spikes(table)
        if not table.shape[1]:
            return []
        return self._blocks(self._timed(table, self._clock) if self._clock else self._rising(table))

    def mark_gap(self) -> None:
        self._unreadable.gap_is_due = True

    def interrupt(self) -> None:
        """The link was down, so the arrivals since say nothing about the rate."""
        self.mark_gap()
        if self._clock:
            self._clock.interrupt()

    def _without_unreadable(self, table: FloatArray) -> FloatArray:
        impossible = self._plausibility.out_of_range(table[:_GAP])
        unreadable = np.isnan(table[self._required]).any(axis=0) | impossible
        self._tally.damaged += int(np.count_nonzero(unreadable))
        if impossible.any():
            self._tally.reason = (
                "the values are beyond those of any drive; check the scales, "
                "such as t=FIELD/1000 for a time in milliseconds"
            )
        return self._unreadable.without(table, unreadable)

    def _without_spikes(self, fresh: FloatArray) -> FloatArray:
        """The latest samples lack the neighbours to judge them by, and pass."""
        table = np.concatenate((self._context, fresh), axis=1)
        self._context = table[:, -_CONTEXT_SAMPLES:].copy()
        spikes = np.zeros(table.shape[1], bool)
        if fresh.shape[1] > REACH and table.shape[1] >= _FEWEST_TO_JUDGE:
            spikes[REACH:-REACH] = self._plausibility.spikes(table[:_GAP])
        spikes = spikes[table.shape[1] - fresh.shape[1] :]
        self._tally.damaged += int(np.count_nonzero(spikes))
        return self._spiky.without(fresh, spikes)

    def _vetted(self, fresh: FloatArray) -> FloatArray:
        """Holds the latest samples back until their neighbours have come."""
        table = self._context = np.concatenate((self._context, fresh), axis=1)
        start, stop = max(self._judged, REACH), table.shape[1] - REACH
        if table.shape[1] < _FEWEST_TO_JUDGE or stop <= start:
            return fresh[:, :0]
        if self._judged < start:
            self._spiky.gap_is_due |= bool(table[_GAP, self._judged : start].any())
        self._context = table[:, -_CONTEXT_SAMPLES:].copy()
        self._judged = self._context.shape[1] - REACH
        spikes = self._plausibility.spikes(table[:_GAP])[start - REACH :]
        self._tally.damaged += int(np.count_nonzero(spikes))
        return self._spiky.without(table[:, start:stop], spikes)

    def _timed(self, table: FloatArray, clock: ArrivalClock) -> FloatArray:
        """Turn sample numbers into seconds. A new period applies from here on."""
        if clock.period_s is None:
            self._gap_is_due |= bool(table[_GAP].any())
            return table[:, :0]
        numbers = table[_TIME].copy()
        if self._last_s is None:
            self._last_s, self._last_number = 0.0, numbers[0]
        table[_TIME] = self._last_s + (numbers - self._last_number) * clock.period_s
        self._last_s, self._last_number = table[_TIME, -1], numbers[-1]
        return table

    def _rising(self, table: FloatArray) -> FloatArray:
        """Mark where stamps leap or fall back, and keep the first of equal ones."""
        stamps = table[_TIME]
        steps = np.empty(len(stamps))
        steps[0] = np.nan if self._last_s is None else stamps[0] - self._last_s
        np.subtract(stamps[1:], stamps[:-1], out=steps[1:])
        self._last_s = stamps[-1]
        recent = np.concatenate((self._steps_s, steps))
        if recent.max() <= _GAP_IN_USUAL_STEPS * (shortest := recent.min()) and shortest > 0:
            self._steps_s = recent[-_CONTEXT_SAMPLES:]
            return table
        recent = np.concatenate((self._steps_s, steps[steps > 0]))
        self._steps_s = recent[-_CONTEXT_SAMPLES:]
        table[_GAP, steps < 0] = 1
        if len(recent):
            # Not the median: polled drives and rounded stamps give steps of several sizes.
            rank = 9 * (len(recent) - 1) // 10
            leaps = steps > _GAP_IN_USUAL_STEPS * np.partition(recent, rank)[rank]
            if leaps.any():
                table[_GAP, leaps] = 1
                missed = np.rint(steps[leaps] / np.median(recent)) - 1
                self._tally.lost_samples += int(missed[steps[leaps] < 3600].clip(0, 1e9).sum())
        # A gap inside one tick of the stamps is shorter than the steps that remain.
        return table[:, steps != 0]

    def _blocks(self, table: FloatArray) -> list[Block]:
        if not table.shape[1]:
            return []
        table[_GAP, 0] += self._gap_is_due
        self._gap_is_due = False
        edges = [0, *(at + 1 for at in table[_GAP, 1:].nonzero()[0].tolist()), table.shape[1]]
        return [
            Block(
                self._motor,
                table[_TIME, start:stop],
                dict(zip(self._channels, table[1:_GAP, start:stop], strict=True)),
                bool(table[_GAP, start]),
            )
            for start, stop in itertools.pairwise(edges)
        ]
