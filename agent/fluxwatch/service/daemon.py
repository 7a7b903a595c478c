"""The pipeline: the one thread that diagnoses, stores, and decides when to stop."""

import logging
import math
import time
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import UTC, datetime

from fluxwatch.errors import InputError
from fluxwatch.memory import settle_memory
from fluxwatch.service import control
from fluxwatch.service.dispatch import Dispatch
from fluxwatch.service.failures import describe
from fluxwatch.service.fleet import Fleet
from fluxwatch.service.health import Finding, HealthBook, StorageCheck
from fluxwatch.service.origin import UNNAMED, claim_baseline
from fluxwatch.service.plan import Plan
from fluxwatch.service.stall import StallCheck
from fluxwatch.service.systemd import Notifier
from fluxwatch.service.view import Errands, View
from fluxwatch.store.records import Command, Overview
from fluxwatch.store.store import Store

_SHORTEST_ROUND_S = 0.005
"""Blocks that come faster than this are joined, and it is the most that they wait for it."""
_TICK_S = 0.2
_TICK_SLACK_S = 0.1
"""A tick waits this long for data to wake the pipeline, which spares it a wake-up of its own."""
_DRAIN_WHEN_DONE_S = 10.0
_DRAIN_WHEN_STOPPED_S = 0.4
_CLOSE_S = 0.8

log = logging.getLogger(__name__)


class Daemon:
    """`replan` reads the config again. `stop` and `reload` are safe in a signal handler."""

    def __init__(
        self, plan: Plan, store: Store, replan: Callable[[], Plan], duration_s: float = math.inf
    ) -> None:
        self._plan = plan
        self._store = store
        self._replan = replan
        self._stopping = self._reloading = False
        self._bad_config: str | None = None
        self._storage = StorageCheck(store)
        self._notifier = Notifier()
        self._stall = StallCheck(lambda: self._stopping)
        self._health = HealthBook(store, plan.config.agent)
        self._dispatch = Dispatch(store.history)
        self._fleet = Fleet(plan, store, lambda status: self._dispatch.notify([status]), duration_s)
        self._errands = Errands(self._fleet.inbox.wake)
        self._overview = self._make_overview()
        self.view = View(lambda: self._overview, self._fleet, self._errands, store.directory)

    def stop(self) -> None:
        self._stopping = True

    def reload(self) -> None:
        self._reloading = True

    def run(self) -> None:
        """Until stopped or out of data. Raises `InputError` if that data could not be used."""
        self._claim_baseline(self._plan)
        try:
            with self._stall.looking():
                self._dispatch.use(self._plan)
                self._fleet.use(self._plan)
                self._obey_queued_commands()
                self._tick()
                with control.serve(self._store.directory, self._answer):
                    settle_memory()
                    self._notifier.ready()
                    self._loop()
        finally:
            self._shut_down()
        if error := self._fleet.bad_input:
            raise error

    def _loop(self) -> None:
        wake, tick_due = self._fleet.inbox.wake, 0.0
        while not self._stopping:
            wake.clear()
            self._stall.progress()
            began = time.monotonic()
            behind = self._fleet.advance()
            self._errands.run()
            if self._reloading:
                self._reload()
            if began >= tick_due:
                tick_due = began + _TICK_S
                self._tick()
                if self._fleet.done:
                    self._fleet.refresh()  # so that a run that ends in silence says why
                    self._tick()
                    return
            if not behind:
                wake.wait(tick_due + _TICK_SLACK_S - time.monotonic())
                if (early_s := began + _SHORTEST_ROUND_S - time.monotonic()) > 0:
                    time.sleep(early_s)

    def _tick(self) -> None:
        own = [*self._own_findings(), *self._dispatch.findings()]
        self._fleet.tend([finding.detail for finding in own])
        if self._fleet.bad_input:
            return  # it ends the run, as the one message
        if self._health.update([*own, *self._fleet.findings()]):
            self._dispatch.notify()
        self._store.database.commit_if_due()
        self._overview = self._make_overview()
        if self._notifier.heartbeat_due:
            self._notifier.heartbeat(_summary(self._overview))

    def _own_findings(self) -> Iterator[Finding]:
        yield from self._storage.findings()
        if self._bad_config:
            yield Finding("config", "reload", self._bad_config)

    def _make_overview(self) -> Overview:
        return Overview(
            agent=self._plan.config.agent,
            running=True,
            time=datetime.now(UTC),
            motors=[motor.status for motor in self._fleet.motors.values()],
            problems=self._health.problems,
            undelivered=self._dispatch.undelivered(),
        )

    def _answer(self, command: Command | None) -> Overview | str:
        if problem := self._stall.problem:
            raise InputError(problem)
        if command is None:
            return self._errands.ask(self._make_overview)
        return self._errands.ask(lambda: self._obey(command))

    def _obey(self, command: Command) -> str:
        outcome = self._fleet.obey(command)
        if command.motor not in self._fleet.motors:
            self._dispatch.forget(command.motor)
        return outcome

    def _obey_queued_commands(self) -> None:
        for seq, command in self._store.records.queued_commands():
            self._store.records.remove_command(seq)
            try:
                self._obey(command)
            except InputError as error:
                log.warning("the queued %s was not carried out: %s", command.action, error)

    def _claim_baseline(self, plan: Plan) -> None:
        baselines, queued = self._store.baselines, self._store.records.queued_commands()
        given_up = any(command == Command("relearn", UNNAMED) for _, command in queued)
        claim_baseline(plan, baselines, exists=bool(baselines.load(UNNAMED)) and not given_up)

    def _reload(self) -> None:
        self._reloading = False
        self._notifier.reloading()
        try:
            plan = self._replan()
            for key in ("agent", "state_dir", "http"):
                if getattr(plan.config, key) != getattr(self._plan.config, key):
                    raise InputError(f"a change of {key} needs a restart")
            self._fleet.require_fit(plan)
            self._claim_baseline(plan)
        except Exception as error:
            self._bad_config = f"the old config stays in force: {describe(error)}"
        else:
            self._plan, self._bad_config, before = plan, None, set(self._fleet.motors)
            self._store.history.max_alerts = plan.config.limits.alert_history
            self._store.waveforms.max_megabytes = plan.config.limits.waveform_megabytes
            self._dispatch.use(plan)
            self._fleet.use(plan)
            for motor in before - self._fleet.motors.keys():
                self._dispatch.forget(motor)
            log.info("reloaded the config and the models")
        self._notifier.ready()

    def _shut_down(self) -> None:
        self._notifier.stopping()
        self._fleet.stop()
        began = time.monotonic()
        while self._dispatch.delivering and time.monotonic() - began < (
            _DRAIN_WHEN_STOPPED_S if self._stopping else _DRAIN_WHEN_DONE_S
        ):
            time.sleep(0.01)
        deadline = time.monotonic() + (_CLOSE_S if self._stopping else _DRAIN_WHEN_DONE_S)
        self._dispatch.stop(deadline)
        self._store.waveforms.close(deadline - time.monotonic())
        self._fleet.join(min(deadline, began + _CLOSE_S))


def _summary(overview: Overview) -> str:
    states = Counter(status.state for status in overview.motors)
    motors = ", ".join(f"{count} {state}" for state, count in sorted(states.items()))
    return f"motors: {motors or 'none'}; problems of the monitor: {len(overview.problems)}"
