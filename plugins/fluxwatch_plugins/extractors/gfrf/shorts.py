"""The fast lane: looks for a short in every 80 ms, and pools those looks for the slow lane."""

import cmath
import math

import numpy as np

from fluxwatch.api import INTER_TURN_SHORT, Evidence, Layout, Window
from fluxwatch_plugins.extractors.gfrf import image, imbalance, one_sided, traits
from fluxwatch_plugins.extractors.gfrf.findings import GfrfWindow
from fluxwatch_plugins.extractors.gfrf.frontend import FrontEnd
from fluxwatch_plugins.extractors.gfrf.glances import Glances
from fluxwatch_plugins.extractors.gfrf.learned import Learned
from fluxwatch_plugins.extractors.gfrf.marks import Hold
from fluxwatch_plugins.extractors.gfrf.pooling import Imbalance, pool
from fluxwatch_plugins.extractors.gfrf.readings import READING, ImbalanceReader, Reading
from fluxwatch_plugins.extractors.gfrf.records import PHASORS, Records

_FAULTS = frozenset({INTER_TURN_SHORT})
_POOL_S, _LONG_POOL_S, _SHARP_ERROR = 3.0, 6.0, 0.0025
_CLEAR_SIZE = 0.015
"""Smaller shorts wait for the hold-off, since so little can also be a passing disturbance."""
_HELD_WINDOWS = 12
_MAX_ERROR = 0.03
TOO_NOISY = "the signals are too noisy at this speed"
OFF_SPEED = "the speed is too low, or too high for the sample rate, or outside the learned range"


def _open_circuit(size: float, positive: float, negative: float, direct: float) -> bool:
    """A failed switch leaves a direct current, and a lost phase two equal sequences."""
    if direct > min(0.04 + 0.15 * positive, 0.01 + 0.3 * positive):
        return True
    if positive < 0.05:
        return positive > 0.015 and abs(negative - positive) < 0.1 * positive
    # In the window where the phase is lost, the sequences have not yet become equal.
    return negative > (0.4 if size > 2 else 0.75) * positive


def evidence(size: float, current_a: float, phase: str | None) -> Evidence:
    where = f"phase {phase}" if phase else "one phase"
    summary = (
        f"{where} draws {size * current_a:.3g} A extra at top speed, {size:.1%} of the top current"
    )
    return Evidence(summary, 100 * size, "% of top current", {"phase": phase} if phase else {})


class ShortLane:
    def __init__(self, learned: Learned, baseline: imbalance.ImbalanceBaseline, turns: int) -> None:
        self._learned, self._turns, self._persistence = learned, turns, baseline.persistence
        self._controller_gain = baseline.controller_gain
        self._reader = ImbalanceReader(baseline)
        self._readings: list[Records] = []
        self._phasors: list[Records] = []
        self._pooled = np.empty(0, READING)
        self._glances = Glances(coherent=baseline.persistence is None)
        self._causes: Hold[str] = Hold(_HELD_WINDOWS)
        self.disturbed: str | None = None
        """Set by the slow lane while something else upsets the signals."""

    def read(self, phasors: Records, front: FrontEnd) -> Records:
        assert front.timing
        found = imbalance.residuals(phasors, self._learned.electrical, self._turns, front.timing)
        return self._reader.read(found, front.timing)

    def windows(self, phasors: Records, readings: Records, front: FrontEnd) -> list[Window]:
        """One window for each reading, which is also kept for `take`."""
        assert front.timing
        if not len(readings):
            return []
        self._readings.append(readings)
        self._phasors.append(phasors)
        hop_s, current_a = (
            front.timing.fast_hop_s,
            self._learned.electrical.alignment.scale.current_a,
        )
        rows = list(map(Reading._make, readings.tolist()))
        glances = [self._glances.add(row, hop_s) for row in rows]
        shorts, errors = zip(*glances, strict=True)
        images = image.draw_fast(np.abs(shorts), np.array(errors))
        windows: list[Window] = []
        for index, (row, glance) in enumerate(zip(rows, glances, strict=True)):
            size, error, clear, found = abs(glance.short), glance.error, glance.sure, {}
            blind = self.disturbed or (None if row.usable else OFF_SPEED)
            cause = None
            if not blind and size > 2.5 * error:
                cause = self._other_cause(phasors[index : index + 1], front, size, clear=clear)
            elif not blind and error > _MAX_ERROR:
                blind = TOO_NOISY
            blind = self._causes.follow(cause) or blind
            if clear:
                phase = phase_name(
                    cmath.phase(glance.short), math.copysign(1, row.speed), front.layout
                )
                found[INTER_TURN_SHORT] = evidence(size, current_a, phase)
            window = GfrfWindow(
                row.t,
                front.timing.fast_window_s,
                hop_s,
                None if blind else images[index],
                found,
                {INTER_TURN_SHORT: blind} if blind else {},
                _FAULTS,
                kind="fast",
                urgent=clear and size > _CLEAR_SIZE,
                findings=image.Findings(short=size, short_error=error),
            )
            windows.append(window)
        return windows

    def _other_cause(
        self, phasors: Records, front: FrontEnd, size: float, *, clear: bool
    ) -> str | None:
        """Rule out, before a short is named, what else unbalances the phases."""
        assert front.timing
        scale = self._learned.electrical.alignment.scale
        positive, negative, _, direct = np.abs(phasors["current"][0]) / scale.current_a
        if _open_circuit(size, positive, negative, direct):
            return "the currents look like those of an open circuit or a failed sensor"
        if not clear:
            return None
        if problem := one_sided.faulty_signal(size, phasors, scale, self._controller_gain):
            return problem
        time = float(phasors["t"][0])
        samples = front.samples(time - front.timing.fast_window_s, time)
        if traits.wildest(samples, front.layout, scale) > 0.4 * size:
            return "a wild sample upsets this window"
        # Only the newer half counts, so that a sensor which has just failed is seen at once.
        seen = traits.measure(samples.part(len(samples) // 2), front.layout)
        return traits.sensor_problem(seen, self._learned.traits, front.layout, scale, misfit=False)

    def take(self) -> tuple[Imbalance | None, Imbalance | None, Records]:
        """The imbalance since the last call and over the last seconds, and the new phasors."""
        if not self._readings:
            return None, None, np.empty(0, PHASORS)
        readings = np.concatenate(self._readings, dtype=READING)
        phasors = np.concatenate(self._phasors, dtype=PHASORS)[readings["resolved"]]
        self._readings, self._phasors = [], []
        pooled = np.concatenate((self._pooled, readings), dtype=READING)
        ages_s = pooled["t"][-1] - pooled["t"]
        self._pooled = pooled[ages_s < _LONG_POOL_S]
        recent = pool(pooled[ages_s < _POOL_S], self._persistence)
        if recent and recent.error > _SHARP_ERROR:
            longer = pool(self._pooled, self._persistence) or recent
            # A short that has just begun stands out more in the recent windows alone.
            if not recent.likely or longer.deviations > recent.deviations:
                recent = longer
        return pool(readings, self._persistence), recent, phasors


def phase_name(lead_rad: float | None, direction: float, layout: Layout) -> str | None:
    """The shorted phase. The admittance turns by twice that phase's axis, plus the loop's lag."""
    # dq values leave the phases unnamed, since theta may carry an offset.
    if lead_rad is None or "rotor" in (layout.current_frame, layout.voltage_frame):
        return None
    for name, axis_rad in (("a", 0.0), ("b", math.tau / 3), ("c", -math.tau / 3)):
        lag_rad = direction * math.remainder(lead_rad - 2 * axis_rad, math.tau)
        if math.radians(-35) < lag_rad < math.radians(55):
            return name
    return None
