"""`agent learn`: a baseline from healthy recordings."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fluxwatch.cli.options import ConfigOption
from fluxwatch.cli.replay import (
    MapOption,
    NameOption,
    RateOption,
    blocks_of,
    configured_lanes,
    open_recordings,
)
from fluxwatch.errors import InputError
from fluxwatch.names import printable

if TYPE_CHECKING:
    from fluxwatch.diagnosis.baseline import Baseline
    from fluxwatch.signals import Block

app = typer.Typer()


@app.command(epilog="Example: agent learn healthy.csv --out pump.json --warm")
def learn(
    recordings: Annotated[
        list[Path], typer.Argument(metavar="RECORDING...", help="Of the healthy motor.")
    ],
    out: Annotated[Path, typer.Option(metavar="BASELINE", help="The file to write.")],
    warm: Annotated[
        bool, typer.Option("--warm", help="The motor was at its working temperature.")
    ] = False,
    extend: Annotated[
        Path | None, typer.Option(metavar="BASELINE", help="Widen this baseline with new running.")
    ] = None,
    pole_pairs: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=200, help="Found from the signals where they allow."),
    ] = None,
    rate: RateOption = None,
    columns: MapOption = None,
    config: ConfigOption = None,
    name: NameOption = "motor",
) -> None:
    """Learn a healthy motor, with no nameplate and no fault examples."""
    from fluxwatch.config import load_config
    from fluxwatch.diagnosis.baseline import Baseline
    from fluxwatch.diagnosis.recordings import learn_baseline
    from fluxwatch.lane import MotorFacts

    _check_replaceable(out)
    settings = load_config(config)
    lanes, motor = configured_lanes(settings), settings.motor(name)
    old = Baseline.load(extend) if extend else None
    opened = open_recordings(recordings, rate, columns, settings, name)
    culprits = recordings

    def blocks() -> Iterator["Block"]:
        nonlocal culprits
        for recording in opened:
            culprits = [recording.path]
            yield from blocks_of(recording)
        culprits = recordings

    facts = MotorFacts(pole_pairs or motor.pole_pairs, warm or motor.warm)
    try:
        baseline = learn_baseline(lanes, facts, blocks(), old)
    except InputError as error:
        raise error.about(", ".join(map(str, culprits))) from None
    baseline.save(out)
    lines = [f"note: {each.path}: {note}" for each in opened for note in each.notes]
    lines += _describe(baseline, out, [label for lane in lanes for label in lane.classifier.labels])
    if "resistance" in baseline.quantities and not facts.warm and not old:
        lines.append(
            "note: without --warm, heating is taken for normal warm-up until the resistance is up "
            "50%, or has been level under load for 30 minutes"
        )
    print(*map(printable, lines), sep="\n")


def _check_replaceable(out: Path) -> None:
    from fluxwatch.diagnosis.baseline import Baseline

    if out.is_file() and out.stat().st_size:
        try:
            Baseline.load(out)
        except InputError:
            raise InputError(
                f"{out} exists and is not a baseline that this "
                "fluxwatch reads; choose another --out"
            ) from None


def _describe(baseline: "Baseline", out: Path, faults: list[str]) -> Iterator[str]:
    yield f"Learned {out} from {baseline.running_s:.1f} s of running."
    for name, quantity in baseline.quantities.items():
        value = "not determined by this data"
        if quantity.value is not None:
            error = f" ± {quantity.uncertainty:.2g}" if quantity.uncertainty else ""
            value = f"{quantity.value:.4g}{error} {quantity.unit}"
        yield f"  {name:17} {value}"
    yield "Faults"
    for fault in dict.fromkeys(faults):
        blind = baseline.not_assessable.get(fault)
        yield f"  {fault:18}{f'not from this data: {blind}' if blind else 'can be assessed'}"
    yield from (f"warning: suspect baseline: {warning}" for warning in baseline.warnings)
