"""Reads sources for a while, outside the daemon: for `agent check` and `agent record`."""

import logging
import math
import queue
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from fluxwatch.errors import InputError
from fluxwatch.names import printable
from fluxwatch.signals import Block
from fluxwatch.source import LinkReport, Source

_QUEUED_ITEMS = 64
_POLL_S = 0.1
_STRAGGLER_S = 5.0
"""How long other motors of live sources get, once one has delivered the whole duration."""

log = logging.getLogger(__name__)


@dataclass(slots=True)
class _Progress:
    signal_s: float = 0.0
    last_s: float = math.inf

    def admit(self, block: Block, duration_s: float) -> Block:
        """The part of `block` that lies within the duration."""
        steps = np.diff(block.t, prepend=block.t[0] if block.gap else self.last_s)
        elapsed = self.signal_s + np.cumsum(np.maximum(steps, 0))
        self.signal_s, self.last_s = float(elapsed[-1]), float(block.t[-1])
        return block.part(0, int(np.searchsorted(elapsed, duration_s * (1 - 1e-9))))


class Listener:
    """Iterates over the blocks of all `sources`, and keeps account of their links.

    It ends when the sources end, `stop` is set, every motor has delivered `duration_s` of signal,
    or `patience_s` has passed on the wall clock with a live source.
    """

    def __init__(
        self,
        sources: Sequence[Source],
        max_motors: int,
        duration_s: float = math.inf,
        patience_s: float = math.inf,
    ) -> None:
        self.stop = threading.Event()
        self.damaged = 0
        self.lost_samples = 0
        self.problems: dict[str | None, str] = {}
        """The newest that each motor's link reported; under None, those of whole sources."""
        self._sources = sources
        self._max_motors = max_motors
        self._duration_s = duration_s
        self._patience_s = patience_s
        self._progress = {motor: _Progress() for source in sources for motor in source.motors}
        self._heard: set[str] = set()
        self._items: queue.Queue[Block | LinkReport | Exception] = queue.Queue(_QUEUED_ITEMS)
        self._abandoned = False

    @property
    def silent_motors(self) -> list[str]:
        return [motor for motor in self._progress if motor not in self._heard]

    def no_data(self) -> InputError:
        """The error to raise if nothing arrived."""
        why = "; ".join(self.problems.values()) or "check that the drive is on and sends"
        damaged = f" ({self.damaged} damaged frames or lines)" if self.damaged else ""
        return InputError(f"no samples arrived{damaged}: {why}")

    @contextmanager
    def stopping_on_signals(self) -> Iterator[None]:
        """Let Ctrl-C and SIGTERM end the iteration in good order, after what has arrived."""
        numbers = (signal.SIGINT, signal.SIGTERM)
        before = {number: signal.signal(number, lambda *_: self.stop.set()) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def __iter__(self) -> Iterator[Block]:
        threads = [
            threading.Thread(target=self._pump, args=[s], daemon=True) for s in self._sources
        ]
        for thread in threads:
            thread.start()
        live = any(source.live for source in self._sources)
        deadline = time.monotonic() + self._patience_s
        try:
            while any(thread.is_alive() for thread in threads) or not self._items.empty():
                if live and time.monotonic() > deadline:
                    self.stop.set()
                try:
                    item = self._items.get(timeout=_POLL_S)
                except queue.Empty:
                    continue
                if isinstance(item, Exception):
                    raise item
                if isinstance(item, LinkReport):
                    self._note(item)
                elif len(item) and (progress := self._progress_of(item.motor)):
                    if block := progress.admit(item, self._duration_s):
                        yield block
                    if progress.signal_s >= self._duration_s:
                        deadline = min(deadline, time.monotonic() + _STRAGGLER_S)
                        if all(p.signal_s >= self._duration_s for p in self._progress.values()):
                            self.stop.set()
        finally:
            self._abandoned = True
            self.stop.set()
            for thread in threads:
                thread.join()

    def _progress_of(self, motor: str) -> _Progress | None:
        if motor not in self._progress and len(self._progress) >= self._max_motors:
            self._note(LinkReport(problem=f"motors past the first {self._max_motors} are left out"))
            return None
        self._heard.add(motor)
        return self._progress.setdefault(motor, _Progress())

    def _note(self, report: LinkReport) -> None:
        self.damaged += report.damaged
        self.lost_samples += report.lost_samples
        if report.problem and report.problem != self.problems.get(report.motor):
            motor = report.motor if report.motor in self._progress else None
            self.problems[motor] = report.problem
            log.warning(printable(f"{report.motor or 'source'}: {report.problem}"))

    def _pump(self, source: Source) -> None:
        try:
            for item in source.read(self.stop):
                self._hand_over(item)
        except Exception as error:
            self._hand_over(error)

    def _hand_over(self, item: Block | LinkReport | Exception) -> None:
        while not self._abandoned:
            try:
                return self._items.put(item, timeout=_POLL_S)
            except queue.Full:
                continue
