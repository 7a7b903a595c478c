"""What the operator's commands do to a motor."""

from datetime import UTC, datetime

from fluxwatch.errors import InputError, unknown_name
from fluxwatch.lane import ANOMALY, SENSOR_FAULT
from fluxwatch.service.ledger import EVERY_FAULT
from fluxwatch.service.motor import Motor
from fluxwatch.store.records import Command


def acknowledge(motor: Motor, command: Command) -> str:
    faults = sorted(fault for fault in motor.ledger.levels if command.fault in (None, fault))
    if not faults:
        _check_fault(motor, command)
        raise InputError(f"{motor.name} has no {command.fault or 'standing'} alarm to acknowledge")
    changes = motor.watch.change(
        lambda monitor: [change for fault in faults for change in monitor.acknowledge(fault)]
    )
    motor.watch.save()
    if changes is None:
        raise InputError(f"{motor.name} is not being diagnosed: {motor.watch.failure}")
    motor.ledger.record.acknowledged.update(faults)
    motor.commit(changes)
    outcomes = (
        f"{fault} ({'clears when the fault goes' if fault in motor.ledger.levels else 'cleared'})"
        for fault in faults
    )
    return f"acknowledged {', '.join(outcomes)}"


def shelve(motor: Motor, command: Command) -> str:
    _check_fault(motor, command)
    assert command.until
    motor.ledger.shelve({command.fault or EVERY_FAULT: command.until}, datetime.now(UTC))
    motor.commit()
    return f"shelved {command.fault or 'every fault'} until {command.until:%Y-%m-%d %H:%M:%S} UTC"


def unshelve(motor: Motor, command: Command) -> str:
    if not motor.ledger.unshelve(command.fault):
        raise InputError(f"{motor.name} has no such shelf; `agent status` lists them")
    motor.commit(list(motor.ledger.overdue()))
    return f"unshelved {command.fault or 'every fault'}"


def relearn(motor: Motor, command: Command) -> str:
    if path := motor.watch.plan.baseline_path(motor.name):
        raise InputError(
            f"the baseline of {motor.name} is the file {path}; replace that with `agent learn` "
            "and reload, or run without it"
        )
    return "learning again" + discard_baseline(motor, "the motor is being learned again")


def discard_baseline(motor: Motor, reason: str) -> str:
    kept = motor.watch.discard_baseline()
    motor.clear_alarms(reason)
    return f"; the old baseline is kept in {kept}" if kept else ""


def _check_fault(motor: Motor, command: Command) -> None:
    known = motor.known_faults | {SENSOR_FAULT, ANOMALY}
    if command.fault is not None and command.fault not in known:
        raise InputError(unknown_name("fault", command.fault, known))


ACTIONS = {"acknowledge": acknowledge, "shelve": shelve, "unshelve": unshelve, "relearn": relearn}
