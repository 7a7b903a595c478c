"""`agent record`: any source to a recording."""

import math
import sys
from pathlib import Path
from typing import Annotated

import typer

from fluxwatch.cli.options import SourceOptions, with_source_options
from fluxwatch.errors import InputError
from fluxwatch.names import printable

app = typer.Typer()


@app.command(epilog="Example: agent record --port /dev/ttyUSB0 --duration 60 --out healthy.csv.gz")
@with_source_options
def record(
    options: SourceOptions,
    out: Annotated[
        Path,
        typer.Option(metavar="RECORDING", help="A .csv or .csv.gz; several motors get one each."),
    ],
    duration: Annotated[
        float | None,
        typer.Option(metavar="S", min=0.001, help="Seconds of signal; without it, until Ctrl-C."),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace RECORDING if it exists.")
    ] = False,
) -> None:
    """Save a source as a recording that learn, diagnose and the trainer read."""
    from msgspec.structs import replace
    from rich.console import Console

    from fluxwatch.inspection.listening import Listener
    from fluxwatch.recording.fleet import FleetWriter
    from fluxwatch.registry import Registry
    from fluxwatch.service.plan import build_plan

    config = options.load()
    plan = build_plan(replace(config, lanes=[], sinks=[], motors={}), Registry.installed())
    sources = [slot.get() for slot in plan.sources.values()]
    inputs = (Path(file) for table in config.sources for file in table.get("files", ()))
    if out.exists() and any(file.exists() and file.samefile(out) for file in inputs):
        raise InputError(f"{out} is also the input; choose another name")

    listener = Listener(sources, config.limits.motors, duration or math.inf)
    fleet = FleetWriter(out, overwrite=overwrite)
    status = Console(stderr=True).status("Waiting for samples; Ctrl-C stops", refresh_per_second=4)
    samples = 0
    try:
        with listener.stopping_on_signals(), fleet, status:
            for block in listener:
                fleet.write(block)
                samples += len(block)
                status.update(f"{samples:,} samples recorded; Ctrl-C stops")
    finally:
        for motor, writer in fleet.recordings:
            print(printable(f"{writer.path}: {writer.rows} samples of motor {motor}"))
    if not samples:
        raise listener.no_data()
    for motor in listener.silent_motors:
        print(printable(f"no samples arrived from motor {motor}"), file=sys.stderr)
    if listener.damaged or listener.lost_samples:
        print(
            f"{listener.damaged} damaged frames, lines or rows and {listener.lost_samples} lost "
            "samples are gaps in the recording"
        )
