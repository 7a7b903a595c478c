"""One supervised connection to the broker, whose publishes are confirmed through futures."""

import contextlib
import secrets
import socket
import sys
import threading
import time
from concurrent.futures import Future
from typing import Any

from fluxwatch.api import BrokerSettings, DeliveryError, explain_connection_failure, make_client

_LONGEST_UNANSWERED_S = 30.0
_RECONNECTS_QUIETLY_S = 3.0
_MAX_BRIEF_SESSIONS = 3
_NOT_AUTHORIZED = 135


class Connection:
    """Keeps `availability` retained as `online`, with `offline` as the will."""

    def __init__(self, broker: BrokerSettings, availability: str) -> None:
        self.session = 0
        """Counts the times that the broker has accepted this client."""
        self.connected = False
        self._broker = broker
        self._availability = availability
        self._failure: str | None = None
        self._changed_at = self._connected_at = time.monotonic()
        self._brief_sessions = 0
        self._acknowledgements: dict[int, Future[Any]] = {}
        self._network_thread: threading.Thread | None = None
        self._announced = 0
        self._online: Future[None] | None = None
        self._refused = False
        self._tried = threading.Event()
        # A fresh id: with a fixed one, two agents of the same name would throw each other out.
        self._client = client = make_client(broker, f"fluxwatch-{secrets.token_hex(6)}")
        client.will_set(availability, "offline", qos=1, retain=True)
        client.on_pre_connect = self._on_pre_connect
        client.on_socket_open = self._on_socket_open
        client.on_connect = self._on_connect
        client.on_connect_fail = self._on_connect_fail
        client.on_disconnect = self._on_disconnect
        client.on_publish = self._on_publish
        client.on_message = self._on_message

    def start(self) -> None:
        """Returns once the first try has an outcome, so that even a short run is published."""
        self._client.loop_start()
        self._tried.wait(_RECONNECTS_QUIETLY_S)

    def publish(self, topic: str, payload: bytes | str, *, retain: bool = False) -> Future[None]:
        """At QoS 1. While the broker is away, paho keeps the message until it is back."""
        from paho.mqtt.enums import MQTTErrorCode

        if self.connected and not self._acknowledgements:
            self._changed_at = time.monotonic()
        info = self._client.publish(topic, payload, qos=1, retain=retain)
        if info.rc == MQTTErrorCode.MQTT_ERR_QUEUE_SIZE:
            raise DeliveryError("too many messages are waiting for the broker")
        outcome: Future[None] = Future()

        def settle(acknowledgement: Future[Any]) -> None:
            del self._acknowledgements[info.mid]
            if (reason := acknowledgement.result()).is_failure:
                hint = "; check its access list" * (reason.value == _NOT_AUTHORIZED)
                broker = f"the broker at {self._broker.address}"
                outcome.set_exception(DeliveryError(f"{broker} refused {topic} ({reason}){hint}"))
            else:
                outcome.set_result(None)

        self._acknowledgement(info.mid).add_done_callback(settle)
        return outcome

    def supervise(self) -> str | None:
        """Say why the broker is away. Raises if this connection is beyond repair."""
        if self._network_thread and not self._network_thread.is_alive():
            raise ConnectionError("the MQTT network thread died, and is being replaced")
        if self._brief_sessions >= _MAX_BRIEF_SESSIONS:
            raise ConnectionError(
                f"the broker at {self._broker.address} keeps dropping the connection, as some do "
                "for a topic that their access list denies"
            )
        waited_s = time.monotonic() - self._changed_at
        if not self.connected:
            silent = f"the broker at {self._broker.address} does not answer"
            return self._failure or (silent if waited_s > _RECONNECTS_QUIETLY_S else None)
        if self._acknowledgements and waited_s > _LONGEST_UNANSWERED_S:
            raise ConnectionError(f"the broker at {self._broker.address} acknowledges nothing")
        refusal = self._online.exception() if self._online and self._online.done() else None
        return str(refusal) if refusal else None

    def announce(self) -> None:
        if self.connected and self._announced != self.session:
            self._announced = self.session
            self._online = self.publish(self._availability, "online", retain=True)

    def close(self) -> None:
        self._client.on_message = None
        if self.connected and self._network_thread and self._network_thread.is_alive():
            # A clean disconnect sends no will.
            with contextlib.suppress(TimeoutError, DeliveryError):
                self.publish(self._availability, "offline", retain=True).result(0.5)
        self._client.disconnect()
        self._client.loop_stop()
        if left_open := self._client.socket():  # by a network thread that died
            left_open.close()

    def _acknowledgement(self, mid: int) -> Future[Any]:
        # The acknowledgement may come before `publish` has returned; `setdefault` is atomic.
        return self._acknowledgements.setdefault(mid, Future())

    def _on_pre_connect(self, *_: object) -> None:
        self._network_thread = threading.current_thread()

    def _on_socket_open(self, _client: object, _data: object, opened: Any) -> None:
        opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._refused = False

    def _on_connect(
        self, client: Any, _data: object, _flags: object, reason: Any, _: object
    ) -> None:
        if reason.is_failure:
            self._failure, self._refused = explain_connection_failure(self._broker, reason), True
            return
        self._failure, self._changed_at = None, time.monotonic()
        self._connected_at = self._changed_at
        self.session += 1
        self.connected = True
        self._tried.set()
        client.subscribe(self._availability)

    def _on_connect_fail(self, *_: object) -> None:
        self._failure = explain_connection_failure(self._broker, sys.exception())
        self._tried.set()

    def _on_disconnect(self, *_: object) -> None:
        if self.connected:
            self.connected, self._changed_at = False, time.monotonic()
            brief = self._changed_at - self._connected_at < _RECONNECTS_QUIETLY_S
            self._brief_sessions = self._brief_sessions + 1 if brief else 0
        elif not self._refused:
            check = "cert_file" if self._broker.uses_tls else "whether it needs mqtts://"
            self._failure = (
                f"the broker at {self._broker.address} closed the connection without an answer; "
                f"check the port, the protocol and {check}"
            )
        self._tried.set()

    def _on_publish(self, _client: object, _data: object, mid: int, reason: Any, _: object) -> None:
        self._changed_at = time.monotonic()
        self._acknowledgement(mid).set_result(reason)

    def _on_message(self, _client: object, _data: object, message: Any) -> None:
        # After a power cut, the dead connection's will can come after this one's `online`.
        if message.payload == b"offline" and not message.retain:
            self._announced = 0
