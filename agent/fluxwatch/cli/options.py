"""The options that several commands share: those that choose a source, and a state directory."""

import functools
import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fluxwatch.errors import InputError

if TYPE_CHECKING:
    from fluxwatch.config import Config

_IMPLIED_SOURCES = {"port": "serial", "files": "file", "topic": "mqtt"}
_FLAGS = {"files": "file", "columns": "map"}
_PERIOD_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def _option(flag: str, metavar: str | None, help: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=help, rich_help_panel="Source")


ConfigOption = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="A config.toml.")
]
StateDirOption = Annotated[
    Path | None,
    typer.Option("--state-dir", metavar="DIR", help="Where baselines, alarms and alerts are kept."),
]


@dataclass(frozen=True, slots=True)
class SourceOptions:
    source: Annotated[
        str | None, _option("--source", "NAME", "sim, serial, mqtt, file, or a plugin's.")
    ] = None
    config: ConfigOption = None
    name: Annotated[str | None, _option("--name", "MOTOR", "The motor's name.")] = None
    port: Annotated[str | None, _option("--port", "PATH", "serial: device or URL.")] = None
    baud: Annotated[int | None, _option("--baud", "N", "serial: bits per second.")] = None
    format: Annotated[str | None, _option("--format", "NAME", "What the drive sends.")] = None
    files: Annotated[
        list[Path] | None, _option("--file", "RECORDING", "file: repeat for several.")
    ] = None
    topic: Annotated[str | None, _option("--topic", "FILTER", "mqtt: telemetry topics.")] = None
    rate: Annotated[
        float | None, _option("--rate", "HZ", "Sample rate, for data without time stamps.")
    ] = None
    columns: Annotated[
        list[str] | None,
        _option("--map", "CHANNEL=COLUMN", "Your name for a channel; repeat for several."),
    ] = None
    broker: Annotated[
        str | None, _option("--broker", "URL", "mqtt://HOST:PORT, or mqtts:// for TLS.")
    ] = None
    fault: Annotated[str | None, _option("--fault", "NAME", "sim: the fault to develop.")] = None
    fast: Annotated[bool, _option("--fast", None, "sim: run faster than real time.")] = False

    def load(self) -> "Config":
        """The config file, if any, with these options laid over it. `.sources` may be empty."""
        from msgspec.structs import asdict, replace

        from fluxwatch.config import load_config
        from fluxwatch.mqtt import BrokerSettings
        from fluxwatch.settings import parse_settings

        config = load_config(self.config)
        if self.broker is not None:
            table = (asdict(config.broker) if config.broker else {}) | {"url": self.broker}
            config = replace(config, broker=parse_settings(table, BrokerSettings, "--broker"))
        return replace(config, sources=self._sources(config.sources))

    def _sources(self, configured: list[dict[str, Any]]) -> list[dict[str, Any]]:
        keys = self._plugin_keys()
        implied = (kind for key, kind in _IMPLIED_SOURCES.items() if key in keys)
        if kind := self.source or next(implied, None):
            tables = [table for table in configured if table.get("type") == kind]
            configured = tables or [{"type": kind}]
        if keys and not configured:
            raise InputError("say which source these options are for: add --source NAME")
        if keys and len(configured) > 1:
            raise InputError(
                f"{self.config} has {len(configured)} sources that these options could be for; "
                "set them in the file instead"
            )
        if keys:
            self._require_accepted(str(configured[0].get("type")), keys)
        return [table | keys for table in configured]

    @staticmethod
    def _require_accepted(kind: str, keys: dict[str, Any]) -> None:
        from msgspec.structs import fields

        from fluxwatch.registry import Registry

        settings = Registry.installed().find("source", kind).settings
        for key in keys.keys() - {field.encode_name for field in fields(settings)}:
            raise InputError(f"--{_FLAGS.get(key, key)} does not apply to the {kind} source")

    def _plugin_keys(self) -> dict[str, Any]:
        from fluxwatch.names import check_name

        given = {
            "name": None if self.name is None else check_name("motor", self.name),
            "port": self.port,
            "baud": self.baud,
            "format": self.format,
            "files": [str(path) for path in self.files or ()] or None,
            "topic": self.topic,
            "rate": self.rate,
            "columns": _column_table(self.columns) if self.columns else None,
            "fault": self.fault,
            "fast": self.fast or None,
        }
        return {key: value for key, value in given.items() if value is not None}


def _column_table(items: list[str]) -> dict[str, str]:
    from fluxwatch.recording import ColumnMap

    ColumnMap.parse(items)  # for its errors, which speak of --map
    return {channel.strip(): column for channel, _, column in (i.partition("=") for i in items)}


def with_source_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give `command` every option above, gathered in its first parameter, a `SourceOptions`."""
    shared = inspect.signature(SourceOptions).parameters
    _, *own = inspect.signature(command, eval_str=True).parameters.values()
    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *shared.values())]

    @functools.wraps(command)
    def wrapper(**values: Any) -> None:
        options = SourceOptions(**{name: values.pop(name) for name in shared})
        command(options, **values)

    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {each.name: each.annotation for each in parameters}
    return wrapper


def find_state(state_dir: Path | None, config: Path | None) -> Path:
    """The state that an operator means: as given, or that of whichever agent runs here."""
    from fluxwatch.config import load_config
    from fluxwatch.store.directory import likeliest_directory

    return state_dir or Path(load_config(config).state_dir or likeliest_directory())


def parse_period(text: str, option: str) -> timedelta:
    match = re.fullmatch(r"\s*(\d{1,5}(?:\.\d+)?)\s*([smhd])\s*", text.lower())
    if not match or not float(match[1]):
        raise InputError(f"{option} {text!r}: give a number and s, m, h or d, such as 8h")
    return timedelta(**{_PERIOD_UNITS[match[2]]: float(match[1])})
