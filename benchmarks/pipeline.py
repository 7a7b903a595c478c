"""From the bytes on a serial port to verdicts: `agent run` beside the plain build."""

import itertools
import time

import serial
from drives import SERIAL, STEP_S, baseline_file, bursts, serial_port, simulate
from measure import Agent, Row, cpu_seconds
from plain import PlainMonitor, read_rows

from fluxwatch_sim.wire.formats import Format

PLAIN_S, SETTLE_S, MEASURED_S = 3, 2, 6
CASES = ((Format.TEXT, 1), (Format.TEXT, 25), (Format.FRAME, 25))
"""Each with how many times faster than live it is sent."""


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


def agent_pace(folder, format, haste):
    baseline, seconds = baseline_file(folder, SERIAL), haste * (SETTLE_S + MEASURED_S + 1)
    with (
        serial_port(bursts(SERIAL, seconds, format), STEP_S / haste) as (path, start),
        Agent(folder, "--source", "serial", "--port", path, "--baseline", baseline) as agent,
    ):
        start()
        time.sleep(SETTLE_S)  # the start counts for neither build
        share = agent.share_of_a_core(MEASURED_S)
        (status,) = agent.overview().motors
    kept_up = status.link.samples > (SETTLE_S + MEASURED_S - 1.2) * haste * SERIAL.rate_hz
    assert kept_up and status.last_assessed and not status.link.dropped_samples, status
    return haste * SERIAL.rate_hz / share


def rows(folder):
    peer = plain_pace()
    for format, haste in CASES:
        ours = agent_pace(folder, format, haste)
        pace = "live" if haste == 1 else f"sent {haste}x faster"
        yield Row(
            f"Whole pipeline, {format} at 2 kHz, {pace}",
            f"{ours:,.0f} samples per CPU-second",
            f"{peer:,.0f}",
            f"{ours / peer:.0f}x",
        )
