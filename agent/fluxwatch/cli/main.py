"""The `agent` command."""

import os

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
from fluxwatch.command import VersionOption, run_program

app = typer.Typer(
    name="agent",
    help="Watch permanent-magnet motors for faults, from the drive's own signals.",
    epilog="Example: agent run --source sim --fault overheating",
    no_args_is_help=True,
)
for module in (run, learn, diagnose, check, record, report, operate, install, plugins, schema):
    app.add_typer(module.app)


@app.callback()
def _root(version: VersionOption = False) -> None:
    pass


def main() -> None:
    # The matrices are tiny: a BLAS thread pool would only spin and take memory.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    run_program(app)
