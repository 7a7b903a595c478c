"""Events on their way to one sink. Each motor's alerts form a stream, and so do health events."""

from collections import defaultdict, deque
from typing import NamedTuple

from fluxwatch.messages import Alert, Event
from fluxwatch.store.database import Database, pack

HEALTH_STREAM = ""  # no motor has this name
MAX_HEALTH_EVENTS = 10_000
_MAX_VOLATILE_EVENTS = 10_000
_FORGET_WITHIN_S = 1.0


class Entry(NamedTuple):
    stream: str
    seq: int
    event: Event

    @classmethod
    def of(cls, seq: int, event: Event) -> "Entry":
        return cls(event.motor if isinstance(event, Alert) else HEALTH_STREAM, seq, event)


class Outbox:
    """Keeps each event on disk until the sink has confirmed it."""

    def __init__(self, database: Database, sink: str) -> None:
        self._database = database
        self._sink = sink
        self._confirmed: dict[str, int] = {}
        self._unwritten: dict[str, deque[Entry]] = defaultdict(deque)
        rows = database.query(
            "SELECT stream, count(*) FROM outbox WHERE sink = ? GROUP BY stream", (sink,)
        )
        self._waiting: dict[str, int] = dict(rows)

    def __len__(self) -> int:
        with self._database.lock:
            return sum(self._waiting.values())

    def stage(self, entry: Entry) -> None:
        stream, seq, event = entry
        stage = self._database.stage
        stage("INSERT INTO outbox VALUES (?, ?, ?, ?)", (self._sink, stream, seq, pack(event)))
        self._waiting[stream] = self._waiting.get(stream, 0) + 1
        if stream == HEALTH_STREAM and self._waiting[stream] > MAX_HEALTH_EVENTS:
            self.confirm(Entry(stream, seq - MAX_HEALTH_EVENTS, event))

    def release(self, entry: Entry, *, written: bool) -> None:
        """Follows the commit. What the disk would not take is delivered from memory."""
        if not written:
            self._unwritten[entry.stream].append(entry)

    def streams(self) -> list[str]:
        with self._database.lock:
            return list(self._waiting)

    def head(self, stream: str) -> Entry | None:
        with self._database.lock:
            rows = self._database.query(
                "SELECT stream, seq, event FROM outbox WHERE sink = ? AND stream = ? AND seq > ? "
                "ORDER BY seq LIMIT 1",
                (self._sink, stream, self._confirmed.get(stream, 0)),
                Event,
            )
            if rows:
                return Entry(*rows[0])
            if unwritten := self._unwritten.get(stream):
                return unwritten[0]
            self._waiting.pop(stream, None)
            return None

    def confirm(self, entry: Entry) -> None:
        """Forgetting is batched: a crash before it only repeats a delivery."""
        stream, seq, _ = entry
        with self._database.lock:
            if seq <= self._confirmed.get(stream, 0):
                return
            self._confirmed[stream] = seq
            if self._waiting.get(stream):
                self._waiting[stream] -= 1
            unwritten = self._unwritten.get(stream)
            while unwritten and unwritten[0].seq <= seq:
                unwritten.popleft()
            self._database.stage(
                "DELETE FROM outbox WHERE sink = ? AND stream = ? AND seq <= ?",
                (self._sink, stream, seq),
                key=("confirmed", self._sink, stream),
                within_s=_FORGET_WITHIN_S,
            )


class VolatileOutbox:
    """For a sink that is not durable: the newest events of this run, as one stream."""

    def __init__(self, database: Database) -> None:
        self._lock = database.lock
        self._entries: deque[Entry] = deque(maxlen=_MAX_VOLATILE_EVENTS)

    def __len__(self) -> int:
        return len(self._entries)

    def stage(self, entry: Entry) -> None:
        pass

    def release(self, entry: Entry, *, written: bool) -> None:
        self._entries.append(entry)

    def streams(self) -> list[str]:
        return ["all"]

    def head(self, stream: str) -> Entry | None:
        with self._lock:
            return self._entries[0] if self._entries else None

    def confirm(self, entry: Entry) -> None:
        with self._lock:
            if self._entries and self._entries[0] is entry:
                self._entries.popleft()
