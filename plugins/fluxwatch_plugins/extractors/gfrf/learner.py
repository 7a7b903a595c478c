"""Commissioning: collects a healthy motor's bins and phasors, then fits every part of the model."""

from collections import Counter
from dataclasses import dataclass

import msgspec
import numpy as np

from fluxwatch.api import Block, InputError, LaneBaseline, Layout, Learner, MotorFacts
from fluxwatch_plugins.extractors.gfrf import (
    electrical,
    imbalance,
    load,
    novelty,
    one_sided,
    traits,
    turning,
)
from fluxwatch_plugins.extractors.gfrf.electrical import Alignment, ElectricalBaseline, Scale
from fluxwatch_plugins.extractors.gfrf.electrical_fit import fit_electrical
from fluxwatch_plugins.extractors.gfrf.frontend import FrontEnd
from fluxwatch_plugins.extractors.gfrf.imbalance_fit import fit_imbalance
from fluxwatch_plugins.extractors.gfrf.learned import Learned
from fluxwatch_plugins.extractors.gfrf.mechanical import fit_mechanical
from fluxwatch_plugins.extractors.gfrf.records import PHASORS, Records, Slice, Timing
from fluxwatch_plugins.extractors.gfrf.ripple import MIN_BINS, shaft_ripples
from fluxwatch_plugins.extractors.gfrf.rows import Rows
from fluxwatch_plugins.extractors.gfrf.summary import not_assessable, quantities, warnings
from fluxwatch_plugins.extractors.gfrf.thermal import winding_temperature

_STILL_RAD_S = 0.5
_ABSURD = 20.0
_MAX_SLICES = 1800
"""Past this, every other slice is let go, so that a recording of any length fits in memory."""


@dataclass(frozen=True, slots=True)
class _Kept:
    bins: Records
    phasors: Records
    traits: traits.Traits
    timing: Timing
    temperature_c: float | None


class GfrfLearner(Learner):
    def __init__(self, facts: MotorFacts, old: Learned | None) -> None:
        self._facts, self._old = facts, old
        self._front: FrontEnd | None = None
        self._kept: list[_Kept] = []
        self._phasors = np.empty(0, PHASORS)
        self._votes: Counter[int] = Counter()
        self._top_speed = abs(old.electrical.alignment.scale.speed_rad_s) if old else 0.0
        self._running_s = 0.0
        self._slices, self._keep_every = 0, 1

    @property
    def running_s(self) -> float:
        return self._running_s

    def feed(self, block: Block) -> None:
        if self._front is None:
            layout = Layout.of(block.channels)
            self._front = FrontEnd(
                layout, self._old.turns_per_speed if self._old else self._stated(layout)
            )
        # Until the pole pairs are found, a slice may change how the next samples are turned.
        while len(block):
            settled = self._front.turns_per_speed is not None or not self._shows_rotation(
                self._front.layout
            )
            count = len(block) if settled else self._front.samples_to_slice()
            slices, phasors = self._front.feed(block.part(0, count))
            self._phasors = np.concatenate((self._phasors, phasors), dtype=PHASORS)
            for piece in slices:
                self._keep(self._front, piece)
            block = block.part(count)

    @staticmethod
    def _shows_rotation(layout: Layout) -> bool:
        return layout.has_angle or layout.voltage_frame == "stator"

    def _stated(self, layout: Layout) -> int | None:
        if self._shows_rotation(layout):
            return None
        return 1 if layout.speed_is_electrical else self._facts.pole_pairs

    def _keep(self, front: FrontEnd, piece: Slice) -> None:
        bins = piece.bins
        count = piece.count_within(self._phasors)
        phasors, self._phasors = self._phasors[:count].copy(), self._phasors[count:]
        # The mean over a few bins tells slow turning from the noise of a speed signal at rest.
        taps = min(piece.timing.bins_per_row, len(bins))
        speed = np.abs(np.convolve(bins["speed"], np.ones(taps) / taps, "same"))
        driven = np.abs(bins["voltage"]) > 0
        noise = (
            float(np.median(np.abs(np.diff(bins["speed"]))))
            if piece.timing.samples_per_bin > 1 and len(bins) > 1
            else 0.0
        )
        self._top_speed = max(self._top_speed, float(np.quantile(speed, 0.8)))
        running = driven & (
            speed > max(_STILL_RAD_S, 3 * noise, electrical.MIN_SPEED * self._top_speed)
        )
        if not running.any():
            return
        # Irregular stamps can make the nominal period too long.
        bin_s = min(piece.timing.bin_s, float(np.diff(bins["t"]).mean())) if len(bins) > 1 else 0.0
        self._running_s += int(running.sum()) * bin_s
        if not self._old and (turns := turning.turns_per_speed(piece.samples, front.layout)):
            self._votes[turns] += 1
            front.turns_per_speed = front.turns_per_speed or turns
        self._slices += 1
        if self._slices % self._keep_every:
            return
        seen = traits.measure(piece.samples, front.layout)
        temperature = winding_temperature(piece.samples)
        self._kept.append(_Kept(bins.copy(), phasors, seen, piece.timing, temperature))
        if len(self._kept) > _MAX_SLICES:
            self._kept, self._keep_every = self._kept[::2], 2 * self._keep_every

    def finish(self) -> LaneBaseline:
        front, old = self._front, self._old
        for piece in front.flush() if front else ():
            assert front
            self._keep(front, piece)
        if front is None or not self._kept:
            raise InputError(
                "the motor does not run in this data; record it running, for about a minute"
            )
        timing = Counter(kept.timing for kept in self._kept).most_common(1)[0][0]
        kept = [each for each in self._kept if each.timing == timing]
        turns = self._votes.most_common(1)[0][0] if self._votes else front.turns_per_speed
        bins = np.concatenate([each.bins for each in kept])
        start = Alignment(_reference(front.layout), _scale(bins, turns))
        bins = _believable(bins, start.scale, timing)
        rows = Rows(bins, timing)
        motor, found = fit_electrical(
            bins, rows, start, old.electrical if old else None, self._facts.warm
        )
        pole_pairs = self._facts.pole_pairs
        shaft_per_speed = (
            1.0 if not front.layout.speed_is_electrical else 1 / pole_pairs if pole_pairs else None
        )
        shaft_per_speed = old.shaft_per_speed if old else shaft_per_speed
        steady = [
            each for each in kept if each.traits.speed_rad_s > 0.25 * abs(start.scale.speed_rad_s)
        ]
        temperatures = [each.temperature_c for each in kept if each.temperature_c is not None]
        rise_k = temperatures[-1] - temperatures[0] if temperatures else 0.0
        learned = Learned(
            electrical=motor,
            mechanical=fit_mechanical(
                load.terms(found, rows, found.running, motor),
                timing.bins_per_slice // timing.row_hop_bins,
                old.mechanical if old else None,
            ),
            imbalance=self._fit_imbalance(front.layout, kept, motor, turns, timing),
            traits=traits.learn_traits(
                [each.traits for each in steady or kept], old.traits if old else None
            ),
            novelty=old.novelty if old else _fit_novelty(steady, motor, shaft_per_speed),
            turns_per_speed=turns,
            shaft_per_speed=shaft_per_speed,
            warm=old.warm if old else self._facts.warm,
            still_warming=old.still_warming if old else rise_k > 10,
            temperature_c=old.temperature_c if old else temperatures[-1] if temperatures else None,
        )
        return LaneBaseline(
            msgspec.to_builtins(learned),
            quantities(learned),
            not_assessable(learned, front.layout, timing),
            warnings(learned, front.layout, self._facts, self._running_s, extended=old is not None),
        )

    def _fit_imbalance(
        self,
        layout: Layout,
        kept: list[_Kept],
        motor: ElectricalBaseline,
        turns: int | None,
        timing: Timing,
    ) -> imbalance.ImbalanceBaseline | None:
        if turns is None:
            return None
        phasors = np.concatenate([each.phasors for each in kept], dtype=PHASORS)
        found = imbalance.residuals(phasors, motor, turns, timing)
        old = self._old.imbalance if self._old else None
        gain = one_sided.controller_gain(phasors[found.usable], motor.alignment.scale)
        gain = gain or (old and old.controller_gain) or one_sided.least_gain(motor)
        return fit_imbalance(found, self._shows_rotation(layout), gain, timing, old)


def _believable(bins: Records, scale: Scale, timing: Timing) -> Records:
    """Without absurd values, and with a gap wherever a bin or a slice was left out."""
    sizes = (
        bins["current"] / scale.current_a,
        bins["voltage"] / scale.voltage_v,
        bins["speed"] / scale.speed_rad_s,
    )
    bins = np.asarray(bins[np.abs(sizes).max(axis=0) < _ABSURD])
    breaks = (np.diff(bins["age"], prepend=-9) != 1) | (
        np.diff(bins["t"], prepend=0) > 4 * timing.bin_s
    )
    index = np.arange(len(bins))
    bins["age"] = index - np.maximum.accumulate(np.where(breaks, index, 0))
    return bins


def _reference(layout: Layout) -> electrical.Reference:
    if layout.current_frame == "magnitude":
        return "magnitude"
    return "angle" if layout.has_angle or layout.current_frame == "rotor" else "back_emf"


def _scale(bins: Records, turns: int | None) -> Scale:
    speed = np.abs(bins["speed"])
    running = bins[speed > electrical.MIN_SPEED * np.quantile(speed, 0.9)]
    current, voltage, top = (
        float(np.quantile(np.abs(running[name]), 0.95)) if len(running) else 0.0
        for name in ("current", "voltage", "speed")
    )
    for size, name in ((current, "current"), (voltage, "voltage"), (top, "speed")):
        if not size:
            raise InputError(f"the {name} is zero while the motor runs; check that signal")
    return Scale(current, voltage, top if (turns or 1) > 0 else -top)


def _fit_novelty(
    kept: list[_Kept], motor: ElectricalBaseline, shaft_per_speed: float | None
) -> novelty.NoveltyBaseline:
    coefficients, _ = motor.belief.arrays(electrical.NAMES)
    top_speed = abs(motor.alignment.scale.speed_rad_s)
    ripples: list[float] = []
    residuals = []
    for each in kept[:: 1 + len(kept) // 30]:
        if pattern := novelty.stator_pattern(each.phasors, motor):
            residuals.append(pattern.direct_residual)
        if each.timing.has_fast_lane and len(each.bins) > MIN_BINS:
            found = electrical.equations(each.bins, Rows(each.bins, each.timing), motor.alignment)
            if seen := shaft_ripples(
                each.bins, found, coefficients, shaft_per_speed, top_speed, each.timing.period_s
            ):
                ripples.append(max(ripple.size for ripple in seen))
    return novelty.NoveltyBaseline(
        *(
            float(np.quantile(seen, 0.9)) if len(seen) >= 4 else None
            for seen in (ripples, residuals)
        )
    )
