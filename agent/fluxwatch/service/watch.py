"""A motor's `Monitor` with its stored baseline, rebuilt from its last good state if it fails."""

import hashlib
import logging
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import msgspec
import numpy as np
from msgspec.structs import replace

from fluxwatch.diagnosis.baseline import Baseline
from fluxwatch.diagnosis.lanes import Batch
from fluxwatch.diagnosis.monitor import Monitor
from fluxwatch.diagnosis.results import AlarmChange, Verdict
from fluxwatch.errors import InputError
from fluxwatch.service.failures import Backoff, describe
from fluxwatch.service.origin import UNNAMED, claim_baseline
from fluxwatch.service.plan import Plan
from fluxwatch.signals import Block
from fluxwatch.store.baselines import Baselines

ResultT = TypeVar("ResultT")
_RECOVERED_AFTER_S = 5.0

log = logging.getLogger(__name__)


class Watch:
    def __init__(self, motor: str, plan: Plan, baselines: Baselines, *, warm: bool) -> None:
        self.motor = motor
        self.plan = plan
        self.saved: bytes | None = None
        """The monitor's state when it was last known to be good."""
        self.file_digest: str | None = None
        self.error: BaseException | None = None
        self.failure: str | None = None
        self.baseline_data = baselines.load(motor)
        self.waiting = False
        """Its samples are passed over until it is its turn to be learned."""
        self._turn_at_s: float | None = None
        self._baselines = baselines
        self._warm = warm
        self._baseline: Baseline | None = None
        self._monitor: Monitor | None = None
        self._sound_since_s: float | None = None
        self._drive_in_doubt = motor == UNNAMED
        self._backoff = Backoff()

    @property
    def origin(self) -> str:
        """The file of the baseline, or the motor's name while it has none."""
        stored = str(self._baselines.file(self.motor)) if self.baseline_data else self.motor
        return self.plan.baseline_path(self.motor) or stored

    @property
    def warnings(self) -> list[str]:
        return self._baseline.warnings if self._baseline else []

    def call(self, action: Callable[[Monitor], Any], kind: type[ResultT]) -> ResultT | None:
        """What `action` gives, checked to be a `kind`; None if a plugin fails or is waited for."""
        if self._monitor is None and not self._backoff.over:
            return None
        try:
            if self._monitor is None:
                self._monitor = self.build(self.plan)
                self._baseline = self._monitor.baseline
            result = action(self._monitor)
            self._store_baseline(self._monitor.baseline)
            if result and kind not in (object, bytes):
                result = msgspec.convert(msgspec.to_builtins(result, enc_hook=_plain), kind)
        except (Exception, SystemExit) as error:
            self._monitor, self.error, self.failure = None, error, describe(error)
            self._sound_since_s = None
            self._backoff.fail()
            return None
        return result  # type: ignore[no-any-return]

    def change(self, action: Callable[[Monitor], list[AlarmChange]]) -> list[AlarmChange] | None:
        """Alarm changes count only together with the saved state that they led to."""
        changes = self.call(action, list[AlarmChange])
        if changes:
            self.save()
        return changes if self._monitor else None

    def extract(self, block: Block, signal_s: float) -> Sequence[Batch]:
        """`signal_s` is the motor's total so far. Follow this with `judge`."""
        self.waiting = signal_s < (self._turn_at_s or 0.0)
        if not self.waiting:
            self.call(lambda monitor: self._extract(monitor, block), object)
        return self._monitor.batches if self._monitor else ()

    def judge(self, signal_s: float) -> list[AlarmChange]:
        """By the growth of `signal_s`, a failure comes to count as over."""
        if self.waiting:
            return []
        changes = self.change(Monitor.judge) if self._monitor else None
        if changes is None or self._sound_since_s is None:
            self._sound_since_s = signal_s
        elif signal_s - self._sound_since_s > _RECOVERED_AFTER_S:
            self.failure = self.error = None
        return changes or []

    def needs_a_turn(self) -> bool:
        """Whether learning has just seen the motor run. Standstill needs no turn."""
        if self.baseline_data or self._turn_at_s is not None:
            return False
        verdict = self.call(Monitor.verdict, object)
        return isinstance(verdict, Verdict) and bool(verdict.learning_progress)

    def take_turn(self, signal_s: float, wait_s: float) -> None:
        self._turn_at_s = signal_s + wait_s
        if wait_s:
            self._monitor, self.waiting = None, True

    def doubt_drive(self) -> None:
        """Nothing has come for a while, so another drive may be plugged in when something does."""
        self._drive_in_doubt = self.motor == UNNAMED

    def _extract(self, monitor: Monitor, block: Block) -> None:
        if self._drive_in_doubt:
            claim_baseline(self.plan, self._baselines, exists=bool(self.baseline_data))
            self._drive_in_doubt = False
        monitor.extract(block)

    def build(self, plan: Plan) -> Monitor:
        settings = plan.config.motor(self.motor)
        baseline = Baseline.decode(self.baseline_data, self.motor) if self.baseline_data else None
        monitor = Monitor(plan.lanes, replace(settings, warm=settings.warm or self._warm), baseline)
        if self.saved:
            monitor.restore(self.saved)
        return monitor

    def save(self) -> None:
        if self._monitor:
            self.saved = self.call(Monitor.save, bytes) or self.saved

    def use(self, plan: Plan) -> None:
        """Go on with new lanes or settings. Learning that is under way starts again."""
        self.save()
        self.plan = plan
        self._restart()

    def adopt_file(self) -> bool:
        """Take the baseline file that the user gave. True if it replaced a different baseline."""
        if not (path := self.plan.baseline_path(self.motor)):
            return False
        data = self.plan.baselines[path].encode()
        digest, known = hashlib.sha256(data).hexdigest(), self.file_digest
        self.file_digest = digest
        if self.baseline_data == data or (self.baseline_data and digest == known):
            return False
        if kept := self.discard_baseline():
            log.warning("%s: %s replaces its baseline, which is kept in %s", self.motor, path, kept)
        self.baseline_data, self.file_digest = data, digest
        self._baselines.put(self.motor, data)
        return kept is not None

    def discard_baseline(self) -> str | None:
        """Start from nothing. Returns where the old baseline is kept, if there was one."""
        kept = str(self._baselines.retire(self.motor)) if self.baseline_data else None
        self.baseline_data = self._baseline = self.saved = self.file_digest = None
        self._restart()
        return kept

    def require_fit(self, plan: Plan) -> None:
        """Refuse a plan that would stop a motor that is being watched."""
        if self.failure or plan.baseline_path(self.motor):
            return
        try:
            self.build(plan)
        except Exception as error:
            raise InputError(f"{self.motor}: {describe(error)}") from None

    def _restart(self) -> None:
        self._monitor = self.error = self.failure = self._turn_at_s = None
        self.waiting = False
        self._backoff = Backoff()

    def _store_baseline(self, baseline: Baseline | None) -> None:
        if baseline is None or baseline is self._baseline:
            return
        data = baseline.encode()
        self._baselines.put(self.motor, data)
        if self.baseline_data is None:
            found = ", ".join(
                f"{name} {quantity.value:.4g} {quantity.unit}".rstrip()
                for name, quantity in baseline.quantities.items()
                if quantity.value is not None
            )
            log.info("%s: learned its baseline%s", self.motor, found and f": {found}")
        self._baseline, self.baseline_data = baseline, data


def _plain(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"a plugin put a {type(value).__name__} where a number or text belongs")
