"""Changes that the CNN was never taught: they are anomalies, not a guess among its faults."""

from dataclasses import dataclass

import msgspec
import numpy as np

from fluxwatch.api import DEMAGNETIZATION, OVERHEATING, Evidence, FloatArray
from fluxwatch_plugins.extractors.gfrf.electrical import ElectricalBaseline
from fluxwatch_plugins.extractors.gfrf.records import Records
from fluxwatch_plugins.extractors.gfrf.thermal import FLUX_PER_RESISTANCE, Heat

_RESISTANCES = np.linspace(0, 1, 24)
_COLDEST, _WARMEST = 0.6, 1.12
"""The resistance ratios between which a healthy motor lives."""


class NoveltyBaseline(msgspec.Struct, frozen=True):
    """The high end of what the healthy motor showed."""

    shaft_ripple: float | None
    direct_residual: float | None


@dataclass(frozen=True, slots=True)
class StatorPattern:
    """Per unit, over a slice's fast windows."""

    current: float
    negative_current: float
    direct_current: float
    direct_voltage_share: float
    """The direct voltage, against what the direct current drops in the winding."""
    direct_residual: float
    """The direct current that the direct voltage does not account for."""
    speed: float
    """Unsigned."""


def anomaly(summary: str, *candidates: str) -> Evidence:
    text = f"{summary}; candidate causes: {', '.join(candidates)}"
    return Evidence(text, details={"candidates": list(candidates)})


def stator_pattern(phasors: Records, motor: ElectricalBaseline) -> StatorPattern | None:
    if len(phasors) < 8:
        return None
    scale, known = motor.alignment.scale, motor.belief.values
    current, voltage = phasors["current"] / scale.current_a, phasors["voltage"] / scale.voltage_v
    size = float(np.abs(current[:, 0]).mean()) + 1e-9
    direct_current, direct_voltage = complex(current[:, 3].mean()), complex(voltage[:, 3].mean())
    resistance = abs(known["resistance"]) + abs(known["dead_time"]) / (2 * size + 0.1) + 0.005
    return StatorPattern(
        current=size,
        negative_current=float(np.abs(current[:, 1]).mean()),
        direct_current=abs(direct_current),
        direct_voltage_share=abs(direct_voltage) / (resistance * abs(direct_current) + 1e-9),
        direct_residual=abs(direct_current - direct_voltage / resistance),
        speed=float(np.abs(phasors["speed"] / scale.speed_rad_s).mean()),
    )


def broken_circuit(pattern: StatorPattern) -> Evidence | None:
    if pattern.current > 0.05 and pattern.negative_current > 0.7 * pattern.current:
        return anomaly(
            "the current flows along one axis only", "a lost phase", "a dead current sensor"
        )
    if (
        pattern.direct_current > 0.03 + 0.12 * pattern.current
        and pattern.direct_voltage_share > 0.5
    ):
        return anomaly("a direct current flows in the winding", "a failed inverter switch")
    return None


def unattributed_shift(
    ratios: FloatArray, covariance: FloatArray, heat: Heat, *, attributable: bool
) -> Evidence | None:
    """Whether no healthy motor, hot or cold, has a resistance and flux that fit the data.

    Where they are `attributable`, too much heat or too little flux is for the CNN to name.
    """
    warmest = 3.0 if attributable else _WARMEST * heat.warm_up
    resistance = np.append(
        _COLDEST + _RESISTANCES * (warmest - _COLDEST), min(max(ratios[0], _COLDEST), warmest)
    )
    lowest = np.array(
        [0.0 if attributable else heat.hot_flux(each) - 0.005 for each in resistance.tolist()]
    )
    highest = 1.04 + FLUX_PER_RESISTANCE * np.maximum(1 - resistance, 0) + 0.06 * heat.provisional
    # For each resistance, the flux that the data would then imply, and how far outside that lies.
    slope = covariance[0, 1] / covariance[0, 0]
    flux = ratios[1] + slope * (resistance - ratios[0])
    outside = flux - flux.clip(lowest, highest)
    spread = covariance[1, 1] - slope * covariance[0, 1] + 0.002**2
    distance = (resistance - ratios[0]) ** 2 / covariance[0, 0] + outside**2 / spread
    if distance.min() < 25:
        return None
    excess = float(ratios[1] + slope * (1 - ratios[0]) - 1)
    summary = (
        f"the voltage is {abs(excess):.0%} {'above' if excess > 0 else 'below'} the baseline's"
    )
    scaled = "a mis-scaled voltage, current or speed signal"
    if excess > 0:
        return anomaly(summary, OVERHEATING, "a loose power connection", scaled)
    return anomaly(summary, DEMAGNETIZATION, f"{OVERHEATING} of the magnets", scaled)
