"""Runs one source on a thread of its own, and starts it again when it fails."""

import threading
import time
from collections.abc import Iterator

import numpy as np

from fluxwatch.errors import InputError
from fluxwatch.service.failures import Backoff, describe
from fluxwatch.service.health import Finding
from fluxwatch.service.inbox import Channel, Inbox
from fluxwatch.service.link import Meter, why_silent
from fluxwatch.service.plan import Slot
from fluxwatch.signals import Block
from fluxwatch.source import LinkReport, Source

_REFUSAL_STANDS_S = 60.0
_SLOW_START_S = 60.0


class Feeder:
    def __init__(self, slot: Slot[Source], inbox: Inbox) -> None:
        self.slot = slot
        self.meter = Meter()
        self.failure: str | None = None
        self.ended = False
        self.bad_input: InputError | None = None
        """What ended a source that is not live. Reading it again would only repeat its data."""
        self._inbox = inbox
        self._refusal = (0.0, "")
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._work, name=slot.label, daemon=True)

    @property
    def live(self) -> bool:
        return self.slot.plugin is None or self.slot.plugin.live

    @property
    def starting(self) -> bool:
        """A simulator compiles first, and a file's first rows take time: that is no silence."""
        source = self.slot.plugin
        slow = source is not None and (source.simulated or not source.live)
        waited_s = time.monotonic() - self.meter.heard_at
        return slow and not self.meter.samples and waited_s < _SLOW_START_S

    def start(self) -> None:
        self._open_channels()
        self._thread.start()

    def expect(self, motor: str) -> None:
        """Watch for a motor before it sends, unless the source names its motors itself."""
        if not (self.slot.plugin and self.slot.plugin.motors):
            self._channel(motor)

    def stop(self) -> None:
        self._stop.set()

    def join(self, deadline: float) -> None:
        self._thread.join(max(0.0, deadline - time.monotonic()))

    def findings(self, *, has_motors: bool) -> Iterator[Finding]:
        label = self.slot.label
        if self.failure:
            yield Finding("source", label, self.failure)
        elif not has_motors and self.meter.silent and not self.starting:
            yield Finding("no_data", label, why_silent(self.meter))
        until, refusal = self._refusal
        if time.monotonic() < until:
            yield Finding("motor_refused", label, refusal)

    def _open_channels(self) -> None:
        for motor in self.slot.plugin.motors if self.slot.plugin else ():
            self._channel(motor)

    def _work(self) -> None:
        backoff = Backoff()
        while not self._stop.is_set():
            try:
                self._read(self.slot.get())
                break
            except (Exception, SystemExit) as error:
                self.failure = self.meter.problem = describe(error)
                if isinstance(error, InputError) and not self.live:
                    self.bad_input = error
                    break
            self._stop.wait(backoff.fail())
        self.meter.problem = self.meter.problem or "the source has no more data"
        self.ended = True
        self._inbox.wake.set()

    def _read(self, source: Source) -> None:
        self._open_channels()
        unbroken: set[Channel] = set()
        for item in source.read(self._stop):
            if self._stop.is_set():
                return
            if isinstance(item, LinkReport):
                self._report(item)
            elif len(block := _checked(item)) and (channel := self._channel(block.motor)):
                if channel not in unbroken:
                    unbroken.add(channel)
                    block = Block(block.motor, block.t, block.channels, gap=True)
                self.failure = None
                self.meter.samples += len(block)
                self.meter.hear()
                channel.meter.count(block)
                if source.live:
                    self._inbox.put(channel, block)
                else:
                    self._inbox.put_when_free(channel, block, self._stop)

    def _report(self, report: LinkReport) -> None:
        if report.motor is None:
            self.meter.report(report)
        elif channel := self._channel(report.motor):  # a refused motor's news is nobody else's
            channel.meter.report(report)

    def _channel(self, motor: str) -> Channel | None:
        try:
            return self._inbox.channel(motor, self.slot.label)
        except InputError as error:
            self._refusal = (time.monotonic() + _REFUSAL_STANDS_S, str(error))
            return None


def _checked(item: object) -> Block:
    if not isinstance(item, Block):
        raise TypeError(f"it gave a {type(item).__name__}, not a Block or a LinkReport")
    for values in (item.t, *item.channels.values()):
        if not isinstance(values, np.ndarray) or values.shape != (len(item.t),):
            raise TypeError("it gave a Block whose channels are not arrays as long as its t")
        if values.dtype.kind not in "fiu":
            raise TypeError("it gave a Block of something other than real numbers")
    return item
