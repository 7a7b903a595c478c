"""From the bytes on a serial port to verdicts: `agent run` beside the plain build."""

import itertools
import time

import serial
from drives import SERIAL, STEP_S, baseline_file, bursts, serial_port, simulate
from measure import Agent, Row, cpu_seconds
from plain import PlainMonitor, read_rows

from fluxwatch_sim.wire.formats import Format

PLAIN_S = 3
CASES = ((Format.TEXT, 8, 1), (Format.TEXT, 200, 50), (Format.FRAME, 200, 50))
"""Each with its seconds of signal, and how many times faster than live they are sent."""


def plain_pace():
    earlier = simulate(SERIAL, seed=12).advance(10).channels
    monitor = PlainMonitor(SERIAL.rate_hz, zip(earlier["i_q"], earlier["speed"], strict=True))
    current, speed = (1 + list(earlier).index(name) for name in ("i_q", "speed"))
    samples = round(PLAIN_S * SERIAL.rate_hz)
    with (
        serial_port(bursts(SERIAL, PLAIN_S, Format.TEXT)) as (path, start),
        serial.Serial(path) as port,
    ):
        start()
        pairs = ((row[current], row[speed]) for row in itertools.islice(read_rows(port), samples))
        return samples / cpu_seconds(lambda: monitor.watch(pairs))


def agent_pace(folder, format, seconds, haste):
    baseline = baseline_file(folder, SERIAL)
    with (
        serial_port(bursts(SERIAL, seconds, format), STEP_S / haste) as (path, start),
        Agent(folder, "--source", "serial", "--port", path, "--baseline", baseline) as agent,
    ):
        before = agent.cpu_s
        start()
        time.sleep(seconds / haste + 0.2)
        while (status := agent.overview().motors[0]).link.samples < (seconds - 1) * SERIAL.rate_hz:
            time.sleep(0.2)
        assert status.state == "healthy" and not status.link.dropped_samples, status
        return status.link.samples / (agent.cpu_s - before)


def rows(folder):
    peer = plain_pace()
    for format, seconds, haste in CASES:
        ours = agent_pace(folder, format, seconds, haste)
        pace = "live" if haste == 1 else f"sent {haste}x faster"
        yield Row(
            f"Whole pipeline, {format} at 2 kHz, {pace}",
            f"{ours:,.0f} samples per CPU-second",
            f"{peer:,.0f}",
            f"{ours / peer:.0f}x",
        )
