"""What the machine asks of its motor: endless random courses of speed, load and payload."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from random import Random
from typing import Literal, TypeAlias

import numpy as np

from fluxwatch.api import FloatArray
from fluxwatch_sim.drive import Drive
from fluxwatch_sim.records import compiled

Range: TypeAlias = tuple[float, float]
Knot: TypeAlias = tuple[float, float, float]
"""A time in seconds, a speed or load, and the payload's factor on the inertia."""

_ACCELERATING_TORQUE = 0.5  # of full load, at the steepest point of a ramp
_LOAD_EDGE_S = 0.03
_LEAD_IN_S = 3.0  # the first levels hold from before time zero, while the loops settle


@dataclass(frozen=True, slots=True)
class Duty:
    """Speeds are fractions of the drive's top speed, loads of its full load.

    Each value is drawn anew from its range, and speed and load keep separate timetables.
    """

    speed: Range = (0.3, 0.95)
    ramp_s: Range = (0.3, 0.9)
    """Lengthened where the inertia demands it."""
    hold_s: Range = (0.2, 0.9)
    load: Range = (0.2, 1.0)
    load_hold_s: Range = (0.7, 2.2)
    load_law: Literal["passive", "active", "square"] = "passive"
    """Against the motion, one way like gravity, or with the square of speed."""
    reverses: bool = False
    """Stop after every move, and start the next in either direction."""
    stop_every_s: float = math.inf
    """The mean running time between other stops."""
    stop_s: Range = (3.0, 15.0)
    payload: float = 0.0
    """At a stop, the inertia may grow by up to this fraction."""
    roughness: float = 0.002
    """The rms of the load's random ripple, as a fraction of the load."""

    @property
    def active_share(self) -> float:
        return float(self.load_law == "active")

    @property
    def passive_share(self) -> float:
        return float(self.load_law == "passive")

    @property
    def square_share(self) -> float:
        return float(self.load_law == "square")


DUTIES: Mapping[str, Duty] = {
    "variable": Duty(),
    "robot": Duty(
        speed=(0.35, 0.95),
        ramp_s=(0.2, 0.5),
        hold_s=(0.3, 1.2),
        load=(0.15, 0.85),
        load_hold_s=(1.5, 5.0),
        load_law="active",
        reverses=True,
        stop_s=(0.1, 0.5),
        payload=0.3,
    ),
    "conveyor": Duty(
        speed=(0.8, 0.8), ramp_s=(1.0, 2.0), hold_s=(5, 15), load=(0.55, 0.95), load_hold_s=(3, 20)
    ),
    "pump": Duty(
        speed=(0.5, 1.0), ramp_s=(1, 4), hold_s=(1, 6), load=(1.0, 1.0), load_law="square"
    ),
}


class DutyState:
    seconds: float
    """The duty's own clock, which skipped time does not move."""
    motion_row: int
    load_row: int
    ripple: float
    stream: int


def _next_level(rng: Random, span: Range, previous: float) -> float:
    """A level that differs from `previous` by at least 45% of the span."""
    low, high = span
    margin = 0.45 * (high - low)
    below, above = max(previous - margin - low, 0.0), max(high - previous - margin, 0.0)
    draw = rng.uniform(0.0, below + above)
    return min(max(low + draw if draw < below else high - (draw - below), low), high)


def motion_knots(duty: Duty, drive: Drive, rng: Random, from_rest: bool) -> Iterator[Knot]:
    run_up_s = drive.motor.inertia_kgm2 * drive.top_speed_rad_s / drive.full_load_nm
    t, level, sign, payload = 0.0, rng.uniform(*duty.speed), 1.0, 1.0
    speed = 0.0 if from_rest else level

    def ramp_s(change: float) -> float:
        shortest_s = 1.5 * abs(change) * run_up_s * payload / _ACCELERATING_TORQUE
        return max(rng.uniform(*duty.ramp_s), shortest_s)

    yield -_LEAD_IN_S, speed, payload
    t += 0.2
    yield t, speed, payload
    while True:
        start_s, level = t, _next_level(rng, duty.speed, level)
        t, speed = t + ramp_s(sign * level - speed), sign * level
        yield t, speed, payload
        t += rng.uniform(*duty.hold_s)
        yield t, speed, payload
        if duty.reverses or rng.random() < (t - start_s) / duty.stop_every_s:
            t, speed = t + ramp_s(speed), 0.0
            yield t, speed, payload
            t += rng.uniform(*duty.stop_s)
            if rng.random() < 0.3:
                payload = 1 + duty.payload * rng.random()
            if duty.reverses and rng.random() < 0.8:
                sign = -sign
            yield t, speed, payload


def load_knots(duty: Duty, rng: Random) -> Iterator[Knot]:
    t, load = 0.0, rng.uniform(*duty.load)
    yield -_LEAD_IN_S, load, 1.0
    while True:
        t += rng.uniform(*duty.load_hold_s)
        yield t, load, 1.0
        t, load = t + _LOAD_EDGE_S, _next_level(rng, duty.load, load)
        yield t, load, 1.0


class Course:
    """A sliding window on endless knots."""

    def __init__(self, knots: Iterator[Knot]) -> None:
        self._knots = knots
        self._table = np.array([next(knots)])

    def covering(self, start_s: float, stop_s: float) -> FloatArray:
        """Knots, one a row, from at or before `start_s` until after `stop_s`."""
        if self._table[-1, 0] <= stop_s:
            knots = list(islice(self._knots, 32))
            while knots[-1][0] <= stop_s:
                knots.append(next(self._knots))
            self._table = np.concatenate([self._table, knots])
        self._table = self._table[self._table[:, 0].searchsorted(start_s, "right") - 1 :]
        return self._table


@compiled
def follow(knots: FloatArray, row: int, t: float) -> tuple[int, float, float, float]:
    """Ease between knots, searching on from `row`: the row, value, slope and payload at `t`."""
    while knots[row + 1, 0] <= t:
        row += 1
    span_s, change = knots[row + 1, 0] - knots[row, 0], knots[row + 1, 1] - knots[row, 1]
    x = (t - knots[row, 0]) / span_s
    value = knots[row, 1] + change * x * x * (3 - 2 * x)
    return row, value, change * 6 * x * (1 - x) / span_s, knots[row, 2]
