"""From the names and units that users' data carries to the public channels."""

import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from fluxwatch.errors import InputError, unknown_name
from fluxwatch.recording.units import UNITS, conversion
from fluxwatch.signals import FloatArray

_SCALED = re.compile(r"(.*?)\s*([*/])\s*([-+]?[\d.]+(?:[eE][-+]?\d+)?)", re.DOTALL)
_UNIT_APART = re.compile(r"(.+?)(?:[(\[](.*)[)\]]|/(.+)| in (.+))", re.DOTALL)
_UNIT_AS_LAST_WORD = re.compile(r"(.+?)[\s_]+((?:rad_)?[^\s_]+)", re.DOTALL)
# Without a stated unit these are as often milliseconds as seconds, so they need one to count.
_CLOCK_NAMES = ("time", "timestamp")
_LONGEST_NAME = 200


def normalise_name(name: str) -> str:
    """A name without its letter case, spacing and punctuation: `I d` and `i_d` give `id`."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


@dataclass(frozen=True, slots=True)
class Column:
    """Where a channel stands among the names that were resolved, and how to convert it."""

    index: int
    scale: float = 1.0
    offset: float = 0.0

    def convert(self, values: FloatArray) -> FloatArray:
        """`values` in the channel's unit; no copy if they already are."""
        if self.offset:
            return values * self.scale + self.offset
        return values if self.scale == 1 else values * self.scale


@dataclass(frozen=True, slots=True)
class _Label:
    """One way to read a header cell."""

    index: int
    text: str
    key: str
    unit: str
    guessed: bool = False
    """The unit is a last word, which may as well be part of the name, as in `speed_ref`."""


@dataclass(frozen=True, slots=True)
class ColumnMap:
    """Users' names and scales for the public channels, `t` among them."""

    entries: Mapping[str, tuple[str, float | None]] = field(default_factory=dict)
    """Per channel: the user's name, empty to leave the channel out, and the scale if stated."""

    @classmethod
    def parse(cls, items: Iterable[str]) -> "ColumnMap":
        """From `--map` items: `i_q=Iq`, `i_q=Iq*0.001`, `t=millis/1000`, or `theta=` for none."""
        table: dict[str, str] = {}
        for item in items:
            channel, equals, source = (part.strip() for part in item.partition("="))
            if not equals:
                raise InputError(f"map {item!r}: write CHANNEL=COLUMN or CHANNEL=COLUMN*SCALE")
            if channel in table:
                raise InputError(f"map: {channel!r} is mapped twice; keep one")
            table[channel] = source
        return cls.from_table(table)

    @classmethod
    def from_table(cls, table: Mapping[str, str]) -> "ColumnMap":
        """From a config table, whose values are as in `parse`: `{i_q = "Iq*0.001"}`."""
        entries = {}
        for channel, source in table.items():
            if channel.lower() not in UNITS:
                problem = unknown_name("channel", channel, UNITS)
                raise InputError(f"map: {problem} (the order is CHANNEL=COLUMN)")
            entries[channel.lower()] = _name_and_scale(source.strip())
        return cls(entries)

    def count_known(self, names: Sequence[str], channels: Collection[str] = UNITS) -> int:
        """How many channels `names` would give. This tells a header from other lines."""
        return len(self._candidates(names, (), channels))

    def resolve(
        self,
        names: Sequence[str],
        units: Sequence[str] = (),
        channels: Collection[str] = UNITS,
        *,
        partial: bool = False,
    ) -> dict[str, Column]:
        """Find `channels` among `names`, by this map or else by their own names.

        A unit in a name, or in `units`, is converted unless the map states a scale. Raises
        `InputError` for an unknown unit, for a name that stands twice, and, unless `partial`,
        for a mapped name that is absent.
        """
        found = self._candidates(names, units, channels)
        for channel, (name, _) in self.entries.items():
            if name and channel in channels and channel not in found and not partial:
                raise InputError(f"map for {channel}: {unknown_name('column', name, names)}")
        return {channel: self._column(channel, labels) for channel, labels in found.items()}

    def _candidates(
        self, names: Sequence[str], units: Sequence[str], channels: Collection[str]
    ) -> dict[str, list[_Label]]:
        labels: dict[str, list[_Label]] = {}
        for index, name in enumerate(names):
            for label in _labels(index, name.strip(), units[index] if index < len(units) else ""):
                labels.setdefault(label.key, []).append(label)

        def named(name: str, channel: str) -> list[_Label]:
            matches = [
                label
                for label in labels.get(normalise_name(name), ())
                if not label.guessed or (channel in UNITS and conversion(label.unit, channel))
            ]
            return (
                [label for label in matches if label.text == name]
                or [label for label in matches if label.text.casefold() == name.casefold()]
                or matches
            )

        found = {
            channel: named(name, channel)
            for channel, (name, _) in self.entries.items()
            if name and channel in channels
        }
        taken = {label.index for matches in found.values() for label in matches}
        for channel in channels:
            if channel not in self.entries:
                matches = named(channel, channel)
                if channel == "t" and not matches:
                    clocks = (label for name in _CLOCK_NAMES for label in named(name, "t"))
                    matches = [
                        label for label in clocks if label.unit and conversion(label.unit, "t")
                    ]
                if channel == "i_d" and "iq" not in (name.strip().lower() for name in names):
                    # Alone, `ID` is an identifier.
                    matches = [label for label in matches if label.text.lower() != "id"]
                found[channel] = [label for label in matches if label.index not in taken]
        return {channel: matches for channel, matches in found.items() if matches}

    def _column(self, channel: str, labels: list[_Label]) -> Column:
        label = labels[0]
        if other := next((other for other in labels if other.index != label.index), None):
            raise InputError(
                f"both {label.text!r} (column {label.index + 1}) and {other.text!r} (column "
                f"{other.index + 1}) could be {channel}; rename one, or choose with --map"
            )
        _, scale = self.entries.get(channel, ("", None))
        if scale is not None:
            return Column(label.index, scale)
        converted = conversion(label.unit, channel)
        if converted is None:
            raise InputError(
                f"the column {label.text!r} is in {label.unit!r}, but {channel} is in "
                f"{UNITS[channel]}; state the factor with --map '{channel}={label.text}*FACTOR'"
            )
        return Column(label.index, *converted)


def _name_and_scale(source: str) -> tuple[str, float | None]:
    scaled = _SCALED.fullmatch(source)
    if not scaled:
        return source, None
    name, operator, number = scaled.groups()
    try:
        factor = float(number)
    except ValueError:
        factor = 0.0
    if not name or factor == 0 or not math.isfinite(factor):
        raise InputError(f"map {source!r}: write a column and a scale other than 0, as in Iq*0.001")
    return name, factor if operator == "*" else 1 / factor


def _labels(index: int, text: str, unit: str) -> list[_Label]:
    """The readings of a header cell, with `unit` from the row of units."""
    if not text or len(text) > _LONGEST_NAME:
        return []
    if apart := _UNIT_APART.fullmatch(text):
        stated = next(group for group in apart.groups()[1:] if group is not None)
        # In a path such as motor/current, what follows the slash is no unit.
        whole_unit = unit or (stated if apart[3] is None else "")
        return [
            _Label(index, text, normalise_name(apart[1]), stated),
            _Label(index, text, normalise_name(text), whole_unit),
        ]
    whole = _Label(index, text, normalise_name(text), unit)
    if not (last := _UNIT_AS_LAST_WORD.fullmatch(text)):
        return [whole]
    guess = _Label(index, text, normalise_name(last[1]), last[2].replace("_", "/"), guessed=True)
    return [guess, whole] if unit else [guess, replace(guess, key=whole.key), whole]
