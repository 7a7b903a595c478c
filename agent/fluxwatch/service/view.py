"""A read-only look into the running agent, safe from any thread."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

from fluxwatch.diagnosis.baseline import Baseline
from fluxwatch.diagnosis.monitor import Monitor
from fluxwatch.diagnosis.results import AlarmChange
from fluxwatch.diagnosis.settings import MotorSettings
from fluxwatch.lane import Image
from fluxwatch.messages import Status
from fluxwatch.service.fleet import Fleet
from fluxwatch.signals import Block
from fluxwatch.store.history import PastAlert, read_alerts
from fluxwatch.store.records import Overview
from fluxwatch.store.trends import TrendPoint
from fluxwatch.store.waveforms import SavedWaveform, saved_waveforms

ResultT = TypeVar("ResultT")
_ANSWER_WITHIN_S = 10.0


class Errands:
    """Lets other threads have something done on the pipeline's, between two rounds."""

    def __init__(self, wake: threading.Event) -> None:
        self._wake = wake
        self._waiting: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = (
            queue.SimpleQueue()
        )

    def ask(self, errand: Callable[[], ResultT]) -> ResultT:
        """Raises what `errand` raises, or `TimeoutError` if the pipeline does not answer."""
        answer: Future[ResultT] = Future()
        self._waiting.put((errand, answer))
        self._wake.set()
        try:
            return answer.result(_ANSWER_WITHIN_S)
        finally:
            answer.cancel()

    def run(self) -> None:
        for _ in range(self._waiting.qsize()):
            errand, answer = self._waiting.get()
            if answer.set_running_or_notify_cancel():
                try:
                    answer.set_result(errand())
                except Exception as error:
                    answer.set_exception(error)


@dataclass(frozen=True, slots=True)
class View:
    """An unknown motor is an `InputError`. No caller can hold up diagnosis by being slow."""

    overview: Callable[[], Overview]
    """Every motor's status and link, and the monitor's own problems. Costs nothing."""
    _fleet: Fleet
    _errands: Errands
    _directory: Path

    def status(self, motor: str) -> Status:
        return self._fleet.motor(motor).status

    def settings(self, motor: str) -> MotorSettings:
        return self._fleet.motor(motor).watch.plan.config.motor(motor)

    def alarms(self, motor: str) -> dict[str, AlarmChange]:
        """The newest change of each alarm that stands."""
        return self._fleet.motor(motor).ledger.record.standing.copy()

    def baseline(self, motor: str) -> Baseline | None:
        data = self._fleet.motor(motor).watch.baseline_data
        return Baseline.decode(data, motor) if data else None

    def images(self, motor: str) -> list[Image]:
        watch = self._fleet.motor(motor).watch
        return cast(
            list[Image], self._errands.ask(lambda: watch.call(Monitor.images, object)) or []
        )

    def waveform(self, motor: str) -> list[Block]:
        """The newest two seconds of samples. The arrays are shared: do not write to them."""
        return self._errands.ask(self._fleet.motor(motor).waveform)

    def trends(self, motor: str) -> list[TrendPoint]:
        return self._fleet.motor(motor).trend.read(self._directory)

    def alerts(self, motor: str | None = None, limit: int = 100) -> list[PastAlert]:
        """The newest, oldest first."""
        return read_alerts(self._directory, motor=motor, limit=limit)

    def saved_waveforms(self) -> dict[str, SavedWaveform]:
        """By the id of the alert."""
        return saved_waveforms(self._directory)
