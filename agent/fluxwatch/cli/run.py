"""`agent run`."""

import faulthandler
import math
import os
import signal
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fluxwatch.cli.options import SourceOptions, StateDirOption, with_source_options

if TYPE_CHECKING:
    from fluxwatch.config import Config
    from fluxwatch.service.daemon import Daemon
    from fluxwatch.service.plan import Plan
    from fluxwatch.web.server import Server

app = typer.Typer()


@app.command(epilog="Example: agent run --source sim --fault overheating --http 127.0.0.1:8750")
@with_source_options
def run(
    options: SourceOptions,
    agent: Annotated[
        str | None, typer.Option(metavar="NAME", help="This agent's name; the host's by default.")
    ] = None,
    baseline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Use this baseline instead of learning one.")
    ] = None,
    state_dir: StateDirOption = None,
    http: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Serve the status page and /metrics here."),
    ] = None,
    duration: Annotated[
        float | None, typer.Option(metavar="S", min=0, help="Stop after this much signal.")
    ] = None,
    warm: Annotated[
        bool, typer.Option("--warm", help="The motor is at working temperature while learned.")
    ] = False,
    pole_pairs: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=200, help="If known.")
    ] = None,
    verbose: Annotated[
        bool, typer.Option("--verbose", help="Also log the tracebacks of failing plugins.")
    ] = False,
) -> None:
    """Watch motors: learn each one that has no baseline, then raise and clear alerts."""
    from fluxwatch.service.daemon import Daemon
    from fluxwatch.service.logs import logging_to_stderr
    from fluxwatch.store.store import open_store

    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # until there is something to reload
    faulthandler.enable(2)  # systemd's watchdog aborts: show where, even if no thread can run
    request = _Request(options, agent, baseline, state_dir, http, warm, pole_pairs)
    with logging_to_stderr(verbose=verbose):
        plan = request.plan()
        server = _server(plan.config)
        with (
            _state_directory(plan) as directory,
            open_store(directory, plan.config.limits) as store,
        ):
            daemon = Daemon(plan, store, request.plan, math.inf if duration is None else duration)
            signal.signal(signal.SIGTERM, lambda *_: daemon.stop())
            signal.signal(signal.SIGINT, lambda *_: daemon.stop())
            signal.signal(signal.SIGHUP, _on_hangup(daemon))
            if server:
                server.start(daemon.view)
            daemon.run()


@dataclass(frozen=True, slots=True)
class _Request:
    """The command line, which is laid over the config file at the start and at each reload."""

    options: SourceOptions
    agent: str | None
    baseline: Path | None
    state_dir: Path | None
    http: str | None
    warm: bool
    pole_pairs: int | None

    def plan(self) -> "Plan":
        from fluxwatch.errors import InputError
        from fluxwatch.registry import Registry
        from fluxwatch.service.plan import build_plan

        plan = build_plan(self._config(), Registry.installed())
        if self.options == SourceOptions(config=self.options.config, broker=self.options.broker):
            plan.require_fed_motors()  # other options may leave sources out, or rename a motor
        motors = sum(len(slot.plugin.motors) for slot in plan.sources.values() if slot.plugin)
        if self.baseline and max(motors, len(plan.sources)) > 1:
            raise InputError(
                "--baseline is one motor's, and there are several; "
                'set baseline = "FILE" under [motors.NAME] in the config'
            )
        return plan

    def _config(self) -> "Config":
        from msgspec.structs import asdict, replace

        from fluxwatch.config import MotorTable
        from fluxwatch.names import check_name
        from fluxwatch.settings import parse_settings
        from fluxwatch.web.address import HttpSettings

        config = self.options.load()
        if self.http is not None:
            table = (asdict(config.http) if config.http else {}) | {"listen": self.http}
            config = replace(config, http=parse_settings(table, HttpSettings, "--http"))
        given: dict[str, Any] = {
            "baseline": self.baseline and str(self.baseline),
            "warm": self.warm,
            "pole_pairs": self.pole_pairs,
        }
        given = {key: value for key, value in given.items() if value}
        return replace(
            config,
            agent=check_name("agent", config.agent if self.agent is None else self.agent),
            state_dir=str(self.state_dir) if self.state_dir else config.state_dir,
            defaults=MotorTable(**asdict(config.defaults) | given),
            motors={name: replace(table, **given) for name, table in config.motors.items()},
        )


def _server(config: "Config") -> "Server | None":
    if config.http is None:
        return None
    from fluxwatch.web.server import Server

    return Server(config.http)


@contextmanager
def _state_directory(plan: "Plan") -> Iterator[Path]:
    from fluxwatch.store.directory import default_directory

    if plan.config.state_dir:
        yield Path(plan.config.state_dir)
    elif plan.simulated and "STATE_DIRECTORY" not in os.environ:
        with tempfile.TemporaryDirectory(prefix="fluxwatch-", ignore_cleanup_errors=True) as folder:
            yield Path(folder)
    else:
        yield default_directory()


def _on_hangup(daemon: "Daemon") -> Callable[..., None]:
    """SIGHUP asks for a reload, unless it comes because the agent's terminal has gone."""
    had_terminal = os.isatty(1)
    return lambda *_: daemon.stop() if had_terminal and not os.isatty(1) else daemon.reload()
