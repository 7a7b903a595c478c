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


@app.command(epilog="Example: agent diagnose today.csv --baseline pump.json --report pump.html")
def diagnose(
    recording: Annotated[Path, typer.Argument(metavar="RECORDING", help="A .csv or .csv.gz file.")],
    baseline: Annotated[
        Path, typer.Option("--baseline", metavar="BASELINE", help="Made by `agent learn`.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    report_path: Annotated[
        Path | None,
        typer.Option("--report", metavar="FILE.html", help="Also write a report with charts."),
    ] = None,
    rate: RateOption = None,
    columns: MapOption = None,
    config: ConfigOption = None,
    name: NameOption = "motor",
) -> None:
    """Give the verdict that the daemon would have given while this was recorded."""
    import msgspec

    from fluxwatch.config import load_config
    from fluxwatch.diagnosis.baseline import Baseline, encode_json
    from fluxwatch.diagnosis.monitor import Monitor
    from fluxwatch.diagnosis.recordings import diagnose_blocks
    from fluxwatch.files import replace_file

    if report_path:
        _check_report_path(report_path)
    settings = load_config(config)
    lanes, learned = configured_lanes(settings), Baseline.load(baseline)
    try:
        monitor = Monitor(lanes, settings.motor(name), learned)
    except InputError as error:
        raise error.about(str(baseline)) from None
    (opened,) = open_recordings([recording], rate, columns, settings, name)
    blocks = blocks_of(opened)
    if report_path:
        from fluxwatch.web.report import Report

        report = Report(monitor, settings.motor(name))
        blocks = report.follow(blocks)
    try:
        found = diagnose_blocks(monitor, blocks)
    except InputError as error:
        raise error.about(f"{recording} against {baseline}", str(recording)) from None
    found = msgspec.structs.replace(found, notes=[*opened.notes, *found.notes])
    damage = {"damaged_rows": opened.damaged_rows}
    if report_path:
        # Names only: the report leaves this machine, and its folders are nobody's concern.
        title = printable(recording.name)
        subject = {"recording": title, "baseline_file": printable(baseline.name)} | damage
        summary = list(map(printable, _describe(title, found)))
        replace_file(report_path, report.render(found, subject, summary))
    if as_json:
        print(encode_json(msgspec.structs.asdict(found) | damage).decode())
    else:
        print(*map(printable, _describe(str(recording), found)), sep="\n")


def _check_report_path(path: Path) -> None:
    """Before the work, and so that a slip of the hand cannot overwrite a recording."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--report {path}: the report is a web page; end its name with .html")
    if not path.parent.is_dir():
        raise InputError(f"--report {path}: there is no folder {path.parent}; make it first")


def _describe(recording: str, found: "Diagnosis") -> Iterator[str]:
    yield f"{recording}: {found.state}" + (f": {', '.join(found.faults)}" if found.faults else "")
    for fault, judged in found.assessed.items():
        evidence = f"  {judged.evidence.summary}" if judged.evidence else ""
        yield f"  {fault:18}score {judged.score:.2f} at the end{evidence}"
    yield from (f"  {fault:18}not assessed: {why}" for fault, why in found.not_assessed.items())
    for alert in found.alerts:
        what = f"{alert.fault} {alert.event} ({alert.level})"
        yield f"At {alert.signal_time:.2f} s, {what}: {alert.evidence.summary}"
        if alert.event == "raised":
            yield f"  {alert.advice}"
    yield from (f"note: {note}" for note in found.notes)
