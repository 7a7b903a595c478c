"""Measures the timing and the channels, and runs the checks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from fluxwatch.diagnosis.stretches import GAP_PERIODS
from fluxwatch.errors import InputError
from fluxwatch.inspection import channels, rotation, wiring
from fluxwatch.inspection.samples import MIN_RUNNING_SAMPLES, Mask, Samples, complete, join
from fluxwatch.signals import CHANNEL_UNITS, Block, FloatArray, Layout

_WORRYING_LOSS = 0.2
_LONGEST_LOSS_S = 1.0
"""A longer break is a pause in the data, and not counted as lost samples."""


@dataclass(frozen=True, slots=True)
class ChannelRange:
    unit: str
    lowest: float | None
    highest: float | None
    missing: int


@dataclass(slots=True)
class Inspection:
    samples: int = 0
    duration_s: float = 0.0
    """Of signal, without its gaps."""
    rate_hz: float | None = None
    jitter_s: float | None = None
    """The standard deviation of the steps of time."""
    gaps: int = 0
    lost_samples: int = 0
    """Going by the time stamps, together with the samples that lack a required value."""
    channels: dict[str, ChannelRange] = field(default_factory=dict)
    pole_pairs: int | None = None
    warnings: list[str] = field(default_factory=list)
    """Likely mistakes, each with its remedy."""
    notes: list[str] = field(default_factory=list)
    """What this data could not settle."""


def inspect_signals(blocks: Iterable[Block]) -> Inspection:
    """Look over consecutive blocks of one motor. They are all held in memory."""
    filled = [block for block in blocks if len(block)]
    if not filled:
        return Inspection()
    block, marked = join(filled)
    found = Inspection(len(block))
    found.channels = {name: _range(name, values) for name, values in block.channels.items()}
    unbroken = _measure_timing(found, np.diff(block.t), marked)
    try:
        layout = Layout.of(block.channels)
    except InputError as error:
        found.warnings.append(str(error))
        return found

    usable = complete(block, layout)
    incomplete = int((~usable).sum())
    lost_share = (found.lost_samples + incomplete) / (found.lost_samples + found.samples)
    found.lost_samples += incomplete
    found.gaps += int((usable[:-1] & ~usable[1:]).sum())
    if lost_share > _WORRYING_LOSS:
        found.warnings.append(
            f"{lost_share:.0%} of the samples are lost or incomplete; check the link, "
            "or lower the rate to what it carries"
        )
    if usable.sum() < MIN_RUNNING_SAMPLES:
        found.notes.append("too few samples to check the wiring and the units")
        return found
    # Dead channels make ratios of 0 to 0, which fail every comparison and so raise no warning.
    with np.errstate(divide="ignore", invalid="ignore"):
        _check(found, Samples.select(block, layout, unbroken, usable))
    return found


def _range(name: str, values: FloatArray) -> ChannelRange:
    known = values[np.isfinite(values)]
    lowest, highest = (float(known.min()), float(known.max())) if len(known) else (None, None)
    return ChannelRange(CHANNEL_UNITS.get(name, ""), lowest, highest, len(values) - len(known))


def _measure_timing(found: Inspection, steps: FloatArray, marked: Mask) -> Mask:
    """Fill in the timing, and say which steps are no gap."""
    unbroken = ~marked & (steps > 0)
    if unbroken.any():
        usual = np.median(steps[unbroken])
        unbroken &= steps <= GAP_PERIODS * usual
        # Only on a steady clock does a step of twice the usual length mean a lost sample.
        if np.mean(abs(steps[unbroken] - usual) < 0.05 * usual) > 0.7:
            unbroken &= steps < 1.9 * usual
        period = float(steps[unbroken].mean())
        found.rate_hz, found.jitter_s = 1 / period, float(steps[unbroken].std())
        found.duration_s = period * found.samples
        breaks = steps[~unbroken & (steps > period) & (steps < max(_LONGEST_LOSS_S, 10 * period))]
        found.lost_samples = int((breaks / period - 1).round().sum())
    found.gaps = int((~unbroken).sum())
    return unbroken


def _check(found: Inspection, samples: Samples) -> None:
    running = samples.running()
    found.warnings += channels.unlikely_sizes(running or samples)
    if running is None:
        name = samples.layout.speed_channel
        if rotation.turns_by_itself(samples):
            found.warnings.append(f"{name} shows standstill while the field turns; check it")
        else:
            found.notes.append(f"{name} shows standstill; the wiring is checked on a running motor")
        return
    # Each of these would mislead the checks of one channel against another.
    broken = [*channels.stuck_channels(running), *channels.repeated_samples(running)]
    found.warnings += [*broken, *channels.clipped_currents(running)]
    if not broken:
        turning = rotation.Rotation.of(running)
        found.warnings += _first_mistake(running, turning)
        if not found.warnings:
            found.notes += _open_questions(running, turning)
            found.pole_pairs = None if running.layout.speed_is_electrical else turning.pole_pairs


def _first_mistake(running: Samples, turning: rotation.Rotation) -> list[str]:
    """Each check takes for granted what those before it have tested."""
    checks = (
        wiring.unbalanced_phases(running, turning.turns),
        rotation.angle_unit(running),
        wiring.rotor_axes(running),
        rotation.directions(running, turning),
        wiring.reversed_current(running),
    )
    return next(filter(None, map(list, checks)), [])


def _open_questions(running: Samples, turning: rotation.Rotation) -> Iterator[str]:
    if wiring.generates(running):
        yield "power flows out of the motor: right for a generator, or else a reversed current"
    if not turning.turns:
        yield "the speed's unit is unchecked: that takes theta or phase signals, at a high rate"
