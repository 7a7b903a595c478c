"""`agent alerts`: the stored history, whether or not the agent is running."""

import shlex
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from fluxwatch.cli.options import ConfigOption, StateDirOption, find_state, parse_period
from fluxwatch.cli.output import print_csv, print_json
from fluxwatch.errors import InputError, unknown_name
from fluxwatch.names import printable

app = typer.Typer()

_MATCH = " match these filters"
_ALERT_COLUMNS = (
    *("time", "motor", "fault", "event", "severity", "confidence", "evidence", "advice"),
    *("shelved", "simulated", "model", "agent", "id", "waveform", "baseline"),
)
_HEALTH_COLUMNS = ("time", "problem", "subject", "event", "detail", "agent", "id")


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
    if not history:
        _point_out_misspelling(directory, motor, fault)
    saved = saved_waveforms(directory)
    if format != "table":
        rows = []
        for past in history:
            recording, baseline = map(str, saved.get(past.alert.id, ("", "")))
            extra = {"shelved": past.shelved, "waveform": recording, "baseline": baseline}
            rows.append(msgspec.to_builtins(past.alert) | extra)
        if format == "json":
            print_json(rows)
        else:
            print_csv(
                _ALERT_COLUMNS, (row | {"evidence": row["evidence"]["summary"]} for row in rows)
            )
    elif not history:
        print(f"No alerts in {directory}" + _MATCH * bool(motor or fault or since))
    else:
        remarks = [" (shelved)" * past.shelved for past in history]
        Console().print(alert_table((past.alert for past in history), remarks))
        if kept := [saved[past.alert.id] for past in history if past.alert.id in saved]:
            replay = ["agent", "diagnose", kept[-1].recording, "--baseline", kept[-1].baseline]
            print(f"\nReplay the newest waveform with:\n{shlex.join(map(str, replay))}")


def _point_out_misspelling(directory: Path, motor: str | None, fault: str | None) -> None:
    """An empty list must not pass for a clean record when the name was wrong."""
    from fluxwatch.store.history import read_alerted_names
    from fluxwatch.store.records import read_motors

    motors, faults = read_alerted_names(directory)
    for name, record in read_motors(directory).items():
        motors.add(name)
        faults |= {*record.status.assessed, *record.status.not_assessed}
    for kind, given, known in (("motor", motor, motors), ("fault", fault, faults)):
        if known and given is not None and given not in known:
            print(printable(f"note: {unknown_name(kind, given, known)}"), file=sys.stderr)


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
        print_json(events)
    elif format == "csv":
        print_csv(_HEALTH_COLUMNS, msgspec.to_builtins(events))
    elif not events:
        print(f"No problems of the monitor in {directory}" + _MATCH * bool(subject or start))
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
