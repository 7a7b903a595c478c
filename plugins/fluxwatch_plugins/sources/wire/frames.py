"""From binary frames to blocks: their counters give the time, the gaps and the order."""

import numpy as np

from fluxwatch.api import (
    FRAME_COUNTER_RANGE,
    Block,
    ColumnMap,
    FrameReader,
    InputError,
    WireFrame,
)
from fluxwatch_plugins.sources.wire.channels import Resolver
from fluxwatch_plugins.sources.wire.order import Behind, MessageOrder
from fluxwatch_plugins.sources.wire.tally import Tally

# A counter that leaps further ahead was reset near its wrap; it did not lose that many samples.
_LONGEST_LOSS_S = 3600.0


class FrameSequence:
    """One motor's frames."""

    def __init__(self, motor: str, columns: ColumnMap, tally: Tally) -> None:
        self._motor = motor
        self._resolver = Resolver(columns)
        self._is_mapped = bool(columns.entries)
        self._tally = tally
        self._order = MessageOrder()
        self._shape: tuple[float, tuple[str, ...]] | None = None
        self._next = 0  # the number of the sample that is due; unlike the counter it never wraps
        self._gap = False

    def add(self, frame: WireFrame) -> list[Block]:
        shape = frame.rate_hz, tuple(frame.channels)
        try:
            columns = self._resolver.resolve(shape[1])
        except InputError as error:
            self._tally.drop(str(error))
            return []
        if shape != self._shape:
            self._gap = self._shape is not None
            self._shape, self._next = shape, frame.counter
        elif not self._follow(frame):
            return []
        self._order.accept(frame.crc)
        t = np.arange(self._next, self._next + frame.samples, dtype=np.float64)
        t /= frame.rate_hz
        channels = frame.channels
        if self._is_mapped:
            values = list(channels.values())
            channels = {name: at.convert(values[at.index]) for name, at in columns.items()}
            channels.pop("t", None)
        block = Block(self._motor, t, channels, self._gap)
        self._next += frame.samples
        self._gap = False
        return [block]

    def _follow(self, frame: WireFrame) -> bool:
        """Move on to the frame's counter. False if the frame is to be left out."""
        half = FRAME_COUNTER_RANGE // 2
        ahead = (frame.counter - self._next + half) % FRAME_COUNTER_RANGE - half
        if ahead == 0:
            return True
        if 0 < ahead < _LONGEST_LOSS_S * frame.rate_hz:
            self._tally.lost_samples += ahead
            self._next += ahead
            self._gap = True
            return True
        behind = self._order.classify(frame.crc)
        self._gap |= behind is not Behind.REPEAT
        if behind is Behind.RESTART:
            self._next = frame.counter
        return behind is Behind.RESTART


class FrameDecoder:
    """One motor's frames in a byte stream."""

    def __init__(self, motor: str, columns: ColumnMap, tally: Tally) -> None:
        self._tally = tally
        self._reader = FrameReader()
        self._sequence = FrameSequence(motor, columns, tally)

    def feed(self, data: bytes, now: float) -> list[Block]:
        frames = self._reader.feed(data)
        self._tally.damaged += self._reader.damaged
        self._reader.damaged = 0
        if self._reader.problem:
            self._tally.reason = self._reader.problem
        return [block for frame in frames for block in self._sequence.add(frame)]

    def interrupt(self) -> None:
        self._reader = FrameReader()
