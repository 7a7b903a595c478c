"""Turns the data rows of a CSV file into numbers. Importing this module loads pyarrow."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from fluxwatch.errors import InputError
from fluxwatch.recording.header import Header
from fluxwatch.signals import FloatArray

_NUMBER = r"^[-+]?(\d+{mark}?\d*|{mark}\d+)([eE][-+]?\d+)?$"
_DATE_TIME = r"^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[-+]\d\d:?\d\d)?$"
# More cells than this with digits, but no number, are a way of writing and not damage.
_MISWRITTEN_SHARE = 0.1


class TableParser:
    """Parses pieces of one file, each made of whole lines, in order."""

    def __init__(self, header: Header, indices: Collection[int]) -> None:
        self._header = header
        self._keys = {index: str(index) for index in indices}
        self._decimal_mark = "."
        self.first_unreadable: str | None = None
        """The first cell or row that was neither a number nor empty, as an example for users."""

    def parse(self, piece: bytes) -> dict[int, FloatArray]:
        """The chosen columns. Blank rows are left out; what cannot be read is NaN in its place."""
        piece = self._without_cut_cell(piece)
        try:
            table = self._read(piece, pa.float64())
            # With an empty cell in every column, some rows may be blank ones.
            blanks = all(column.null_count for column in table.columns)
            swallowed = b'"' in piece and len(table) < piece.count(b"\n")
            if not (blanks or swallowed):
                return {index: _floats(table[key]) for index, key in self._keys.items()}
        except pa.ArrowInvalid:
            pass
        return self._parse_with_care(piece)

    def _without_cut_cell(self, piece: bytes) -> bytes:
        """A last line without its line end is whole, unless its last cell is oddly short."""
        if piece.endswith((b"\n", b"\r")):
            return piece
        separator = self._header.separator.encode()
        *earlier, last = (line.rpartition(separator)[2] for line in piece.splitlines()[-200:])
        if len(earlier) >= 20 and 0 < len(last) < min(map(len, earlier)):
            return piece[: -len(last)]
        return piece

    def _read(self, piece: bytes, kind: Any, on_misshapen: Any = None) -> Any:
        names = [str(index) for index in range(self._header.width)]
        return csv.read_csv(
            pa.BufferReader(piece),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(piece) + 1),
            csv.ParseOptions(delimiter=self._header.separator, invalid_row_handler=on_misshapen),
            csv.ConvertOptions(
                include_columns=list(self._keys.values()),
                column_types=dict.fromkeys(self._keys.values(), kind),
                null_values=[""],  # the default list of words slows every cell
                decimal_point=self._decimal_mark,
            ),
        )

    def _parse_with_care(self, piece: bytes) -> dict[int, FloatArray]:
        misshapen: dict[int, str] = {}

        def skip(row: Any) -> str:
            misshapen[row.number - 1] = row.text
            return "skip"

        if b'"' in piece:
            # A quote that is never closed would swallow the rows after it.
            lines = piece.splitlines(keepends=True)
            piece = b"".join(ln.replace(b'"', b"'") if ln.count(b'"') % 2 else ln for ln in lines)
        table = self._read(piece.decode(errors="replace").encode(), pa.string(), skip)
        cells = {
            index: pc.utf8_trim(table[key].combine_chunks(), ' \t"\xa0')
            for index, key in self._keys.items()
        }
        self._choose_decimal_mark(pa.chunked_array(cells.values()))

        row_count = len(table) + len(misshapen)
        whole = np.delete(np.arange(row_count), list(misshapen))
        filled = np.zeros(row_count, bool)
        for number, text in misshapen.items():
            filled[number] = bool(text.strip(' \t"' + self._header.separator))
            if filled[number] and self.first_unreadable is None:
                self.first_unreadable = f"the row {text[:60]!r} does not fit the header"
        columns = {index: np.full(row_count, np.nan) for index in cells}
        for index, texts in cells.items():
            filled[whole] |= pc.binary_length(texts).to_numpy() > 0
            columns[index][whole] = self._numbers(texts, self._header.names[index])
        return {index: values[filled] for index, values in columns.items()}

    def _choose_decimal_mark(self, texts: Any) -> None:
        points, commas = (_count(pc.match_substring(texts, mark)) for mark in ".,")
        if points != commas:
            self._decimal_mark = "." if points > commas else ","

    def _numbers(self, texts: Any, name: str) -> FloatArray:
        texts = pc.replace_substring(texts, "\u2212", "-")
        valid = pc.match_substring_regex(texts, _NUMBER.format(mark=f"[{self._decimal_mark}]"))
        if not _count(valid) and _count(dated := pc.match_substring_regex(texts, _DATE_TIME)):
            return _seconds(pc.if_else(dated, texts, None), name)
        unreadable = texts.filter(pc.and_(pc.invert(valid), pc.not_equal(texts, "")))
        miswritten = unreadable.filter(pc.match_substring_regex(unreadable, r"\d"))
        if len(miswritten) > max(2, _MISWRITTEN_SHARE * len(texts)):
            raise InputError(
                f"the column {name!r} holds {miswritten[0].as_py()[:40]!r}, which is not a plain "
                "number; export numbers such as -1234.5, with no thousands separator or unit"
            )
        if len(unreadable) and self.first_unreadable is None:
            self.first_unreadable = f"{name!r} holds {unreadable[0].as_py()[:40]!r}"
        plain = pc.replace_substring(pc.if_else(valid, texts, None), ",", ".")
        return np.asarray(plain.cast(pa.float64()).to_numpy(zero_copy_only=False))


def _floats(column: Any) -> FloatArray:
    """NaN for empty cells. Clean files avoid `to_numpy`, which loads pandas if it is installed."""
    if column.null_count or column.num_chunks != 1:
        return np.asarray(column.to_numpy())
    return np.asarray(np.from_dlpack(column.chunk(0)), np.float64)


def _count(mask: Any) -> int:
    return int(pc.sum(mask).as_py() or 0)


def _seconds(texts: Any, name: str) -> FloatArray:
    """ISO 8601 dates and times as Unix time, taking those without a zone as UTC."""
    zoned = pc.replace_substring_regex(texts, r"([T ][\d:.]+)$", r"\1Z")
    try:
        nanoseconds = zoned.cast(pa.timestamp("ns", "UTC")).cast(pa.int64())
    except pa.ArrowInvalid as error:
        raise InputError(f"the column {name!r} holds an impossible date: {error}") from None
    return np.asarray(nanoseconds.to_numpy(zero_copy_only=False) / 1e9)
