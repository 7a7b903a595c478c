"""The monitor's own problems, kept apart from the motors' so that silence never reads as health."""

import contextlib
import logging
import shutil
import time
import uuid
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec.structs import replace

from fluxwatch.messages import Health
from fluxwatch.store.database import set_aside_databases
from fluxwatch.store.records import Problem
from fluxwatch.store.store import Store

_ENDS_AFTER_S = 2.0
"""A problem must stay away this long, so that one that comes and goes makes one episode."""
_INHERITED_ENDS_AFTER_S = 10.0
"""One from the previous run gets the time that it needs to be found again."""
_LOOK_AT_DISK_S = 2.0
_FULL_BYTES = 256_000

log = logging.getLogger(__name__)


class Finding(NamedTuple):
    kind: str
    subject: str
    detail: str


class HealthBook:
    """Turns what is wrong now into one `started` and one `ended` event for each episode."""

    def __init__(self, store: Store, agent: str) -> None:
        self._store = store
        self._agent = agent
        self._standing = {(each.kind, each.subject): each for each in store.records.problems()}
        self._ends_at = dict.fromkeys(self._standing, time.monotonic() + _INHERITED_ENDS_AFTER_S)
        self._logged: dict[tuple[str, str], str] = {}

    @property
    def problems(self) -> list[Problem]:
        return list(self._standing.values())

    def update(self, findings: Iterable[Finding]) -> bool:
        """True if that made events."""
        now, events = time.monotonic(), []
        for kind, subject, detail in findings:
            key = (kind, subject)
            self._ends_at[key] = now + _ENDS_AFTER_S
            if self._logged.get(key) != detail:
                self._logged[key] = detail
                log.warning("%s: %s", subject, detail)
            if known := self._standing.get(key):
                self._standing[key] = replace(known, detail=detail)
            else:
                self._standing[key] = problem = Problem(kind, subject, detail, datetime.now(UTC))
                self._store.records.put_problem(problem)
                events.append(self._event(problem, "started"))
        for key in [key for key, ends_at in self._ends_at.items() if now >= ends_at]:
            problem = self._standing.pop(key)
            del self._ends_at[key]
            self._logged.pop(key, None)
            log.info("%s: no longer so: %s", problem.subject, problem.detail)
            self._store.records.remove_problem(problem)
            events.append(self._event(problem, "ended"))
        if events:
            self._store.history.commit(health=events)
        return bool(events)

    def _event(self, problem: Problem, event: Literal["started", "ended"]) -> Health:
        return Health(
            id=uuid.uuid4().hex,
            time=datetime.now(UTC),
            agent=self._agent,
            problem=problem.kind,
            subject=problem.subject,
            event=event,
            detail=problem.detail,
        )


class StorageCheck:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._due = 0.0
        self._full = False
        self._set_aside: list[Path] = []

    def findings(self) -> Iterator[Finding]:
        directory = self._store.directory
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + _LOOK_AT_DISK_S
            self._set_aside = set_aside_databases(directory)
            with contextlib.suppress(OSError):
                self._full = shutil.disk_usage(directory).free < _FULL_BYTES
        if problem := self._store.database.problem:
            yield Finding("storage", "state", problem)
        elif self._full:
            yield Finding("storage", "state", f"the disk is full at {directory}; make room")
        for folder in self._set_aside:
            detail = (
                f"a damaged database was set aside in {folder}, with its alarms, history and "
                "undelivered alerts; check each motor's baseline, then move that folder away"
            )
            yield Finding("damaged_database", folder.name, detail)
