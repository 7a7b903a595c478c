"""Reads a recording of any length as blocks, in flat memory."""

import itertools
import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from fluxwatch.errors import InputError
from fluxwatch.recording.clock import Clock, strays
from fluxwatch.recording.columns import Column, ColumnMap
from fluxwatch.recording.content import Content
from fluxwatch.recording.header import find_header
from fluxwatch.recording.units import UNITS
from fluxwatch.recording.writer import GAP_COLUMN
from fluxwatch.signals import Block, FloatArray, Layout

_HEAD_BYTES = 1 << 16

_Rows = dict[str, FloatArray]
_CLOCK_NOTES = {
    "wrapped": "the time wrapped around {} time(s) and was continued",
    "restarted": "the clock restarted {} time(s); each restart is a gap",
    "respaced": "{} rounded or repeated time stamps were spaced evenly",
}


class Recording:
    """A `.csv` or `.csv.gz` file of one motor's signals. Iterating reads it from the start.

    `rate_hz` serves files without a column `t`. With `channels`, exactly those columns are read,
    and they need not describe a motor. Every `InputError` names the file.
    """

    def __init__(
        self,
        path: Path | str,
        *,
        motor: str = "motor",
        rate_hz: float | None = None,
        columns: ColumnMap | None = None,
        channels: Sequence[str] | None = None,
    ) -> None:
        self.path = Path(path)
        self.motor = motor
        self.damaged_rows = 0
        """Rows so far that were unreadable or lacked a required value."""
        self.notes: list[str] = []
        """What was converted, repaired or left out. Complete once the file has been read."""
        self._rate_hz = rate_hz
        self._is_motor = channels is None
        self._content = Content(self.path)
        with self._blaming_the_file():
            if rate_hz is not None and not 0 < rate_hz < math.inf:
                raise InputError(f"the rate is {rate_hz:g} Hz; give one above 0")
            if self.path.exists() and not self.path.is_file():
                raise InputError("not a file; name a .csv or .csv.gz recording")
            wanted = [*(UNITS if channels is None else ("t", *channels)), GAP_COLUMN]
            head = Content(self.path).head(_HEAD_BYTES)
            self._header = header = find_header(head, columns or ColumnMap(), wanted)
            self._columns = header.columns.resolve(header.names, header.units, wanted)
            self._check_columns(channels)

    @property
    def fraction_read(self) -> float:
        return self._content.fraction_read

    @property
    def channels(self) -> tuple[str, ...]:
        """The channels that the header offers."""
        return tuple(name for name in self._columns if name not in ("t", GAP_COLUMN))

    def __iter__(self) -> Iterator[Block]:
        self._content = Content(self.path)
        self.damaged_rows = 0
        self.notes = list(self._header_notes())
        with self._blaming_the_file():
            rows = self._rows()
            for timed in self._by_stamps(rows) if "t" in self._columns else self._by_rate(rows):
                t, gaps = timed.pop("t"), timed.pop(GAP_COLUMN) > 0
                edges = [0, *(np.flatnonzero(gaps[1:]) + 1), len(t)]
                for start, stop in itertools.pairwise(edges):
                    channels = {name: values[start:stop] for name, values in timed.items()}
                    yield Block(self.motor, t[start:stop], channels, bool(gaps[start]))

    @contextmanager
    def _blaming_the_file(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None
        except OSError as error:
            raise InputError(f"{self.path}: {error.strerror}; check the path and rights") from None

    def _check_columns(self, channels: Sequence[str] | None) -> None:
        names = [name[:40] for name in self._header.names if name]
        found = f"The header has {', '.join(map(repr, names[:20]))}{' ...' * (len(names) > 20)}"
        if channels is None:
            try:
                Layout.of(self._columns)
            except InputError as error:
                remedy = "add the column, or name it with --map CHANNEL=COLUMN"
                raise InputError(f"{error}. {found}; {remedy}") from None
        elif missing := [name for name in channels if name not in self._columns]:
            raise InputError(f"no column {', '.join(missing)}. {found}; add or rename it")
        if "t" not in self._columns and self._rate_hz is None:
            remedy = "name the time with --map t=COLUMN*SECONDS_PER_UNIT, or give --rate HZ"
            raise InputError(f"no column t. {found}; {remedy}")

    def _header_notes(self) -> Iterator[str]:
        for channel, column in self._columns.items():
            _, mapped_scale = self._header.columns.entries.get(channel, ("", None))
            if mapped_scale is None and column != Column(column.index):
                yield f"{channel} was converted to {UNITS[channel]} from the unit in the header"
        if "t" in self._columns and self._rate_hz is not None:
            yield "the stated rate is not used, since the file has time stamps"

    def _rows(self) -> Iterator[_Rows]:
        """The columns in their channels' units, with NaN for whatever is not a finite number."""
        from fluxwatch.recording.table import TableParser

        parser = TableParser(self._header, {column.index for column in self._columns.values()})
        columns = dict(self._columns)
        required: list[str] = []
        seen: set[str] = set()
        total = 0
        pieces = filter(None, self._content.lines(self._header.size_bytes))
        for parsed in _ahead(map(parser.parse, pieces)):
            rows = {name: column.convert(parsed[column.index]) for name, column in columns.items()}
            finite = {name: np.isfinite(values) for name, values in rows.items()}
            count = len(next(iter(rows.values())))
            if not count:
                continue
            seen.update(name for name, mask in finite.items() if name not in seen and mask.any())
            if not total:
                for name in self._dispensable(seen):
                    self.notes.append(f"the column for {name} starts without numbers; left out")
                    del columns[name], rows[name]
                needed = Layout.of(columns).required if self._is_motor else self.channels
                required = [name for name in ("t", *needed) if name in columns]
            total += count
            if holed := [name for name in rows if not finite[name].all()]:
                rows |= {name: np.where(finite[name], rows[name], np.nan) for name in holed}
                self.damaged_rows += count - int(np.all([finite[n] for n in required], 0).sum())
            if seen.issuperset(required):
                yield rows if GAP_COLUMN in rows else {GAP_COLUMN: np.zeros(count), **rows}

        example = f" ({parser.first_unreadable})" if parser.first_unreadable else ""
        if not total:
            raise InputError("no rows below the header; record or export it again")
        if self.damaged_rows >= total:
            empty = ", ".join(name for name in required if name not in seen)
            problem = f"no numbers for {empty}" if empty else "no row has all its values"
            raise InputError(f"{problem}{example}; export the signals again, as plain numbers")
        if self._content.cut_short:
            self.damaged_rows += 1
            self.notes.append("the compressed file is cut short; it was read up to there")
        if self.damaged_rows:
            self.notes.append(
                f"{self.damaged_rows} of {total + self._content.cut_short} rows are incomplete or "
                f"unreadable, and count as gaps{example}"
            )

    def _dispensable(self, filled: set[str]) -> list[str]:
        """The empty columns that the motor can do without, and that would void every row."""
        try:
            Layout.of(filled)
        except InputError:
            return []
        return [name for name in self.channels if name not in filled and name != "temperature"]

    def _by_rate(self, pieces: Iterator[_Rows]) -> Iterator[_Rows]:
        assert self._rate_hz is not None
        start = 0
        for rows in pieces:
            stop = start + len(rows[GAP_COLUMN])
            own = {name: values.copy() for name, values in rows.items()}  # Arrow's are read-only
            yield {"t": np.arange(start, stop) / self._rate_hz, **own}
            start = stop

    def _by_stamps(self, pieces: Iterator[_Rows]) -> Iterator[_Rows]:
        clock = Clock(self._columns["t"].scale)
        held: _Rows = {}
        gap_is_due = False
        out_of_line = 0
        for fresh, following in itertools.pairwise(itertools.chain(pieces, [None])):
            assert fresh is not None
            stray = strays(fresh["t"])
            if gap_is_due or stray.any():
                follows_stray = np.append(gap_is_due, stray[:-1])
                fresh[GAP_COLUMN] = np.where(follows_stray, 1, fresh[GAP_COLUMN])
            gap_is_due = bool(stray[-1])
            if stray.any():
                misplaced = int(np.isfinite(fresh["t"][stray]).sum())
                out_of_line += misplaced
                self.damaged_rows += misplaced
                fresh = {name: values[~stray] for name, values in fresh.items()}
            held = {name: np.concatenate((held.get(name, ()), v)) for name, v in fresh.items()}
            if len(held["t"]) == 0:
                continue
            t, restarts = clock.settle(held["t"], final=following is None)
            held[GAP_COLUMN][restarts] = 1
            settled = {name: values[: len(t)] for name, values in held.items()}
            held = {name: values[len(t) :] for name, values in held.items()}
            if len(t):
                yield {**settled, "t": t}
        if out_of_line:
            self.notes.append(f"{out_of_line} rows have a time out of order, and count as gaps")
        self.notes += [_CLOCK_NOTES[event].format(n) for event, n in clock.events.items() if n]


def _ahead(tables: Iterator[dict[int, FloatArray]]) -> Iterator[dict[int, FloatArray]]:
    """Parsing leaves Python's lock free, so the next piece is parsed while this one is used."""
    with ThreadPoolExecutor(1) as parsing:
        coming = parsing.submit(next, tables, None)
        while (table := coming.result()) is not None:
            coming = parsing.submit(next, tables, None)
            yield table
