"""The `mqtt` source: drives and gateways that publish frames or JSON to a broker."""

import threading
import time
from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta

from fluxwatch.api import (
    Block,
    ColumnMap,
    Context,
    Factory,
    InputError,
    LinkReport,
    Settings,
    Source,
    hookimpl,
)
from fluxwatch_plugins.sources.mqtt.fleet import Fleet
from fluxwatch_plugins.sources.mqtt.subscriber import Subscriber
from fluxwatch_plugins.sources.mqtt.topics import Topics

_PATIENCE_S = 2.0
_SPARE_TOPICS = 1000
"""Decoded beyond the agent's limit, so that the agent chooses whom to refuse, and reports it."""


class MqttSourceSettings(Settings, frozen=True):
    topic: str | Annotated[list[str], Meta(min_length=1, max_length=10_000)] | None = None
    """One filter or several. What their wildcards match names the motor."""
    name: str | None = None
    """The motor of a topic without wildcards. Without `topic`, the one motor to watch."""
    rate: Annotated[float, Meta(ge=0.01, le=1e6)] | None = None
    """In Hz, for JSON without a time for each sample. Left out, it is measured."""
    columns: dict[str, str] = {}  # noqa: RUF012


class MqttSource(Source):
    def __init__(self, settings: MqttSourceSettings, context: Context) -> None:
        if context.broker is None:
            raise InputError(
                "the mqtt source needs a broker address: give --broker mqtt://HOST:PORT, "
                "or url under [broker] in the config"
            )
        self._settings = settings
        self._max_topics = context.max_motors + _SPARE_TOPICS
        self._columns = ColumnMap.from_table(settings.columns)
        self._topics = Topics(settings.topic, settings.name, context.broker)
        self._subscriber = Subscriber(context.broker, context.agent, self._topics.filters)
        self.motors = self._topics.named_motors
        first, *others = self._topics.filters
        self._unheard = (
            f"nothing has come on {first}{' or the other topics' * bool(others)}; "
            "check the topic, and that the drive publishes"
        )

    def read(self, stop: threading.Event) -> Iterator[Block | LinkReport]:
        settings, subscriber = self._settings, self._subscriber
        fleet = Fleet(self._topics, self._columns, settings.rate, self._max_topics)
        problem, heard, started_at = None, False, time.monotonic()
        try:
            while not stop.is_set():
                messages = subscriber.receive(fleet.patience_s, stop)
                now = time.monotonic()
                heard = heard or bool(messages)
                unheard = None if heard or now - started_at < _PATIENCE_S else self._unheard
                if (current := subscriber.problem or unheard) != problem:
                    problem = current
                    yield from fleet.interrupt(now)
                    yield LinkReport(problem=problem)
                for topic, payload in messages:
                    yield from fleet.receive(topic, payload, now)
                yield from fleet.flush(now)
        finally:
            subscriber.close()


@hookimpl
def fluxwatch_sources() -> list[Factory[Source]]:
    summary = "Motors that publish binary frames or JSON to the broker"
    return [Factory("mqtt", summary, MqttSourceSettings, MqttSource)]
