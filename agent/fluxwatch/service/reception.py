"""What reaches one motor: how much signal, how well, and whether it is enough to judge by."""

import time

import numpy as np

from fluxwatch.messages import Link
from fluxwatch.service.feeder import Feeder
from fluxwatch.service.health import Finding
from fluxwatch.service.inbox import Channel
from fluxwatch.service.link import why_silent
from fluxwatch.signals import Block

_LONGEST_COUNTED_GAP_S = 5.0
"""Beyond this, a jump in time is more likely a new clock than signal that went by."""
_REVIEW_S = 10.0
_MAX_LOSS = 0.1


class Reception:
    def __init__(self, channel: Channel, feeder: Feeder) -> None:
        self.channel = channel
        self.feeder = feeder
        self.signal_s = 0.0
        self.problem: str | None = None
        """Why no usable data flows, as of the last review."""
        self._last_t = np.inf
        self._admitted_at = 0.0
        self._usable = (time.monotonic(), 0.0)
        """When the monitor last took a sample, and that sample's time."""
        self._reviewed = (time.monotonic(), 0, 0)
        self._lossy = False
        self._dropped = (0.0, 0)

    @property
    def simulated(self) -> bool:
        source = self.feeder.slot.plugin
        return bool(source and source.simulated)

    @property
    def silent(self) -> bool:
        meter = self.channel.meter
        # A source that was made to wait for the pipeline has not fallen silent.
        held_up = not self.feeder.live and time.monotonic() - self._admitted_at < meter.patience_s
        return meter.silent and not (held_up or self.channel.blocks or self.feeder.starting)

    def admit(self, block: Block, limit_s: float) -> Block:
        """Count the block's signal time, and return the part of it that lies within the limit."""
        period_s = self.channel.meter.period_s or 0.0
        step_s = float(block.t[0]) - self._last_t
        if not 0 < step_s <= (max(_LONGEST_COUNTED_GAP_S, 2 * period_s)):
            step_s = period_s
        start_s, span_s = self.signal_s + step_s, float(block.t[-1] - block.t[0])
        self.signal_s = start_s + (span_s if 0 < span_s < np.inf else 0.0)
        self._last_t, self._admitted_at = float(block.t[-1]), time.monotonic()
        if self.signal_s <= limit_s:
            return block
        return block.part(0, int(np.searchsorted(block.t, block.t[0] + limit_s - start_s, "right")))

    def review(self, usable_t: float | None) -> list[Finding]:
        """`usable_t` is the time of the newest sample that the monitor could use."""
        now, meter, motor = time.monotonic(), self.channel.meter, self.channel.motor
        if usable_t is not None and usable_t != self._usable[1]:
            self._usable = (meter.heard_at, usable_t)
        findings = []
        if self.silent:
            self._usable = (now, self._usable[1])
            findings.append(Finding("no_data", motor, why_silent(meter, self.feeder.meter)))
        elif not self.signal_s:
            self._usable = (now, self._usable[1])
        elif meter.heard_at - self._usable[0] > meter.patience_s:
            detail = "samples arrive, but each lacks a current, a voltage or the speed"
            findings.append(Finding("bad_data", motor, detail))
        self.problem = findings[0].detail if findings else None
        if not meter.samples and not self.problem:
            self.problem = why_silent(meter, self.feeder.meter)
        if self._is_lossy(now) and not findings:
            detail = f"over {_MAX_LOSS:.0%} of the samples are lost on the way; check the link"
            findings.append(Finding("bad_data", motor, detail))
        if meter.dropped_samples > self._dropped[1]:
            self._dropped = (now + _REVIEW_S, meter.dropped_samples)
        if now < self._dropped[0]:
            detail = "the agent cannot keep up and skips whole windows; watch fewer motors with it"
            findings.append(Finding("overload", motor, detail))
        return findings

    def link(self) -> Link:
        meter, shared = self.channel.meter, self.feeder.meter
        return Link(
            source=self.channel.source,
            rate_hz=float(f"{1 / meter.period_s:.4g}") if meter.period_s else None,
            samples=meter.samples,
            gaps=meter.gaps,
            damaged=meter.damaged + shared.damaged,
            lost_samples=meter.lost_samples + shared.lost_samples,
            dropped_samples=meter.dropped_samples,
            problem=self.problem,
        )

    def _is_lossy(self, now: float) -> bool:
        since, samples_then, lost_then = self._reviewed
        if now - since >= _REVIEW_S:
            link = self.link()
            lost = link.lost_samples - lost_then
            self._lossy = lost > _MAX_LOSS * (lost + link.samples - samples_then)
            self._reviewed = (now, link.samples, link.lost_samples)
        return self._lossy
