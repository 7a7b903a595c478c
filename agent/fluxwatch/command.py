"""What `agent`, `trainer` and `firmware-sim` have in common as programs."""

import io
import sys
from typing import Annotated, Any

import typer

from fluxwatch.errors import InputError
from fluxwatch.names import printable


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"fluxwatch {version('fluxwatch')}")
        raise typer.Exit


VersionOption = Annotated[
    bool,
    typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
]


def run_program(app: typer.Typer) -> None:
    """An `InputError` ends the program with one message and status 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names may not fit the locale
    program = typer.main.get_command(app)
    context = typer.Context(program, help_option_names=["-h", "--help"])
    _hide_type_of_flags(program, context)
    try:
        program(help_option_names=context.help_option_names)
    except InputError as error:
        print("error:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        sys.exit(2)


def _hide_type_of_flags(command: Any, context: typer.Context) -> None:
    """Typer's help shows `<bool>` beside a flag, as if it took a value."""
    for parameter in command.get_params(context):
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    for child in getattr(command, "commands", {}).values():
        _hide_type_of_flags(child, context)
