"""What a monitor concludes."""

from collections.abc import Collection
from typing import Literal, TypeAlias

import msgspec

from fluxwatch.lane import ANOMALY, SENSOR_FAULT, Evidence

State: TypeAlias = Literal["learning", "healthy", "fault", "unknown"]
Level: TypeAlias = Literal["warning", "critical"]


def state_of(alarms: Collection[str], assessed: Collection[str]) -> State:
    """Sound sensors and the lack of an anomaly do not by themselves make a motor healthy."""
    if alarms:
        return "fault"
    return "healthy" if set(assessed) - {SENSOR_FAULT, ANOMALY} else "unknown"


class Forecast(msgspec.Struct, frozen=True):
    """Hours of operation until a fault reaches its critical level, with a 90% interval."""

    hours: float
    earliest_hours: float
    latest_hours: float


class Assessment(msgspec.Struct, frozen=True):
    """The newest judgement of one fault."""

    score: float
    evidence: Evidence | None = None
    forecast: Forecast | None = None


class AlarmChange(msgspec.Struct, frozen=True):
    """An alarm was raised, changed its level or cleared."""

    fault: str
    event: Literal["raised", "changed", "cleared"]
    level: Level
    confidence: float
    """How sure the monitor is of this event, from 0 to 1."""
    evidence: Evidence
    advice: str
    model: str
    signal_time: float
    """Seconds on the monitor's clock, which starts at the `t` of the first sample it is fed."""
    forecast: Forecast | None = None


class Verdict(msgspec.Struct, frozen=True):
    """Where a motor stands now."""

    state: State
    alarms: dict[str, Level]
    assessed: dict[str, Assessment]
    not_assessed: dict[str, str]
    estimates: dict[str, float | None]
    learning_progress: float | None = None
    """From 0 to 1 while the state is `learning`."""
    notes: list[str] = []
    """What else limits the diagnosis, such as a provisional thermal reference."""
