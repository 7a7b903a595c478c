"""Every source and every motor of the agent. Only the pipeline's thread uses this."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence

from fluxwatch.errors import InputError, unknown_name
from fluxwatch.messages import Status
from fluxwatch.service import commands
from fluxwatch.service.feeder import Feeder
from fluxwatch.service.health import Finding
from fluxwatch.service.inbox import Channel, Inbox
from fluxwatch.service.motor import Motor
from fluxwatch.service.plan import Plan
from fluxwatch.service.stagger import Stagger
from fluxwatch.service.together import Together
from fluxwatch.service.turns import Turns
from fluxwatch.store.database import ROUTINE_DELAY_S
from fluxwatch.store.records import Command
from fluxwatch.store.store import Store

STATUS_INTERVAL_S = 0.8
_LONGEST_ROUND_S = 0.25

log = logging.getLogger(__name__)


class Fleet:
    def __init__(
        self, plan: Plan, store: Store, on_news: Callable[[Status], None], duration_s: float
    ) -> None:
        self.inbox = Inbox(plan.config.limits)
        self.motors: dict[str, Motor] = {}
        self._plan = plan
        self._store = store
        self._on_news = on_news
        self._duration_s = duration_s
        self._feeders: dict[str, Feeder] = {}
        self._finished: set[Feeder] = set()
        self._round: deque[Channel] = deque()
        self._stagger = Stagger()
        self._turns = Turns()
        self._refresh_due: dict[Motor, float] = {}
        self._save_due: dict[Motor, float] = {}
        self._started_at = time.monotonic()

    def require_fit(self, plan: Plan) -> None:
        for motor in self.motors.values():
            motor.watch.require_fit(plan)

    def use(self, plan: Plan) -> None:
        """Start on `plan`, or change to it. A source that is the same and well keeps running."""
        self._plan, self.inbox.limits = plan, plan.config.limits
        outdated = [
            feeder
            for label, feeder in self._feeders.items()
            if feeder.slot != plan.sources.get(label) or (feeder.live and feeder.meter.problem)
        ]
        self._stop(outdated, time.monotonic() + 1.0)
        for feeder in outdated:
            del self._feeders[feeder.slot.label]
        for channel in self.inbox.channels():
            if channel.source not in self._feeders:
                self._release(channel.motor)
        self._stagger, self._turns = Stagger(), Turns()  # every monitor starts afresh
        for motor in self.motors.values():
            motor.watch.use(plan)
            motor.adopt_baseline_file()
        self._start_feeders()
        self._admit()

    def advance(self) -> bool:
        """Give each motor with data a turn. True if there is a backlog to go on with."""
        deadline, behind = time.monotonic() + _LONGEST_ROUND_S, False
        together = Together()
        self._round = self._round or deque(self.inbox.ready())
        while self._round and time.monotonic() < deadline:
            channel = self._round.popleft()
            if channel.motor not in self.motors:
                self._admit()
            if (block := self.inbox.take(channel)) is None:
                continue
            motor = self.motors[channel.motor]
            if motor.reception.feeder.live:
                block = self._stagger.trim(channel, block)
            if len(block) and not self._has_had_enough(motor):
                block = motor.reception.admit(block, self._duration_s)
                together.add(motor, motor.extract(block))
                if motor.reception.feeder.live and motor.watch.needs_a_turn():
                    wait_s = self._turns.wait_s(channel.taken_arrival, channel.meter.period_s)
                    motor.watch.take_turn(motor.reception.signal_s, wait_s)
            behind |= self.inbox.holds_a_turn(channel) or not motor.reception.feeder.live
        together.judge()
        return behind or bool(self._round)

    def tend(self, agent_problems: Sequence[str]) -> None:
        """Refresh the statuses that are due, and stage the routine saves."""
        ended = {feeder for feeder in self._feeders.values() if feeder.ended} - self._finished
        self._admit()
        now = time.monotonic()
        for motor in self.motors.values():
            motor.agent_problems = agent_problems
            if now >= self._refresh_due[motor]:
                self._refresh_due[motor] = now + STATUS_INTERVAL_S
                motor.refresh()
            if now >= self._save_due[motor]:
                self._save_due[motor] = now + ROUTINE_DELAY_S
                motor.save()
        for feeder in ended:
            motors = [motor for motor in self.motors.values() if motor.reception.feeder is feeder]
            if not any(motor.reception.channel.blocks for motor in motors):
                self._finished.add(feeder)
                for motor in motors:
                    motor.finish()

    def refresh(self) -> None:
        for motor in self.motors.values():
            motor.refresh()

    @property
    def done(self) -> bool:
        """No source has more to give, or every motor that still gets data has had its duration."""
        if self._finished >= set(self._feeders.values()) or self.bad_input:
            return True
        if self._duration_s == math.inf:
            return False
        waiting = [motor for motor in self.motors.values() if not self._has_had_enough(motor)]
        if not all(motor.reception.silent for motor in waiting):
            return False
        overdue = time.monotonic() - self._started_at >= self._duration_s
        return overdue or len(waiting) < len(self.motors)

    @property
    def bad_input(self) -> InputError | None:
        """What is wrong with the recordings, if no motor is left that could go on."""
        feeders = list(self._feeders.values())
        if any(feeder.live for feeder in feeders):
            return None
        if all(feeder.bad_input and feeder in self._finished for feeder in feeders):
            return feeders[0].bad_input
        watches = [motor.watch for motor in self.motors.values()]
        if watches and all(isinstance(watch.error, InputError) for watch in watches):
            return InputError("\n".join(f"{watch.origin}: {watch.error}" for watch in watches))
        return None

    def findings(self) -> Iterator[Finding]:
        used = {motor.reception.feeder for motor in self.motors.values()}
        for feeder in self._feeders.values():
            yield from feeder.findings(has_motors=feeder in used)
        for motor in self.motors.values():
            yield from motor.findings

    def motor(self, name: str) -> Motor:
        """Safe on any thread."""
        if (motor := self.motors.get(name)) is None:
            raise InputError(unknown_name("motor", name, list(self.motors)))
        return motor

    def obey(self, command: Command) -> str:
        motor = self.motor(command.motor)
        if command.action == "forget":
            outcome = self._forget(motor)
        else:
            outcome = commands.ACTIONS[command.action](motor, command)
        log.info("%s: %s", motor.name, outcome)
        return f"{motor.name}: {outcome}"

    def stop(self) -> None:
        self._stop(list(self._feeders.values()), 0.0)
        for motor in self.motors.values():
            motor.finish_captures()
            motor.save()
            self._on_news(motor.status)
        self._store.database.commit()

    def join(self, deadline: float) -> None:
        self._stop(list(self._feeders.values()), deadline)

    def _start_feeders(self) -> None:
        slots = [slot for label, slot in self._plan.sources.items() if label not in self._feeders]
        new = {slot.label: Feeder(slot, self.inbox) for slot in slots}
        self._feeders |= new
        for feeder in new.values():
            feeder.start()
        # A motor that once came by a wildcard is expected again, so that its silence is noticed.
        for motor, label in self._store.records.motor_sources().items():
            if label in new:
                new[label].expect(motor)

    def _admit(self) -> None:
        for channel in self.inbox.channels():
            if channel.source not in self._feeders:  # opened by a source as it was stopped
                self.inbox.close(channel.motor)
            elif channel.motor not in self.motors:
                self._add(channel)

    def _add(self, channel: Channel) -> None:
        motor = Motor(
            channel, self._feeders[channel.source], self._plan, self._store, self._on_news
        )
        self.motors[motor.name] = motor
        # Spread over the interval, so that a fleet's routine work never holds up an alert.
        phase = len(self.motors) * 0.618 % 1
        self._refresh_due[motor] = time.monotonic() + phase * STATUS_INTERVAL_S
        self._save_due[motor] = time.monotonic() + phase * ROUTINE_DELAY_S

    def _release(self, name: str) -> None:
        self.inbox.close(name)
        if motor := self.motors.pop(name, None):
            del self._refresh_due[motor], self._save_due[motor]
            motor.finish_captures()
            motor.save()
            self._store.database.commit()

    def _forget(self, motor: Motor) -> str:
        source = motor.reception.feeder.slot.plugin
        if source and motor.name in source.motors:
            raise InputError(f"{motor.name} is in the config; take it out there, and reload")
        if motor.reception.channel.meter.samples and not motor.reception.silent:
            raise InputError(f"{motor.name} is still sending; to start afresh, use `agent relearn`")
        kept = commands.discard_baseline(motor, "the motor is no longer watched")
        self._release(motor.name)
        self._store.records.remove_motor(motor.name)
        self._store.database.commit()
        return f"forgotten{kept}"

    def _has_had_enough(self, motor: Motor) -> bool:
        return motor.reception.signal_s >= self._duration_s - 1e-6

    @staticmethod
    def _stop(feeders: list[Feeder], deadline: float) -> None:
        for feeder in feeders:
            feeder.stop()
        for feeder in feeders:
            feeder.join(deadline)
