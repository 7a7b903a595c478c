"""The `modbus` source: polls the registers of one drive, or of several on one line."""

import math
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from fluxwatch.api import Block, Factory, LinkReport, Settings, Source, hookimpl
from fluxwatch_plugins.sources.modbus.bus import Bus, BusDownError, UnitError
from fluxwatch_plugins.sources.modbus.registers import Register, plan_requests
from fluxwatch_plugins.sources.wire.tally import Reporter, Tally
from fluxwatch_plugins.sources.wire.timeline import Timeline

_FAILURES_UNTIL_SILENT = 3
_RECONNECT_S = 1.0
# Each try of a silent unit blocks the line for a time-out. They get one part in this many.
_SILENT_UNITS_SHARE = 10

_UnitNumber = Annotated[int, Meta(ge=0, le=255)]


class ModbusSettings(Settings, frozen=True):
    port: Annotated[str, Meta(min_length=1)]
    """tcp://HOST[:PORT], rtu+tcp://HOST:PORT, or a serial port for RTU."""
    registers: dict[str, Register]
    name: str | None = None
    unit: _UnitNumber | None = None
    units: dict[str, _UnitNumber] = {}  # noqa: RUF012
    """For several drives with the same map: each motor's unit number."""
    rate: Annotated[float, Meta(ge=0.1, le=1000)] = 10.0
    timeout_seconds: Annotated[float, Meta(ge=0.01, le=10)] = 0.5
    max_gap: Annotated[int, Meta(ge=0, le=123)] = 0
    baud: Annotated[int, Meta(ge=300, le=4_000_000)] = 19_200
    parity: Literal["even", "odd", "none"] = "even"
    stop_bits: Literal[1, 2] = 1

    def __post_init__(self) -> None:
        if self.units and (self.name, self.unit) != (None, None):
            raise ValueError("give either units, or name and unit")
        numbers = list(self.unit_by_motor.values())
        if len(set(numbers)) < len(numbers):
            raise ValueError("two motors have the same unit number")
        if 0 in numbers and not self.port.startswith("tcp://"):
            raise ValueError("on an RTU line unit 0 is the broadcast, which no drive answers")

    @property
    def unit_by_motor(self) -> dict[str, int]:
        return self.units or {self.name or "motor": 1 if self.unit is None else self.unit}


@dataclass(slots=True)
class _Drive:
    unit: int
    tally: Tally
    reporter: Reporter
    timeline: Timeline
    failures: int = 0
    failed_at: float = -math.inf
    outage: str | None = None

    def fail(self, reason: str, now: float) -> None:
        self.timeline.mark_gap()
        self.failures, self.failed_at = self.failures + 1, now
        if self.failures >= _FAILURES_UNTIL_SILENT:
            self.outage = reason
        else:
            self.tally.drop(reason)


class ModbusSource(Source):
    def __init__(self, settings: ModbusSettings) -> None:
        self.motors = tuple(settings.unit_by_motor)
        self._settings = settings
        self._requests = plan_requests(settings.registers, settings.max_gap)
        self._bus = Bus(
            settings.port,
            settings.baud,
            settings.parity,
            settings.stop_bits,
            settings.timeout_seconds,
        )

    def read(self, stop: threading.Event) -> Iterator[Block | LinkReport]:
        drives = [self._drive(*item) for item in self._settings.unit_by_motor.items()]
        due = time.monotonic()
        try:
            while not stop.wait(max(due - time.monotonic(), 0.0)):
                # A line too slow for the rate is polled as fast as it goes, with no catching up.
                due = max(due + 1 / self._settings.rate, time.monotonic())
                try:
                    for drive in self._whose_turn(drives):
                        if not stop.is_set():
                            yield from self._poll(drive)
                except BusDownError as error:
                    due = time.monotonic() + _RECONNECT_S
                    for drive in drives:
                        drive.timeline.mark_gap()
                        yield from drive.reporter.reports(time.monotonic(), str(error))
        finally:
            self._bus.close()

    def _drive(self, motor: str, unit: int) -> _Drive:
        tally, names = Tally(), {"t": None, **self._settings.registers}
        timeline = Timeline(motor, names, tally, rate_hz=None, hold_back=False, after_gap=False)
        return _Drive(unit, tally, Reporter(motor, tally), timeline)

    def _whose_turn(self, drives: list[_Drive]) -> list[_Drive]:
        now, timeout_s = time.monotonic(), self._settings.timeout_seconds
        # After a failure a unit rests, so that its late answer is not taken for the next one.
        turns = [
            drive for drive in drives if not drive.outage and now - drive.failed_at > timeout_s
        ]
        silent = sorted((drive for drive in drives if drive.outage), key=lambda it: it.failed_at)
        rest_s = timeout_s * (_SILENT_UNITS_SHARE if len(silent) < len(drives) else 1)
        if silent and now - silent[-1].failed_at > rest_s:
            turns.append(silent[0])
        return turns

    def _poll(self, drive: _Drive) -> Iterator[Block | LinkReport]:
        asked_at = time.monotonic()
        blocks = []
        try:
            values = self._bus.read(drive.unit, self._requests)
        except UnitError as error:
            drive.fail(str(error), now := time.monotonic())
        else:
            now = time.monotonic()
            drive.failures, drive.outage = 0, None
            sample = {"t": (asked_at + now) / 2, **values}
            blocks = drive.timeline.add({name: np.array([it]) for name, it in sample.items()}, now)
            drive.reporter.received(bool(blocks), now)
        yield from drive.reporter.reports(now, drive.outage)
        yield from blocks


@hookimpl
def fluxwatch_sources() -> list[Factory[Source]]:
    summary = "Drives that offer their signals in Modbus registers, over TCP or RTU"
    return [Factory("modbus", summary, ModbusSettings, lambda settings, _: ModbusSource(settings))]
