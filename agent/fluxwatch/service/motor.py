"""One motor in the running agent: its samples in, its alerts and its status out."""

import logging
import math
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import cast

from msgspec.structs import replace

from fluxwatch.diagnosis.alarms import CLEARED_ADVICE
from fluxwatch.diagnosis.lanes import Batch
from fluxwatch.diagnosis.monitor import Monitor
from fluxwatch.diagnosis.results import AlarmChange, Verdict
from fluxwatch.lane import Evidence
from fluxwatch.messages import Alert, Status
from fluxwatch.service.capture import Captures
from fluxwatch.service.feeder import Feeder
from fluxwatch.service.health import Finding
from fluxwatch.service.inbox import Channel
from fluxwatch.service.ledger import Ledger
from fluxwatch.service.plan import Plan
from fluxwatch.service.reception import Reception
from fluxwatch.service.watch import Watch
from fluxwatch.signals import Block
from fluxwatch.store.history import PastAlert
from fluxwatch.store.records import AlarmRecord, MotorRecord
from fluxwatch.store.store import Store
from fluxwatch.store.trends import POINT_INTERVAL_S, Trend, TrendPoint

STATUS_LIFETIME = timedelta(seconds=30)
_WAITING = "learning waits for its turn, since many motors began together"

log = logging.getLogger(__name__)


class Motor:
    def __init__(
        self,
        channel: Channel,
        feeder: Feeder,
        plan: Plan,
        store: Store,
        on_news: Callable[[Status], None],
    ) -> None:
        self.name = name = channel.motor
        self.reception = Reception(channel, feeder)
        self.trend = Trend(store.database, name)
        self.findings: list[Finding] = []
        self.agent_problems: Sequence[str] = ()
        self._store = store
        self._on_news = on_news
        self._captures = Captures(store.waveforms)
        self._trend_due_s = self._status_at_s = 0.0
        source = feeder.slot.plugin
        self.watch = Watch(name, plan, store.baselines, warm=bool(source and source.warm))
        record = store.records.motor(name)
        self.ledger = Ledger(record.alarms if record else AlarmRecord())
        self._last_assessed = dict(record.status.last_assessed) if record else {}
        self._faults = {fault for lane in plan.lanes for fault in lane.classifier.labels}
        if record:
            self.watch.saved, self.watch.file_digest = record.monitor, record.baseline_digest
            # A clock that was set back must not lengthen a shelf.
            self.ledger.shelve(record.status.shelved, max(datetime.now(UTC), record.status.time))
        self.adopt_baseline_file()
        if not self.watch.baseline_data:
            log.info("%s: no baseline yet; it is learned now, so the motor must be healthy", name)
        else:
            log.info("%s: watching against the baseline %s", name, self.watch.origin)
        self.refresh()

    def extract(self, block: Block) -> Sequence[Batch]:
        """Take the next samples. `judge` must follow before anything else is asked of the motor."""
        learning = self.watch.baseline_data is None
        batches = self.watch.extract(block, self.reception.signal_s)
        if learning and self.watch.baseline_data:
            self.commit()
        return batches

    def judge(self) -> None:
        if changes := self.watch.judge(self.reception.signal_s):
            self.commit(changes)
        if self._captures.due(self.reception.signal_s):
            self.finish_captures()
        if self.reception.signal_s >= self._trend_due_s:
            self._trend_due_s = self.reception.signal_s + POINT_INTERVAL_S
            self._add_trend_point()

    def finish(self) -> None:
        """Its source has no more data."""
        if changes := self.watch.change(Monitor.finish):
            self.commit(changes)
        if not self.watch.baseline_data and not self.watch.failure:
            log.warning(
                "%s: the data ended before a baseline was learned; `agent learn` needs less",
                self.name,
            )

    def commit(self, changes: Iterable[AlarmChange] = ()) -> None:
        """Store the changes, the state behind them and their outbox entries: all or nothing."""
        alerts = []
        for change in changes:
            announce = self.ledger.enter(change)
            alerts.append(PastAlert(self._alert(change), shelved=not announce))
        self._stage()
        self._store.history.commit(alerts)
        self._on_news(self.status)
        for alert in (past.alert for past in alerts if past.alert.event == "raised"):
            baseline = self.watch.baseline_data or b""
            self._captures.begin(alert.id, self.waveform(), baseline, self.reception.signal_s)

    def save(self) -> None:
        self.watch.save()
        self._stage()

    def _stage(self) -> None:
        """Stage what a restart needs. A name that has only ever been heard is not worth keeping."""
        self.status = self._status()
        if self.watch.baseline_data or self.status.shelved or self._store.records.motor(self.name):
            watch = self.watch
            record = MotorRecord(self.status, self.ledger.record, watch.saved, watch.file_digest)
            self._store.records.put_motor(record)

    def refresh(self) -> None:
        if overdue := list(self.ledger.overdue()):
            self.commit(overdue)
            return
        if self._captures.due(self.reception.signal_s):
            self.finish_captures()
        self.status = self._status()
        self._on_news(self.status)

    def adopt_baseline_file(self) -> None:
        if self.watch.adopt_file():
            self.clear_alarms("a new baseline file was given")

    def clear_alarms(self, reason: str) -> None:
        """For a motor whose baseline has been discarded, and the evidence with it."""
        self.commit(
            replace(
                change,
                event="cleared",
                confidence=1.0,
                evidence=Evidence(reason),
                advice=CLEARED_ADVICE,
                forecast=None,
            )
            for change in list(self.ledger.record.standing.values())
        )

    def waveform(self) -> list[Block]:
        return cast(list[Block], self.watch.call(Monitor.waveform, object) or [])

    def finish_captures(self) -> None:
        self._captures.finish(self.waveform())

    @property
    def known_faults(self) -> set[str]:
        return self._faults | self.ledger.levels.keys()

    def _alert(self, change: AlarmChange) -> Alert:
        return Alert(
            id=uuid.uuid4().hex,
            time=datetime.now(UTC),
            agent=self.watch.plan.config.agent,
            motor=self.name,
            fault=change.fault,
            event=change.event,
            severity=change.level,
            confidence=min(1.0, max(0.0, change.confidence)),
            evidence=change.evidence,
            advice=change.advice,
            model=change.model,
            simulated=self.reception.simulated,
            signal_time=change.signal_time,
            forecast=change.forecast,
        )

    def _status(self) -> Status:
        now, watch, alarms = datetime.now(UTC), self.watch, self.ledger.levels
        verdict = watch.call(Monitor.verdict, Verdict)
        self.findings, blind = self._findings()
        if verdict:
            self._faults |= verdict.assessed.keys() | verdict.not_assessed.keys()
        if blind or not verdict:
            reasons = dict.fromkeys(sorted(self._faults), blind or "")
            verdict = Verdict("unknown", {}, {}, reasons, {})
        elif verdict.state == "learning":
            reasons = dict.fromkeys(sorted(self._faults), "the baseline is being learned")
            notes = [_WAITING] if watch.waiting else verdict.notes
            verdict = replace(verdict, not_assessed=reasons, notes=notes)
        if self.reception.signal_s > self._status_at_s:
            self._status_at_s = self.reception.signal_s
            self._last_assessed |= dict.fromkeys(verdict.assessed, now)
        return Status(
            motor=self.name,
            agent=watch.plan.config.agent,
            time=now,
            valid_until=now + STATUS_LIFETIME,
            state="fault" if alarms else verdict.state,
            faults=sorted(alarms),
            severities=alarms,
            assessed=verdict.assessed,
            not_assessed=verdict.not_assessed,
            estimates=verdict.estimates,
            coverage="partial" if verdict.not_assessed or not verdict.assessed else "full",
            last_assessed=dict(self._last_assessed),
            link=self.reception.link(),
            simulated=self.reception.simulated,
            learning_progress=verdict.learning_progress,
            acknowledged=sorted(self.ledger.record.acknowledged),
            shelved=self.ledger.shelved,
            notes=verdict.notes,
            problems=[*(finding.detail for finding in self.findings), *self.agent_problems],
        )

    def _findings(self) -> tuple[list[Finding], str | None]:
        """The monitor's problems with this motor, and why nothing can be assessed, if so."""
        watch = self.watch
        newest = (
            self.reception.signal_s if watch.waiting else watch.call(Monitor.newest_time, float)
        )
        findings = self.reception.review(newest)
        if blind := self.reception.problem:
            watch.doubt_drive()
        if watch.failure:
            findings = [finding for finding in findings if finding.kind != "bad_data"]
            findings.append(Finding("diagnosis", self.name, watch.failure))
            blind = watch.failure
        if watch.warnings:
            detail = f"the baseline is suspect: {'; '.join(watch.warnings)}"
            findings.append(Finding("suspect_baseline", self.name, detail))
        return findings, blind

    def _add_trend_point(self) -> None:
        verdict = self.watch.call(Monitor.verdict, Verdict)
        if verdict and verdict.assessed:
            found = verdict.assessed.items()
            scores = {fault: each.score for fault, each in found}
            sizes = {fault: each.evidence.severity for fault, each in found if each.evidence}
            values = _finite(scores), _finite(sizes), _finite(verdict.estimates)
            self.trend.add(TrendPoint(datetime.now(UTC), *values))


def _finite(values: Mapping[str, float | None]) -> dict[str, float]:
    return {
        name: round(value, 4)
        for name, value in values.items()
        if value is not None and math.isfinite(value)
    }
