"""The config tables that shape a diagnosis."""

from typing import Annotated, Any

from msgspec import Meta, field

from fluxwatch.settings import Settings

Positive = Annotated[float, Meta(gt=0)]


class LaneSettings(Settings, frozen=True):
    extractor: dict[str, Any] = field(default_factory=lambda: {"type": "gfrf"})
    classifier: dict[str, Any] = field(default_factory=lambda: {"type": "onnx"})


class Levels(Settings, frozen=True):
    """Severities, in the fault's own unit, at which an alarm is a warning or critical."""

    warning: Positive | None = None
    critical: Positive | None = None

    def __post_init__(self) -> None:
        if self.warning and self.critical and self.warning > self.critical:
            raise ValueError("the warning level is above the critical level")


class MotorSettings(Settings, frozen=True):
    pole_pairs: Annotated[int, Meta(ge=1, le=200)] | None = None
    warm: bool = False
    learn_seconds: Annotated[float, Meta(ge=1, le=3600)] = 60.0
    hold_off_seconds: Annotated[float, Meta(ge=0)] = 2.0
    clear_seconds: Annotated[float, Meta(ge=0)] = 10.0
    levels: dict[str, Levels] = field(default_factory=dict)
