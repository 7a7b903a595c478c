"""Validates a config, its models and the stored state, without opening a link or writing."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from fluxwatch.config import Config
from fluxwatch.diagnosis.baseline import Baseline
from fluxwatch.diagnosis.lanes import Lane
from fluxwatch.diagnosis.monitor import Monitor
from fluxwatch.errors import InputError
from fluxwatch.registry import Registry
from fluxwatch.service.plan import Slot, build_plan
from fluxwatch.store.database import FILE_NAME, read_only, select, verify
from fluxwatch.store.records import read_motors


@dataclass(frozen=True, slots=True)
class Finding:
    subject: str
    problem: str | None


def validate(config: Config, state_dir: Path) -> list[Finding]:
    """One finding for each part; a part that fails does not keep the others from being tried."""
    findings: list[Finding] = []

    @contextmanager
    def checking(subject: str, failure: type[Exception] = InputError) -> Iterator[None]:
        try:
            yield
        except failure as error:
            findings.append(Finding(subject, str(error)))
        else:
            findings.append(Finding(subject, None))

    lanes: Sequence[Lane] = ()
    subject = "config, plugins, models and baseline files"
    with checking(subject if config.sources else f"{subject} (`agent run` will need --source)"):
        sources = config.sources or [{"type": "sim"}]
        plan = build_plan(replace(config, sources=sources), Registry.installed())
        lanes = plan.lanes
        if config.sources:
            plan.require_fed_motors()
        # The running agent would go on without a broken plugin, and keep trying it.
        slots: list[Slot[Any]] = [*plan.sources.values(), *plan.sinks.values()]
        for slot in slots:
            if slot.plugin is None:
                with checking(f"{slot.kind} {slot.label}", Exception):
                    slot.get()

    # Only a file can be judged here: the service may get its token from systemd.
    if config.http and config.http.token_file:
        with checking("the status page's token"):
            config.http.read_token()

    baselines: dict[str, bytes] = {}
    monitors: dict[str, bytes | None] = {}
    has_state = (state_dir / FILE_NAME).exists()
    with checking(f"stored state in {state_dir}{'' if has_state else ' (none yet)'}"):
        if has_state:
            with read_only(state_dir) as connection:
                verify(connection)
                sql = "SELECT motor, data FROM baselines WHERE retired IS NULL"
                baselines = dict(select(connection, sql))
            monitors = {name: record.monitor for name, record in read_motors(state_dir).items()}

    for name, data in baselines.items():
        with checking(f"stored baseline and alarms of motor {name}"):
            monitor = Monitor(lanes, config.motor(name), Baseline.decode(data, str(state_dir)))
            if saved := monitors.get(name):
                monitor.restore(saved)
    return findings
