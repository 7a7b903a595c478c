import itertools
import threading
from collections.abc import Iterator

import numpy as np

from fluxwatch.api import Block, Settings, Source

RATE_HZ = 1000


class BenchSettings(Settings, frozen=True):
    name: str = "bench"
    worn_at_seconds: float = 20.0


class Bench(Source):
    """A made-up drive whose current ripple triples when its coupling wears."""

    live = False  # it can wait for the agent, which a real drive cannot
    simulated = True

    def __init__(self, settings: BenchSettings) -> None:
        self.motors = (settings.name,)
        self._settings = settings

    def read(self, stop: threading.Event) -> Iterator[Block]:
        noise = np.random.default_rng(0)
        for second in itertools.count():
            if stop.is_set():
                return
            t = second + np.arange(RATE_HZ) / RATE_HZ
            ripple_a = 0.1 if second < self._settings.worn_at_seconds else 0.3
            i_q = 4 + ripple_a * np.sin(2 * np.pi * 25 * t)
            true = {"i_d": 0, "i_q": i_q, "u_d": -2 * i_q, "u_q": 60 + i_q, "rpm": 1500}
            channels = {name: noise.normal(value, 0.01, RATE_HZ) for name, value in true.items()}
            yield Block(self._settings.name, t, channels)
