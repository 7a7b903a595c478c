"""The bounded queues between the sources' threads and the pipeline, one for each motor."""

import threading
import time
from collections import deque
from dataclasses import dataclass, field, replace

import numpy as np

from fluxwatch.config import Limits
from fluxwatch.errors import InputError
from fluxwatch.names import check_name
from fluxwatch.service.link import Meter
from fluxwatch.signals import Block

TURN_S = 1.0
"""The most signal that one motor gets through before the others have their turn."""
_MIN_TURN_SAMPLES = 10
_MAX_TURN_BLOCKS = 1000
_ARRAY_OVERHEAD_BYTES = 160


@dataclass(slots=True, eq=False)
class Channel:
    """One motor's way in."""

    motor: str
    source: str
    meter: Meter = field(default_factory=Meter)
    blocks: deque[tuple[float, Block]] = field(default_factory=deque)
    """Each with the time of its arrival, on the monotonic clock."""
    taken_arrival: float = 0.0
    """Of the first block in the latest turn."""
    size_bytes: int = 0
    broken: bool = False
    """The next block does not follow on from the last."""


class Inbox:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.wake = threading.Event()
        """Set whenever the pipeline has something to do."""
        self._room = threading.Condition()
        self._channels: dict[str, Channel] = {}
        self._ready: dict[Channel, None] = {}
        self._size_bytes = 0

    def channel(self, motor: str, source: str) -> Channel:
        """The motor's channel, opened if it is new. Raises `InputError` if it may not be."""
        with self._room:
            channel = self._channels.get(motor)
            if channel is None:
                check_name("motor", motor)
                if len(self._channels) >= self.limits.motors:
                    raise InputError(
                        f"the motor {motor!r} is not watched: the limit of {self.limits.motors} "
                        "motors is reached; raise limits.motors, or `agent forget` one"
                    )
                channel = self._channels[motor] = Channel(motor, source)
            if channel.source != source:
                raise InputError(
                    f'the motor {motor!r} already comes from "{channel.source}"; rename one of them'
                )
            return channel

    def channels(self) -> list[Channel]:
        with self._room:
            return list(self._channels.values())

    def close(self, motor: str) -> None:
        with self._room:
            if channel := self._channels.pop(motor, None):
                self._drop(channel)

    def put(self, channel: Channel, block: Block) -> None:
        """For live data. If the pipeline is too far behind, a motor's whole backlog goes."""
        with self._room:
            now = time.monotonic()
            if channel.blocks and now - channel.blocks[0][0] > self.limits.backlog_seconds:
                self._drop(channel)
            while self._ready and self._size_bytes > self.limits.backlog_megabytes * 1e6:
                self._drop(max(self._ready, key=lambda ready: ready.size_bytes))
            self._append(channel, block, now)

    def put_when_free(self, channel: Channel, block: Block, stop: threading.Event) -> None:
        """For data that can wait. Nothing is dropped."""
        with self._room:
            while len(channel.blocks) > 1 and self.holds_a_turn(channel) and not stop.is_set():
                self._room.wait(0.2)
            # Such a channel is no candidate for dropping, so it counts for nothing.
            self._append(channel, block, time.monotonic(), weighed=False)

    def ready(self) -> list[Channel]:
        with self._room:
            return list(self._ready)

    def holds_a_turn(self, channel: Channel) -> bool:
        with self._room:
            blocks = channel.blocks
            if not blocks:
                return False
            span_s = blocks[-1][1].t[-1] - blocks[0][1].t[0]
            return len(blocks) > _MAX_TURN_BLOCKS or not 0 <= span_s < TURN_S

    def take(self, channel: Channel) -> Block | None:
        """Up to a turn of unbroken signal, joined: each call to a monitor has a fixed cost."""
        with self._room:
            parts = self._pop_turn(channel)
            if not channel.blocks:
                self._ready.pop(channel, None)
            broken, channel.broken = channel.broken and bool(parts), channel.broken and not parts
            self._room.notify_all()
        if not parts:
            return None
        return replace(Block.joined(parts), gap=True) if broken else Block.joined(parts)

    def _append(self, channel: Channel, block: Block, now: float, *, weighed: bool = True) -> None:
        if self._channels.get(channel.motor) is not channel:
            return
        channel.blocks.append((now, block))
        if weighed:
            self._weigh(channel, _size_bytes(block))
        self._ready[channel] = None
        self.wake.set()

    def _pop_turn(self, channel: Channel) -> list[Block]:
        parts: list[Block] = []
        while channel.blocks:
            arrival, block = channel.blocks[0]
            if parts and not (_follows(parts[-1], block) and block.t[-1] - parts[0].t[0] < TURN_S):
                break
            channel.blocks.popleft()
            if not parts:
                channel.taken_arrival = arrival
            freed = _size_bytes(block)
            if not parts and block.t[-1] - block.t[0] > TURN_S and len(block) > _MIN_TURN_SAMPLES:
                cut = max(int(np.argmax(block.t > block.t[0] + TURN_S)), _MIN_TURN_SAMPLES)
                block, rest = block.part(0, cut), block.part(cut)
                channel.blocks.appendleft((arrival, rest))
                freed -= _size_bytes(rest)
            self._weigh(channel, -min(freed, channel.size_bytes))
            parts.append(block)
        return parts

    def _drop(self, channel: Channel) -> None:
        channel.meter.dropped_samples += sum(len(block) for _, block in channel.blocks)
        channel.blocks.clear()
        channel.broken = True
        self._weigh(channel, -channel.size_bytes)
        self._ready.pop(channel, None)

    def _weigh(self, channel: Channel, change_bytes: int) -> None:
        channel.size_bytes += change_bytes
        self._size_bytes += change_bytes


def _size_bytes(block: Block) -> int:
    return (block.t.nbytes + _ARRAY_OVERHEAD_BYTES) * (len(block.channels) + 1)


def _follows(earlier: Block, block: Block) -> bool:
    same_channels = block.channels.keys() == earlier.channels.keys()
    return not block.gap and same_channels and bool(block.t[0] > earlier.t[-1])
