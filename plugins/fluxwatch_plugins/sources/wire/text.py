"""Delimited text lines, one sample each, named by a header or by their position."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fluxwatch.api import Block, Column, ColumnMap, FloatArray, InputError
from fluxwatch_plugins.sources.wire.channels import MAX_FIELDS, Resolver
from fluxwatch_plugins.sources.wire.lines import MAX_LINE_BYTES, NUMBER, OVERLONG, LineSplitter
from fluxwatch_plugins.sources.wire.tally import Tally, excerpt
from fluxwatch_plugins.sources.wire.timeline import Timeline

# monitor() with every variable on. Its angle is of the shaft, so it is not `theta`.
SIMPLEFOC_FIELDS = ("target", "u_q", "u_d", "i_q [mA]", "i_d [mA]", "speed", "shaft_angle")

_STARTS_AS_NUMBER = re.compile(rb" *[-+.\d]")
_WORD = re.compile(rb"[A-Za-z]{3}")
_DIGIT = re.compile(rb"\d")
_NUMERALS = b"0123456789+-.eE "
_MISFITS_UNTIL_NEW_SHAPE = 20


@dataclass(frozen=True, slots=True)
class _Shape:
    """What a line of data looks like."""

    names: tuple[str, ...]
    separator: str | None
    """None for any run of blanks."""
    columns: Mapping[str, Column]
    pattern: re.Pattern[bytes]

    @classmethod
    def of(
        cls, names: Sequence[str], separator: str | None, found: Mapping[str, Column]
    ) -> "_Shape":
        mark = (separator or " ").encode()
        any_text = rb"[^%b\x00-\x1f\x7f-\xff]%b" % (mark, b"*+" if separator else b"++")
        fields = [any_text] * len(names)
        for channel, column in found.items():
            number = b"(?:%b|nan)" % NUMBER if channel == "temperature" else NUMBER
            fields[column.index] = b" *+%b *+" % number if separator else number
        joined = mark.join(fields) + mark + b"?+" if separator else b" ++".join(fields)
        pattern = b" *+%b *+" % joined
        return cls(tuple(names), separator, found, re.compile(pattern))

    def parse(self, lines: list[bytes]) -> dict[str, FloatArray]:
        """`lines` all match the pattern."""
        return self._samples(self._load(lines, [column.index for column in self.columns.values()]))

    def parse_plain(self, lines: list[bytes]) -> dict[str, FloatArray] | None:
        """None unless `lines` are all numbers alone. This spares them the slow pattern."""
        allowed = _NUMERALS + (self.separator or "").encode()
        if not self.pattern.fullmatch(lines[0]) or b"".join(lines).translate(None, allowed):
            return None
        try:
            table = self._load(lines)
        except ValueError:
            return None
        return self._samples(table[column.index] for column in self.columns.values())

    def _load(self, lines: list[bytes], indices: list[int] | None = None) -> FloatArray:
        return np.loadtxt(
            lines, delimiter=self.separator, usecols=indices, comments=None, ndmin=2, unpack=True
        )

    def _samples(self, rows: Iterable[FloatArray]) -> dict[str, FloatArray]:
        converted = zip(self.columns.items(), rows, strict=True)
        return {name: column.convert(values) for (name, column), values in converted}


class TextDecoder:
    def __init__(
        self,
        motor: str,
        columns: ColumnMap,
        tally: Tally,
        rate_hz: float | None,
        simplefoc: bool = False,
    ) -> None:
        self._motor = motor
        self._columns = columns
        self._tally = tally
        self._rate_hz = rate_hz
        self._simplefoc = simplefoc
        self._splitter = LineSplitter()
        self._shape: _Shape | None = None
        self._timeline: Timeline | None = None
        self._misfits = 0
        self._header_was_repeated = False
        self._resolver = Resolver(columns)
        self._header_refusals: dict[int, str] = {}  # by the number of fields

    def feed(self, data: bytes, now: float) -> list[Block]:
        lines = self._splitter.feed(data)
        if self._shape and self._timeline and lines and (plain := self._shape.parse_plain(lines)):
            self._misfits = 0
            return self._timeline.add(plain, now)
        blocks: list[Block] = []
        good: list[bytes] = []
        damaged_at: list[int] = []
        for line in lines:
            if not (self._shape and self._shape.pattern.fullmatch(line)):
                if shape := self._new_shape(line):
                    blocks += self._add(good, damaged_at, now)
                    good, damaged_at = [], []
                    self._adopt(shape)
                if not (shape and shape.pattern.fullmatch(line)):
                    if not _is_log(line):
                        self._note_misfit(line)
                        damaged_at.append(len(good))
                    continue
            good.append(line)
            self._misfits = 0
        return blocks + self._add(good, damaged_at, now)

    def interrupt(self) -> None:
        """The port was reopened. The header stays: many drives print it only when they boot."""
        self._splitter = LineSplitter()
        if self._timeline:
            self._timeline.interrupt()

    def _add(self, good: list[bytes], damaged_at: list[int], now: float) -> list[Block]:
        if not (self._shape and self._timeline and (good or damaged_at)):
            return []
        samples = (
            self._shape.parse(good) if good else dict.fromkeys(self._shape.columns, np.empty(0))
        )
        if damaged_at:
            # A damaged line keeps its place, so that a clock that counts lines stays right.
            samples = {name: np.insert(row, damaged_at, np.nan) for name, row in samples.items()}
        return self._timeline.add(samples, now)

    def _adopt(self, shape: _Shape) -> None:
        if self._shape is None:
            self._tally.damaged = 0  # the lines before the first header were only early
        self._timeline = Timeline(
            self._motor,
            shape.columns,
            self._tally,
            rate_hz=self._rate_hz,
            hold_back=True,
            after_gap=self._shape is not None,
        )
        self._shape, self._misfits = shape, 0

    def _new_shape(self, line: bytes) -> _Shape | None:
        """The shape that `line` announces as a header, or shows as data without a header."""
        fields, separator = _split(line)
        if not _STARTS_AS_NUMBER.match(line) and not self._simplefoc:
            return self._from_header(fields, separator)
        if self._shape and self._misfits < _MISFITS_UNTIL_NEW_SHAPE:
            return None
        if not self._simplefoc:
            names = tuple(str(number + 1) for number in range(len(fields)))
        elif len(fields) == len(SIMPLEFOC_FIELDS):
            names = SIMPLEFOC_FIELDS
        else:
            return None
        try:
            shape = _Shape.of(names, separator, self._resolver.resolve(names))
        except InputError:
            return None
        return shape if shape.pattern.fullmatch(line) else None

    def _from_header(self, fields: tuple[str, ...], separator: str | None) -> _Shape | None:
        if not 3 <= len(fields) <= MAX_FIELDS or not "".join(fields).isprintable():
            return None
        known = self._shape
        if known and separator == known.separator and len(fields) == len(known.names):
            changed = [old for old, new in zip(known.names, fields, strict=True) if old != new]
            if not changed:
                self._header_was_repeated = True
                return None
            lost_a_channel = self._columns.count_known(fields) < len(known.columns)
            if len(changed) == 1 and lost_a_channel and self._header_was_repeated:
                self._header_was_repeated = False
                return None  # probably a damaged name; the next header will tell
        try:
            return _Shape.of(fields, separator, self._resolver.resolve(fields))
        except InputError as error:
            self._header_refusals[len(fields)] = str(error)
            return None

    def _note_misfit(self, line: bytes) -> None:
        self._misfits += 1
        count = len(_split(line)[0])
        if line == OVERLONG:
            reason = f"a line is over the limit of {MAX_LINE_BYTES} bytes; end each with a newline"
        elif self._simplefoc and not self._shape and count != len(SIMPLEFOC_FIELDS):
            reason = (
                f"SimpleFOC sends {count} fields, not 7; its default leaves out the currents, "
                "so set motor.monitor_variables = 0b1111111"
            )
        elif self._shape:
            reason = (
                f"lines such as {excerpt(line)} do not fit the {len(self._shape.names)} columns"
                " of plain numbers, like -12.5"
            )
        elif count < 3 or not line.isascii() or _WORD.search(line):
            return
        elif count in self._header_refusals:
            reason = self._header_refusals[count]
        else:
            reason = (
                f"lines such as {excerpt(line)} come without a header; number their columns from "
                "1, as in --map i_d=2, or give --format simplefoc"
            )
        self._tally.drop(reason, 0 if self._shape else 1)


def _split(line: bytes) -> tuple[tuple[str, ...], str | None]:
    text = line.decode("utf-8-sig", "replace").lstrip("# ")
    separator = next((mark for mark in "\t;," if mark in text), None)
    fields = text.rstrip(" ").removesuffix(separator or " ").split(separator)
    return tuple(field.strip(' "') for field in fields), separator


def _is_log(line: bytes) -> bool:
    """It has no digit, or has words and does not start like a number."""
    if not _DIGIT.search(line):
        return True
    return not _STARTS_AS_NUMBER.match(line) and _WORD.search(line) is not None
