"""Checks of currents and voltages against each other: signs, scales, and d taken for q."""

from collections.abc import Iterator, Sequence

import numpy as np

from fluxwatch.inspection.samples import Samples, noise
from fluxwatch.signals import ComplexArray, FloatArray

_MOSTLY = 0.9
_AVERAGES = 60


def unbalanced_phases(samples: Samples, turns: float) -> Iterator[str]:
    """`turns` is how many electrical cycles the samples are known to resolve."""
    layout = samples.layout
    for frame, names, vector in (
        (layout.current_frame, list(layout.current_weights), samples.current),
        (layout.voltage_frame, list(layout.voltage_weights), samples.voltage),
    ):
        if frame == "stator" and len(names) == 3:
            yield from _odd_phase(names, [samples.block.channels[name] for name in names])
        elif frame == "stator" and turns >= 10 and _flatness(vector) > 0.4:
            yield (
                f"{' and '.join(names)} do not make a round rotating field; check the sign and "
                "the scale of each, and that they are the signals that their names say"
            )


def _odd_phase(names: Sequence[str], phases: Sequence[FloatArray]) -> Iterator[str]:
    """Three phases add up to nothing. The weights with which they really do show their gains."""
    # A few wild values, such as flipped digits, must not steer the fit.
    values = np.array([np.clip(phase, *np.quantile(phase, (0.01, 0.99))) for phase in phases])
    spreads = values.std(axis=1)
    if not spreads.all():
        return
    variances, directions = np.linalg.eigh(np.corrcoef(values))
    if variances[0] > 0.2 * variances[1] or variances[1] < 0.3 * variances[2]:
        return
    weights = directions[:, 0] / spreads
    gains = np.median(weights) / weights
    odd = int(abs(gains - 1).argmax())
    name, gain = names[odd], gains[odd]
    # Over part of a cycle the weights mean nothing, and then the sizes do not bear them out.
    if np.ptp(np.log(spreads / abs(gains))) > 0.25:
        return
    if -1.4 < gain < -0.7:
        yield f"the sign of {name} looks reversed; correct it with --map '{name}={name}*-1'"
    elif not 0.7 < gain < 1.4:
        yield f"{name} is {gain:.3g} times the size of the other phases; check its sensor and scale"


def _flatness(vector: ComplexArray) -> float:
    """0 for a vector that turns in a circle, 1 for one that swings along a line."""
    return float(abs(np.exp(2j * np.angle(vector - vector.mean())).mean()))


def rotor_axes(samples: Samples) -> Iterator[str]:
    """The back-EMF lies on the q axis, with the sign of the speed."""
    if not samples.layout.current_frame == samples.layout.voltage_frame == "rotor":
        return
    forward = samples.voltage * np.sign(samples.speed)
    u_d, u_q = forward.real, forward.imag
    i_d, i_q = samples.current.real, samples.current.imag
    motoring = (samples.voltage * samples.current.conj()).real > 0
    if np.mean((u_d > 2 * abs(u_q)) & motoring) > 0.6:
        yield "the back-EMF is in u_d, so d and q look swapped; exchange them with --map"
    elif np.mean(-u_q > abs(u_d)) > _MOSTLY:
        name = samples.layout.speed_channel
        yield (
            f"u_q and {name} have opposite signs, so one is reversed; "
            f"if it is the speed, use --map '{name}={name}*-1'"
        )
    elif np.mean(i_d > 3 * abs(i_q) + 3 * noise(i_d)) > 0.6:
        yield "the current is in i_d and not in i_q, so they look swapped; exchange them with --map"


def generates(samples: Samples) -> bool:
    power = samples.power()
    return power is not None and bool(power.mean() < -0.2 * abs(power).mean())


def reversed_current(samples: Samples) -> Iterator[str]:
    """A generator also gives off power, but no machine speeds up the more it gives off."""
    power, speed = samples.power(), abs(samples.speed)
    if power is None or not generates(samples) or np.ptp(speed) < 0.3 * speed.max():
        return
    rows = np.flatnonzero(samples.adjacent)
    if len(rows) < 2 * _AVERAGES:
        return
    edges = np.linspace(0, len(rows), _AVERAGES, endpoint=False).astype(int)

    def sums(values: FloatArray) -> FloatArray:
        return np.add.reduceat(values[rows], edges)

    counts = sums(np.ones(len(speed)))
    acceleration = sums(np.diff(speed)) / sums(np.diff(samples.block.t))
    torque = sums(power / speed) / counts
    # What follows the speed itself is load, and says nothing about the sign.
    load = np.column_stack((np.ones(_AVERAGES), sums(speed) / counts))
    both = np.column_stack((acceleration, torque))
    rest = both - load @ np.linalg.lstsq(load, both)[0]
    if rest[:, 0] @ rest[:, 1] < -0.6 * np.linalg.norm(rest, axis=0).prod():
        name = next(iter(samples.layout.current_weights))
        yield (
            "the motor gives off power as it speeds up, so the current's sign looks reversed; "
            f"correct each current, as in --map '{name}={name}*-1'"
        )
