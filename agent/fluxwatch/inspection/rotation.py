"""Checks of what turns: phase order, the angle, and the unit and sign of the speed."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fluxwatch.inspection.samples import MIN_RUNNING_SAMPLES, Samples, peak
from fluxwatch.signals import FloatArray

_PARTS = 9
_SLOW_PERIOD_S = 0.004
_MOST_POLE_PAIRS = 40
_MOST_ELECTRICAL_RAD_S = 2000 * math.tau
_MOST_SHAFT_RAD_S = 2500
_RPM_PER_RAD_S = 60 / math.tau

# Per speed channel: the factor by which a mistake scales the pole pairs, its name, its remedy.
_SLIPS = {
    "speed": (
        (1 / _RPM_PER_RAD_S, "speed looks like rpm, not rad/s", "--map rpm=speed"),
        (math.tau, "speed looks like turns per second", "--map 'rpm=speed*60'"),
    ),
    "rpm": ((_RPM_PER_RAD_S, "rpm looks like rad/s", "--map speed=rpm"),),
    "erpm": (),
}
_CLOCK_SLIPS = (
    (1e-3, "t looks like milliseconds", "--map 't=t*0.001'"),
    (1e-6, "t looks like microseconds", "--map 't=t*1e-6'"),
)


@dataclass(frozen=True, slots=True)
class Turning:
    """How an electrical angle moves with the speed channel."""

    ratio: float
    """Its rate over the speed: the pole pairs, if all is well."""
    scatter: float
    """Of the ratio from one part of the samples to another, as a share of it."""
    turns: float
    aliased: bool
    """A sound motor could give these steps by turning more than half a cycle between samples."""


@dataclass(frozen=True, slots=True)
class Rotation:
    """Each is None where there is no such angle, or it does not clearly follow the speed."""

    current: Turning | None
    voltage: Turning | None
    theta: Turning | None

    @classmethod
    def of(cls, samples: Samples) -> "Rotation":
        layout = samples.layout
        angles = (
            np.angle(samples.current) if layout.current_frame == "stator" else None,
            np.angle(samples.voltage) if layout.voltage_frame == "stator" else None,
            samples.block.channels.get("theta"),
        )
        return cls(*(None if angle is None else _turning(samples, angle) for angle in angles))

    @property
    def best(self) -> Turning | None:
        return self.voltage or self.current or self.theta

    @property
    def turns(self) -> float:
        return self.best.turns if self.best and not self.best.aliased else 0.0

    @property
    def pole_pairs(self) -> int | None:
        best = self.best
        return round(best.ratio) if best and not best.aliased and _whole(best.ratio) else None


def _turning(samples: Samples, angle: FloatArray) -> Turning | None:
    if samples.adjacent.sum() < MIN_RUNNING_SAMPLES:
        return None
    mean_speed = (samples.speed[1:] + samples.speed[:-1]) / 2
    travel = (mean_speed * np.diff(samples.block.t))[samples.adjacent]
    phasors = np.exp(1j * np.diff(angle)[samples.adjacent] * np.sign(travel))
    steps, travel = np.angle(phasors), abs(travel)
    edges = np.linspace(0, len(steps), _PARTS, endpoint=False).astype(int)
    ratios = np.add.reduceat(steps, edges) / np.add.reduceat(travel, edges)
    low, ratio, high = np.quantile(ratios, (0.25, 0.5, 0.75))
    turns = abs(steps.sum()) / math.tau
    coherent = np.cos(steps - ratio * travel).mean() > 0.8
    if not (coherent and turns >= 3 and high - low < 0.1 * abs(ratio)):
        return None

    usual_travel, fastest = float(np.median(travel)), peak(samples.speed)
    # At one steady speed, a slow log can alias to just the steps that any mistake would give.
    steady = np.ptp(np.quantile(abs(samples.speed), (0.25, 0.75))) < 0.05 * fastest
    slow = np.median(np.diff(samples.block.t)) > _SLOW_PERIOD_S
    at_the_limit = np.median(abs(steps)) > 0.8 * math.pi
    aliased = bool(at_the_limit or (steady and slow)) or any(
        np.cos(steps[:2000] - pairs * travel[:2000]).mean() > 0.998
        for pairs in _possible_ratios(samples)
        if pairs * usual_travel > math.pi and pairs * fastest < _MOST_ELECTRICAL_RAD_S
    )
    return Turning(float(ratio), float((high - low) / abs(ratio)), float(turns), aliased)


def _possible_ratios(samples: Samples) -> range:
    return range(1, 2 if samples.layout.speed_is_electrical else _MOST_POLE_PAIRS + 1)


def _whole(ratio: float) -> bool:
    return ratio > 0.5 and abs(ratio - round(ratio)) < min(0.02 * ratio, 0.12)


def turns_by_itself(samples: Samples) -> bool:
    """Whether the voltage or theta turns steadily, whatever the speed channel says."""
    steady = Rotation.of(replace(samples, speed=np.ones(len(samples.speed))))
    return any(each and each.turns >= 10 for each in (steady.voltage, steady.theta))


def angle_unit(samples: Samples) -> Iterator[str]:
    theta = samples.block.channels.get("theta")
    if theta is None:
        return
    low, high = np.quantile(theta, (0.002, 0.998))
    span = high - low
    # Samples in step with the rotation keep to a few angles, which do not show the range.
    if span < 1e-3 or not np.histogram(theta, 16, (low, high))[0].all():
        return
    wraps = np.count_nonzero((abs(np.diff(theta)) > span / 2) & samples.adjacent)
    if wraps >= 3 and 300 < span <= 360:
        yield "theta looks like degrees, not radians; use --map 'theta=theta*0.0174533'"
    elif wraps >= 3 and not 4 < span < 400:
        yield f"theta wraps after {span:.4g}, not after 2π; scale it to radians with --map"


def directions(samples: Samples, rotation: Rotation) -> Iterator[str]:
    current, voltage, theta = rotation.current, rotation.voltage, rotation.theta
    best = rotation.best
    name = samples.layout.speed_channel
    if current and voltage and current.ratio * voltage.ratio < 0:
        which = "currents" if current.ratio < 0 else "voltages"
        yield (
            f"the current and the voltage turn in opposite directions, so two phases of the "
            f"{which} look swapped; exchange them with --map"
        )
    elif not best or best.aliased:
        if not best and name == "speed" and peak(samples.speed) > _MOST_SHAFT_RAD_S:
            yield (
                f"the speed reaches {peak(samples.speed):.0f} rad/s; "
                "if it is in rpm, use --map rpm=speed"
            )
    elif best.ratio < 0 and _whole(-best.ratio):
        if best is theta:
            yield f"theta falls while {name} is positive, so the sign of one is reversed"
        elif theta and theta.ratio > 0:
            yield "the phases turn against theta and the speed, so b and c look swapped"
        else:
            yield (
                f"the phases turn against {name}: its sign is reversed, or phases b and c are "
                f"swapped; use --map '{name}={name}*-1'"
            )
    else:
        if theta and theta is not best:
            yield from _angle_against_phases(best.ratio / theta.ratio)
        yield from _speed_unit(samples, best)


def _angle_against_phases(factor: float) -> Iterator[str]:
    if _whole(abs(factor)) and round(factor) != 1:
        mistake = "turns against the phases" if factor < 0 else "looks like the shaft's angle"
        yield f"theta {mistake}; use --map 'theta=theta*{round(factor)}'"


def _speed_unit(samples: Samples, turning: Turning) -> Iterator[str]:
    name, ratio = samples.layout.speed_channel, turning.ratio
    if _whole(ratio):
        if name == "erpm" and round(ratio) > 1:
            yield "erpm looks like the speed of the shaft; use --map rpm=erpm"
        return
    # Over a few cycles, a filtered speed can be some percent off without any mistake.
    if ratio < 0 or (turning.turns < 50 and abs(ratio - round(ratio)) < min(0.08 * ratio, 0.15)):
        return
    for factor, mistake, remedy in (*_SLIPS[name], *_CLOCK_SLIPS):
        pairs = ratio / factor
        possible = _whole(pairs) and round(pairs) in _possible_ratios(samples)
        if possible and abs(pairs / round(pairs) - 1) < 0.01 and turning.scatter < 0.02:
            yield f"{mistake}, going by how fast the field turns; use {remedy}"
            return
    # At a low rate an odd ratio may be aliasing that the speed is too coarse to confirm.
    slow_enough = peak(samples.speed) * np.median(np.diff(samples.block.t)) < 0.25
    if slow_enough and (ratio < 0.8 or abs(ratio - round(ratio)) > max(0.2, 0.05 * ratio)):
        yield (
            f"the field turns {ratio:.3g} times as fast as {name} says, which is no whole number "
            f"of pole pairs; check the scale of {name}, and the time stamps or --rate"
        )
