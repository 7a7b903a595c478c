"""Throwaway plugins whose verdict is known: the score of each fault is a channel's value.

The source reads its orders from a file before each block, so a test can steer a running agent.
"""

import itertools
import time
from pathlib import Path

import msgspec
import numpy as np

from fluxwatch.api import (
    Block,
    Classifier,
    Contract,
    Evidence,
    Extractor,
    Factory,
    Image,
    LaneBaseline,
    Learner,
    LinkReport,
    Settings,
    Sink,
    Source,
    Watcher,
    Window,
    hookimpl,
)

RATE_HZ = 100
HOP = 10
CONTRACT = Contract("toy", 1, (2,))
# Orders that set i_d, which scores overheating, and i_q, which scores a short.
CURRENTS = {"hot": (1, 0), "short": (0, 1), "poison": (7, 0), "nan": (np.nan, 0)}
CURRENTS |= {"hang extractor": (-1, 0), "hang classifier": (0, -1)}


def block(motor, start, length=HOP, currents=(0, 0)):
    values = dict(zip(("i_d", "i_q"), currents, strict=True)) | {"u_d": 0, "u_q": 9, "speed": 99}
    channels = {name: np.full(length, float(value)) for name, value in values.items()}
    return Block(motor, (start + np.arange(length)) / RATE_HZ, channels)


class SourceSettings(Settings):
    name: str
    orders: str
    speed: float = 10.0
    """Times real time. With 0 the source is not live, and runs as fast as it is read."""
    wildcard: bool = False


class ToySource(Source):
    def __init__(self, settings):
        self.settings = settings
        self.motors = () if settings.wildcard else (settings.name,)
        self.live = settings.speed > 0

    def read(self, stop):
        name, speed = self.settings.name, self.settings.speed
        for hop in itertools.count():
            if stop.wait(HOP / RATE_HZ / speed if speed else 0):
                return
            order = Path(self.settings.orders).read_text()
            if order == "raise":
                raise RuntimeError("the toy broke")
            if order == "hang":
                time.sleep(3600)
            if order == "toggle":
                order = ("hot", "healthy")[hop // 5 % 2]
            if order == "crowd":
                yield from (block(motor, hop * HOP) for motor in ("a/b", *"0123456789"))
            elif order == "unplugged":
                yield LinkReport(problem="the cable is out")
            elif order == "nonsense":
                yield "not a block"
            else:
                yield block(name, hop * HOP, HOP, CURRENTS.get(order, (0, 0)))


class ToyLearner(Learner):
    running_s = 0.0
    hot = False

    def feed(self, block):
        self.running_s += len(block) / RATE_HZ
        self.hot |= block.channels["i_d"].max() == 1

    def finish(self):
        return LaneBaseline({"nonce": time.time()}, warnings=["it ran hot"] * int(self.hot))


class ToyWatcher(Watcher):
    def __init__(self, delay_s):
        self.delay_s = delay_s
        self.count = 0

    def feed(self, block):
        time.sleep(self.delay_s * len(block) / RATE_HZ)
        currents = np.column_stack([block.channels["i_d"], block.channels["i_q"]])
        if currents.max() > 1:
            raise ZeroDivisionError("poisoned")
        if currents[:, 0].min() < 0:
            time.sleep(3600)
        ends = range(HOP - 1 - self.count % HOP, len(block), HOP)
        self.count += len(block)
        evidence = {"overheating": Evidence("=hot [red]", 30.0, "K", {"ratio": np.float64(1.2)})}
        return [
            Window(float(block.t[end]), 0.1, 0.1, currents[end].astype(np.float32), evidence)
            for end in ends
        ]

    def images(self):
        return [Image("toy", np.eye(2), "", np.arange(2.0), "x", np.arange(2.0), "y")]


class ExtractorSettings(Settings):
    delay: float = 0.0
    """Seconds of work for each second of signal."""


class ToyExtractor(Extractor):
    contract = CONTRACT

    def __init__(self, settings):
        self.settings = settings

    def learner(self, facts, extend):
        return ToyLearner()

    def watcher(self, baseline):
        return ToyWatcher(self.settings.delay)


class ClassifierSettings(Settings):
    model: str = "toy-1"


class ToyClassifier(Classifier):
    contract = CONTRACT
    labels = ("overheating", "inter_turn_short")

    def __init__(self, settings):
        self.model = settings.model

    def classify(self, features):
        if features.min() < 0:
            time.sleep(3600)
        return features


class SinkSettings(Settings):
    path: str


class FileSink(Sink):
    """Appends JSON lines. It fails for as long as the file's folder is missing."""

    def __init__(self, settings):
        self.path = Path(settings.path)

    def send(self, event):
        with self.path.open("ab") as file:
            file.write(msgspec.json.encode(event) + b"\n")


def _offer(plugin, settings):
    return [Factory("toy", "for tests", settings, lambda table, _: plugin(table))]


@hookimpl
def fluxwatch_sources():
    return _offer(ToySource, SourceSettings)


@hookimpl
def fluxwatch_extractors():
    return _offer(ToyExtractor, ExtractorSettings)


@hookimpl
def fluxwatch_classifiers():
    return _offer(ToyClassifier, ClassifierSettings)


@hookimpl
def fluxwatch_sinks():
    return _offer(FileSink, SinkSettings)
