"""Watches one motor: a slow window each second or so, and a fast one every 40 ms."""

import math
from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from fluxwatch.api import (
    DEMAGNETIZATION,
    MOTOR_FAULTS,
    OVERHEATING,
    POOR_LUBRICATION,
    Block,
    Image,
    Json,
    Layout,
    Watcher,
    Window,
)
from fluxwatch_plugins.extractors.gfrf import electrical, image, load, shorts
from fluxwatch_plugins.extractors.gfrf.assessor import Assessor
from fluxwatch_plugins.extractors.gfrf.findings import GfrfWindow, Report
from fluxwatch_plugins.extractors.gfrf.frontend import FrontEnd
from fluxwatch_plugins.extractors.gfrf.learned import Learned
from fluxwatch_plugins.extractors.gfrf.pictures import pictures
from fluxwatch_plugins.extractors.gfrf.pooling import Imbalance
from fluxwatch_plugins.extractors.gfrf.records import BIN, PHASORS, Records, Slice
from fluxwatch_plugins.extractors.gfrf.rows import Rows
from fluxwatch_plugins.extractors.gfrf.screening import Screening
from fluxwatch_plugins.extractors.gfrf.thermal import Heat, winding_temperature
from fluxwatch_plugins.extractors.gfrf.tracker import Tracker

_FITTED_FAULTS = (OVERHEATING, POOR_LUBRICATION, DEMAGNETIZATION)
_UNSETTLED = "the voltages are changing from one second to the next"
_MIN_ROWS = 5
_SHORT_LAG_RAD = 0.3
"""A typical phase lag of a shorted loop at top speed."""


class GfrfWatcher(Watcher):
    def __init__(self, learned: Learned, max_temperature_c: float) -> None:
        self._learned = learned
        self._front: FrontEnd | None = None
        self._tracker = Tracker(learned.electrical)
        self._screening = Screening(learned)
        self._assessor = Assessor(learned, max_temperature_c)
        self._shorts = None
        if learned.imbalance and learned.turns_per_speed:
            self._shorts = shorts.ShortLane(learned, learned.imbalance, learned.turns_per_speed)
        self._earlier_bins = np.empty(0, BIN)
        self._findings = image.Findings()
        self._last_time: float | None = None

    def feed(self, block: Block) -> Sequence[Window]:
        front = self._front = self._front or FrontEnd(
            Layout.of(block.channels), self._learned.turns_per_speed
        )
        slices, phasors = front.feed(block)
        if not self._shorts or not len(phasors):
            return [self._slow_window(front, piece) for piece in slices]
        readings = self._shorts.read(phasors, front)
        windows: list[Window] = []
        for piece in slices:
            count = piece.count_within(phasors)
            windows += self._shorts.windows(phasors[:count], readings[:count], front)
            windows.append(self._slow_window(front, piece))
            phasors, readings = phasors[count:], readings[count:]
        return windows + self._shorts.windows(phasors, readings, front)

    def flush(self) -> Sequence[Window]:
        front = self._front
        if not front:
            return ()
        # A sliver of a slice says nothing, and should not have the last word.
        return [
            self._slow_window(front, p)
            for p in front.flush()
            if len(p.bins) > p.timing.bins_per_slice / 4
        ]

    def _slow_window(self, front: FrontEnd, piece: Slice) -> Window:
        timing, time = piece.timing, float(piece.bins["t"][-1])
        newest, pooled, phasors = (
            self._shorts.take() if self._shorts else (None, None, np.empty(0, PHASORS))
        )
        short = next((each for each in (newest, pooled) if each and each.likely), None)
        history = timing.bins_per_row
        bins = np.concatenate(
            (self._earlier_bins, self._without_short(piece.bins, short)), dtype=BIN
        )
        self._earlier_bins = bins[-history:]
        rows = Rows(bins, timing)
        found = electrical.equations(bins, rows, self._learned.electrical.alignment)
        fresh = rows.last_bin >= len(bins) - len(piece.bins)
        in_range = found.running & self._learned.electrical.vouches_for(found.current, found.speed)
        used = fresh & in_range
        hop_s = len(piece.bins) * timing.bin_s
        temperature_c = winding_temperature(piece.samples)

        if self._last_time is not None:
            self._assessor.heat.miss(max(time - self._last_time - 2 * timing.slice_s, 0.0))
            self._assessor.shaft.age(time - self._last_time)
        self._last_time = time
        self._assessor.heat.turn(
            hop_s, running=bool(np.abs(found.speed).max(initial=0) > electrical.MIN_SPEED)
        )
        report, change, assess = Report(), None, self._assessor
        if used.sum() >= _MIN_ROWS:
            change = self._tracker.add(
                time, timing.slice_s, found, used, short.size if short else 0.0
            )
        upset = self._screening.examine(piece, front.layout, bins, found, phasors, change, pooled)
        if upset:
            report.checks[upset.fault], report.evidence[upset.fault] = 1.0, upset.evidence
            report.not_assessed = dict.fromkeys(MOTOR_FAULTS, upset.evidence.summary)
        elif change and self._screening.unsettled:
            report.not_assessed = dict.fromkeys(_FITTED_FAULTS, _UNSETTLED)
            assess.short(report, pooled, front.layout, timing)
        elif change:
            assess.heat_and_flux(report, change, pooled, temperature_c, hop_s, found.current[used])
            balance = load.terms(found, rows, used, self._learned.electrical)
            assess.friction(report, balance, change, pooled)
            assess.short(report, pooled, front.layout, timing)
        else:
            report.not_assessed = dict.fromkeys(MOTOR_FAULTS, _why_idle(rows, found, fresh))
        if self._shorts:
            self._shorts.disturbed = upset.evidence.summary if upset else None
        assess.hot_winding(report, temperature_c)

        self._findings = report.findings
        features = image.draw(np.array([report.findings]))[0] if change and not upset else None
        return GfrfWindow(
            time,
            hop_s * (change.slices if change else 1),
            hop_s,
            features,
            report.evidence,
            report.not_assessed,
            checks=report.checks,
            estimates=report.estimates,
            leaning_windows=report.leaning_windows,
            findings=report.findings,
        )

    def _without_short(self, bins: Records, short: Imbalance | None) -> Records:
        """Take a short's own current out, so that it does not also read as friction or heat."""
        if not short:
            return bins
        scale, bins = self._learned.electrical.alignment.scale, bins.copy()
        lag = np.exp(-1j * _SHORT_LAG_RAD * bins["speed"] / scale.speed_rad_s)
        bins["current"] -= (
            short.size / 2 * scale.current_a / scale.voltage_v * lag * bins["voltage"]
        )
        return bins

    def notes(self) -> Sequence[str]:
        return self._assessor.notes()

    def images(self) -> Sequence[Image]:
        return pictures(self._learned, self._findings)

    def save(self) -> Json:
        return {
            "heat": msgspec.to_builtins(self._assessor.heat),
            "voltages": self._tracker.save(),
            "friction": self._assessor.shaft.save(),
        }

    def restore(self, saved: Json) -> None:
        self._assessor.heat = msgspec.convert(saved["heat"], Heat)
        self._assessor.heat.miss(math.inf)
        self._tracker.restore(saved["voltages"])
        self._assessor.shaft.restore(saved["friction"])


def _why_idle(rows: Rows, found: electrical.Equations, fresh: NDArray[np.bool_]) -> str:
    if (fresh & rows.whole).sum() < _MIN_ROWS:
        return "the signal has too many gaps"
    if (fresh & found.running).sum() < _MIN_ROWS:
        return "the motor stands still or coasts"
    return (
        "the motor runs far outside the learned range; "
        "if it is healthy, `agent learn --extend` widens that"
    )
