"""A round of Teleplot lines: the variables that take turns, and how their numbers are read."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from fluxwatch.api import CHANNEL_UNITS, Column, ColumnMap, FloatArray
from fluxwatch_plugins.sources.wire.channels import motor_columns
from fluxwatch_plugins.sources.wire.lines import NUMBER

SURVEY_ROUNDS = 8

_POINT = b"%b(?::%b)?+" % (NUMBER, NUMBER)
_POINTS = b"%b(?:;%b)*+" % (_POINT, _POINT)
_LINE = re.compile(
    rb">([^:|>]{1,100}): *+(%b)(;?(?:\xc2?\xa7([^|>]{0,20}))?(?:\|[^>]*)?)" % _POINTS
)
_DIGITS = rb"[-+.\deE]{1,40}+"
"""Much quicker to match than `NUMBER`, and `float` refuses whatever else it lets through."""


class Line(NamedTuple):
    name: bytes
    points: bytes
    ending: bytes
    """Its unit and flags, as written."""
    unit: bytes

    @classmethod
    def of(cls, text: bytes) -> "Line | None":
        match = _LINE.fullmatch(text)
        return cls._make(match.groups(b"")) if match else None

    @property
    def label(self) -> str:
        text = b"%b [%b]" % (self.name, self.unit) if self.unit else self.name
        return text.decode(errors="replace")

    @property
    def stamp(self) -> bytes:
        return self.points.partition(b";")[0].rpartition(b":")[0]


@dataclass(frozen=True, slots=True)
class Round:
    """As a survey of some lines shows it. A sample's numbers are its stamp, then each variable."""

    variables: dict[str, tuple[bytes, Column]]
    leader: bytes
    stamped: bool
    shares_stamps: bool

    @classmethod
    def of(cls, survey: list[Line], columns: ColumnMap) -> "Round":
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
        return cls(variables, leader, stamped, moves[leader] == moves.total() > SURVEY_ROUNDS - 3)

    @property
    def width(self) -> int:
        return 1 + len(self.variables)

    def numbers(self, points: dict[bytes, bytes]) -> list[float]:
        """Those of each sample in turn. Raises KeyError or ValueError for damage."""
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
        return [number for sample in zip(*rows, strict=True) for number in sample]

    def _split(self, points: bytes) -> tuple[list[bytes], list[float]]:
        stamps, values = [], []
        for point in points.split(b";"):
            stamp, _, value = point.rpartition(b":")
            if bool(stamp) != self.stamped:
                raise ValueError
            stamps.append(stamp)
            values.append(float(value))
        return stamps, values

    def samples(self, numbers: list[float]) -> dict[str, FloatArray]:
        stamps_ms, *values = np.fromiter(numbers, float, len(numbers)).reshape(-1, self.width).T
        converted = zip(self.variables.items(), values, strict=True)
        samples = {channel: column.convert(row) for (channel, (_, column)), row in converted}
        return {"t": stamps_ms / 1000, **samples} if self.stamped else samples


class Template(NamedTuple):
    """Matches a flawless round of one sample in one step, instead of line by line.

    A match runs from the line end before the round to the one before the next round's first line.
    """

    pattern: re.Pattern[bytes]
    pick: Callable[[Sequence[bytes]], Sequence[bytes]]
    """From the groups to a sample's numbers. The last group never matches, for what is absent."""

    @classmethod
    def of(cls, round: Round, survey: list[Line]) -> "Template | None":
        starts = [at for at, line in enumerate(survey) if line.name == round.leader]
        orders = Counter(
            tuple((line.name, line.ending) for line in survey[start:stop])
            for start, stop in itertools.pairwise(starts)
        )
        usual = max(orders, key=orders.__getitem__, default=())
        used = [name for name, _ in round.variables.values()]
        grouped = [name for name, _ in usual if name in used]
        temperature = round.variables.get("temperature", (None,))[0]
        if len(set(grouped)) < len(grouped) or set(used) - {temperature, *grouped}:
            return None

        def line(name: bytes, points: bytes, ending: bytes) -> bytes:
            return rb"\n>%b: ?+%b%b\r?+" % (re.escape(name), points, re.escape(ending))

        def points(name: bytes) -> bytes:
            if name not in used:
                return _POINT
            if name == temperature:
                return b"(?:%b:)?+(%b)" % (NUMBER, _DIGITS)
            if not round.stamped:
                return b"(%b)" % _DIGITS
            if name == round.leader:
                return b"(%b):(%b)" % (_DIGITS, _DIGITS)
            return b"%b:(%b)" % (rb"\1" if round.shares_stamps else NUMBER, _DIGITS)

        lines = b"".join(line(name, points(name), ending) for name, ending in usual)
        following = line(round.leader, _POINT, usual[0][1])
        places = (grouped.index(name) + round.stamped if name in grouped else -1 for name in used)
        return cls(
            re.compile(rb"%b(?=%b\n)(){0}" % (lines, following)),
            itemgetter(0 if round.stamped else -1, *places),
        )
