"""The operator's commands. They reach the running agent, or wait for its next start."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any

import typer

from fluxwatch.cli.options import ConfigOption, StateDirOption, find_state, parse_period
from fluxwatch.errors import InputError, unknown_name
from fluxwatch.names import printable

app = typer.Typer()

MAX_SHELF = timedelta(days=90)
Motor = Annotated[str, typer.Argument(help="The motor's name.")]
Fault = Annotated[str | None, typer.Argument(help="Every fault, if left out.")]


@app.command(epilog="Example: agent acknowledge pump inter_turn_short")
def acknowledge(
    motor: Motor, fault: Fault = None, state_dir: StateDirOption = None, config: ConfigOption = None
) -> None:
    """Mark an alarm as seen. A short's alarm clears only after this."""
    _order(find_state(state_dir, config), "acknowledge", motor, fault)


@app.command(epilog="Example: agent shelve pump overheating --for 8h")
def shelve(
    motor: Motor,
    period: Annotated[str, typer.Option("--for", metavar="PERIOD", help="Such as 30m, 8h or 7d.")],
    fault: Fault = None,
    state_dir: StateDirOption = None,
    config: ConfigOption = None,
) -> None:
    """Hold back a motor's alerts for a time. An alarm that stands at the end is sent then."""
    length = parse_period(period, "--for")
    if length > MAX_SHELF:
        raise InputError(f"--for {period}: a shelf lasts {MAX_SHELF.days} days at most")
    _order(find_state(state_dir, config), "shelve", motor, fault, datetime.now(UTC) + length)


@app.command(epilog="Example: agent unshelve pump")
def unshelve(
    motor: Motor, fault: Fault = None, state_dir: StateDirOption = None, config: ConfigOption = None
) -> None:
    """End a shelf early."""
    _order(find_state(state_dir, config), "unshelve", motor, fault)


@app.command(epilog="Example: agent relearn pump")
def relearn(motor: Motor, state_dir: StateDirOption = None, config: ConfigOption = None) -> None:
    """After a repair: clear the alarms and learn a new baseline. The old one is kept."""
    _order(find_state(state_dir, config), "relearn", motor)


@app.command(epilog="Example: agent forget old-pump")
def forget(motor: Motor, state_dir: StateDirOption = None, config: ConfigOption = None) -> None:
    """Stop expecting a motor that came by a topic wildcard. Its baseline and alerts are kept."""
    _order(find_state(state_dir, config), "forget", motor)


def _order(directory: Path, *fields: Any) -> None:
    from contextlib import closing

    from fluxwatch.service.control import ask
    from fluxwatch.store.database import Database
    from fluxwatch.store.directory import exclusive
    from fluxwatch.store.records import Command, Records, read_motors

    command = Command(*fields)
    if outcome := ask(directory, command):
        print(printable(str(outcome)))
        return
    if command.motor not in (known := read_motors(directory)):
        raise InputError(unknown_name("motor", command.motor, known))
    with exclusive(directory), closing(Database(directory)) as database:
        Records(database).queue_command(command)
        if not database.commit():
            raise InputError(database.problem)
    print(
        printable(
            f"{command.motor}: the agent is not running; it will {command.action} at its start"
        )
    )
