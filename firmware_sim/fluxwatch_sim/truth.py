"""What only a simulator can know about its motor."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Truth:
    """What really holds now. Ratios are to the healthy motor at its working temperature."""

    time_s: float
    faults: Mapping[str, float]
    """The present severity of each fault that has set in."""
    resistance_ohm: float
    flux_wb: float
    viscous_nms: float
    resistance_ratio: float
    flux_ratio: float
    friction_ratio: float
    winding_c: float
    magnet_c: float
    bearing_warmth: float
    short_loop_current_a: float
    """At this instant, through what bridges the shorted turns."""
    short_current_fraction: float
    """The amplitude that a short adds to its phase, as a fraction of rated current."""
    inertia_kgm2: float
    speed_rad_s: float
    speed_reference_rad_s: float
    torque_nm: float
    load_nm: float
