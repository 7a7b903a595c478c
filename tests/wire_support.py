"""What the tests of the serial, mqtt and modbus sources share."""

import contextlib
import json
import threading

import numpy as np

from fluxwatch.api import Block, BrokerSettings, ColumnMap, LinkReport
from fluxwatch_plugins.sources.mqtt.fleet import Fleet
from fluxwatch_plugins.sources.mqtt.topics import Topics
from fluxwatch_plugins.sources.wire.stream import DriveStream

BROKER = BrokerSettings(url="mqtt://127.0.0.1")


def drive(seconds=1.0, rate=1000.0, seed=0, motor="motor"):
    """Smooth, noisy signals of about a small servo's size."""
    t = np.arange(round(seconds * rate)) / rate
    noise = np.random.default_rng(seed).normal(size=(5, len(t)))
    swing = np.sin(3 * t)
    channels = {
        "i_d": 0.01 * noise[0],
        "i_q": 3 + swing + 0.01 * noise[1],
        "u_d": -2 - swing + 0.02 * noise[2],
        "u_q": 20 + 5 * swing + 0.02 * noise[3],
        "speed": 100 + 20 * swing + 0.1 * noise[4],
        "theta": (400 * t - 80 / 3 * np.cos(3 * t) + np.pi) % (2 * np.pi) - np.pi,
    }
    return Block(motor, t, channels)


def parts(block, size):
    return [block.part(start, start + size) for start in range(0, len(block), size)]


class Received:
    """What a source has yielded."""

    def __init__(self, items=()):
        self.items = list(items)

    def of(self, motor):
        return Received(item for item in list(self.items) if item.motor == motor)

    @property
    def blocks(self):
        return [item for item in list(self.items) if isinstance(item, Block)]

    @property
    def reports(self):
        return [item for item in list(self.items) if isinstance(item, LinkReport)]

    @property
    def samples(self):
        return sum(map(len, self.blocks))

    @property
    def gaps(self):
        return sum(block.gap for block in self.blocks)

    @property
    def damaged(self):
        return sum(report.damaged for report in self.reports)

    @property
    def lost(self):
        return sum(report.lost_samples for report in self.reports)

    @property
    def problem(self):
        return (self.reports and self.reports[-1].problem) or ""

    def __getitem__(self, name):
        return np.concatenate([b.t if name == "t" else b.channels[name] for b in self.blocks])


def decode(data, format="auto", columns=(), rate=None, chunk=4096, chunk_s=0.1):
    """Feed `data` as a serial port would, with `chunk` bytes every `chunk_s` seconds."""
    stream = DriveStream("motor", format, ColumnMap.parse(columns), rate)
    received = Received()
    for number, start in enumerate(range(0, len(data), chunk)):
        received.items += stream.feed(data[start : start + chunk], number * chunk_s)
    received.items += stream.feed(b"", 1e6)
    return received


def receive(messages, columns=(), rate=None, topic="+", max_topics=10):
    """Messages are payloads, JSON values or (topic, payload), and come 50 ms apart."""
    fleet = Fleet(Topics(topic, None, BROKER), ColumnMap.parse(columns), rate, max_topics)
    received = Received()
    for number, message in enumerate(messages):
        topic, payload = message if isinstance(message, tuple) else ("pump", message)
        payload = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        received.items += fleet.receive(topic, payload, number / 20)
        received.items += fleet.flush(number / 20)
    received.items += fleet.flush(1e6)
    return received


@contextlib.contextmanager
def reading(source):
    """Read `source` on a thread, as the agent does."""
    received, stop, errors = Received(), threading.Event(), []

    def read():
        try:
            for item in source.read(stop):
                received.items.append(item)
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=read, daemon=True)
    thread.start()
    try:
        yield received
    finally:
        stop.set()
        thread.join(30)
        if errors:
            raise errors[0]
    assert not thread.is_alive()
