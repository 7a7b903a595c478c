"""The `trainer` command."""

import json
import os
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from fluxwatch.errors import InputError
from fluxwatch_trainer.studies import cli as studies

_EXTRA = ("torch", "onnx", "onnxscript", "matplotlib", "sklearn")

app = typer.Typer(
    name="trainer",
    help="Build and evaluate fluxwatch's models.",
    epilog="Example: trainer train --out model.onnx",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(studies.app, name="reproduce")


@app.callback()
def _require_extra() -> None:
    if missing := [name for name in _EXTRA if not find_spec(name)]:
        raise InputError(
            f"the trainer needs {', '.join(missing)}; install the `train` extra with "
            "`pip install '.[train]'` in a clone of fluxwatch"
        )


@app.command(epilog="Example: trainer train --seed 0 --out model.onnx")
def train(
    out: Annotated[Path, typer.Option(metavar="FILE", help="The model to write.")] = Path(
        "model.onnx"
    ),
    seed: Annotated[int, typer.Option(metavar="N", min=0)] = 0,
    motors: Annotated[int, typer.Option(metavar="N", min=11, help="Simulated motors.")] = 2400,
    epochs: Annotated[int, typer.Option(metavar="N", min=1)] = 30,
) -> None:
    """Rebuild the shipped model from simulated motors, on CUDA if there is one."""
    from fluxwatch_trainer import checkpoint, team
    from fluxwatch_trainer.shipped import Recipe, build_model, training_windows

    _check_writable(out)
    recipe, checkpoints = Recipe(seed, motors, epochs), checkpoint.folder_for(out)
    with team.joined():
        results = build_model(recipe, training_windows(recipe, checkpoints), out, checkpoints)
        if team.leads():
            print(f"Wrote {out}. On motors held out:", json.dumps(results, indent=2))
        team.wait()
    checkpoint.discard(checkpoints)


@app.command(epilog="Example: trainer evaluate --out evaluation.html")
def evaluate(
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="The report to write.")] = Path(
        "evaluation.html"
    ),
    model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="By default the shipped one.")
    ] = None,
    motors: Annotated[int, typer.Option(metavar="N", min=2, help="Unseen simulated motors.")] = 200,
    hours: Annotated[
        float, typer.Option(metavar="H", min=0, help="Healthy motor-hours in all.")
    ] = 200,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Picks another set of motors.")] = 0,
) -> None:
    """Measure detection, delay and false alerts on simulated motors that training never saw."""
    from fluxwatch_plugins.classifiers.onnx import SHIPPED_MODEL
    from fluxwatch_trainer.campaign.campaign import run_campaign
    from fluxwatch_trainer.campaign.page import write_report
    from fluxwatch_trainer.campaign.tables import tables

    _check_writable(out)
    results = run_campaign(model or SHIPPED_MODEL, motors, hours, seed)
    write_report(results, out)
    for table in tables(results):
        rows = [table.header, ["---"] * len(table.header), *table.rows]
        lines = (f"| {' | '.join(map(str, row))} |" for row in rows)
        print(f"## {table.title}\n", f"{table.note}\n", *lines, "", sep="\n")
    print(f"Wrote {out}.")


def _check_writable(out: Path) -> None:
    if out.is_dir() or not os.access(out.parent, os.W_OK):
        raise InputError(f"{out}: cannot be written; name a file in a folder that exists")


def main() -> None:
    try:
        app()
    except InputError as error:
        print("error:", error, file=sys.stderr)
        sys.exit(2)
