"""Clear faults on a timetable that leaves a monitor its first minute to learn."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import count

from fluxwatch.api import InputError, unknown_name
from fluxwatch_sim.drive import Drive
from fluxwatch_sim.faults import Fault, short_adding

DEFAULT_ONSET_S = 70.0
DEFAULT_SEVERITIES: Mapping[str, float] = {
    "overheating": 0.3,
    "poor_lubrication": 3.0,
    "demagnetization": 0.1,
    "inter_turn_short": 0.1,
    "eccentricity": 0.5,
    "lost_phase": 1.0,
    "failed_switch": 1.0,
    "sensor_stuck": 1.0,
    "sensor_clipped": 0.3,
    "sensor_offset": 0.2,
    "sensor_gain": 1.3,
    "slipped_encoder": 0.5,
}
"""As in `Fault`, but for the short: the fraction of rated current that it adds at rated speed."""

_RAMPS_S = {"overheating": 3.0, "poor_lubrication": 1.0, "demagnetization": 1.0}
# Overheating follows demagnetization, so that the magnets have the longest time to cool again.
_TOUR = ("demagnetization", "overheating", "poor_lubrication", "inter_turn_short")
_FAULTY_S, _HEALTHY_S = 30.0, 40.0


def default_fault(
    name: str, drive: Drive, onset_s: float = DEFAULT_ONSET_S, severity: float | None = None
) -> Fault:
    """The fault `name`, clear unless given a `severity` in the units of `DEFAULT_SEVERITIES`."""
    if name not in DEFAULT_SEVERITIES:
        raise InputError(unknown_name("fault", name, DEFAULT_SEVERITIES))
    severity = DEFAULT_SEVERITIES[name] if severity is None else severity
    if name == "inter_turn_short":
        return short_adding(drive, severity, onset_s=onset_s)
    channel = "speed" if name in ("sensor_clipped", "sensor_stuck") else "current"
    in_loop = channel == "current"
    return Fault(name, severity, onset_s, _RAMPS_S.get(name, 0.0), channel=channel, in_loop=in_loop)


def fault_tour(drive: Drive) -> Iterator[Fault]:
    """The four motor faults in turn, endlessly, with healthy spells between."""
    for turn in count():
        onset_s = DEFAULT_ONSET_S + turn * (_FAULTY_S + _HEALTHY_S)
        fault = default_fault(_TOUR[turn % len(_TOUR)], drive, onset_s)
        yield replace(fault, end_s=onset_s + _FAULTY_S, fade_s=fault.ramp_s)
