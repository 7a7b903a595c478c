"""A drive on a serial port: decoding alone, and the whole agent."""

import itertools
import sys
import threading
import time

import serial
from drives import SERIAL, STEP_S, baseline_file, bursts, serial_port
from measure import Agent, Row, cpu_seconds, usage_of
from plain import read_rows, read_teleplot

from fluxwatch.api import Block, Context
from fluxwatch.registry import Registry
from fluxwatch_sim.wire.formats import Format

DECODED_S = {Format.FRAME: 200, Format.TEXT: 50, Format.TELEPLOT: 20}
SETTLE_S, MEASURED_S = 2, 6
IMPORTS = "import numpy, onnxruntime, paho.mqtt.client, serial"


def readline_seconds_per_sample(format, samples=4000):
    """Frames have no lines, so their peer reads the same samples as text."""
    format, read, lines = Format.TEXT if format is Format.FRAME else format, read_rows, samples
    if format is Format.TELEPLOT:
        read, lines = read_teleplot, samples * len(SERIAL.rows)
    with serial_port(bursts(SERIAL, 3, format)) as (path, start), serial.Serial(path) as port:
        start()
        return cpu_seconds(lambda: list(itertools.islice(read(port), lines))) / samples


def source_seconds_per_sample(format, seconds):
    with serial_port(bursts(SERIAL, seconds, format)) as (path, start):
        source = Registry.installed().create("source", {"type": "serial", "port": path}, Context())
        start()
        blocks = (item for item in source.read(threading.Event()) if isinstance(item, Block))
        wanted = (seconds - 1) * SERIAL.rate_hz - len(next(blocks))
        count, started = 0, time.process_time()
        while count < wanted:
            count += len(next(blocks))
        return (time.process_time() - started) / count


def one_motor(folder, format, peer):
    baseline, data = (
        baseline_file(folder, SERIAL),
        bursts(SERIAL, SETTLE_S + MEASURED_S + 1, format),
    )
    with (
        serial_port(data, STEP_S) as (path, start),
        Agent(folder, "--source", "serial", "--port", path, "--baseline", baseline) as agent,
    ):
        start()
        time.sleep(SETTLE_S)
        share = agent.share_of_a_core(MEASURED_S)
        assert agent.overview().motors[0].state == "healthy"
        return Row(
            f"One motor at 2 kHz on serial, {format}",
            f"{share:.1%} of a core, {agent.peak_mb:.0f} MB, ready in {agent.ready_s:.2f} s",
            f"{peer.peak_mb:.0f} MB, {peer.wall_s:.2f} s",
            f"{agent.peak_mb / peer.peak_mb:.1f}x the memory",
        )


def rows(folder):
    for format, seconds in DECODED_S.items():
        ours, peer = source_seconds_per_sample(format, seconds), readline_seconds_per_sample(format)
        times = (f"{each * 1e6:.3g} µs a sample" for each in (ours, peer))
        yield Row(f"Serial decoding, {format}", *times, f"{peer / ours:.0f}x")
    imports = usage_of("env", "ORT_DISABLE_TELEMETRY=1", sys.executable, "-c", IMPORTS, repeats=3)
    for format in DECODED_S:
        yield one_motor(folder, format, imports)
