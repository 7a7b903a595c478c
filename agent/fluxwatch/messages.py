"""What the agent tells the outside world. The published JSON Schemas are made from these types."""

from datetime import datetime
from typing import Annotated, Literal, TypeAlias

import msgspec
from msgspec import Meta

from fluxwatch.diagnosis.results import Assessment, Forecast, Level, State
from fluxwatch.lane import Evidence

__all__ = ["Alert", "Event", "Health", "Link", "Status"]

Time: TypeAlias = Annotated[datetime, Meta(tz=True, description="RFC 3339, UTC")]
Fraction: TypeAlias = Annotated[float, Meta(ge=0, le=1)]


class Alert(msgspec.Struct, frozen=True, kw_only=True, tag_field="schema", tag="fluxwatch.alert/1"):
    """A motor's alarm was raised, changed its severity or cleared."""

    id: Annotated[str, Meta(description="The same on redelivery")]
    time: Time
    agent: str
    motor: str
    fault: str
    event: Literal["raised", "changed", "cleared"]
    severity: Level
    confidence: Fraction
    evidence: Evidence
    advice: str
    model: str
    simulated: bool
    signal_time: Annotated[float, Meta(description="Seconds on the motor's sample clock")]
    forecast: Forecast | None = None


class Health(
    msgspec.Struct, frozen=True, kw_only=True, tag_field="schema", tag="fluxwatch.health/1"
):
    """A problem of the monitor itself, not of a motor, started or ended."""

    id: Annotated[str, Meta(description="The same on redelivery")]
    time: Time
    agent: str
    problem: Annotated[str, Meta(description="Its kind, such as no_data or storage")]
    subject: Annotated[str, Meta(description="The motor, source, sink or file concerned")]
    event: Literal["started", "ended"]
    detail: str


Event: TypeAlias = Alert | Health


class Link(msgspec.Struct, frozen=True, kw_only=True):
    """How well a motor's samples arrive. Counts are since the agent started."""

    source: str
    rate_hz: float | None = None
    samples: int = 0
    gaps: int = 0
    damaged: Annotated[int, Meta(description="Unreadable frames, lines or messages")] = 0
    lost_samples: Annotated[int, Meta(description="Lost before they reached the agent")] = 0
    dropped_samples: Annotated[int, Meta(description="Skipped while the agent was behind")] = 0
    problem: Annotated[str | None, Meta(description="Why no usable data flows now")] = None


class Status(
    msgspec.Struct, frozen=True, kw_only=True, tag_field="schema", tag="fluxwatch.status/1"
):
    """Where a motor stands. Past `valid_until`, it says nothing about the motor."""

    motor: str
    agent: str
    time: Time
    valid_until: Time
    state: State
    faults: Annotated[list[str], Meta(description="The alarms that stand")]
    severities: dict[str, Level]
    assessed: dict[str, Assessment]
    not_assessed: Annotated[dict[str, str], Meta(description="The reason, by fault")]
    estimates: dict[str, float | None]
    coverage: Literal["full", "partial"]
    last_assessed: dict[str, Time]
    link: Link
    simulated: bool
    learning_progress: Fraction | None = None
    acknowledged: list[str] = []
    shelved: Annotated[dict[str, Time], Meta(description="Alerts are held back until then")] = {}
    notes: Annotated[list[str], Meta(description="What else limits the diagnosis")] = []
    problems: Annotated[list[str], Meta(description="Of the monitor, affecting this motor")] = []
