"""The `agent` command."""

import io
import os
import sys
from typing import Annotated

import typer

from fluxwatch.cli import (
    check,
    diagnose,
    install,
    learn,
    operate,
    plugins,
    record,
    report,
    run,
    schema,
)
from fluxwatch.errors import InputError
from fluxwatch.names import printable

app = typer.Typer(
    name="agent",
    help="Watch permanent-magnet motors for faults, from the drive's own signals.",
    epilog="Example: agent run --source sim --fault overheating",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in (run, learn, diagnose, check, record, report, operate, install, plugins, schema):
    app.add_typer(module.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"fluxwatch {version('fluxwatch')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def main() -> None:
    # The matrices are tiny: a BLAS thread pool would only spin and take memory.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names may not fit the locale
    try:
        app()
    except InputError as error:
        print("error:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        sys.exit(2)
