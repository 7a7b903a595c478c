"""`agent status` and `agent alerts`: what the agent knows, whether or not it is running."""

import csv
import shlex
import sys
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fluxwatch.cli.options import ConfigOption, StateDirOption, find_state, parse_period
from fluxwatch.errors import InputError, unknown_name
from fluxwatch.names import printable

if TYPE_CHECKING:
    from fluxwatch.store.records import Overview

app = typer.Typer()

_NOT_RUNNING = "the agent is not running"
_ALERT_COLUMNS = (
    *("time", "motor", "fault", "event", "severity", "confidence", "evidence", "advice"),
    *("shelved", "simulated", "model", "agent", "id", "waveform", "baseline"),
)
_HEALTH_COLUMNS = ("time", "problem", "subject", "event", "detail", "agent", "id")


@app.command(epilog="Example: agent status pump")
def status(
    motor: Annotated[str | None, typer.Argument(help="Show this motor in detail.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    state_dir: StateDirOption = None,
    config: ConfigOption = None,
) -> None:
    """Show each motor's state, worst first, and the monitor's own problems."""
    from msgspec.structs import replace

    from fluxwatch.service.control import ask
    from fluxwatch.store.records import Overview

    directory = find_state(state_dir, config)
    answer = ask(directory)
    overview = answer if isinstance(answer, Overview) else _stored_overview(directory)
    if motor is not None:
        chosen = [each for each in overview.motors if each.motor == motor]
        if not chosen:
            raise InputError(unknown_name("motor", motor, (each.motor for each in overview.motors)))
        overview = replace(overview, motors=chosen)
    if as_json:
        _print_json(overview)
    else:
        _print_overview(overview, directory)


@app.command(epilog="Example: agent alerts --motor pump --since 7d --csv > alerts.csv")
def alerts(
    motor: Annotated[str | None, typer.Option(metavar="NAME", help="Only this motor.")] = None,
    fault: Annotated[str | None, typer.Option(metavar="NAME", help="Only this fault.")] = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="WHEN", help="A period such as 8h or 7d, or a date: 2030-01-31."),
    ] = None,
    limit: Annotated[int | None, typer.Option(metavar="N", min=1, help="The newest N.")] = None,
    health: Annotated[
        bool, typer.Option("--health", help="List the monitor's own problems instead.")
    ] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Export for a spreadsheet.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Export every field.")] = False,
    state_dir: StateDirOption = None,
    config: ConfigOption = None,
) -> None:
    """List past alerts, oldest first, with the waveform that each raised one kept."""
    import msgspec
    from rich.console import Console

    from fluxwatch.display import alert_table
    from fluxwatch.store.history import read_alerts
    from fluxwatch.store.waveforms import saved_waveforms

    directory, start = find_state(state_dir, config), _parse_start(since) if since else None
    format = "json" if as_json else "csv" if as_csv else "table"
    if health:
        _print_health(directory, motor, start, limit, format)
        return
    history = read_alerts(directory, motor=motor, fault=fault, since=start, limit=limit)
    saved = saved_waveforms(directory)
    if format != "table":
        rows = []
        for past in history:
            recording, baseline = map(str, saved.get(past.alert.id, ("", "")))
            extra = {"shelved": past.shelved, "waveform": recording, "baseline": baseline}
            rows.append(msgspec.to_builtins(past.alert) | extra)
        if format == "json":
            _print_json(rows)
        else:
            _print_csv(
                _ALERT_COLUMNS, (row | {"evidence": row["evidence"]["summary"]} for row in rows)
            )
    elif not history:
        print(f"No alerts in {directory}" + " match these filters" * bool(motor or fault or since))
    else:
        remarks = [" (shelved)" * past.shelved for past in history]
        Console().print(alert_table((past.alert for past in history), remarks))
        if kept := [saved[past.alert.id] for past in history if past.alert.id in saved]:
            replay = ["agent", "diagnose", kept[-1].recording, "--baseline", kept[-1].baseline]
            print(f"\nReplay the newest waveform with:\n{shlex.join(map(str, replay))}")


def _stored_overview(directory: Path) -> "Overview":
    """What was last stored. Alarms stand, but no motor is called healthy while none is watched."""
    from msgspec.structs import replace

    from fluxwatch.store.history import read_undelivered
    from fluxwatch.store.records import Overview, read_motors, read_problems

    motors = [
        replace(
            status,
            state="fault" if status.faults else "unknown",
            assessed={},
            not_assessed=dict.fromkeys([*status.assessed, *status.not_assessed], _NOT_RUNNING),
            coverage="partial",
            problems=[_NOT_RUNNING],
        )
        for status in (record.status for record in read_motors(directory).values())
    ]
    agent, now = motors[0].agent if motors else "", datetime.now(UTC)
    return Overview(
        agent, False, now, motors, read_problems(directory), read_undelivered(directory)
    )


def _print_overview(overview: "Overview", directory: Path) -> None:
    from rich.console import Console

    from fluxwatch.display import status_view

    running = "running" if overview.running else "NOT RUNNING"
    print(
        printable(f"Agent {overview.agent}".rstrip() + f": {running}, state in {directory}"), "\n"
    )
    Console().print(status_view(overview.motors) if overview.motors else "No motor is known yet.")
    shown = {problem for status in overview.motors for problem in status.problems}
    lines = [f"{p.subject}: {p.detail}" for p in overview.problems if p.detail not in shown]
    lines += [f"{sink}: {count} events wait" for sink, count in overview.undelivered.items()]
    if lines:
        print("\nThe monitor itself", *(printable(f"  {line}") for line in lines), sep="\n")


def _print_health(
    directory: Path, subject: str | None, start: datetime | None, limit: int | None, format: str
) -> None:
    import msgspec

    from fluxwatch.store.history import read_health

    events = [
        event
        for event in read_health(directory)
        if subject in (None, event.subject) and (start is None or event.time >= start)
    ][-(limit or 0) :]
    if format == "json":
        _print_json(events)
    elif format == "csv":
        _print_csv(_HEALTH_COLUMNS, msgspec.to_builtins(events))
    else:
        for event in events:
            when = f"{event.time.astimezone():%Y-%m-%d %H:%M:%S}"
            print(printable(f"{when}  {event.event:8}{event.subject}: {event.detail}"))


def _parse_start(text: str) -> datetime:
    if text.strip()[-1:].isalpha() and "-" not in text:
        return datetime.now(UTC) - parse_period(text, "--since")
    try:
        return datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError):
        raise InputError(f"--since {text!r}: give a period such as 8h, or YYYY-MM-DD") from None


def _print_json(value: object) -> None:
    import msgspec

    print(msgspec.json.format(msgspec.json.encode(value)).decode())


def _print_csv(columns: tuple[str, ...], rows: Iterable[dict[str, Any]]) -> None:
    writer = csv.writer(sys.stdout)
    writer.writerow(columns)
    writer.writerows([_cell(row[column]) for column in columns] for row in rows)


def _cell(value: object) -> object:
    """Text that a spreadsheet will not take for a formula."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
