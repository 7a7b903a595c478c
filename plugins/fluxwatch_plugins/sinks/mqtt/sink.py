"""What goes on which topic, and when."""

import time
from concurrent.futures import Future
from typing import NamedTuple

import msgspec

from fluxwatch.api import Alert, BrokerSettings, Event, Sink, Status, make_client
from fluxwatch_plugins.sinks.mqtt.connection import Connection
from fluxwatch_plugins.sinks.mqtt.home_assistant import discovery

_STATUS_INTERVAL_S = 5.0


class _Published(NamedTuple):
    session: int
    at: float
    status: Status
    outcome: Future[None]


class MqttSink(Sink):
    def __init__(self, broker: BrokerSettings, agent: str, discovery_prefix: str | None) -> None:
        make_client(broker, "")  # so that an unreadable password or certificate stops the start
        self._broker = broker
        self._agent = agent
        self._discovery_prefix = discovery_prefix
        self._connection: Connection | None = None
        self._unsent: dict[str, Status] = {}
        self._published: dict[str, _Published] = {}
        self._refusals: dict[str, str] = {}

    def open(self) -> None:
        self._published.clear()
        availability = self._broker.agent_topic(self._agent, "availability")
        self._connection = Connection(self._broker, availability)
        self._connection.start()

    def send(self, event: Event) -> Future[None]:
        assert self._connection
        self._connection.announce()
        if isinstance(event, Alert):
            topic = self._broker.motor_topic(event.motor, "alert")
        else:
            topic = self._broker.agent_topic(event.agent, "health")
        return self._connection.publish(topic, msgspec.json.encode(event))

    def update(self, status: Status) -> None:
        self._unsent[status.motor] = status
        self._offer(status)

    def poll(self) -> str | None:
        assert self._connection
        self._connection.announce()
        for status in list(self._unsent.values()):
            self._offer(status)
        return self._connection.supervise() or next(iter(self._refusals.values()), None)

    def close(self) -> None:
        if self._connection:
            for status in list(self._unsent.values()):
                self._offer(status, last=True)
            self._connection.close()
            self._connection = None

    def _offer(self, status: Status, *, last: bool = False) -> None:
        """Publish on each connect, at a change, and at intervals; never queue an old status."""
        connection, motor = self._connection, status.motor
        if not connection or not connection.connected:
            return
        connection.announce()
        before = self._published.get(motor)
        new_session = before is None or before.session != connection.session
        if before and not new_session and not last:
            if not before.outcome.done():
                return
            self._refusals.pop(motor, None)
            if refusal := before.outcome.exception():
                self._refusals[motor] = str(refusal)
            recent = time.monotonic() - before.at < _STATUS_INTERVAL_S
            if recent and _gist(status) == _gist(before.status):
                return
        if self._discovery_prefix and (new_session or _adds_names(status, before)):
            connection.publish(
                *discovery(self._discovery_prefix, self._broker, status), retain=True
            )
        topic = self._broker.motor_topic(motor, "status")
        outcome = connection.publish(topic, msgspec.json.encode(status), retain=True)
        self._published[motor] = _Published(connection.session, time.monotonic(), status, outcome)
        del self._unsent[motor]


def _gist(status: Status) -> tuple[object, ...]:
    shown = (status.severities, status.acknowledged, status.shelved, status.problems)
    return status.state, status.not_assessed.keys(), *shown


def _adds_names(status: Status, before: _Published | None) -> bool:
    return before is None or not (
        status.estimates.keys() <= before.status.estimates.keys()
        and {*status.assessed, *status.faults}
        <= {*before.status.assessed, *before.status.not_assessed, *before.status.faults}
    )
