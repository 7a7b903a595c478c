"""`agent diagnose`: a recording's verdict."""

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
    from fluxwatch.diagnosis.recordings import Diagnosis

app = typer.Typer()


@app.command(epilog="Example: agent diagnose today.csv --baseline pump.json")
def diagnose(
    recording: Annotated[Path, typer.Argument(metavar="RECORDING", help="A .csv or .csv.gz file.")],
    baseline: Annotated[
        Path, typer.Option("--baseline", metavar="BASELINE", help="Made by `agent learn`.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    rate: RateOption = None,
    columns: MapOption = None,
    config: ConfigOption = None,
    name: NameOption = "motor",
) -> None:
    """Give the verdict that the daemon would have given while this was recorded."""
    import msgspec

    from fluxwatch.config import load_config
    from fluxwatch.diagnosis.baseline import Baseline
    from fluxwatch.diagnosis.monitor import Monitor
    from fluxwatch.diagnosis.recordings import diagnose_blocks

    settings = load_config(config)
    lanes, learned = configured_lanes(settings), Baseline.load(baseline)
    try:
        monitor = Monitor(lanes, settings.motor(name), learned)
    except InputError as error:
        raise error.about(str(baseline)) from None
    (opened,) = open_recordings([recording], rate, columns, settings, name)
    try:
        found = diagnose_blocks(monitor, blocks_of(opened))
    except InputError as error:
        raise error.about(f"{recording} against {baseline}", str(recording)) from None
    found = msgspec.structs.replace(found, notes=[*opened.notes, *found.notes])
    if as_json:
        print(
            msgspec.json.encode(
                msgspec.structs.asdict(found) | {"damaged_rows": opened.damaged_rows}
            ).decode()
        )
    else:
        print(*map(printable, _describe(recording, found)), sep="\n")


def _describe(recording: Path, found: "Diagnosis") -> Iterator[str]:
    yield f"{recording}: {found.state}" + (f": {', '.join(found.faults)}" if found.faults else "")
    for fault, judged in found.assessed.items():
        evidence = f"  {judged.evidence.summary}" if judged.evidence else ""
        yield f"  {fault:18}score {judged.score:.2f} at the end{evidence}"
    yield from (f"  {fault:18}not assessed: {why}" for fault, why in found.not_assessed.items())
    for alert in found.alerts:
        yield f"At {alert.signal_time:.2f} s, {alert.fault} {alert.event} ({alert.level}): {alert.evidence.summary}"
        if alert.event == "raised":
            yield f"  {alert.advice}"
    yield from (f"note: {note}" for note in found.notes)
