"""Teleplot's serial format: one variable a line, `>name:value` or `>name:milliseconds:value`."""

import math
from collections import Counter

from fluxwatch.api import Block, ColumnMap, InputError
from fluxwatch_plugins.sources.wire.channels import MAX_FIELDS
from fluxwatch_plugins.sources.wire.lines import LineSplitter
from fluxwatch_plugins.sources.wire.rounds import SURVEY_ROUNDS, Line, Round, Template
from fluxwatch_plugins.sources.wire.tally import Tally, excerpt
from fluxwatch_plugins.sources.wire.timeline import Timeline

_SURVEY_LINES = SURVEY_ROUNDS * MAX_FIELDS
_BAD_ROUNDS_UNTIL_SURVEY = 50


class TeleplotDecoder:
    """Surveys which variables take turns, and then makes samples of each round."""

    def __init__(self, motor: str, columns: ColumnMap, tally: Tally, rate_hz: float | None) -> None:
        self._motor = motor
        self._columns = columns
        self._tally = tally
        self._rate_hz = rate_hz
        self._splitter = LineSplitter()
        self._survey: list[Line] = []
        self._turns: Counter[bytes] = Counter()
        self._round: Round | None = None
        self._template: Template | None = None
        self._used: set[bytes] = set()
        self._timeline: Timeline | None = None
        self._points: dict[bytes, bytes] = {}
        self._numbers: list[float] = []
        self._bad_rounds = 0

    def feed(self, data: bytes, now: float) -> list[Block]:
        """Rounds that fit the template are taken whole, and the lines between them one by one."""
        blocks, done = [], 0
        if (round := self._round) and self._template:
            pattern, pick = self._template
            for match in pattern.finditer(data):
                try:
                    numbers = [*map(float, pick(match.groups(b"nan")))]
                except ValueError:
                    continue
                start, end = match.span()
                if start > done or not done:
                    blocks += self._read_lines(data[done : start + 1], now)
                    done = start
                    if self._round is round:
                        blocks += self._close(round, now)
                    if self._round is not round:
                        break
                self._numbers += numbers
                done, self._bad_rounds = end, 0
        return blocks + self._read_lines(data[done:], now) + self._flush(now)

    def _read_lines(self, data: bytes, now: float) -> list[Block]:
        blocks = []
        for text in self._splitter.feed(data):
            if not (line := Line.of(text)):
                if text.startswith(b">") and not self._round:
                    self._tally.reason = f"lines such as {excerpt(text)} are not >name:number"
                continue  # if it was a variable in use, its round will lack it
            name, points = line.name, line.points
            if self._round is None or name not in self._used:
                if new := self._look_at(line):
                    blocks += self._flush(now)
                    self._adopt(new)
            elif name == self._round.leader:
                blocks += self._close(self._round, now)
                self._points = {name: points}
            elif self._points:
                # Twice in a round: the leader between them was lost.
                self._points[name] = b"nan" if name in self._points else points
        return blocks

    def interrupt(self) -> None:
        self._splitter = LineSplitter()
        self._points = {}
        if self._timeline:
            self._timeline.interrupt()

    def _close(self, round: Round, now: float) -> list[Block]:
        """End the open round. After too many bad ones, a new survey begins."""
        points, self._points = self._points, {}
        if not points:
            return []
        try:
            self._numbers += round.numbers(points)
            self._bad_rounds = 0
        except (KeyError, ValueError):
            self._tally.reason = "the Teleplot variables do not each come once a round"
            self._bad_rounds += 1
            self._numbers += [math.nan] * round.width
        if self._bad_rounds < _BAD_ROUNDS_UNTIL_SURVEY:
            return []
        blocks = self._flush(now)
        self._round, self._survey, self._turns = None, [], Counter()
        return blocks

    def _flush(self, now: float) -> list[Block]:
        if not (self._round and self._timeline and self._numbers):
            return []
        numbers, self._numbers = self._numbers, []
        return self._timeline.add(self._round.samples(numbers), now)

    def _look_at(self, line: Line) -> Round | None:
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
            if turns < SURVEY_ROUNDS and len(self._survey) < _SURVEY_LINES:
                return None
            survey = self._survey
            self._turns.clear()
        try:
            return Round.of(survey, self._columns)
        except InputError as error:
            self._tally.drop(str(error))
            if not self._round:
                self._survey = []
            return None

    def _adopt(self, round: Round) -> None:
        self._round, self._points, self._bad_rounds = round, {}, 0
        self._used = {name for name, _ in round.variables.values()}
        self._template = Template.of(round, self._survey)
        self._timeline = Timeline(
            self._motor,
            round.samples([]),
            self._tally,
            rate_hz=self._rate_hz,
            hold_back=True,
            after_gap=self._timeline is not None,
        )
