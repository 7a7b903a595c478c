"""A real Mosquitto on a free loopback port, for tests and benchmarks."""

import getpass
import json
import os
import shutil
import socket
import subprocess
import threading
import time

from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties


def wait_until(condition, timeout=60):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout} s: {condition}"
        time.sleep(0.02)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Subscription:
    """Collects `messages`. Its session outlives a broker restart, so QoS 1 misses nothing."""

    def __init__(self, port, topic_filter, client_id):
        self.messages = []
        subscribed = threading.Event()
        session = Properties(PacketTypes.CONNECT)
        session.SessionExpiryInterval = 86400
        self._client = client = Client(CallbackAPIVersion.VERSION2, client_id, protocol=MQTTv5)
        client.on_connect = lambda *_: client.subscribe(topic_filter, qos=1)
        client.on_subscribe = lambda *_: subscribed.set()
        client.on_message = lambda _client, _data, message: self.messages.append(message)
        client.reconnect_delay_set(1, 1)
        client.connect("127.0.0.1", port, clean_start=False, properties=session)
        client.loop_start()
        assert subscribed.wait(30)

    def json(self):
        """The payloads so far, decoded."""
        return [json.loads(message.payload) for message in list(self.messages) if message.payload]

    def wait_for(self, condition=lambda payload: True, timeout=60):
        """The first JSON payload that meets `condition`."""
        return wait_until(lambda: next(filter(condition, self.json()), None), timeout)

    def close(self):
        self._client.disconnect()
        self._client.loop_stop()


class Broker:
    """`port` is open to anyone. `extra_config` may add further listeners before a `start`."""

    def __init__(self, folder):
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.extra_config = ""
        self.folder = folder
        self._process = None
        self._subscriptions = []

    def start(self):
        config = self.folder / "mosquitto.conf"
        config.write_text(
            f"user {getpass.getuser()}\nper_listener_settings true\nmax_queued_messages 999999\n"
            f"persistence true\npersistence_location {self.folder}/\n"
            f"listener {self.port} 127.0.0.1\nallow_anonymous true\n{self.extra_config}\n"
        )
        program = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin:/usr/local/sbin")
        assert program, "Mosquitto is not installed; `make test` installs it"
        with (self.folder / "mosquitto.log").open("a") as log:
            self._process = subprocess.Popen([program, "-c", config], stdout=log, stderr=log)
        wait_until(self._listening)

    def _listening(self):
        assert self._process.poll() is None, (self.folder / "mosquitto.log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        if self._process:
            self._process.terminate()
            self._process.wait()
            self._process = None

    def subscribe(self, topic_filter):
        client_id = f"subscriber-{len(self._subscriptions)}"
        self._subscriptions.append(Subscription(self.port, topic_filter, client_id))
        return self._subscriptions[-1]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        for subscription in self._subscriptions:
            subscription.close()
        self.stop()
