"""Everything that changes on a timetable: each fault and condition moves one or more knobs."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np

from fluxwatch.api import FloatArray
from fluxwatch_sim.records import compiled, layout, pack

UNCLIPPED = 4.0
"""The level, in multiples of the rated value, from which a sensor's clipping starts to fall."""
_NEVER_S = 1e18  # the kernel's arithmetic assumes finite numbers


@dataclass(slots=True)
class Knobs:
    """The present conditions and fault levels. The defaults are a healthy drive."""

    winding_c: float = 0.0
    magnet_c: float = 0.0
    ambient_c: float = 25.0
    cold_grease: float = 1.0
    supply_scale: float = 1.0
    inertia_scale: float = 1.0
    throttle: float = 1.0
    load_scale: float = 1.0
    speed_scale: float = 1.0

    overheating: float = 0.0
    magnet_heat_prompt: float = 0.0
    magnet_heat_lagged: float = 0.0
    poor_lubrication: float = 1.0
    demagnetization: float = 0.0
    inter_turn_short: float = 0.0
    short_resistance_ohm: float = 0.0
    short_phase: float = 0.0
    eccentricity: float = 0.0
    lost_phase: float = 0.0
    failed_switch: float = 0.0
    open_phase: float = 0.0
    slipped_encoder: float = 0.0
    sensor_site: float = -1.0
    sensor_stuck: float = 0.0
    sensor_clipped: float = UNCLIPPED
    sensor_offset: float = 0.0
    sensor_gain: float = 1.0


_KNOB_INDEX = {name: index for index, name in enumerate(layout(Knobs).names or ())}


class Move(NamedTuple):
    """Takes a knob from wherever earlier moves put it to `value`, and back after `end_s`."""

    knob: str
    value: float
    onset_s: float
    ramp_s: float = 0.0
    end_s: float = math.inf
    fade_s: float = 0.0


@compiled
def envelope(t: float, onset_s: float, ramp_s: float, end_s: float, fade_s: float) -> float:
    """How much of a move applies at time `t`, from 0 to 1."""
    if t < onset_s or t >= end_s + fade_s:
        return 0.0
    risen_s = min(t, end_s) - onset_s
    share = 1.0 if risen_s >= ramp_s else risen_s / ramp_s
    return share if t <= end_s else share * (1 - (t - end_s) / fade_s)


@compiled
def apply_moves(values: FloatArray, resting: FloatArray, moves: FloatArray, t: float) -> None:
    """Set the knobs' `values` for time `t`."""
    for index in range(len(values)):
        values[index] = resting[index]
    for row in range(len(moves)):
        if moves[row, 2] > t:
            break
        share = envelope(t, moves[row, 2], moves[row, 3], moves[row, 4], moves[row, 5])
        index = int(moves[row, 0])
        values[index] = values[index] * (1 - share) + moves[row, 1] * share


class Schedule:
    """The moves that still matter, and the knobs as records and as arrays on the same memory."""

    def __init__(self) -> None:
        self.knobs, self.values = _record_and_array()
        self.resting, self.resting_values = _record_and_array()
        self.table = np.empty((0, len(Move._fields)))
        self._moves: list[Move] = []

    def update(self, now_s: float, new: Iterable[Move] = ()) -> None:
        """Add moves, and forget those that are over or overridden for good."""
        overridden: set[str] = set()
        kept = []
        in_order = sorted([*self._moves, *new], key=lambda move: move.onset_s)
        for move in reversed(in_order):
            if move.knob not in overridden and move.end_s + move.fade_s > now_s:
                kept.append(move)
            if move.end_s == math.inf and move.onset_s + move.ramp_s < now_s:
                overridden.add(move.knob)
        self._moves = kept[::-1]
        rows = [(_KNOB_INDEX[move.knob], *move[1:]) for move in self._moves]
        self.table = np.array(rows, float).reshape(-1, len(Move._fields)).clip(-_NEVER_S, _NEVER_S)


def _record_and_array() -> tuple[Any, FloatArray]:
    values = np.array(cast(np.void, pack(Knobs())).item())
    return values.view(layout(Knobs)).view(np.recarray)[0], values
