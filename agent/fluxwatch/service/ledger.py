"""A motor's standing alarms, what the sinks know of them, and what the operator has shelved."""

import time
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from fluxwatch.diagnosis.results import AlarmChange, Level
from fluxwatch.store.records import AlarmRecord

EVERY_FAULT = "*"
_CLOCK_STEP = timedelta(seconds=2)


class Ledger:
    def __init__(self, record: AlarmRecord) -> None:
        self.record = record
        self._shelves: dict[str, tuple[float, datetime]] = {}
        """The end of each on the monotonic clock, which decides, and on the wall clock."""

    @property
    def levels(self) -> dict[str, Level]:
        return {fault: change.level for fault, change in self.record.standing.items()}

    @property
    def shelved(self) -> dict[str, datetime]:
        for fault, (deadline, shown) in self._shelves.items():
            until = datetime.now(UTC) + timedelta(seconds=deadline - time.monotonic())
            if abs(until - shown) > _CLOCK_STEP:
                self._shelves[fault] = (deadline, until)
        return {fault: until for fault, (_, until) in self._shelves.items()}

    def enter(self, change: AlarmChange) -> bool:
        """Record `change`, and say whether the sinks are to hear of it."""
        record, fault = self.record, change.fault
        if change.event != "changed":
            record.acknowledged.discard(fault)
        if change.event == "cleared":
            record.standing.pop(fault, None)
            # Even while shelved: whoever heard it raised must hear it clear.
            return record.announced.pop(fault, None) is not None
        record.standing[fault] = change
        if self._is_shelved(fault):
            return False
        record.announced[fault] = change.level
        return True

    def shelve(self, shelves: Mapping[str, datetime], now: datetime) -> None:
        for fault, until in shelves.items():
            self._shelves[fault] = (time.monotonic() + (until - now).total_seconds(), until)

    def unshelve(self, fault: str | None) -> bool:
        chosen = [each for each in self._shelves if fault in (None, each)]
        for each in chosen:
            del self._shelves[each]
        return bool(chosen)

    def overdue(self) -> Iterator[AlarmChange]:
        """What was held back by a shelf that has since ended."""
        now = time.monotonic()
        self._shelves = {fault: end for fault, end in self._shelves.items() if end[0] > now}
        for fault, change in self.record.standing.items():
            known = self.record.announced.get(fault)
            if known != change.level and not self._is_shelved(fault):
                yield replace(change, event="changed" if known else "raised")

    def _is_shelved(self, fault: str) -> bool:
        return fault in self._shelves or EVERY_FAULT in self._shelves
