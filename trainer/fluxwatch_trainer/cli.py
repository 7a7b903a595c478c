"""The `trainer` command."""

import json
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
    from fluxwatch_trainer.shipped import Recipe, build_model, training_windows

    recipe = Recipe(seed, motors, epochs)
    results = build_model(recipe, training_windows(recipe), out)
    print(f"Wrote {out}. On motors held out:", json.dumps(results, indent=2))


def main() -> None:
    try:
        app()
    except InputError as error:
        print("error:", error, file=sys.stderr)
        sys.exit(2)
