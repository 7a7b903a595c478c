"""The `trainer` command."""

import json
import os
import shlex
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from fluxwatch.command import VersionOption, run_program
from fluxwatch.errors import InputError
from fluxwatch.names import printable
from fluxwatch_trainer.studies import cli as studies

_EXTRA = ("torch", "onnx", "onnxscript", "matplotlib", "sklearn")

app = typer.Typer(
    name="trainer",
    help="Build and evaluate fluxwatch's models.",
    epilog="Example: trainer train --data plant/ --out model.onnx",
    no_args_is_help=True,
)
app.add_typer(studies.app, name="reproduce")

Seed = Annotated[int, typer.Option(metavar="N", min=0, max=9999, help="Makes a run repeatable.")]
Iterations = Annotated[int, typer.Option(metavar="N", min=1, help="Of the VAE-WGAN's training.")]
_DATA_HELP = "Your labelled recordings: [MOTOR/]healthy/*.csv and [MOTOR/]FAULT/*.csv."


@app.callback()
def _require_extra(version: VersionOption = False) -> None:
    if missing := [name for name in _EXTRA if not find_spec(name)]:
        raise InputError(
            f"the trainer needs {', '.join(missing)}; install the `train` extra with "
            "`pip install '.[train]'` in a clone of fluxwatch"
        )


@app.command(epilog="Example: trainer train --data plant/ --out model.onnx")
def train(
    data: Annotated[Path | None, typer.Option(metavar="DIR", help=_DATA_HELP)] = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The model to write.")] = Path(
        "model.onnx"
    ),
    augmented: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="From `trainer augment`; used only if it helps."),
    ] = None,
    seed: Seed = 0,
    motors: Annotated[
        int | None,
        typer.Option(metavar="N", min=11, help="Simulated motors: 2400, or 40 with --data."),
    ] = None,
    epochs: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="30, or 10 with --data.")
    ] = None,
) -> None:
    """Teach the shipped model your faults, or without --data rebuild it from simulated motors.

    It runs on CUDA if there is one. After an interruption, the same command resumes.
    """
    _check_writable(out, ".onnx")
    if augmented and not data:
        raise InputError("--augmented needs the --data that it was made from")

    from fluxwatch_trainer import checkpoint, team
    from fluxwatch_trainer.export import card_path
    from fluxwatch_trainer.plant import tuning
    from fluxwatch_trainer.plant.summary import describe
    from fluxwatch_trainer.shipped import Recipe, build_model, training_windows

    usual, checkpoints = tuning.DEFAULTS if data else Recipe(), checkpoint.folder_for(out)
    recipe = Recipe(seed, motors or usual.motors, epochs or usual.epochs)
    with team.joined():
        if data:
            lines = describe(tuning.tune_model(recipe, data, augmented, out, checkpoints), out)
        else:
            results = build_model(recipe, training_windows(recipe, checkpoints), out, checkpoints)
            lines = ["On motors held out:", *json.dumps(results, indent=2).splitlines()]
        if team.leads():
            _say(f"Wrote {out} and {card_path(out)}.", *lines)
        team.wait()
    checkpoint.discard(checkpoints)


@app.command(epilog="Example: trainer augment --data plant/ --out generated.npz")
def augment(
    data: Annotated[Path, typer.Option(metavar="DIR", help=_DATA_HELP)],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The windows to write.")] = Path(
        "generated.npz"
    ),
    seed: Seed = 0,
    iterations: Iterations = 400,
) -> None:
    """Generate windows of scarce faults with the VAE-WGAN, for `trainer train --augmented`."""
    _check_writable(out, ".npz")

    from fluxwatch_trainer.plant.augment import generate, save_generated, scarce
    from fluxwatch_trainer.plant.tuning import learnable_signs
    from fluxwatch_trainer.plant.windows import load_plant

    plant = load_plant(data, seed)
    signs = scarce(plant.training, learnable_signs(plant))
    if not signs:
        _say("No fault is scarce, so nothing was written; run `trainer train --data` as it is.")
        return
    generated = generate(plant.training, signs, seed, iterations)
    save_generated(generated, plant, out)
    for sign in signs:
        real, made = sign.shown_by(plant.training).sum(), generated.faults.count(sign.label)
        _say(f"{sign.label}: {made} windows made from {real}")
    command = ["trainer", "train", "--data", data, "--seed", seed, "--augmented", out]
    _say(f"Wrote {out}. Next: {shlex.join(map(str, command))}")


@app.command(epilog="Example: trainer compare --data plant/ --seeds 3")
def compare(
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help=f"{_DATA_HELP} By default, simulated ones.")
    ] = None,
    seeds: Annotated[int, typer.Option(metavar="N", min=1, help="Splits to average over.")] = 5,
    iterations: Iterations = 400,
) -> None:
    """Compare the remedies for a fault with few examples. It writes no model."""
    from fluxwatch_trainer.plant import comparison, tuning
    from fluxwatch_trainer.plant.summary import comparison_table

    trials = comparison.recorded_trials(data, seeds) if data else comparison.simulated_trials(seeds)
    _say(*comparison_table(comparison.compare(trials, tuning.DEFAULTS, iterations)))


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


def _check_writable(out: Path, suffix: str = "") -> None:
    if out.is_dir() or not os.access(out.parent, os.W_OK):
        raise InputError(f"{out}: cannot be written; name a file in a folder that exists")
    if out.exists() and not out.name.endswith(suffix):
        raise InputError(f"{out} exists and is no {suffix} file; choose another --out")


def _say(*lines: str) -> None:
    print(*map(printable, lines), sep="\n")


def main() -> None:
    run_program(app)
