"""A config turned into parts ready to run. Building one validates it and starts nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

from fluxwatch.config import Config, MotorTable
from fluxwatch.diagnosis.baseline import Baseline
from fluxwatch.diagnosis.lanes import Lane
from fluxwatch.diagnosis.monitor import Monitor
from fluxwatch.errors import InputError, unknown_name
from fluxwatch.hooks import Context
from fluxwatch.names import check_name
from fluxwatch.registry import Kind, Registry
from fluxwatch.sink import Sink
from fluxwatch.source import Source

PluginT = TypeVar("PluginT")


@dataclass(slots=True)
class Slot(Generic[PluginT]):
    """One configured source or sink. `plugin` is None until it could be made."""

    kind: Kind
    label: str
    table: Mapping[str, Any]
    context: Context
    registry: Registry = field(compare=False)
    plugin: PluginT | None = field(default=None, compare=False)

    def get(self) -> PluginT:
        if self.plugin is None:
            if self._failed_to_import():
                self.registry = Registry.installed()
            self.plugin = self._create()
        return self.plugin

    def prepare(self) -> None:
        """Refuse a bad table now. A plugin that is itself broken is left for `get` to retry."""
        try:
            self.plugin = self._create()
        except InputError:
            if not self._failed_to_import():
                raise
        except Exception:
            return

    def _create(self) -> PluginT:
        plugin: PluginT = self.registry.create(self.kind, self.table, self.context)
        if not isinstance(plugin, Source if self.kind == "source" else Sink):
            raise TypeError(f"its factory made a {type(plugin).__name__}, not a {self.kind}")
        return plugin

    def _failed_to_import(self) -> bool:
        offered = [offer.factory.name for offer in self.registry.offers if offer.kind == self.kind]
        return bool(self.registry.failures) and self.table.get("type") not in offered


@dataclass(frozen=True, slots=True)
class Plan:
    config: Config
    lanes: list[Lane]
    sources: dict[str, Slot[Source]]
    sinks: dict[str, Slot[Sink]]
    baselines: dict[str, Baseline]
    """The baseline files that the user gave, by path."""

    def baseline_path(self, motor: str) -> str | None:
        settings = self.config.motor(motor)
        return settings.baseline if isinstance(settings, MotorTable) else None

    def require_fed_motors(self) -> None:
        """Refuse a `[motors.NAME]` that no source can feed: its settings would never apply."""
        named = [slot.plugin.motors if slot.plugin else () for slot in self.sources.values()]
        if not all(named):
            return  # any name may yet appear
        known = {motor for motors in named for motor in motors}
        for name in sorted(self.config.motors.keys() - known):
            raise InputError(
                f"[motors.{name}] in the config is for no source's motor: "
                + unknown_name("motor", name, known)
            )

    @property
    def simulated(self) -> bool:
        return all(slot.plugin and slot.plugin.simulated for slot in self.sources.values())


def build_plan(config: Config, registry: Registry) -> Plan:
    """Raise `InputError` for anything in `config` that could not run."""
    if not config.sources:
        raise InputError(
            "no source: give --source (try --source sim), or a [[sources]] table in the config"
        )
    context = config.context()
    sources: dict[str, Slot[Source]] = _slots("source", config.sources, context, registry)
    if not any(slot.plugin for slot in sources.values()):
        next(iter(sources.values())).get()
    _check_motors(sources, config.limits.motors)
    sinks: dict[str, Slot[Sink]] = _slots("sink", _sink_tables(config), context, registry)
    lanes = config.build_lanes(registry)
    baselines = {}
    for settings in (config.defaults, *config.motors.values()):
        if isinstance(settings, MotorTable) and (path := settings.baseline):
            baselines[path] = Baseline.load(Path(path))
            try:
                Monitor(lanes, settings, baselines[path])
            except InputError as error:
                raise InputError(f"{path}: {error}") from None
    return Plan(config, lanes, sources, sinks, baselines)


def _sink_tables(config: Config) -> list[dict[str, Any]]:
    listed = [table.get("type") for table in config.sinks]
    implied = ["terminal", "mqtt"] if config.broker else ["terminal"]
    return [*({"type": kind} for kind in implied if kind not in listed), *config.sinks]


def _slots(
    kind: Kind, tables: list[dict[str, Any]], context: Context, registry: Registry
) -> dict[str, Slot[Any]]:
    slots: dict[str, Slot[Any]] = {}
    for table in tables:
        label = str(table.get("id") or _label(kind, table))
        if label in slots and kind == "source":
            label += f" ({len(slots) + 1})"
        if label in slots:
            raise InputError(f'two {kind}s are both "{label}"; give each its own id = "NAME"')
        own = {key: value for key, value in table.items() if key != "id"}
        slots[label] = Slot(kind, label, own, context, registry)
        slots[label].prepare()
    return slots


def _label(kind: Kind, table: Mapping[str, Any]) -> str:
    # A sink's label names its outbox, so it must outlast a change of its settings.
    keys = ("name", "port", "topic") if kind == "source" else ()
    detail = next((f" {table[key]}" for key in keys if key in table), "")
    return f"{table.get('type')}{detail}"


def _check_motors(sources: Mapping[str, Slot[Source]], limit: int) -> None:
    owners: dict[str, str] = {}
    for label, slot in sources.items():
        for motor in slot.plugin.motors if slot.plugin else ():
            if owners.setdefault(check_name("motor", motor), label) != label:
                raise InputError(
                    f'the sources "{owners[motor]}" and "{label}" both feed a motor called '
                    f'{motor!r}; give each its own name = "MOTOR"'
                )
    if len(owners) > limit:
        raise InputError(f"the sources have {len(owners)} motors; raise limits.motors from {limit}")
