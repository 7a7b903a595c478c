"""Where a stand-in drive's frames, lines and messages go."""

import contextlib
import secrets
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from fluxwatch.api import BrokerSettings, InputError, explain_connection_failure, make_client
from fluxwatch_sim.wire.pty import Pty

if TYPE_CHECKING:
    from paho.mqtt.client import MQTTMessageInfo

_POLL_S = 0.02
_BROKER_PATIENCE_S = 10.0


class Output(Protocol):
    is_stream: bool
    """It carries bytes, and not whole messages."""

    def describe(self) -> str: ...

    def plug(self, plugged: bool) -> None: ...

    def send(self, motor: str, units: list[bytes]) -> None: ...

    def wait_until_ready(self) -> None:
        """Without a clock to set the pace, the other end does."""

    def close(self) -> None: ...


class Ports:
    """A pseudo-terminal for each motor."""

    is_stream = True

    def __init__(self, links: dict[str, Path]) -> None:
        self._ports: dict[str, Pty] = {}
        try:
            for motor, link in links.items():
                self._ports[motor] = Pty(link)
        except InputError:
            self.close()
            raise

    def describe(self) -> str:
        return ", ".join(str(port.link) for port in self._ports.values())

    def plug(self, plugged: bool) -> None:
        for port in self._ports.values():
            port.plug() if plugged else port.unplug()

    def send(self, motor: str, units: list[bytes]) -> None:
        for unit in units:
            self._ports[motor].write(unit)

    def wait_until_ready(self) -> None:
        for port in self._ports.values():
            port.wait_for_reader()

    def close(self) -> None:
        self.plug(False)


class Publisher:
    """Publishes at QoS 0, so what is sampled while the broker is away is lost."""

    is_stream = False

    def __init__(self, broker: BrokerSettings) -> None:
        self._broker = broker
        self._latest: MQTTMessageInfo | None = None
        self._failure: str | None = None
        self._client = client = make_client(broker, f"firmware-sim-{secrets.token_hex(4)}")
        client.reconnect_delay_set(1, 1)
        client.on_connect = self._on_connect
        client.on_connect_fail = lambda *_: self._fail(sys.exception())
        client.loop_start()
        deadline = time.monotonic() + _BROKER_PATIENCE_S
        while not client.is_connected():
            if self._failure or time.monotonic() > deadline:
                self.close()
                raise InputError(self._failure or f"no MQTT broker answers at {broker.address}")
            time.sleep(_POLL_S)

    def describe(self) -> str:
        return f"{self._broker.motor_topic('+', 'telemetry')} at {self._broker.address}"

    def plug(self, plugged: bool) -> None:
        """The drives come and go; the gateway's connection stays."""

    def send(self, motor: str, units: list[bytes]) -> None:
        topic = self._broker.motor_topic(motor, "telemetry")
        for unit in units:
            self._latest = self._client.publish(topic, unit)

    def wait_until_ready(self) -> None:
        self._drain()
        while not self._client.is_connected():
            time.sleep(_POLL_S)

    def close(self) -> None:
        self._drain()
        self._client.disconnect()
        self._client.loop_stop()

    def _drain(self) -> None:
        if self._latest:
            with contextlib.suppress(RuntimeError):  # the connection was lost meanwhile
                self._latest.wait_for_publish(_BROKER_PATIENCE_S)

    def _on_connect(self, _client: Any, _data: Any, _flags: Any, reason: Any, _: Any) -> None:
        if reason.is_failure:
            self._fail(reason)

    def _fail(self, cause: Any) -> None:
        self._failure = explain_connection_failure(self._broker, cause)
