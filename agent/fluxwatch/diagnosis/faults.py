"""What the monitor knows about each named fault, beyond its score."""

from dataclasses import dataclass

from fluxwatch import lane
from fluxwatch.diagnosis.settings import MotorSettings


@dataclass(frozen=True, slots=True)
class FaultPolicy:
    advice: str
    critical: float | None = None
    """The default critical level, in the unit of the fault's severity."""
    latches: bool = False
    """The alarm stands until it is acknowledged, since the fault may come and go."""


_POLICIES = {
    lane.OVERHEATING: FaultPolicy(
        "Check the cooling (fan, filter, coolant), the ambient temperature and the load. If the "
        "motor is not hot, look for a loose or corroded power connection.",
        critical=35.0,
    ),
    lane.POOR_LUBRICATION: FaultPolicy(
        "Check the grease or oil of the bearings and the gearbox, and look for a dragging seal "
        "or brake.",
        critical=4.0,
    ),
    lane.DEMAGNETIZATION: FaultPolicy(
        "Measure the back-EMF of the cold motor against its data sheet, and look for a past "
        "overcurrent or overheating. Lost flux does not come back.",
        critical=12.0,
    ),
    lane.INTER_TURN_SHORT: FaultPolicy(
        "Stop the motor as soon as is safe: a shorted turn heats up whenever the rotor turns. "
        "Run a surge or inductance-balance test on the winding.",
        critical=0.0,
        latches=True,
    ),
    lane.SENSOR_FAULT: FaultPolicy(
        "Check the named sensor, its wiring and its scale. The motor is not assessed until the "
        "signal is right."
    ),
    lane.ANOMALY: FaultPolicy(
        "Inspect the motor, the drive and the load for the candidate causes. If the change was "
        "intended, learn the motor again.",
    ),
}
_OTHER = FaultPolicy("Inspect the motor for this fault.")


def policy_for(fault: str) -> FaultPolicy:
    return _POLICIES.get(fault, _OTHER)


def warning_level(fault: str, settings: MotorSettings) -> float | None:
    """The user's. Without one, whatever is detected is a warning."""
    levels = settings.levels.get(fault)
    return levels.warning if levels else None


def critical_level(fault: str, settings: MotorSettings) -> float | None:
    """The user's, or else the fault's default."""
    levels = settings.levels.get(fault)
    return (levels.critical if levels else None) or policy_for(fault).critical
