"""`agent status`: what the agent knows now, or what it last stored if it is not running."""

from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fluxwatch.cli.options import ConfigOption, StateDirOption, find_state
from fluxwatch.cli.output import print_json
from fluxwatch.errors import InputError, unknown_name
from fluxwatch.names import printable

if TYPE_CHECKING:
    from fluxwatch.store.records import Overview

app = typer.Typer()

_NOT_RUNNING = "the agent is not running"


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
        print_json(overview)
    else:
        _print_overview(overview, directory)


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
