"""Every sink of the agent. Only the pipeline's thread uses this."""

import logging
import time
from collections.abc import Iterable, Iterator

from fluxwatch.messages import Status
from fluxwatch.service.courier import Courier
from fluxwatch.service.health import Finding
from fluxwatch.service.plan import Plan
from fluxwatch.store.history import History

log = logging.getLogger(__name__)


class Dispatch:
    def __init__(self, history: History) -> None:
        self._history = history
        self._couriers: dict[str, Courier] = {}

    def use(self, plan: Plan) -> None:
        """Start on `plan`, or change to it. A sink that is the same and well keeps running."""
        outdated = [
            courier
            for label, courier in self._couriers.items()
            if courier.slot != plan.sinks.get(label) or courier.problem
        ]
        _stop(outdated, time.monotonic() + 2.0)
        for label in (courier.slot.label for courier in outdated):
            del self._couriers[label]
            if label not in plan.sinks:
                self._history.detach(label)
        for label, slot in plan.sinks.items():
            if label not in self._couriers:
                durable = slot.plugin is None or slot.plugin.durable
                self._couriers[label] = Courier(slot, self._history.attach(label, durable=durable))
                self._couriers[label].start()
        for label in self._history.sinks_with_events() - plan.sinks.keys():
            log.warning(
                "%s: undelivered events are kept until this sink is configured again", label
            )

    def notify(self, statuses: Iterable[Status] = ()) -> None:
        newest = list(statuses)
        for courier in self._couriers.values():
            courier.notify(newest)

    def forget(self, motor: str) -> None:
        for courier in self._couriers.values():
            courier.forget(motor)

    def findings(self) -> Iterator[Finding]:
        for courier in self._couriers.values():
            yield from courier.findings()

    def undelivered(self) -> dict[str, int]:
        counts = {label: len(courier.outbox) for label, courier in self._couriers.items()}
        return {label: count for label, count in counts.items() if count}

    @property
    def delivering(self) -> bool:
        """A sink that works still has something to do."""
        return any(courier.busy and not courier.problem for courier in self._couriers.values())

    def stop(self, deadline: float) -> None:
        _stop(list(self._couriers.values()), deadline)
        for label, courier in self._couriers.items():
            if (problem := courier.problem) or len(courier.outbox):
                why = problem or "it was stopped first"
                log.warning("%s: %d events not yet delivered: %s", label, len(courier.outbox), why)


def _stop(couriers: list[Courier], deadline: float) -> None:
    for courier in couriers:
        courier.stop()
    for courier in couriers:
        courier.join(deadline)
