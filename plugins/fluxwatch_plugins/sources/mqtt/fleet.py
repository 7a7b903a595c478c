"""Decodes the messages of many motors, each apart from the others."""

import logging
from collections.abc import Iterator

from fluxwatch.api import FRAME_MAGIC, Block, ColumnMap, FrameError, LinkReport, decode_frames
from fluxwatch_plugins.sources.mqtt.topics import MAX_TOPIC_LENGTH, Topics
from fluxwatch_plugins.sources.wire.frames import FrameSequence
from fluxwatch_plugins.sources.wire.gateway import JsonDecoder
from fluxwatch_plugins.sources.wire.tally import Reporter, Tally, excerpt

MAX_MESSAGE_BYTES = 1 << 20

_GATHER_JSON_S = 0.02
_IDLE_S = 0.25
_WARNING_INTERVAL_S = 60.0

_log = logging.getLogger(__name__)


class _Motor:
    def __init__(self, name: str, columns: ColumnMap, rate_hz: float | None) -> None:
        self.tally = Tally()
        self.reporter = Reporter(name, self.tally)
        self.frames = FrameSequence(name, columns, self.tally)
        self.json = JsonDecoder(name, columns, self.tally, rate_hz)

    def deliver(self, blocks: list[Block], now: float) -> list[Block | LinkReport]:
        self.reporter.received(bool(blocks), now)
        return [*self.reporter.reports(now), *blocks]


class Fleet:
    def __init__(
        self, topics: Topics, columns: ColumnMap, rate_hz: float | None, max_topics: int
    ) -> None:
        self._topics = topics
        self._columns = columns
        self._rate_hz = rate_hz
        self._max_topics = max_topics
        self._by_topic: dict[str, _Motor] = {}
        self._topic_of: dict[str, str] = {}
        self._gathering: set[_Motor] = set()
        self._refused = 0
        self._flush_at = self._report_at = self._warn_at = 0.0

    @property
    def patience_s(self) -> float:
        """How long the caller may wait for messages before the next `flush`."""
        return _GATHER_JSON_S if self._gathering else _IDLE_S

    def receive(self, topic: str, payload: bytes, now: float) -> list[Block | LinkReport]:
        motor = self._by_topic.get(topic) or self._admit(topic, now)
        if motor is None:
            return []
        blocks = []
        if len(payload) > MAX_MESSAGE_BYTES:
            motor.json.drop("a message is over the limit of 1 MiB; send smaller batches", now)
        elif payload.startswith(FRAME_MAGIC):
            try:
                for frame in decode_frames(payload):
                    blocks += motor.frames.add(frame)
            except FrameError as error:
                motor.tally.drop(str(error))
        else:
            motor.json.add(payload, now)
            self._gathering.add(motor)
            return []
        return motor.deliver(blocks, now)

    def flush(self, now: float) -> Iterator[Block | LinkReport]:
        """The JSON samples and the counts that are due."""
        if now >= self._flush_at:
            self._flush_at = now + _GATHER_JSON_S
            while self._gathering:
                motor = self._gathering.pop()
                yield from motor.deliver(motor.json.flush(now), now)
        if now >= self._report_at:
            self._report_at = now + _IDLE_S
            for motor in self._by_topic.values():
                yield from motor.reporter.reports(now)
            if self._refused:
                yield LinkReport(damaged=self._refused)
                self._refused = 0

    def interrupt(self, now: float) -> Iterator[Block | LinkReport]:
        """The connection was lost or is back. Frames show their own gap, but JSON may not."""
        for motor in self._by_topic.values():
            motor.json.interrupt(now)
        self._flush_at = self._report_at = now
        yield from self.flush(now)

    def _admit(self, topic: str, now: float) -> _Motor | None:
        if len(topic) > MAX_TOPIC_LENGTH:
            why = f"it is longer than the limit of {MAX_TOPIC_LENGTH} characters"
        elif len(self._by_topic) >= self._max_topics:
            why = f"the source has its {self._max_topics} topics; narrow it, or raise limits.motors"
        elif (name := self._topics.motor(topic)) in self._topic_of:
            why = (
                f"its motor is fed by {excerpt(self._topic_of[name])} already; "
                "put a wildcard on the level that tells the two apart"
            )
        else:
            self._topic_of[name] = topic
            motor = self._by_topic[topic] = _Motor(name, self._columns, self._rate_hz)
            return motor
        self._refused += 1
        if now >= self._warn_at:
            self._warn_at = now + _WARNING_INTERVAL_S
            _log.warning("the topic %s is not watched: %s", excerpt(topic), why)
        return None
