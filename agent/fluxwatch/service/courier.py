"""Runs one sink on a thread of its own: its events in order, the newest status, and retries."""

import contextlib
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import Future

from fluxwatch.messages import Status
from fluxwatch.service.failures import Backoff, describe
from fluxwatch.service.health import Finding
from fluxwatch.service.plan import Slot
from fluxwatch.sink import DeliveryError, Sink
from fluxwatch.store.outbox import Entry, Outbox, VolatileOutbox

_POLL_S = 0.5
_STUCK_S = 30.0
_RECOVERED_AFTER_S = 5.0
_LONGEST_REFUSAL_WAIT_S = 10.0


class Courier:
    """One event of a stream is under way at a time, so a refusal can never reorder them."""

    def __init__(self, slot: Slot[Sink], outbox: Outbox | VolatileOutbox) -> None:
        self.slot = slot
        self.outbox = outbox
        self._failure: str | None = None
        self._obstacle: str | None = None
        self._refusals: dict[str, str] = {}
        self._backoffs: dict[str, Backoff] = defaultdict(lambda: Backoff(_LONGEST_REFUSAL_WAIT_S))
        self._under_way: dict[str, tuple[Entry, Future[None]]] = {}
        self._statuses: dict[str, Status] = {}
        self._fresh: set[str] = set()
        self._alive_at = time.monotonic()
        self._wake = threading.Event()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._work, name=slot.label, daemon=True)

    @property
    def problem(self) -> str | None:
        if time.monotonic() - self._alive_at > _STUCK_S and not self._failure:
            return f"it has not answered for over {_STUCK_S:.0f} s"
        refusals = self._refusals.copy()
        if self._failure or not refusals:
            return self._failure or self._obstacle
        return refusals[max(refusals)]  # a motor's alerts matter more than the health stream

    @property
    def busy(self) -> bool:
        return bool(len(self.outbox) or self._fresh)

    def findings(self) -> Iterator[Finding]:
        if problem := self.problem:
            yield Finding("sink", self.slot.label, problem)

    def start(self) -> None:
        self._thread.start()

    def notify(self, statuses: Iterable[Status] = ()) -> None:
        """There may be new events, and these statuses are the newest."""
        for status in statuses:
            self._statuses[status.motor] = status
            self._fresh.add(status.motor)
        self._wake.set()

    def forget(self, motor: str) -> None:
        self._statuses.pop(motor, None)

    def stop(self) -> None:
        self._stop.set()
        self._wake.set()

    def join(self, deadline: float) -> None:
        self._thread.join(max(0.0, deadline - time.monotonic()))

    def _work(self) -> None:
        backoff = Backoff()
        while True:
            try:
                self._serve(self.slot.get())
                return
            except (Exception, SystemExit) as error:
                self._failure = describe(error)
            if self._stop.wait(backoff.fail()):
                return

    def _serve(self, sink: Sink) -> None:
        self._under_way.clear()
        self._fresh.update(self._statuses.copy())
        try:
            sink.open()
            opened_at, polled_at = time.monotonic(), 0.0
            while True:
                self._wake.clear()
                self._alive_at, stopping = time.monotonic(), self._stop.is_set()
                self._deliver(sink)
                self._update(sink)
                if stopping or self._alive_at - polled_at >= _POLL_S:
                    polled_at, obstacle = self._alive_at, sink.poll()
                    self._obstacle = str(obstacle) if obstacle else None
                if self._alive_at - opened_at > _RECOVERED_AFTER_S:
                    self._failure = None
                if stopping:
                    return
                self._wake.wait(_POLL_S)
        finally:
            with contextlib.suppress(Exception):
                sink.close()

    def _update(self, sink: Sink) -> None:
        for _ in range(len(self._fresh)):
            if status := self._statuses.get(self._fresh.pop()):
                sink.update(status)

    def _deliver(self, sink: Sink) -> None:
        for stream in self.outbox.streams():
            try:
                self._advance(sink, stream)
            except DeliveryError as error:
                self._refusals[stream] = str(error)
                self._backoffs[stream].fail()

    def _advance(self, sink: Sink, stream: str) -> None:
        if stream in self._under_way:
            if not self._under_way[stream][1].done():
                return
            entry, confirmation = self._under_way.pop(stream)
            confirmation.result()
            self._confirm(stream, entry)
        if not self._backoffs[stream].over or not (head := self.outbox.head(stream)):
            return
        if (promise := sink.send(head.event)) is None:
            self._confirm(stream, head)
            self._wake.set()
        else:
            self._under_way[stream] = (head, promise)
            promise.add_done_callback(lambda _: self._wake.set())

    def _confirm(self, stream: str, entry: Entry) -> None:
        self.outbox.confirm(entry)
        self._refusals.pop(stream, None)
