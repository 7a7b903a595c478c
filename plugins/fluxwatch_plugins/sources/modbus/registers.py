"""A drive's register map: which requests to make, and what their words mean."""

import itertools
import math
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

from fluxwatch.api import CHANNEL_UNITS, InputError, Layout, Settings, unknown_name

_MAX_WORDS_A_REQUEST = 125
_ADDRESSES = 1 << 16
_FORMATS = {"int16": ">h", "uint16": ">H", "int32": ">i", "uint32": ">I", "float32": ">f"}


class Register(Settings, frozen=True):
    address: Annotated[int, Meta(ge=0, lt=_ADDRESSES)]
    """As in the request, counted from 0."""
    type: Literal["int16", "uint16", "int32", "uint32", "float32"]
    scale: float = 1.0
    offset: float = 0.0
    table: Literal["holding", "input"] = "holding"
    word_order: Literal["high_first", "low_first"] = "high_first"
    missing: int | None = None
    """The raw value by which the drive says that it has no reading."""

    def __post_init__(self) -> None:
        if not self.scale or not math.isfinite(self.scale + self.offset):
            raise ValueError("the scale and the offset must be finite, and the scale not 0")
        if self.end > _ADDRESSES:
            raise ValueError(f"a {self.type} at {self.address} reaches past the last address")

    @property
    def end(self) -> int:
        return self.address + struct.calcsize(_FORMATS[self.type]) // 2

    def value(self, words: Sequence[int]) -> float:
        ordered = words[::-1] if self.word_order == "low_first" else words
        [raw] = struct.unpack(_FORMATS[self.type], struct.pack(f">{len(words)}H", *ordered))
        return math.nan if raw == self.missing else raw * self.scale + self.offset


@dataclass(frozen=True, slots=True)
class Request:
    """Registers of one table that are read together."""

    table: str
    address: int
    count: int
    registers: Mapping[str, Register]

    def values(self, words: Sequence[int]) -> dict[str, float]:
        return {
            name: at.value(words[at.address - self.address : at.end - self.address])
            for name, at in self.registers.items()
        }


def plan_requests(registers: Mapping[str, Register], max_gap: int) -> list[Request]:
    """As few requests as do not cross more than `max_gap` unmapped registers at a time."""
    _check_channels(registers)
    ordered = sorted(registers.items(), key=lambda item: (item[1].table, item[1].address))
    groups = [dict(ordered[:1])]
    for (previous_name, previous), (name, register) in itertools.pairwise(ordered):
        gap = register.address - previous.end if register.table == previous.table else math.inf
        if gap < 0:
            raise InputError(
                f"modbus registers: {previous_name} and {name} overlap at address "
                f"{register.address}; a 32-bit value takes two addresses"
            )
        start = next(iter(groups[-1].values())).address
        if gap > max_gap or register.end - start > _MAX_WORDS_A_REQUEST:
            groups.append({})
        groups[-1][name] = register
    return [_request(group) for group in groups]


def _request(group: dict[str, Register]) -> Request:
    members = list(group.values())
    first = members[0]
    return Request(first.table, first.address, members[-1].end - first.address, group)


def _check_channels(registers: Mapping[str, Register]) -> None:
    known = ("t", *CHANNEL_UNITS)
    try:
        if unknown := next((name for name in registers if name not in known), None):
            raise InputError(unknown_name("channel", unknown, known))
        Layout.of(registers)
    except InputError as error:
        raise InputError(f"modbus registers: {error}") from None
