"""Finds the table in the first lines of a file: its separator, names, units and first row."""

import csv
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from fluxwatch.errors import InputError
from fluxwatch.recording.columns import ColumnMap, normalise_name
from fluxwatch.recording.units import is_unit

MAX_PREAMBLE_LINES = 200
MAX_COLUMNS = 2000

_SAMPLED_ROWS = 20
_SEPARATORS = ",;\t| "
_LETTER = re.compile(r"[^\W\deE_]")  # e may be an exponent
_VALUE = re.compile(r"[-+\u2212(]?[.,]?\d[-+\d.,:eETZ\s)]*|[-+]?(nan|inf)", re.IGNORECASE)
_VESC_TOOL = {
    "t": "ms_today*0.001",
    "i_d": "d_axis_current",
    "i_q": "q_axis_current",
    "u_d": "d_axis_voltage",
    "u_q": "q_axis_voltage",
    "temperature": "temp_motor",
}


@dataclass(frozen=True, slots=True)
class Header:
    separator: str
    names: list[str]
    units: list[str]
    width: int
    """Cells in a data row, which may differ from the names by a trailing separator."""
    size_bytes: int
    """Of everything above the first data row."""
    columns: ColumnMap
    """The user's map, completed by the one that the file's format implies."""


def find_header(head: bytes, columns: ColumnMap, channels: Collection[str]) -> Header:
    """The header is the line that names most `channels`, with whichever separator does so.

    Title rows and decimal commas mislead a sniffer that goes by counts of characters.
    """
    raw_lines = head.splitlines(keepends=True)[: MAX_PREAMBLE_LINES + _SAMPLED_ROWS]
    lines = [line.decode(errors="replace").strip("\ufeff\r\n") for line in raw_lines]
    if not any(line.strip() for line in lines):
        raise InputError("the file is empty; record or export it again")
    if "\0" in "".join(lines[:2]):
        raise InputError("the file is not UTF-8 text; save or export it as CSV in UTF-8")

    def merit(candidate: tuple[int, str]) -> tuple[int, int, int]:
        number, separator = candidate
        cells = _cells(lines[number], separator)[:MAX_COLUMNS]
        known = _complete(columns, cells).count_known(cells, channels)
        return known, len(cells) if separator != " " else 0, -number

    worded = [n for n, line in enumerate(lines[:MAX_PREAMBLE_LINES]) if _LETTER.search(line)]
    if not worded:
        raise InputError("no header; add a first line of names, such as t,i_d,i_q,u_d,u_q,speed")
    candidates = [
        (number, separator)
        for number in worded
        for separator in _SEPARATORS
        if separator == "," or separator in lines[number]
    ]
    number, separator = max(candidates, key=merit)
    names = _cells(lines[number], separator)
    if len(names) > MAX_COLUMNS:
        raise InputError(f"more than {MAX_COLUMNS} columns; export the motor's signals alone")

    written = [n for n in range(number + 1, len(lines)) if lines[n].strip(separator + " ")]
    rows = {n: _cells(lines[n], separator) for n in written[:_SAMPLED_ROWS]}
    rows = {n: cells for n, cells in rows.items() if any(cells)}
    first = next((n for n, cells in rows.items() if any(map(_VALUE.fullmatch, cells))), len(lines))
    between = [cells for n, cells in rows.items() if n < first < len(lines)]
    units = _row_of_units(names, between, _cells(lines[number - 1], separator) if number else [])
    widths = Counter(len(cells) for n, cells in rows.items() if n >= first and _fits(cells, names))
    width = widths.most_common(1)[0][0] if widths else len(names)
    size_bytes = sum(map(len, raw_lines[: first if first < len(lines) else number + 1]))
    return Header(separator, names, units, width, size_bytes, _complete(columns, names))


def _row_of_units(names: list[str], below: list[list[str]], above: list[str]) -> list[str]:
    """A full row of words under the header states units. One above it must look the part."""
    candidates = [cells for cells in below if len(cells) > len(names) / 2]
    if len(above) == len(names) and sum(map(is_unit, above)) > len(names) / 2:
        candidates.append(above)
    return max(candidates, key=lambda cells: sum(map(is_unit, cells)), default=[])


def _cells(line: str, separator: str) -> list[str]:
    try:
        row = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []
    return [cell.strip() for cell in row]


def _fits(cells: list[str], names: list[str]) -> bool:
    """Whether only empty cells at the end set a row apart from the header."""
    return not any(cells[len(names) :]) and not any(names[len(cells) :])


def _complete(columns: ColumnMap, names: list[str]) -> ColumnMap:
    present = set(map(normalise_name, names))
    if not {"mstoday", "erpm"} <= present:
        return columns
    implied = ColumnMap.from_table(_VESC_TOOL).entries
    found = {key: entry for key, entry in implied.items() if normalise_name(entry[0]) in present}
    return ColumnMap({**found, **columns.entries})
