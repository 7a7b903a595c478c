"""config.toml: its tables, their defaults, and how it is read."""

import socket
import tomllib
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, field
from msgspec.structs import replace

from fluxwatch.diagnosis.lanes import Lane, build_lanes
from fluxwatch.diagnosis.settings import LaneSettings, MotorSettings
from fluxwatch.errors import InputError, unknown_name
from fluxwatch.hooks import DEFAULT_MAX_MOTORS, Context
from fluxwatch.lane import ANOMALY, MOTOR_FAULTS, SENSOR_FAULT
from fluxwatch.mqtt import BrokerSettings
from fluxwatch.names import check_name
from fluxwatch.registry import Registry
from fluxwatch.settings import Settings, SettingsT, parse_settings
from fluxwatch.web.address import HttpSettings

MAX_CONFIG_BYTES = 1 << 20
_BROKER_FILES = ("password_file", "ca_file", "cert_file", "key_file")


class MotorTable(MotorSettings, frozen=True):
    """`[motors.NAME]`. Keys left out take their value from `[defaults]`."""

    baseline: str | None = None


class Limits(Settings, frozen=True):
    motors: Annotated[int, Meta(ge=1, le=10_000)] = DEFAULT_MAX_MOTORS
    backlog_seconds: Annotated[float, Meta(ge=0.5, le=60)] = 5.0
    backlog_megabytes: Annotated[float, Meta(ge=1)] = 128.0
    alert_history: Annotated[int, Meta(ge=1)] = 100_000
    waveform_megabytes: Annotated[float, Meta(ge=0)] = 500.0


class Config(Settings, frozen=True):
    agent: str = field(default_factory=socket.gethostname)
    state_dir: str | None = None
    broker: BrokerSettings | None = None
    http: HttpSettings | None = None
    sources: list[dict[str, Any]] = field(default_factory=list)
    lanes: Annotated[list[LaneSettings], Meta(min_length=1)] = field(
        default_factory=lambda: [LaneSettings()]
    )
    sinks: list[dict[str, Any]] = field(default_factory=list)
    defaults: MotorSettings = MotorSettings()
    motors: dict[str, MotorTable] = field(default_factory=dict)
    limits: Limits = Limits()

    def motor(self, name: str) -> MotorSettings:
        return self.motors.get(name, self.defaults)

    def context(self) -> Context:
        return Context(self.agent, self.broker, self.limits.motors)

    def build_lanes(self, registry: Registry) -> list[Lane]:
        """Refuses a level for a fault that no lane knows, since it would never apply."""
        lanes = build_lanes(registry, self.lanes, self.context())
        labels = (label for lane in lanes for label in lane.classifier.labels)
        known = {*MOTOR_FAULTS, SENSOR_FAULT, ANOMALY, *labels}
        for settings in (self.defaults, *self.motors.values()):
            for fault in sorted(settings.levels.keys() - known) if lanes else ():
                raise InputError(f"levels in the config: {unknown_name('fault', fault, known)}")
        return lanes


def load_config(path: Path | None) -> Config:
    """Read and validate `path`, or give the defaults. Plugins validate their own tables later."""
    if path is None:
        return Config()
    table = _read_toml(path)
    config = parse_settings(table, Config, str(path))
    try:
        check_name("agent", config.agent)
        for name in config.motors:
            check_name("motor", name)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    motors = {
        name: parse_settings(
            _merged(table.get("defaults", {}), own), MotorTable, f"{path}: motors.{name}"
        )
        for name, own in table.get("motors", {}).items()
    }
    folder = path.absolute().parent
    return replace(
        _anchored(config, folder, "state_dir"),
        broker=config.broker and _anchored(config.broker, folder, *_BROKER_FILES),
        http=config.http and _anchored(config.http, folder, "token_file"),
        motors={name: _anchored(motor, folder, "baseline") for name, motor in motors.items()},
    )


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_CONFIG_BYTES + 1)
        if len(data) > MAX_CONFIG_BYTES:
            raise InputError(f"{path}: larger than 1 MiB; is this the config file?")
        return tomllib.loads(data.decode("utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: cannot read the config: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"{path}: not UTF-8 text; save it with the UTF-8 encoding") from None
    except RecursionError:
        raise InputError(f"{path}: nested too deeply; is this the config file?") from None
    except ValueError as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None


def _merged(defaults: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    merged = defaults | own
    for key in defaults.keys() & own.keys():
        if isinstance(defaults[key], dict):
            merged[key] = _merged(defaults[key], own[key])
    return merged


def _anchored(table: SettingsT, folder: Path, *keys: str) -> SettingsT:
    """`table` with the paths under `keys` taken relative to `folder`, wherever the agent starts."""
    paths = {key: getattr(table, key) for key in keys}
    return replace(
        table, **{key: str(folder / Path(path).expanduser()) for key, path in paths.items() if path}
    )
