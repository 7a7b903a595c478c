"""The monitor's own problems, kept apart from the motors' so that silence never reads as health."""

import logging
import time
import uuid
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from msgspec.structs import replace

from fluxwatch.messages import Health
from fluxwatch.store.records import Problem
from fluxwatch.store.store import Store

_ENDS_AFTER_S = 2.0
"""A problem must stay away this long, so that one that comes and goes makes one episode."""
_INHERITED_ENDS_AFTER_S = 10.0
"""One from the previous run gets the time that it needs to be found again."""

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
