"""Every alert and health event, recorded together with its place in each outbox."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import msgspec

from fluxwatch.messages import Alert, Event, Health
from fluxwatch.store.database import Database, pack, read_only, select
from fluxwatch.store.outbox import MAX_HEALTH_EVENTS, Entry, Outbox, VolatileOutbox

_MAX_STAGED_WRITES = 50_000


class PastAlert(msgspec.Struct, frozen=True):
    alert: Alert
    shelved: bool = False
    """It was held back from the sinks."""


class History:
    def __init__(self, database: Database, max_alerts: int) -> None:
        self.max_alerts = max_alerts
        self._database = database
        self._outboxes: dict[str, Outbox | VolatileOutbox] = {}
        self._last_seq = {
            table: max((seq or 0 for (seq,) in database.query(sql)), default=0)
            for table, sql in {
                "alerts": "SELECT max(seq) FROM alerts",
                "health": "SELECT max(seq) FROM health",
            }.items()
        }

    def attach(self, sink: str, *, durable: bool) -> Outbox | VolatileOutbox:
        """The outbox of `sink`, which gets every event from now on."""
        if not isinstance(self._outboxes.get(sink), Outbox if durable else VolatileOutbox):
            database = self._database
            self._outboxes[sink] = Outbox(database, sink) if durable else VolatileOutbox(database)
        return self._outboxes[sink]

    def detach(self, sink: str) -> None:
        del self._outboxes[sink]

    def sinks_with_events(self) -> set[str]:
        return {sink for (sink,) in self._database.query("SELECT DISTINCT sink FROM outbox")}

    def commit(self, alerts: Sequence[PastAlert] = (), health: Sequence[Health] = ()) -> None:
        """Commit the events with all that is staged. No sink sees one before that."""
        with self._database.lock:
            numbered: list[tuple[int, Event]] = []
            for past in alerts:
                seq = self._stage_alert(past)
                if not past.shelved:
                    numbered.append((seq, past.alert))
            if self._database.staged_count < _MAX_STAGED_WRITES:
                numbered += [(self._stage_health(event), event) for event in health]
            deliveries = [
                (outbox, Entry.of(seq, event))
                for seq, event in numbered
                for outbox in self._outboxes.values()
            ]
            for outbox, entry in deliveries:
                outbox.stage(entry)
            written = self._database.commit()
            for outbox, entry in deliveries:
                outbox.release(entry, written=written)

    def _stage_alert(self, past: PastAlert) -> int:
        seq, alert = self._next_seq("alerts", self.max_alerts), past.alert
        self._database.stage(
            "INSERT INTO alerts VALUES (?, ?, ?, ?, ?)",
            (seq, alert.motor, alert.fault, alert.time.timestamp(), pack(past)),
        )
        return seq

    def _stage_health(self, event: Health) -> int:
        seq = self._next_seq("health", MAX_HEALTH_EVENTS)
        self._database.stage("INSERT INTO health VALUES (?, ?)", (seq, pack(event)))
        return seq

    def _next_seq(self, table: str, keep: int) -> int:
        self._last_seq[table] += 1
        seq = self._last_seq[table]
        self._database.stage(
            f"DELETE FROM {table} WHERE seq <= ?", (seq - keep,), key=("prune", table)
        )
        return seq


def read_alerts(
    directory: Path,
    *,
    motor: str | None = None,
    fault: str | None = None,
    since: datetime | None = None,
    limit: int | None = None,
) -> list[PastAlert]:
    """The newest `limit` alerts that match, oldest first."""
    filters = {"motor = ?": motor, "fault = ?": fault, "time >= ?": since and since.timestamp()}
    filters = {test: value for test, value in filters.items() if value is not None}
    sql = f"SELECT entry FROM alerts WHERE {' AND '.join(filters) or 1} ORDER BY seq DESC LIMIT ?"
    with read_only(directory) as connection:
        rows = select(connection, sql, (*filters.values(), limit or -1), PastAlert)
    return [past for (past,) in reversed(rows)]


def read_alerted_names(directory: Path) -> tuple[set[str], set[str]]:
    """The motors and the faults that the history has."""
    with read_only(directory) as connection:
        rows = select(connection, "SELECT DISTINCT motor, fault FROM alerts")
    return {motor for motor, _ in rows}, {fault for _, fault in rows}


def read_health(directory: Path) -> list[Health]:
    with read_only(directory) as connection:
        rows = select(connection, "SELECT event FROM health ORDER BY seq", (), Health)
    return [event for (event,) in rows]


def read_undelivered(directory: Path) -> dict[str, int]:
    """How many events wait for each sink."""
    with read_only(directory) as connection:
        return dict(select(connection, "SELECT sink, count(*) FROM outbox GROUP BY sink"))
