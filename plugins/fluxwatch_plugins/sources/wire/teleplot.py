"""Teleplot's serial format: one variable a line, `>name:value` or `>name:milliseconds:value`."""

import itertools
import math
import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fluxwatch.api import CHANNEL_UNITS, Block, Column, ColumnMap, FloatArray, InputError
from fluxwatch_plugins.sources.wire.channels import MAX_FIELDS, motor_columns
from fluxwatch_plugins.sources.wire.lines import NUMBER, LineSplitter
from fluxwatch_plugins.sources.wire.tally import Tally, excerpt
from fluxwatch_plugins.sources.wire.timeline import Timeline

_POINT = b"%b(?::%b)?+" % (NUMBER, NUMBER)
_POINTS = b"%b(?:;%b)*+" % (_POINT, _POINT)
_LINE = re.compile(rb">([^:|>]{1,100}): *+(%b);?(?:\xc2?\xa7([^|>]{0,20}))?(?:\|[^>]*)?" % _POINTS)
_SURVEY_ROUNDS = 8
_SURVEY_LINES = _SURVEY_ROUNDS * MAX_FIELDS
_BAD_ROUNDS_UNTIL_SURVEY = 50


class _Line(NamedTuple):
    name: bytes
    points: bytes
    unit: bytes

    @property
    def label(self) -> str:
        text = b"%b [%b]" % (self.name, self.unit) if self.unit else self.name
        return text.decode(errors="replace")

    @property
    def stamp(self) -> bytes:
        return self.points.partition(b";")[0].rpartition(b":")[0]


@dataclass(frozen=True, slots=True)
class _Round:
    """The variables that take turns, as a survey of some lines shows them."""

    variables: dict[str, tuple[bytes, Column]]
    leader: bytes
    stamped: bool
    shares_stamps: bool

    @classmethod
    def of(cls, survey: list[_Line], columns: ColumnMap) -> "_Round":
        counts = Counter((line.name, line.label) for line in survey)
        # A name seen once may be a damaged one.
        labels = {name: label for (name, label), count in counts.items() if count > 1}
        names = list(labels)
        found = motor_columns(columns, list(labels.values()))
        variables = {channel: (names[column.index], column) for channel, column in found.items()}
        regular = [
            variables[channel][0]
            for channel in ("t", *CHANNEL_UNITS)
            if channel in variables and channel != "temperature"
        ]
        # A round starts where the stamps move on. Without stamps nothing shows where; a fixed
        # choice then keeps any skew between the channels the same, wherever the stream is joined.
        lines = [line for line in survey if line.name in regular]
        moves = Counter(b.name for a, b in itertools.pairwise(lines) if a.stamp != b.stamp)
        most = max(moves.values(), default=0)
        leader = next(name for name in regular if moves[name] >= most / 2)
        stamped = sum(bool(line.stamp) for line in lines) > len(lines) / 2
        return cls(variables, leader, stamped, moves[leader] == moves.total() > _SURVEY_ROUNDS - 3)

    def numbers(self, points: dict[bytes, bytes]) -> list[list[float]]:
        """The stamps, then each variable's values. Raises KeyError or ValueError for damage."""
        stamps, _ = self._split(points[self.leader])
        rows = [[float(stamp) if self.stamped else 0.0 for stamp in stamps]]
        for channel, (name, _) in self.variables.items():
            if channel == "temperature":
                latest = points.get(name, b"nan").replace(b";", b":").rpartition(b":")[2]
                rows.append([float(latest)] * len(stamps))
                continue
            own_stamps, values = self._split(points[name])
            if len(values) != len(stamps) or (self.shares_stamps and own_stamps != stamps):
                raise ValueError
            rows.append(values)
        return rows

    def _split(self, points: bytes) -> tuple[list[bytes], list[float]]:
        stamps, values = [], []
        for point in points.split(b";"):
            stamp, _, value = point.rpartition(b":")
            if bool(stamp) != self.stamped:
                raise ValueError
            stamps.append(stamp)
            values.append(float(value))
        return stamps, values

    def samples(self, rows: list[list[float]]) -> dict[str, FloatArray]:
        stamps_ms, *values = np.array(rows)
        converted = zip(self.variables.items(), values, strict=True)
        samples = {channel: column.convert(row) for (channel, (_, column)), row in converted}
        return {"t": stamps_ms / 1000, **samples} if self.stamped else samples


class TeleplotDecoder:
    """Surveys which variables take turns, and then makes samples of each round."""

    def __init__(self, motor: str, columns: ColumnMap, tally: Tally, rate_hz: float | None) -> None:
        self._motor = motor
        self._columns = columns
        self._tally = tally
        self._rate_hz = rate_hz
        self._splitter = LineSplitter()
        self._survey: list[_Line] = []
        self._turns: Counter[bytes] = Counter()
        self._round: _Round | None = None
        self._used: set[bytes] = set()
        self._timeline: Timeline | None = None
        self._points: dict[bytes, bytes] = {}
        self._rows: list[list[float]] = []
        self._bad_rounds = 0

    def feed(self, data: bytes, now: float) -> list[Block]:
        blocks = []
        for text in self._splitter.feed(data):
            if not (match := _LINE.fullmatch(text)):
                if text.startswith(b">") and not self._round:
                    self._tally.reason = f"lines such as {excerpt(text)} are not >name:number"
                continue  # if it was a variable in use, its round will lack it
            name, points, unit = match.groups(b"")
            if self._round is None or name not in self._used:
                if new := self._look_at(_Line(name, points, unit)):
                    blocks += self._flush(now)
                    self._adopt(new)
            elif name == self._round.leader:
                self._close(self._round)
                self._points = {name: points}
                if self._bad_rounds >= _BAD_ROUNDS_UNTIL_SURVEY:
                    blocks += self._flush(now)
                    self._round, self._survey, self._turns = None, [], Counter()
            elif self._points:
                # Twice in a round: the leader between them was lost.
                self._points[name] = b"nan" if name in self._points else points
        return blocks + self._flush(now)

    def interrupt(self) -> None:
        self._splitter = LineSplitter()
        self._points = {}
        if self._timeline:
            self._timeline.interrupt()

    def _close(self, round: _Round) -> None:
        if not self._points:
            return
        try:
            numbers = round.numbers(self._points)
            self._bad_rounds = 0
        except (KeyError, ValueError):
            self._tally.reason = "the Teleplot variables do not each come once a round"
            self._bad_rounds += 1
            numbers = [[math.nan]] * len(self._rows)
        for row, more in zip(self._rows, numbers, strict=True):
            row += more

    def _flush(self, now: float) -> list[Block]:
        if not (self._round and self._timeline and self._rows[0]):
            return []
        rows, self._rows = self._rows, [[] for _ in self._rows]
        return self._timeline.add(self._round.samples(rows), now)

    def _look_at(self, line: _Line) -> _Round | None:
        """A new round, once the survey is long enough or a slow temperature has turned up."""
        if len(self._turns) > _SURVEY_LINES:
            self._turns.clear()
        self._turns[line.name] += 1
        turns = self._turns[line.name]
        if self._round:
            if turns != 2 or "temperature" in self._round.variables:
                return None
            if not self._columns.count_known([line.label], ["temperature"]):
                return None
            survey = [*self._survey, line, line]
        else:
            self._survey.append(line)
            if turns < _SURVEY_ROUNDS and len(self._survey) < _SURVEY_LINES:
                return None
            survey = self._survey
            self._turns.clear()
        try:
            return _Round.of(survey, self._columns)
        except InputError as error:
            self._tally.drop(str(error))
            if not self._round:
                self._survey = []
            return None

    def _adopt(self, round: _Round) -> None:
        self._round, self._points, self._bad_rounds = round, {}, 0
        self._used = {name for name, _ in round.variables.values()}
        self._rows = [[] for _ in range(1 + len(round.variables))]
        self._timeline = Timeline(
            self._motor,
            round.samples(self._rows),
            self._tally,
            rate_hz=self._rate_hz,
            hold_back=True,
            after_gap=self._timeline is not None,
        )
