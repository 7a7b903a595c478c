"""One drive's byte stream, in whichever format it comes."""

from dataclasses import replace
from typing import Literal, Protocol, TypeAlias

import numpy as np

from fluxwatch.api import Block, ColumnMap, LinkReport
from fluxwatch_plugins.sources.wire.frames import FrameDecoder
from fluxwatch_plugins.sources.wire.tally import Reporter, Tally, excerpt
from fluxwatch_plugins.sources.wire.teleplot import TeleplotDecoder
from fluxwatch_plugins.sources.wire.text import TextDecoder

Format: TypeAlias = Literal["auto", "frame", "text", "simplefoc", "teleplot"]

# Each batch of lines has a fixed cost in numpy, so lines are gathered for a while.
_GATHER_LINES_S = 0.1


class _Decoder(Protocol):
    def feed(self, data: bytes, now: float) -> list[Block]: ...

    def interrupt(self) -> None: ...


class DriveStream:
    """With the format `auto`, every decoder listens until one of them finds samples."""

    def __init__(
        self, motor: str, format: Format, columns: ColumnMap, rate_hz: float | None
    ) -> None:
        self._candidates: dict[_Decoder, Tally] = {}
        for name in ("frame", "teleplot", "text") if format == "auto" else (format,):
            tally = Tally()
            decoder: _Decoder
            if name == "frame":
                decoder = FrameDecoder(motor, columns, tally)
            elif name == "teleplot":
                decoder = TeleplotDecoder(motor, columns, tally, rate_hz)
            else:
                decoder = TextDecoder(motor, columns, tally, rate_hz, name == "simplefoc")
            self._candidates[decoder] = tally
        self._format = format
        self._chosen: _Decoder | None = None
        self._tally = Tally()
        self._reporter = Reporter(motor, self._tally)

    @property
    def gather_s(self) -> float:
        """For how long bytes should be gathered before they are fed."""
        return 0.0 if isinstance(self._chosen, FrameDecoder) else _GATHER_LINES_S

    def feed(self, data: bytes, now: float) -> list[Block | LinkReport]:
        """Decode `data`, which had arrived by `now`."""
        blocks = []
        if data:
            if self._chosen is None or self._reporter.is_barren:
                blocks = self._search(data, now)
            else:
                blocks = self._decode(self._chosen, data, now)
            self._reporter.received(bool(blocks), now)
        return [*self._reporter.reports(now), *blocks]

    def outage(self, reason: str, now: float) -> list[LinkReport]:
        for decoder in self._candidates:
            decoder.interrupt()
        return list(self._reporter.reports(now, reason))

    def last_counts(self) -> list[LinkReport]:
        return list(self._reporter.last_counts())

    def _decode(self, decoder: _Decoder, data: bytes, now: float) -> list[Block]:
        with np.errstate(over="ignore"):  # scaling an absurd number, which is then dropped
            blocks = decoder.feed(data, now)
        tally = self._candidates[decoder]
        if blocks or decoder is self._chosen or len(self._candidates) == 1:
            self._tally.damaged += tally.damaged
            self._tally.lost_samples += tally.lost_samples
        tally.damaged = tally.lost_samples = 0
        if blocks:
            tally.reason = None
        return blocks

    def _search(self, data: bytes, now: float) -> list[Block]:
        for decoder in self._candidates:
            if blocks := self._decode(decoder, data, now):
                if self._chosen not in (None, decoder):
                    blocks[0] = replace(blocks[0], gap=True)
                self._chosen = decoder
                return blocks
        is_text = self._format != "frame" and _looks_like_text(data)
        reasons = (
            tally.reason
            for decoder, tally in self._candidates.items()
            if tally.reason and is_text != isinstance(decoder, FrameDecoder)
        )
        unreadable = (
            f"bytes such as {excerpt(data[:24])} give no samples; "
            "check --baud and --format against the drive"
        )
        self._tally.reason = next(reasons, None if is_text else unreadable)
        return []


def _looks_like_text(data: bytes) -> bool:
    unusual = data.translate(None, bytes(range(32, 127)) + b"\t\r\n")
    return len(unusual) < len(data) / 4
