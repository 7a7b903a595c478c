"""How well the samples of a source or a motor arrive."""

import time
from dataclasses import dataclass, field

from fluxwatch.signals import Block
from fluxwatch.source import LinkReport

SILENCE_S = 3.5
"""With one status a second, this makes a silent motor `unknown` within 5 s."""
_PERIODS_OF_SILENCE = 3


@dataclass(slots=True)
class Meter:
    """Written by the source's thread, read by the pipeline."""

    samples: int = 0
    gaps: int = 0
    damaged: int = 0
    lost_samples: int = 0
    dropped_samples: int = 0
    problem: str | None = None
    period_s: float | None = None
    heard_at: float = field(default_factory=time.monotonic)
    damaged_when_heard: int = 0
    _cadence_s: float = 0.0
    _last_t: float | None = None

    def report(self, report: LinkReport) -> None:
        self.damaged += int(report.damaged)
        self.lost_samples += int(report.lost_samples)
        self.problem = report.problem and str(report.problem)

    def hear(self) -> None:
        self.heard_at = time.monotonic()
        self.damaged_when_heard = self.damaged
        self.problem = None

    def count(self, block: Block) -> None:
        first, last = float(block.t[0]), float(block.t[-1])
        if last > first:
            self.period_s = (last - first) / (len(block) - 1)
        elif self._last_t is not None and last > self._last_t and not block.gap:
            self.period_s = last - self._last_t
        # A gateway that sends a batch every ten seconds is not silent between two of them.
        self._cadence_s = min(last - first, time.monotonic() - self.heard_at) if self.samples else 0
        self._last_t = last
        self.gaps += bool(block.gap and self.samples)
        self.samples += len(block)
        self.hear()

    @property
    def patience_s(self) -> float:
        return max(SILENCE_S, _PERIODS_OF_SILENCE * (self.period_s or 0), 1.5 * self._cadence_s)

    @property
    def silent(self) -> bool:
        return time.monotonic() - self.heard_at > self.patience_s


def why_silent(*meters: Meter) -> str:
    """The most telling reason among a motor's meter and its source's."""
    for meter in meters:
        if meter.problem:
            return meter.problem
    if any(meter.damaged > meter.damaged_when_heard + 1 for meter in meters):
        return "data arrives, but none of it is readable; check the format and the baud rate"
    return "the drive has stopped sending" if meters[0].samples else "no data has arrived yet"
