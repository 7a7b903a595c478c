"""Checks that look at channels one by one: stuck, clipped, or of an unlikely size."""

from collections.abc import Iterator

import numpy as np

from fluxwatch.inspection.samples import MIN_RUNNING_SAMPLES, Samples, peak
from fluxwatch.signals import FloatArray

# Past the drives that this product is for, and well within reach of a slip by a factor of 1000.
_MOST_AMPERES = 2000
_MOST_VOLTS = 6000
_LEAST_OHMS = 0.01
_TEMPERATURES_C = (-45, 250)
_LIVELY_LEVELS = 20


def unlikely_sizes(samples: Samples) -> Iterator[str]:
    amperes, volts = peak(samples.current), peak(samples.voltage)
    if amperes > _MOST_AMPERES or (amperes > 200 and volts < _LEAST_OHMS * amperes):
        name = next(iter(samples.layout.current_weights))
        yield (
            f"the current reaches {amperes:.0f} A at {volts:.3g} V; if it is in mA, "
            f"scale each current, as in --map '{name}={name}*0.001'"
        )
    if volts > _MOST_VOLTS:
        name = next(iter(samples.layout.voltage_weights))
        yield (
            f"the voltage reaches {volts:.0f} V; if it is in mV, "
            f"scale each voltage, as in --map '{name}={name}*0.001'"
        )
    temperatures = samples.block.channels.get("temperature", np.empty(0))
    if len(known := temperatures[np.isfinite(temperatures)]):
        usual = float(np.median(known))
        if not _TEMPERATURES_C[0] < usual < _TEMPERATURES_C[1]:
            yield (
                f"the temperature reads {usual:.0f} °C; check its sensor and unit, "
                "or leave it out with --map temperature="
            )


def stuck_channels(samples: Samples) -> Iterator[str]:
    """Channels that hold one value while their fellows move."""
    layout, channels = samples.layout, samples.block.channels
    groups = (
        (layout.current_frame, layout.current_weights),
        (layout.voltage_frame, layout.voltage_weights),
    )
    for frame, names in groups:
        # An alternating signal never rests for long; d and q may, so they must do it throughout.
        least = max(MIN_RUNNING_SAMPLES, len(samples.block) * (0.2 if frame == "stator" else 1))
        for name in names:
            rest = _longest_rest(channels[name])
            fellows = [other for other in names if other != name]
            if rest.stop - rest.start == len(samples.block) and frame == "stator":
                fellows = list(layout.required)
            if rest.stop - rest.start >= least and any(_lively(channels[n][rest]) for n in fellows):
                yield _stuck(name, channels[name][rest.start])
    if layout.has_angle and np.ptp(channels["theta"]) == 0:
        yield _stuck("theta", channels["theta"][0])


def repeated_samples(samples: Samples) -> Iterator[str]:
    values = [samples.block.channels[name] for name in samples.layout.required]
    repeated = np.all(np.diff(values) == 0, axis=0).mean()
    if 0.4 < repeated < 1 and samples.layout.current_frame != "magnitude":
        yield (
            f"{repeated:.0%} of the samples repeat the one before, so the drive is read faster "
            "than it updates; read each sample once"
        )


def clipped_currents(samples: Samples) -> Iterator[str]:
    """Voltages are left alone, since a controller rightly holds them at their limit."""
    for name in samples.layout.current_weights:
        values = samples.block.channels[name]
        levels, counts = np.unique(values, return_counts=True)
        if len(levels) < _LIVELY_LEVELS:
            continue
        for level, inward in ((levels[-1], counts[::-1]), (levels[0], counts)):
            visits = np.count_nonzero(np.diff((values == level).astype(int)) == 1)
            piled_up = inward[0] > max(0.01 * len(values), 10, 5 * inward[1:4].max())
            if piled_up and visits >= 3 and abs(level) > 0.5 * peak(values):
                yield (
                    f"{name} is clipped at {level:.4g} A in {inward[0] / len(values):.0%} of the "
                    "samples; widen the range of its sensor, or of its scale on the wire"
                )
                break


def _stuck(name: str, value: float) -> str:
    return f"{name} is stuck at {value:.4g} while the motor runs; check its sensor and its column"


def _lively(values: FloatArray) -> bool:
    return len(np.unique(values)) >= _LIVELY_LEVELS


def _longest_rest(values: FloatArray) -> slice:
    edges = np.concatenate(([0], np.flatnonzero(np.diff(values)) + 1, [len(values)]))
    longest = np.diff(edges).argmax()
    return slice(int(edges[longest]), int(edges[longest + 1]))
