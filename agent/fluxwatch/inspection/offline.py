"""Validates a config, its models and the stored state, without opening a link or writing."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from fluxwatch.config import Config
from fluxwatch.diagnosis.baseline import Baseline
from fluxwatch.diagnosis.lanes import Lane, build_lanes
from fluxwatch.diagnosis.monitor import Monitor
from fluxwatch.errors import InputError
from fluxwatch.registry import Registry
from fluxwatch.settings import parse_settings
from fluxwatch.store.database import FILE_NAME, read_only, select, verify
from fluxwatch.store.records import read_motors


@dataclass(frozen=True, slots=True)
class Finding:
    subject: str
    problem: str | None


def validate(config: Config, state_dir: Path) -> list[Finding]:
    """Every part is tried, so that one run shows all that would stop the agent."""
    findings: list[Finding] = []

    @contextmanager
    def checking(subject: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            findings.append(Finding(subject, str(error)))
        else:
            findings.append(Finding(subject, None))

    registry, context = Registry.installed(), config.context()
    for number, table in enumerate(config.sources, 1):
        with checking(f"source {number} ({table.get('type')})"):
            registry.create("source", table, context)
    for number, table in enumerate(config.sinks, 1):
        with checking(f"sink {number} ({table.get('type')})"):
            # Only its table is read: a sink may connect as soon as it is made.
            factory = registry.find("sink", str(table.get("type", "")))
            settings = {key: value for key, value in table.items() if key != "type"}
            parse_settings(settings, factory.settings, f"sink {factory.name}")
    lanes: Sequence[Lane] = ()
    with checking("extractors and models"):
        lanes = build_lanes(registry, config.lanes, context)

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

    files = {name: Path(motor.baseline) for name, motor in config.motors.items() if motor.baseline}
    for name, path in files.items():
        with checking(f"baseline file of motor {name}"):
            Monitor(lanes, config.motor(name), Baseline.load(path))
    for name, data in baselines.items():
        with checking(f"stored baseline and alarms of motor {name}"):
            monitor = Monitor(lanes, config.motor(name), Baseline.decode(data, str(state_dir)))
            if saved := monitors.get(name):
                monitor.restore(saved)
    return findings
