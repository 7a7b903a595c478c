"""The `firmware-sim` command."""

import math
import os
import signal
import sys
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from fluxwatch.api import (
    BrokerSettings,
    InputError,
    RecordingWriter,
    VersionOption,
    parse_settings,
    run_program,
    unknown_name,
)

if TYPE_CHECKING:
    from fluxwatch_sim.scenario import Scenario

_RECORDING_S = 120.0

app = typer.Typer()


def _option(panel: str, metavar: str | None, help: str, **limits: Any) -> Any:
    return typer.Option(metavar=metavar, help=help, rich_help_panel=panel, **limits)


def _share(help: str) -> Any:
    return _option("Link", "SHARE", help, min=0, max=1)


def _moments(help: str) -> Any:
    return _option("Link", "S", f"{help} Repeat for several times.", min=0)


def _flag(panel: str, name: str, help: str) -> Any:
    return typer.Option(name, help=help, rich_help_panel=panel)


@app.command(epilog="Example: firmware-sim --pty /tmp/drive --fault overheating")
def firmware_sim(
    pty: Annotated[Path | None, _option("Output", "LINK", "Appear as a serial port here.")] = None,
    broker: Annotated[str | None, _option("Output", "URL", "Publish to mqtt://HOST:PORT.")] = None,
    out: Annotated[Path | None, _option("Output", "RECORDING", "Write a .csv or .csv.gz.")] = None,
    overwrite: Annotated[bool, _flag("Output", "--overwrite", "Replace the recording.")] = False,
    format: Annotated[
        Literal["frame", "text", "simplefoc", "teleplot", "json", "json-batch"],
        _option(
            "Output",
            "NAME",
            "frame; text, simplefoc or teleplot on a pty; json or json-batch over MQTT.",
        ),
    ] = "frame",
    prefix: Annotated[str, _option("Output", "TOPIC", "The topics' first levels.")] = "fluxwatch",
    batch_ms: Annotated[
        float, _option("Output", "MS", "Signal in each frame or burst.", min=1, max=10_000)
    ] = 50.0,
    duration: Annotated[
        float | None, _option("Output", "S", "Seconds of signal: endless, or 120 for --out.", min=0)
    ] = None,
    speed: Annotated[float, _option("Output", "X", "Run at X times real time.", min=0.001)] = 1.0,
    fast: Annotated[bool, _flag("Output", "--fast", "Run as fast as the bytes are taken.")] = False,
    name: Annotated[str, _option("Drive", "MOTOR", "The motor's name.")] = "sim",
    motors: Annotated[
        int, _option("Drive", "N", "A fleet: MOTOR-1, MOTOR-2 and so on.", min=1, max=10_000)
    ] = 1,
    motor: Annotated[str, _option("Drive", "PRESET", "A preset, or random.")] = "demo",
    duty: Annotated[str, _option("Drive", "NAME", "The duty cycle.")] = "variable",
    rate: Annotated[float, _option("Drive", "HZ", "Samples a second.")] = 2000.0,
    signals: Annotated[
        Literal["dq", "alpha_beta", "abc", "rms"],
        _option("Drive", None, "The currents and voltages sent."),
    ] = "dq",
    temperature: Annotated[bool, _flag("Drive", "--temperature", "Send it too.")] = False,
    seed: Annotated[int, _option("Drive", "N", "Equal seeds give equal bytes.", min=0)] = 0,
    fault: Annotated[str | None, _option("Drive", "NAME", "Such as overheating.")] = None,
    fault_at: Annotated[float, _option("Drive", "S", "When the fault sets in.", min=0)] = 70.0,
    severity: Annotated[float | None, _option("Drive", "X", "In the fault's own unit.")] = None,
    faulty: Annotated[int, _option("Drive", "N", "How many of a fleet get the fault.", min=0)] = 1,
    baud: Annotated[int | None, _option("Link", "N", "Drop what does not fit.", min=50)] = None,
    lose: Annotated[float, _share("Frames, lines or messages that lose bytes.")] = 0.0,
    corrupt: Annotated[float, _share("Those that get a bit flipped.")] = 0.0,
    duplicate: Annotated[float, _share("Those that come twice.")] = 0.0,
    late: Annotated[float, _share("Those that come after the next one.")] = 0.0,
    split: Annotated[bool, _flag("Link", "--split", "Write to the pty in small pieces.")] = False,
    stall_at: Annotated[list[float] | None, _moments("Hold data back, then send it all.")] = None,
    reboot_at: Annotated[list[float] | None, _moments("Fall silent, then count from 0.")] = None,
    unplug_at: Annotated[list[float] | None, _moments("Vanish, then come back.")] = None,
    outage: Annotated[
        float, _option("Link", "S", "How long each of these three lasts.", min=0, max=600)
    ] = 2.0,
    version: VersionOption = False,
) -> None:
    """Stand in for a motor drive: on a serial port, at an MQTT broker, or as a recording."""
    from fluxwatch_sim.simulation import Simulation
    from fluxwatch_sim.wire.formats import Format, check_format
    from fluxwatch_sim.wire.link import LinkFaults
    from fluxwatch_sim.wire.outputs import Output, Ports, Publisher
    from fluxwatch_sim.wire.play import StandIn, play, record

    if [pty, broker, out].count(None) != 2:
        raise InputError("give one of --pty LINK, --broker URL and --out RECORDING")
    if any(number is not None and math.isnan(number) for number in (duration, speed, batch_ms)):
        raise InputError("--duration, --speed and --batch-ms must be numbers")
    if not name or not name.isprintable() or set(name) & set("/+#"):
        raise InputError(f"--name {name!r} must be printable, without /, + or #")
    moments = tuple(stall_at or ()), tuple(reboot_at or ()), tuple(unplug_at or ())
    faults = LinkFaults(baud, lose, corrupt, duplicate, late, split, *moments, outage)
    suffixes = [f"-{n:0{len(str(motors))}}" for n in range(1, motors + 1)] if motors > 1 else [""]
    names = [name + suffix for suffix in suffixes]
    scenarios = [
        _scenario(
            motor,
            duty,
            rate,
            signals,
            temperature,
            seed + number,
            (fault, fault_at, severity) if fault and number < faulty else None,
        )
        for number in range(motors)
    ]

    if out:
        if motors > 1 or format != "frame" or faults != LinkFaults():
            raise InputError(
                "--out writes one motor's clean CSV; --motors, --format and the link's faults "
                "need --pty or --broker"
            )
        with RecordingWriter(out, overwrite=overwrite) as writer:
            record(
                Simulation(scenarios[0], name),
                writer,
                _RECORDING_S if duration is None else duration,
            )
        print(f"{out}: {writer.rows} samples", file=sys.stderr)
        return

    check_format(Format(format), on_serial=pty is not None, signals=signals)
    output: Output
    if pty:
        output = Ports({name + suffix: Path(f"{pty}{suffix}") for suffix in suffixes})
    else:
        output = Publisher(
            parse_settings({"url": broker, "prefix": prefix}, BrokerSettings, "--broker")
        )
    with closing(output), suppress(KeyboardInterrupt):
        simulations = map(Simulation, scenarios, names)
        drives = [StandIn(simulation, Format(format), faults) for simulation in simulations]
        print(f"sending {format} at {rate:g} Hz to {output.describe()}", file=sys.stderr)
        play(
            drives,
            output,
            faults,
            step_s=batch_ms / 1000,
            duration_s=math.inf if duration is None else duration,
            speed=math.inf if fast else speed,
        )
        if dropped := sum(drive.link.too_slow_for for drive in drives):
            print(f"{baud} baud had no room for {dropped} frames or lines", file=sys.stderr)


def _scenario(
    motor: str,
    duty: str,
    rate_hz: float,
    signals: Literal["dq", "alpha_beta", "abc", "rms"],
    temperature: bool,
    seed: int,
    fault: tuple[str, float, float | None] | None,
) -> "Scenario":
    import fluxwatch_sim as sim

    if duty not in sim.DUTIES:
        raise InputError(unknown_name("duty", duty, sim.DUTIES))
    drive = sim.find_drive(motor, seed)
    telemetry = sim.Telemetry(rate_hz, signals, theta=signals != "rms", temperature=temperature)
    faults = (sim.default_fault(fault[0], drive, *fault[1:]),) if fault else ()
    return sim.Scenario(drive, sim.DUTIES[duty], telemetry, faults, seed=seed)


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # So that the link is removed and the recording closed, as after Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    run_program(app)
