"""Watches one motor: a slow window each second or so, and a fast one every 40 ms."""

import math
from collections.abc import Sequence

import msgspec
import numpy as np

from fluxwatch.api import (
    ANOMALY,
    DEMAGNETIZATION,
    INTER_TURN_SHORT,
    MOTOR_FAULTS,
    OVERHEATING,
    POOR_LUBRICATION,
    SENSOR_FAULT,
    Block,
    Evidence,
    FloatArray,
    Image,
    Json,
    Layout,
    Watcher,
    Window,
)
from fluxwatch_plugins.extractors.gfrf import (
    electrical,
    image,
    novelty,
    shorts,
    summary,
)
from fluxwatch_plugins.extractors.gfrf.findings import (
    LUBRICATION_RATIO,
    MAX_RESISTANCE_ERROR,
    GfrfWindow,
    Report,
)
from fluxwatch_plugins.extractors.gfrf.frontend import BIN, PHASORS, FrontEnd, Records, Slice
from fluxwatch_plugins.extractors.gfrf.learned import Learned
from fluxwatch_plugins.extractors.gfrf.pictures import pictures
from fluxwatch_plugins.extractors.gfrf.pooling import Imbalance
from fluxwatch_plugins.extractors.gfrf.rows import Rows
from fluxwatch_plugins.extractors.gfrf.screening import Screening
from fluxwatch_plugins.extractors.gfrf.thermal import (
    COPPER_ZERO_C,
    PROVISIONAL_RATIO,
    Heat,
    winding_temperature,
)
from fluxwatch_plugins.extractors.gfrf.tracker import ElectricalChange, Tracker

_FITTED_FAULTS = (OVERHEATING, POOR_LUBRICATION, DEMAGNETIZATION)
_UNSETTLED = "the voltages are changing from one second to the next"
_MIN_ROWS = 5
_CHILLY = 0.25
_NAMING_S, _STEADY_HASTE = 12.0, 2.5
_MAX_POOLED_SHORT_ERROR = 0.01
_SHORT_LAG_RAD = 0.3
"""A typical phase lag of a shorted loop at top speed."""


class GfrfWatcher(Watcher):
    def __init__(self, learned: Learned, max_temperature_c: float) -> None:
        self._learned, self._max_temperature_c = learned, max_temperature_c
        self._front: FrontEnd | None = None
        self._tracker = Tracker(learned)
        self._screening = Screening(learned)
        self._heat = Heat(not learned.warm, not learned.warm or learned.still_warming)
        self._shorts = None
        if learned.imbalance and learned.turns_per_speed:
            self._shorts = shorts.ShortLane(learned, learned.imbalance, learned.turns_per_speed)
        self._earlier_bins = np.empty(0, BIN)
        self._findings = image.Findings()
        self._shifted_s = 0.0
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
            count = int(phasors["t"].searchsorted(piece.bins["t"][-1] + piece.timing.bin_s))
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
        in_range = found.running & self._learned.electrical.envelope.holds(
            found.current, found.speed
        )
        used = fresh & in_range
        hop_s = len(piece.bins) * timing.bin_s
        temperature_c = winding_temperature(piece.samples)

        if self._last_time is not None:
            self._heat.miss(max(time - self._last_time - 2 * timing.slice_s, 0.0))
        self._last_time = time
        self._heat.turn(
            hop_s, running=bool(np.abs(found.speed).max(initial=0) > electrical.MIN_SPEED)
        )
        report, change = Report(), None
        if used.sum() >= _MIN_ROWS:
            change = self._tracker.voltages(
                time, timing.slice_s, found, used, short.size if short else 0.0
            )
        upset = self._screening.examine(piece, front.layout, bins, found, phasors, change, pooled)
        if upset:
            report.checks[upset.fault], report.evidence[upset.fault] = 1.0, upset.evidence
            report.not_assessed = dict.fromkeys(MOTOR_FAULTS, upset.evidence.summary)
        elif change and self._screening.unsettled:
            report.not_assessed = dict.fromkeys(_FITTED_FAULTS, _UNSETTLED)
            self._assess_short(report, pooled, front)
        elif change:
            self._assess_heat_and_flux(
                report, change, pooled, temperature_c, hop_s, found.current[used]
            )
            self._assess_friction(report, time, found, rows, used, change, pooled)
            self._assess_short(report, pooled, front)
        else:
            report.not_assessed = dict.fromkeys(MOTOR_FAULTS, _why_idle(rows, found, fresh))
        if self._shorts:
            self._shorts.disturbed = upset.evidence.summary if upset else None
        if temperature_c is not None and temperature_c > self._max_temperature_c:
            self._report_hot_winding(report, temperature_c)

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

    def _assess_heat_and_flux(
        self,
        report: Report,
        change: ElectricalChange,
        short: Imbalance | None,
        temperature_c: float | None,
        hop_s: float,
        current: np.ndarray,
    ) -> None:
        motor, heat = self._learned.electrical, self._heat
        ratios, covariance = change.ratios, change.covariance
        if short and short.likely:
            # The fit allows for a short's current, but only as far as its effect is linear.
            flux_doubt = short.size**2 * motor.lq / 2
            resistance_doubt = flux_doubt * motor.lq / motor.belief.values["resistance"]
            covariance = covariance + np.diag([resistance_doubt, flux_doubt]) ** 2
        if temperature_c is not None and covariance[0, 0] > (MAX_RESISTANCE_ERROR / 2) ** 2:
            ratios, covariance = self._with_temperature(ratios, covariance, temperature_c)
        error = math.sqrt(covariance[0, 0])
        if error < MAX_RESISTANCE_ERROR:
            heat.follow(float(ratios[0]), error, hop_s)
            loaded = float(np.abs(current).mean()) > 0.5 * motor.typical_current
            heat.settle(float(ratios[0]), float(ratios[1]), hop_s, loaded=loaded)
        working = np.array([heat.working_resistance, heat.working_flux])
        ratios, covariance = ratios / working, covariance / np.outer(working, working)
        report.add_heat_and_flux(ratios, covariance, heat)
        attributable = not report.not_assessed
        shift = novelty.unattributed_shift(ratios, covariance, heat, attributable=attributable)
        # A known fault gets the time to be named first; on a steady duty that would be in vain.
        waited_s = hop_s * (_STEADY_HASTE if error > 5 * MAX_RESISTANCE_ERROR else 1)
        self._shifted_s = self._shifted_s + waited_s if shift else 0.0
        doubt = 0.0 if not shift else 1.0 if self._shifted_s > _NAMING_S else 0.4
        report.checks |= {SENSOR_FAULT: 0.0, ANOMALY: doubt}
        if shift:
            report.evidence[ANOMALY] = shift

    def _with_temperature(
        self, ratios: FloatArray, covariance: FloatArray, temperature_c: float
    ) -> tuple[FloatArray, FloatArray]:
        """Let the winding's sensor stand in for a resistance that the signals leave vague."""
        baseline_c = self._learned.temperature_c
        if baseline_c is None:
            return ratios, covariance
        rise = (temperature_c - baseline_c) / (baseline_c - COPPER_ZERO_C)
        surprise, variance = 1 + rise - ratios[0], covariance[0, 0] + (0.015 + 0.1 * abs(rise)) ** 2
        # A sensor that the signals contradict may be dead, or the resistance may lie elsewhere.
        if surprise**2 > 9 * variance:
            return ratios, covariance
        gain = covariance[0] / variance
        return ratios + gain * surprise, covariance - np.outer(gain, covariance[0])

    def _assess_friction(
        self,
        report: Report,
        time: float,
        found: electrical.Equations,
        rows: Rows,
        used: np.ndarray,
        change: ElectricalChange,
        short: Imbalance | None,
    ) -> None:
        if hidden := summary.friction_hidden(self._learned):
            report.not_assessed[POOR_LUBRICATION] = hidden
            return
        flux_ratio = float(change.ratios[1]) if change.covariance[1, 1] < 0.03**2 else 1.0
        fitted = self._tracker.friction(time, found, rows, used, flux_ratio)
        if fitted is None:
            report.not_assessed[POOR_LUBRICATION] = (
                "the motor did not run long enough without a break"
            )
            return
        added, error = fitted
        if short and short.size > 2 * short.error:
            error = math.hypot(error, 0.06 * short.size, short.error / 2)
        belief, reference = (
            self._learned.mechanical.belief,
            self._learned.mechanical.reference_friction,
        )
        own = belief.values["friction"]
        own_ratio = 1 + added / own if belief.error("friction") < 0.35 * own else None
        report.add_friction(1 + added / reference, error / reference, added, own_ratio)
        ratio, reach, cold = 1 + added / reference, 2 * error / reference, self._heat.cold_friction
        if (
            cold > 1 + _CHILLY
            and LUBRICATION_RATIO - reach < ratio < LUBRICATION_RATIO * cold + reach
        ):
            report.not_assessed[POOR_LUBRICATION] = "the grease may still be cold"

    def _assess_short(self, report: Report, pooled: Imbalance | None, front: FrontEnd) -> None:
        assert front.timing
        if pooled is None:
            hidden = summary.short_hidden(self._learned, front.layout, front.timing)
            report.not_assessed[INTER_TURN_SHORT] = hidden or shorts.OFF_SPEED
            return
        report.findings = report.findings._replace(short=pooled.size, short_error=pooled.error)
        if pooled.error > _MAX_POOLED_SHORT_ERROR and pooled.size < 4 * pooled.error:
            report.not_assessed[INTER_TURN_SHORT] = shorts.TOO_NOISY
            return
        current_a = self._learned.electrical.alignment.scale.current_a
        phase = (
            shorts.phase_name(pooled.lead_rad, pooled.direction, front) if pooled.likely else None
        )
        report.evidence[INTER_TURN_SHORT] = shorts.evidence(pooled.size, current_a, phase)

    def _report_hot_winding(self, report: Report, temperature_c: float) -> None:
        report.not_assessed.pop(OVERHEATING, None)
        report.checks[OVERHEATING] = 1.0
        report.evidence[OVERHEATING] = Evidence(
            f"the winding is at {temperature_c:.0f} °C, above its "
            f"limit of {self._max_temperature_c:.0f} °C",
            100 * (PROVISIONAL_RATIO - 1),
            "% resistance",
            {"temperature": temperature_c},
        )

    def notes(self) -> Sequence[str]:
        if not self._heat.provisional:
            return ()
        return (
            "the thermal reference is provisional: until the resistance has been level under load "
            f"for 30 minutes, only +{PROVISIONAL_RATIO - 1:.0%} "
            "or the temperature limit is overheating",
        )

    def images(self) -> Sequence[Image]:
        return pictures(self._learned, self._findings)

    def save(self) -> Json:
        return {"heat": msgspec.to_builtins(self._heat), "fits": self._tracker.save()}

    def restore(self, saved: Json) -> None:
        self._heat = msgspec.convert(saved["heat"], Heat)
        self._heat.miss(math.inf)
        self._tracker.restore(saved["fits"])


def _why_idle(rows: Rows, found: electrical.Equations, fresh: np.ndarray) -> str:
    if (fresh & rows.whole).sum() < _MIN_ROWS:
        return "the signal has too many gaps"
    if (fresh & found.running).sum() < _MIN_ROWS:
        return "the motor stands still or coasts"
    return "the motor runs far outside the learned range; `agent learn --extend` widens that"
