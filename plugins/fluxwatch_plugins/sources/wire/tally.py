"""What decoders count, and how that reaches the agent."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from fluxwatch.api import LinkReport

_REPORT_INTERVAL_S = 0.5
_PATIENCE_S = 2.0


@dataclass(slots=True)
class Tally:
    damaged: int = 0
    lost_samples: int = 0
    reason: str | None = None
    """Why the latest input was dropped."""

    def drop(self, reason: str, count: int = 1) -> None:
        self.damaged += count
        self.reason = reason


class Reporter:
    """Turns one motor's tally into reports. Damage is a problem once it is all that arrives."""

    def __init__(self, motor: str, tally: Tally) -> None:
        self.is_barren = False
        """For a while input has come, but no sample."""
        self._motor = motor
        self._tally = tally
        self._problem: str | None = None
        self._reason: str | None = None
        self._barren_since: float | None = None
        self._reported_at = -math.inf

    def received(self, usable: bool, now: float) -> None:
        """Note input, which gave samples if `usable`."""
        if usable:
            self._barren_since = self._tally.reason = None
        elif self._barren_since is None:
            self._barren_since = now
        self.is_barren = self._barren_since is not None and now - self._barren_since > _PATIENCE_S

    def reports(self, now: float, outage: str | None = None) -> Iterator[LinkReport]:
        """What there is to say. An `outage` of the link itself outranks a problem of its data."""
        tally = self._tally
        if outage:
            self._barren_since, self.is_barren = None, False
        # The first reason stays, or each damaged line would be news.
        self._reason = (self._reason or tally.reason) if self.is_barren else None
        problem = outage or self._reason
        has_counts = tally.damaged or tally.lost_samples
        if problem != self._problem or (
            has_counts and now - self._reported_at >= _REPORT_INTERVAL_S
        ):
            yield LinkReport(self._motor, problem, tally.damaged, tally.lost_samples)
            self._problem, self._reported_at = problem, now
            tally.damaged = tally.lost_samples = 0

    def last_counts(self) -> Iterator[LinkReport]:
        """What was not reported yet when reading ends."""
        if self._tally.damaged or self._tally.lost_samples:
            yield LinkReport(
                self._motor, self._problem, self._tally.damaged, self._tally.lost_samples
            )


def excerpt(data: bytes | str) -> str:
    """The start of outside text, safe to show in a terminal."""
    text = data[:60].decode("ascii", "replace") if isinstance(data, bytes) else data[:60]
    return ascii(text.replace("\ufffd", "?"))
