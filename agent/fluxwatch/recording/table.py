"""Turns the data rows of a CSV file into numbers. Importing this module loads pyarrow."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from fluxwatch.recording.header import Header
from fluxwatch.signals import FloatArray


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
            csv.ParseOptions(
                delimiter=self._header.separator,
                quote_char=b'"' in piece and '"',  # quicker without
                invalid_row_handler=on_misshapen,
            ),
            csv.ConvertOptions(
                include_columns=list(self._keys.values()),
                column_types=dict.fromkeys(self._keys.values(), kind),
                null_values=[""],  # the default list of words slows every cell
                decimal_point=self._decimal_mark,
            ),
        )

    def _parse_with_care(self, piece: bytes) -> dict[int, FloatArray]:
        from fluxwatch.recording import cells

        misshapen: dict[int, str] = {}

        def skip(row: Any) -> str:
            misshapen[row.number - 1] = row.text
            return "skip"

        if b'"' in piece:
            # A quote that is never closed would swallow the rows after it.
            lines = piece.splitlines(keepends=True)
            piece = b"".join(ln.replace(b'"', b"'") if ln.count(b'"') % 2 else ln for ln in lines)
        table = self._read(piece.decode(errors="replace").encode(), pa.string(), skip)
        texts = {index: cells.trimmed(table[key]) for index, key in self._keys.items()}
        self._decimal_mark = mark = cells.decimal_mark(texts.values()) or self._decimal_mark

        row_count = len(table) + len(misshapen)
        whole = np.delete(np.arange(row_count), list(misshapen))
        filled = np.zeros(row_count, bool)
        for number, text in misshapen.items():
            filled[number] = bool(text.strip(' \t"' + self._header.separator))
            if filled[number] and self.first_unreadable is None:
                self.first_unreadable = f"the row {text[:60]!r} does not fit the header"
        columns = {index: np.full(row_count, np.nan) for index in texts}
        for index, column in texts.items():
            filled[whole] |= cells.filled(column)
            columns[index][whole], example = cells.numbers(column, self._header.names[index], mark)
            self.first_unreadable = self.first_unreadable or example
        return {index: values[filled] for index, values in columns.items()}


def _floats(column: Any) -> FloatArray:
    """NaN for empty cells. Clean files avoid `to_numpy`, which loads pandas if it is installed."""
    if column.null_count or column.num_chunks != 1:
        return np.asarray(column.to_numpy())
    return np.asarray(np.from_dlpack(column.chunk(0)), np.float64)
