"""Plays simulated drives onto the wire, or into a recording."""

import itertools
import math
import time
from collections.abc import Iterator, Sequence

import numpy as np

from fluxwatch.api import RecordingWriter
from fluxwatch_sim.simulation import Simulation
from fluxwatch_sim.wire.formats import Encoder, Format
from fluxwatch_sim.wire.link import Link, LinkFaults
from fluxwatch_sim.wire.outputs import Output

_RECORDING_STEP_S = 5.0


class StandIn:
    """A simulated drive with its firmware and its link."""

    def __init__(self, simulation: Simulation, format: Format, faults: LinkFaults) -> None:
        self.name = simulation.name
        self.link = Link(faults, np.random.default_rng(simulation.scenario.seed))
        self._simulation = simulation
        self._format = format
        self._faults = faults
        self._encoder: Encoder | None = None

    def step(self, now_s: float, step_s: float) -> list[bytes]:
        """What arrives at the link's other end. The motor runs on through every outage."""
        block, faults = self._simulation.advance(step_s), self._faults
        if faults.is_during(faults.reboot_at_s, now_s, step_s):
            self._encoder = None
            return []
        if self._encoder is None:
            self._encoder = Encoder(self._format, self._simulation.scenario.telemetry.rate_hz)
        units = self.link.carry(self._encoder.encode(block), now_s, step_s)
        return [] if faults.is_during(faults.unplug_at_s, now_s, step_s) else units


def play(
    drives: Sequence[StandIn],
    output: Output,
    faults: LinkFaults,
    *,
    step_s: float,
    duration_s: float,
    speed: float,
) -> None:
    """Send at `speed` times real time; if that is infinite, as fast as `output` takes it."""
    started = time.monotonic()
    for now_s, length_s in _steps(duration_s, step_s):
        output.plug(not faults.is_during(faults.unplug_at_s, now_s, length_s))
        if speed == math.inf:
            output.wait_until_ready()
        for number, drive in enumerate(drives):
            units = drive.step(now_s, length_s)
            if output.is_stream:
                units = drive.link.pieces(b"".join(units))
            # Real drives are not in step, so a fleet takes turns within each step.
            due = started + (now_s + length_s * (1 + number / len(drives))) / speed
            if (wait_s := due - time.monotonic()) > 0.001:
                time.sleep(wait_s)
            output.send(drive.name, units)


def record(simulation: Simulation, writer: RecordingWriter, duration_s: float) -> None:
    for _, length_s in _steps(duration_s, _RECORDING_STEP_S):
        writer.write(simulation.advance(length_s))


def _steps(duration_s: float, step_s: float) -> Iterator[tuple[float, float]]:
    """The start and length of each step."""
    for number in itertools.count():
        start_s = number * step_s
        if start_s >= duration_s - 1e-9:
            return
        yield start_s, min(step_s, duration_s - start_s)
