"""Looks at raw samples for the marks of a failed sensor."""

import math
from dataclasses import dataclass

import msgspec
import numpy as np

from fluxwatch.api import Block, Layout
from fluxwatch_plugins.extractors.gfrf.electrical import MIN_SPEED, Scale

_MIN_SAMPLES = 20
_FLAT_SHARE = 0.12
_THREE_CURRENTS = ("i_a", "i_b", "i_c")


class TraitsBaseline(msgspec.Struct, frozen=True):
    often_flat: list[str] = []
    """Channels that stand still in healthy running, such as a d current that is only commanded."""
    sum_gain: tuple[float, float] = (0.0, 0.0)
    sum_gain_spread: float = 0.0
    sum_offset_a: float = 0.0


@dataclass(frozen=True, slots=True)
class Traits:
    stuck: list[str]
    flat_topped: dict[str, float]
    """Each with the size at which it is flat."""
    speed_rad_s: float
    """The mean size of the speed signal."""
    sum_gain: complex = 0j
    """The sum of three currents against the current itself: a sensor's gain error."""
    sum_gain_error: float = math.inf
    sum_offset_a: float = 0.0


def measure(samples: Block, layout: Layout) -> Traits:
    stuck, flat_topped = [], {}
    for name in layout.required if len(samples) >= _MIN_SAMPLES else ():
        values = samples.channels[name]
        low, high = values.min(), values.max()
        if low == high:
            stuck.append(name)
        elif name != "theta":
            extreme = high if high > -low else low
            if np.count_nonzero(values == extreme) > _FLAT_SHARE * len(values):
                flat_topped[name] = abs(float(extreme))
    speed = float(np.abs(layout.speed(samples)).mean())
    if "i_c" not in layout.current_weights:
        return Traits(stuck, flat_topped, speed)
    total = sum(samples.channels[name] for name in _THREE_CURRENTS)
    assert isinstance(total, np.ndarray)
    current, offset = layout.current(samples), float(total.mean())
    reach = 4 * float(np.abs(total - offset).mean())
    total = (total - offset).clip(-reach, reach)
    power = float(np.vdot(current, current).real) + 1e-12
    gain = 2 * complex(np.vdot(current, total)) / power
    return Traits(
        stuck, flat_topped, speed, gain, 2 * float(total.std()) / math.sqrt(power), offset
    )


def learn_traits(seen: list[Traits], old: TraitsBaseline | None) -> TraitsBaseline:
    flat = {name for traits in seen for name in (*traits.stuck, *traits.flat_topped)}
    flat = flat.union(old.often_flat if old else ())
    if old or not seen:
        return msgspec.structs.replace(old or TraitsBaseline(), often_flat=sorted(flat))
    gains = np.array([traits.sum_gain for traits in seen])
    typical = complex(np.median(gains.real), np.median(gains.imag))
    spread = float(np.median(np.abs(gains - typical)))
    offset = float(np.median([traits.sum_offset_a for traits in seen]))
    return TraitsBaseline(sorted(flat), (typical.real, typical.imag), spread, offset)


def sensor_problem(
    traits: Traits, baseline: TraitsBaseline, layout: Layout, scale: Scale, *, misfit: bool
) -> str | None:
    """Name a failed sensor. `misfit` says that the motor's equations no longer hold."""
    if traits.speed_rad_s < 2 * MIN_SPEED * abs(scale.speed_rad_s):
        return None
    # No running motor holds every signal to the last digit; a gateway that has hung does.
    if len(traits.stuck) == len(layout.required) and set(traits.stuck) - set(baseline.often_flat):
        return "every signal is frozen: the drive or its gateway repeats one sample"
    alternating = [
        *(layout.current_weights if layout.current_frame == "stator" else ()),
        *(layout.voltage_weights if layout.voltage_frame == "stator" else ()),
    ]
    # A voltage may rightly be flat at the supply's limit, and a current at zero.
    clipped = [
        name
        for name, size in traits.flat_topped.items()
        if (
            size < 0.6 * scale.voltage_v
            if name in layout.voltage_weights
            else size > 0.1 * scale.current_a or name == layout.speed_channel
        )
    ]
    for names, problem in ((traits.stuck, "is stuck"), (clipped, "is clipped")):
        for name in names:
            # A steady speed or dq value may well repeat; a phase current cannot, unless it is zero.
            if name not in baseline.often_flat and (
                misfit or name in alternating or name == "theta"
            ):
                return f"{name} {problem}"
    gain = abs(traits.sum_gain - complex(*baseline.sum_gain))
    if gain > 0.008 + 4 * (traits.sum_gain_error + baseline.sum_gain_spread):
        return (
            "the three currents no longer sum to zero: a gain is "
            f"off by {gain:.0%}, or current leaks to earth"
        )
    offset_a = traits.sum_offset_a - baseline.sum_offset_a
    if abs(offset_a) > 0.05 * scale.current_a:
        return f"the three currents no longer sum to zero: an offset of {offset_a:.3g} A"
    return None


def wildest(samples: Block, layout: Layout, scale: Scale) -> float:
    """About how large a short the wildest single sample of a fast window could pass for."""
    sizes = dict.fromkeys(layout.current_weights, scale.current_a)
    # The same error of voltage or angle makes a larger current, through a typical impedance.
    sizes |= dict.fromkeys(layout.voltage_weights, 0.3 * scale.voltage_v)
    table = [samples.channels[name] / size for name, size in sizes.items()]
    if layout.has_angle:
        table += [turn(samples.channels["theta"]) / 0.3 for turn in (np.cos, np.sin)]
    steps = np.diff(table, axis=1)
    # Only a sample that leaves and comes straight back is wild; a step is not.
    there_and_back = np.minimum(np.abs(steps[:, 1:]), np.abs(steps[:, :-1])) * (
        steps[:, 1:] * steps[:, :-1] < 0
    )
    ranked = np.sort(there_and_back, axis=1)
    return float((ranked[:, -1] - 3 * ranked[:, -1 - len(samples) // 16]).max()) * 4 / len(samples)
