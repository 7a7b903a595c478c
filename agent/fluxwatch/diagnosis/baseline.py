"""What is known about a healthy motor, and its file."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import msgspec

from fluxwatch.errors import InputError
from fluxwatch.files import replace_file
from fluxwatch.lane import LaneBaseline, Quantity
from fluxwatch.signals import Block, Layout

FORMAT = 1
MAX_BYTES = 16 * 2**20

StoredT = TypeVar("StoredT")


class _Versioned(msgspec.Struct):
    format: int


def encode_json(value: object) -> bytes:
    """Plugins' evidence and state may hold numpy values."""
    return msgspec.json.encode(value, enc_hook=lambda unknown: unknown.tolist())


def decode_stored(data: bytes, kind: type[StoredT], newest: int, what: str, remedy: str) -> StoredT:
    """Read versioned JSON. `what` names it in errors, and `remedy` says how to replace it."""
    try:
        text = data.decode("utf-8-sig")
        found = msgspec.json.decode(text, type=_Versioned).format
        if found > newest:
            raise InputError(
                f"{what} has format {found}, and this fluxwatch reads up to {newest}; "
                "upgrade fluxwatch"
            )
        return msgspec.json.decode(text, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{what} is damaged or of another kind ({error}); {remedy}") from None


class Baseline(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    channels: list[str]
    """The signals that it was learned from."""
    running_s: float
    signal_warnings: list[str] = []
    lanes: dict[str, LaneBaseline]

    @property
    def warnings(self) -> list[str]:
        """Why this baseline is suspect."""
        return self.signal_warnings + [w for lane in self.lanes.values() for w in lane.warnings]

    @property
    def quantities(self) -> dict[str, Quantity]:
        return {name: q for lane in self.lanes.values() for name, q in lane.quantities.items()}

    @property
    def not_assessable(self) -> dict[str, str]:
        return {f: why for lane in self.lanes.values() for f, why in lane.not_assessable.items()}

    def encode(self) -> bytes:
        return encode_json(self)

    @classmethod
    def decode(cls, data: bytes, origin: str) -> "Baseline":
        remedy = "restore it from a copy, or make one with `agent learn`"
        return decode_stored(data, cls, FORMAT, f"{origin}: the baseline", remedy)

    def save(self, path: Path) -> None:
        replace_file(path, self.encode() + b"\n")

    @classmethod
    def load(cls, path: Path) -> "Baseline":
        try:
            with path.open("rb") as file:
                data = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}; `agent learn` makes a baseline") from None
        if len(data) > MAX_BYTES:
            raise InputError(
                f"{path}: over {MAX_BYTES >> 20} MB, so not a baseline; check the path"
            )
        return cls.decode(data, str(path))


def comparable(block: Block, learned: Sequence[str]) -> Block:
    """The part of `block` that can be held against the `learned` channels, or an `InputError`."""
    if _signature(Layout.of(block.channels)) == _signature(Layout.of(learned)):
        return block
    if all(name in block.channels for name in learned):
        kept = (*learned, "temperature")
        channels = {name: values for name, values in block.channels.items() if name in kept}
        return Block(block.motor, block.t, channels, block.gap)
    raise InputError(
        f"the baseline was learned from {', '.join(learned)}, but the data has "
        f"{', '.join(block.channels)}; supply the same signals, or learn a new baseline"
    )


def _signature(layout: Layout) -> tuple[object, ...]:
    return layout.current_frame, layout.voltage_frame, layout.speed_is_electrical, layout.has_angle
