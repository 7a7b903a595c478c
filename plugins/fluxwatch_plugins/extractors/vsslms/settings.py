"""The config table of the `vsslms` extractor. The defaults are the GFRF paper's rig."""

from typing import Annotated

from msgspec import Meta

from fluxwatch.api import CHANNEL_UNITS, Settings, unknown_name


class VsslmsSettings(Settings, frozen=True):
    input: str = "i_d"
    output: str = "speed"
    taps: Annotated[int, Meta(ge=2, le=128)] = 28
    rate_hz: Annotated[float, Meta(gt=0, le=1e5)] = 5000.0
    """Taps count samples, so a model holds for one sample rate only."""
    window_seconds: Annotated[float, Meta(gt=0, le=10)] = 2.0
    periodic: bool = False
    """The same probe repeats once per window."""

    def __post_init__(self) -> None:
        for channel in (self.input, self.output):
            if channel not in CHANNEL_UNITS:
                raise ValueError(unknown_name("channel", channel, CHANNEL_UNITS))
        if self.input == self.output:
            raise ValueError("input and output are the same channel; name two")
        unknowns = (self.taps + 1) * (self.taps + 2) // 2
        if self.window_seconds * self.rate_hz < 4 * unknowns:
            raise ValueError(
                f"{self.taps} taps need a window of {4 * unknowns} samples or more; "
                "raise window_seconds, or use fewer taps"
            )
