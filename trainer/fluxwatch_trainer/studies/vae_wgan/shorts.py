"""Simulated inter-turn shorts of the paper's 12 kW motor."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from fluxwatch.api import INTER_TURN_SHORT
from fluxwatch_plugins.extractors.spans import Spans
from fluxwatch_plugins.extractors.vae.signals import WINDOW_S, four_signals
from fluxwatch_sim import PRESETS, Conditions, Duty, Fault, Scenario, Simulation, Telemetry
from fluxwatch_trainer.studies.stages import Arrays

SHORTED_SHARES = (0.0, 0.01, 0.03, 0.1)
CLASSES = ("healthy", "1% shorted", "3% shorted", "10% shorted")
TRAINING_LOADS = (0.2, 0.4, 0.6, 0.8)
TEST_LOADS = (0.3, 0.5, 0.7, 0.9)
"""Shares of the full load. The last lies beyond all that training sees."""
RATE_HZ = 4000.0

_WINDOWS_A_RUN = 5
_PHASES: tuple[Literal["a", "b", "c"], ...] = ("a", "b", "c")


def scenario(label: int, load: float, rng: np.random.Generator) -> Scenario:
    """A steady run near the rated speed, at a drawn temperature, with a short in a drawn phase."""
    speed, winding_c = rng.uniform(0.9, 1.0), rng.uniform(40, 110)
    phase = _PHASES[rng.integers(3)]
    short = Fault(INTER_TURN_SHORT, SHORTED_SHARES[label], onset_s=-1.0, phase=phase)
    return Scenario(
        drive=PRESETS["vae-12kw"],
        duty=Duty(speed=(speed, speed), load=(load, load)),
        telemetry=Telemetry(rate_hz=RATE_HZ, frame="abc"),
        faults=(short,) if label else (),
        conditions=Conditions(winding_c=winding_c, magnet_c=0.8 * winding_c),
        seed=int(rng.integers(2**31)),
    )


def simulate_windows(counts: Sequence[int], loads: Sequence[float], seed: int) -> Arrays:
    """About `counts[label]` windows of each class, spread evenly over `loads`."""
    rng = np.random.default_rng(seed)
    windows, labels = [], []
    for label, count in enumerate(counts):
        for run in range(count // _WINDOWS_A_RUN):
            simulation = Simulation(scenario(label, loads[run % len(loads)], rng))
            for span in Spans(WINDOW_S).feed(simulation.advance(_WINDOWS_A_RUN * WINDOW_S)):
                signals = four_signals(span)
                if isinstance(signals, str):
                    raise RuntimeError(f"a simulated window is unusable: {signals}")
                windows.append(signals)
                labels.append(label)
    return {
        "images": np.array([window.image for window in windows]),
        "labels": np.array(labels),
        "current_a": np.array([window.current_a for window in windows]),
        "speed_rad_s": np.array([window.speed_rad_s for window in windows]),
    }
