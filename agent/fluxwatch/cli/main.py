"""The `agent` command."""

import os

import typer

from fluxwatch.cli import (
    alerts,
    check,
    diagnose,
    install,
    learn,
    operate,
    plugins,
    record,
    run,
    schema,
    status,
)
from fluxwatch.command import VersionOption, run_program

app = typer.Typer(
    name="agent",
    help="Watch permanent-magnet motors for faults, from the drive's own signals.",
    epilog="Example: agent run --source sim --fault overheating",
    no_args_is_help=True,
)
_MODULES = (run, learn, diagnose, check, record, status, alerts, operate, install, plugins, schema)
for module in _MODULES:
    app.add_typer(module.app)


@app.callback()
def _root(version: VersionOption = False) -> None:
    pass


def main() -> None:
    # The matrices are tiny: a BLAS thread pool would only spin and take memory.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    run_program(app)
