"""Odd but legal signals, made from a healthy one."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from fluxwatch.signals import Block, FloatArray, Layout

_TINY_BLOCKS = 300
_UNIX_TIME_S = 1.9e9


def same_samples(one: Block, other: Block) -> bool:
    return np.array_equal(one.t, other.t) and all(
        np.array_equal(values, other.channels[name], equal_nan=True)
        for name, values in one.channels.items()
    )


def recut(stretches: Sequence[Block]) -> list[Block]:
    """The same samples in blocks of every size, starting with single samples."""
    random = np.random.default_rng(0)
    blocks = []
    for number, stretch in enumerate(stretches):
        cuts = {0, len(stretch), *random.integers(len(stretch), size=len(stretch) // 200 + 1)}
        cuts |= {cut + 1 for cut in list(cuts)[::3]}
        cuts |= set(range(0 if number else _TINY_BLOCKS))
        edges = sorted(int(cut) for cut in cuts if cut <= len(stretch))
        blocks += [stretch.part(start, stop) for start, stop in pairwise(edges)]
    return blocks


def oddities(healthy: Block) -> Iterator[tuple[str, list[Block]]]:
    """What a plant does to a signal, by name, as stretches that each start with a gap."""
    count, random = len(healthy), np.random.default_rng(0)
    layout = Layout.of(healthy.channels)
    index = np.arange(count)
    middle = (index > count // 4) & (index < count * 3 // 4)

    def changed(change: Callable[[FloatArray], FloatArray], *names: str) -> list[Block]:
        new = {name: change(healthy.channels[name]) for name in names or layout.required}
        return [replace(healthy, channels={**healthy.channels, **new}, gap=True)]

    def kept(starts: Sequence[int], length: int) -> list[Block]:
        return [replace(healthy.part(start, start + length), gap=True) for start in starts]

    def later(block: Block, by_s: float) -> Block:
        return replace(block, t=block.t + by_s, gap=True)

    def held(values: FloatArray) -> FloatArray:
        return np.full(count, values[0])

    yield "standstill", changed(np.zeros_like)
    yield "a stop and a start", changed(lambda values: np.where(middle, 0.0, values))
    yield "frozen signals", changed(held)
    yield "no current", changed(np.zeros_like, *layout.current_weights)
    yield "no voltage", changed(np.zeros_like, *layout.voltage_weights)
    yield "no speed", changed(np.zeros_like, layout.speed_channel)
    yield "a stuck speed", changed(held, layout.speed_channel)
    yield "a reversed speed", changed(np.negative, layout.speed_channel)
    yield "only noise", changed(lambda values: random.normal(0, values.std() + 1e-3, count))
    yield "huge spikes", changed(lambda values: np.where(random.random(count) < 2e-3, 1e6, values))

    step = max(count // 100, 6)
    yield "many gaps", kept(range(0, count, step), step - 5)
    yield "a few long gaps", kept(range(0, count, 23 * step), 17 * step)
    yield "lone samples between gaps", kept(range(0, count, step), 1)
    yield "a single sample", kept([0], 1)
    yield "a day's silence", [*kept([0], count // 2), later(healthy.part(count // 2), 86_400)]
    yield "Unix time", [later(healthy, _UNIX_TIME_S)]
    jitter_s = random.uniform(0, 0.5, count) * np.diff(healthy.t).min()
    yield "jitter", [replace(healthy, t=healthy.t + jitter_s, gap=True)]
    for name, missing in (("a temperature that drops out", middle), ("no temperature", True)):
        temperature = np.where(missing, np.nan, np.full(count, 60.0))
        channels = {**healthy.channels, "temperature": temperature}
        yield name, [replace(healthy, channels=channels, gap=True)]
