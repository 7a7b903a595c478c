"""What a poor link does to a drive's frames, lines or messages."""

import math
from dataclasses import dataclass

import numpy as np

_BITS_PER_BYTE = 10  # 8N1: a start bit, eight data bits and a stop bit


@dataclass(frozen=True, slots=True)
class LinkFaults:
    """Shares are of all frames, lines or messages, and times are seconds of signal."""

    baud: int | None = None
    lose: float = 0.0
    corrupt: float = 0.0
    duplicate: float = 0.0
    late: float = 0.0
    split: bool = False
    stall_at_s: tuple[float, ...] = ()
    reboot_at_s: tuple[float, ...] = ()
    unplug_at_s: tuple[float, ...] = ()
    outage_s: float = 2.0

    def is_during(self, starts_s: tuple[float, ...], now_s: float, step_s: float) -> bool:
        """Whether the step from `now_s` on meets an outage that began at one of `starts_s`."""
        return any(start < now_s + step_s and now_s <= start + self.outage_s for start in starts_s)


class Link:
    """One drive's link."""

    def __init__(self, faults: LinkFaults, rng: np.random.Generator) -> None:
        self.too_slow_for = 0
        """Frames or lines that were dropped because the baud rate had no room for them."""
        self._faults = faults
        self._rng = rng
        self._room_bytes = 0.0
        self._held: list[bytes] = []
        self._overtaken: list[bytes] = []

    def carry(self, units: list[bytes], now_s: float, step_s: float) -> list[bytes]:
        """What comes out when `units` go in during the step that starts at `now_s`."""
        faults = self._faults
        if faults.baud:
            units = self._within_baud(units, faults.baud / _BITS_PER_BYTE * step_s)
        if faults.lose or faults.corrupt or faults.duplicate or faults.late:
            units = self._damaged(units)
        self._held += units
        if faults.is_during(faults.stall_at_s, now_s, step_s):
            return []
        units, self._held = self._held, []
        return units

    def pieces(self, data: bytes) -> list[bytes]:
        """`data` as the writes in which it reaches a port."""
        if not self._faults.split or not data:
            return [data]
        cuts = np.sort(self._rng.integers(len(data), size=math.ceil(len(data) / 32)))
        return [data[start:stop] for start, stop in zip([0, *cuts], [*cuts, None], strict=True)]

    def _within_baud(self, units: list[bytes], step_bytes: float) -> list[bytes]:
        """Like a sender that never blocks, drop what finds the transmitter busy."""
        self._room_bytes = min(self._room_bytes, 0.0) + step_bytes
        sent = []
        for unit in units:
            if self._room_bytes > 0:
                self._room_bytes -= len(unit)
                sent.append(unit)
        self.too_slow_for += len(units) - len(sent)
        return sent

    def _damaged(self, units: list[bytes]) -> list[bytes]:
        faults, rng = self._faults, self._rng
        shares = (faults.lose, faults.corrupt, faults.duplicate, faults.late)
        hits = (rng.random((len(units), len(shares))) < shares).tolist()
        carried = []
        for unit, (lose, corrupt, duplicate, late) in zip(units, hits, strict=True):
            if lose:
                start = rng.integers(len(unit))
                unit = unit[:start] + unit[start + rng.geometric(0.25) :]
            if corrupt and unit:
                flipped = bytearray(unit)
                flipped[rng.integers(len(unit))] ^= 1 << int(rng.integers(8))
                unit = bytes(flipped)
            if late:
                self._overtaken.append(unit)
            else:
                carried += [unit] * (1 + duplicate) + self._overtaken
                self._overtaken = []
        return carried
