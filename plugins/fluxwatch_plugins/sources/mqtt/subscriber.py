"""Keeps a subscription alive, and hands over its messages."""

import secrets
import threading
import time
from typing import TYPE_CHECKING, Any

from fluxwatch.api import BrokerSettings, explain_connection_failure, make_client

if TYPE_CHECKING:
    from paho.mqtt.client import Client, MQTTMessage
    from paho.mqtt.reasoncodes import ReasonCode

# Above the limit on messages, so that an oversized one is still seen and explained. With MQTT 5
# the broker keeps anything larger to itself.
MAX_PACKET_BYTES = 8 << 20
_RETRY_S = 1.0
_MOST_AT_ONCE = 32


class Subscriber:
    """paho's loop runs on the caller's thread, so a backlog stays in the broker's bounded queue."""

    def __init__(self, broker: BrokerSettings, agent: str, filters: list[str]) -> None:
        self.problem: str | None = None
        self._broker = broker
        self._filters = filters
        self._messages: list[tuple[str, bytes]] = []
        self._connecting: threading.Thread | None = None
        self._retry_at = 0.0
        self._subscribed = False
        # The random part keeps two sources of one agent from taking over each other's connection.
        self._client = client = make_client(broker, f"{agent}-in-{secrets.token_hex(4)}")
        if broker.protocol == "5":
            from paho.mqtt.packettypes import PacketTypes
            from paho.mqtt.properties import Properties

            limits = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            limits.MaximumPacketSize = MAX_PACKET_BYTES
            client.connect_async(
                *broker.endpoint, broker.keepalive_seconds, clean_start=True, properties=limits
            )
        client.on_connect = self._on_connect
        client.on_subscribe = self._on_subscribe
        client.on_disconnect = self._on_disconnect
        client.on_message = self._on_message

    def receive(self, timeout_s: float, stop: threading.Event) -> list[tuple[str, bytes]]:
        """The topics and payloads that are waiting, or that come within `timeout_s`."""
        if self._connecting:
            self._connecting.join(timeout_s)
            if not self._connecting.is_alive():
                self._connecting = None
        elif self._client.socket() is not None:
            self._client.loop(timeout_s)
            seen = 0
            while seen < len(self._messages) < _MOST_AT_ONCE:
                seen = len(self._messages)
                self._client.loop_read()
        elif time.monotonic() < self._retry_at:
            stop.wait(timeout_s)
        else:
            # Name look-up and connecting block for seconds when the network is down.
            self._connecting = threading.Thread(target=self._connect, daemon=True)
            self._connecting.start()
        messages, self._messages = self._messages, []
        return messages

    def close(self) -> None:
        if not self._connecting:
            self._subscribed = False
            self._client.disconnect()

    def _connect(self) -> None:
        try:
            self._client.reconnect()
        except OSError as error:
            self.problem = explain_connection_failure(self._broker, error)
        self._retry_at = time.monotonic() + _RETRY_S

    def _on_connect(
        self, client: "Client", _data: Any, _flags: Any, reason: "ReasonCode", _: Any
    ) -> None:
        if reason.is_failure:
            self.problem = explain_connection_failure(self._broker, reason)
        else:
            # QoS 0: samples that the broker kept through an outage would be stale.
            client.subscribe([(topic_filter, 0) for topic_filter in self._filters])

    def _on_subscribe(
        self, _client: Any, _data: Any, _id: int, reasons: list["ReasonCode"], _: Any
    ) -> None:
        self._subscribed, self.problem = True, None
        for topic_filter, reason in zip(self._filters, reasons, strict=False):
            if reason.is_failure:
                self.problem = (
                    f"the broker at {self._broker.address} refused the subscription to "
                    f"{topic_filter} ({reason}); check its access rules"
                )

    def _on_disconnect(self, *_: Any) -> None:
        if self._subscribed or self.problem is None:
            self.problem = f"the connection to the broker at {self._broker.address} was lost"
        self._subscribed = False

    def _on_message(self, _client: Any, _data: Any, message: "MQTTMessage") -> None:
        # A retained message is of unknown age, and an empty one only deletes a retained one.
        if message.payload and not message.retain:
            self._messages.append((message.topic, bytes(message.payload)))
