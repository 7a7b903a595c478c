"""`agent check`: what a source delivers, or whether a config would start."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fluxwatch.cli.options import SourceOptions, StateDirOption, find_state, with_source_options
from fluxwatch.cli.output import print_json
from fluxwatch.errors import InputError
from fluxwatch.names import printable

if TYPE_CHECKING:
    from fluxwatch.config import Config
    from fluxwatch.inspection.survey import Survey
    from fluxwatch.signals import Block

app = typer.Typer()

_LISTEN_S = 10.0
_START_UP_S = 3.0
_SAMPLES_PER_MOTOR = 400_000
_SAMPLES_IN_ALL = 4_000_000


@app.command(
    epilog="Examples: agent check run.csv  |  agent check --port /dev/ttyUSB0  |  "
    "agent check --config config.toml"
)
@with_source_options
def check(
    options: SourceOptions,
    recordings: Annotated[
        list[Path] | None, typer.Argument(metavar="RECORDING", help="Short for --file.")
    ] = None,
    duration: Annotated[
        float | None,
        typer.Option(metavar="S", min=0.1, help="Seconds of signal: 10, or more of a recording."),
    ] = None,
    listen: Annotated[
        bool, typer.Option("--listen", help="With --config: listen to its sources.")
    ] = False,
    state_dir: StateDirOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Look at a source's rate, losses, channels and wiring, and at which faults it can show.

    Given only --config, validate the config, the models and the stored state, offline.
    """
    if recordings:
        options = replace(options, files=[*(options.files or ()), *recordings])
    config = options.load()
    if options.config and options == SourceOptions(config=options.config) and not listen:
        _check_offline(options.config, config, state_dir, as_json)
    elif config.sources:
        _check_sources(config, duration, as_json)
    else:
        raise InputError("nothing to check: give a recording, --source NAME or --config FILE")


def _check_offline(path: Path, config: "Config", state_dir: Path | None, as_json: bool) -> None:
    from fluxwatch.inspection.offline import validate

    findings = validate(config, find_state(state_dir, path))
    problems = [f"{found.subject}: {found.problem}" for found in findings if found.problem]
    if as_json:
        print_json({"ok": not problems, "checks": findings})
    else:
        for found in findings:
            print(printable(f"{'FAILED' if found.problem else 'ok':8}{found.subject}"))
    if problems:
        raise InputError("\n".join([f"{path} is not ready to run:", *problems]))
    if not as_json:
        print(printable(f"{path} is ready to run; add --listen to check its sources' signals"))


def _check_sources(config: "Config", duration_s: float | None, as_json: bool) -> None:
    from msgspec.structs import replace

    from fluxwatch.inspection.listening import Listener
    from fluxwatch.inspection.survey import survey
    from fluxwatch.lane import MotorFacts
    from fluxwatch.registry import Registry
    from fluxwatch.service.plan import build_plan

    plan = build_plan(replace(config, sinks=[], motors={}), Registry.installed())
    sources = [slot.get() for slot in plan.sources.values()]
    if duration_s is None:
        endless = any(source.live or source.simulated for source in sources)
        duration_s = _LISTEN_S if endless else math.inf
    listener = Listener(sources, config.limits.motors, duration_s, duration_s + _START_UP_S)

    heard: dict[str, list[Block]] = {}
    counts: dict[str, int] = {}
    with listener.stopping_on_signals():
        for block in listener:
            kept, count = heard.setdefault(block.motor, []), counts.get(block.motor, 0)
            most = min(_SAMPLES_PER_MOTOR, _SAMPLES_IN_ALL // len(heard))
            if count < most:
                kept.append(block.part(0, most - count))
            counts[block.motor] = count + len(block)
            if min(counts.values()) >= most and not listener.silent_motors:
                listener.stop.set()
    if not heard:
        raise listener.no_data()

    surveys = {}
    for motor, blocks in sorted(heard.items()):
        settings = config.motor(motor)
        surveys[motor] = survey(blocks, plan.lanes, MotorFacts(settings.pole_pairs, settings.warm))
    link = {"damaged": listener.damaged, "lost_samples": listener.lost_samples}
    if as_json:
        print_json({"motors": surveys, "silent_motors": listener.silent_motors, "link": link})
        return
    for motor, found in surveys.items():
        print(*map(printable, _describe(motor, found)), sep="\n", end="\n\n")
    for motor in listener.silent_motors:
        print(printable(f"Motor {motor}: no samples arrived"))
    print(
        f"The source dropped {listener.damaged} damaged frames, lines or rows, "
        f"and knows of {listener.lost_samples} lost samples."
    )


def _describe(motor: str, found: "Survey") -> Iterator[str]:
    signals = found.signals
    yield f"Motor {motor}: {signals.samples} samples, {signals.duration_s:.3g} s of signal"
    if signals.rate_hz and signals.jitter_s is not None:
        share = signals.jitter_s * signals.rate_hz
        yield f"  Rate        {signals.rate_hz:.5g} Hz"
        yield f"  Jitter      {signals.jitter_s * 1e3:.3f} ms ({share:.1%} of a period)"
    yield f"  Losses      {signals.lost_samples} samples in {signals.gaps} gaps"
    if signals.pole_pairs:
        yield f"  Pole pairs  {signals.pole_pairs}"
    yield "Channels"
    for name, channel in signals.channels.items():
        values = "no values"
        if channel.lowest is not None and channel.highest is not None:
            values = f"{channel.lowest:10.5g} to {channel.highest:<10.5g} {channel.unit}"
        missing = f", {channel.missing} missing" if channel.missing else ""
        yield f"  {name:12}{values}{missing}"
    yield "Wiring and units"
    yield from (f"  warning: {warning}" for warning in signals.warnings)
    if not signals.warnings:
        yield "  no mistake found"
    yield from (f"  note: {note}" for note in signals.notes)
    yield "Faults"
    yield from (f"  {fault:18}can be assessed" for fault in found.assessable)
    yield from (
        f"  {fault:18}not from this data: {why}" for fault, why in found.not_assessable.items()
    )
    yield from (f"  as a baseline: {warning}" for warning in found.baseline_warnings)
