"""Writes blocks as a recording."""

import io
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import msgspec
import numpy as np
from isal import igzip

from fluxwatch.errors import InputError
from fluxwatch.signals import Block

GAP_COLUMN = "after_gap"
"""1 in the first row after lost samples or a restart of the clock, else 0."""

_TIME_DECIMALS = 9
_VALUE_DECIMALS = 6
_ROWS_AT_ONCE = 10_000
_RESTART_STEP_S = 1.0


def check_suffix(path: Path) -> None:
    if not path.name.lower().endswith((".csv", ".csv.gz")):
        raise InputError(
            f"{path}: a recording is written as CSV; end its name with .csv or .csv.gz"
        )


class RecordingWriter:
    """One motor's blocks to a `.csv` or `.csv.gz` file.

    The first block fixes the columns. An existing file is refused unless `overwrite` is set.
    """

    def __init__(self, path: Path | str, *, overwrite: bool = False) -> None:
        self.path = Path(path)
        check_suffix(self.path)
        self.channels: tuple[str, ...] = ()
        self.rows = 0
        self._last_s = -np.inf
        self._offset_s = 0.0
        self._open = ExitStack()
        try:
            file = self._open.enter_context(self.path.open("wb" if overwrite else "xb"))
        except FileExistsError:
            raise InputError(f"{self.path} exists; choose another name, or remove it") from None
        except OSError as error:
            raise self._failure(error) from None
        self._file: io.IOBase = file
        if self.path.suffix.lower() == ".gz":
            packed = igzip.IGzipFile("", "wb", fileobj=file, mtime=0)  # type: ignore[no-untyped-call]
            self._file = self._open.enter_context(packed)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def write(self, block: Block) -> None:
        """Append `block`. If its clock has restarted, the file's time goes on rising."""
        if not len(block):
            return
        if not self.rows:
            self.channels = tuple(block.channels)
            self._put(",".join(("t", *self.channels, GAP_COLUMN)).encode() + b"\n")
        if added := block.channels.keys() - self.channels:
            raise InputError(f"{self.path} has no column for {min(added)}; start a new recording")
        restarted = block.t[0] + self._offset_s <= self._last_s
        if restarted:
            self._offset_s = self._last_s + _RESTART_STEP_S - block.t[0]
        for start in range(0, len(block), _ROWS_AT_ONCE):
            part = block.part(start, start + _ROWS_AT_ONCE)
            self._put(self._lines(part, part.gap or (restarted and start == 0)))
        self._last_s = block.t[-1] + self._offset_s
        self.rows += len(block)

    def close(self) -> None:
        try:
            self._open.close()
        except OSError as error:
            raise self._failure(error) from None

    def _lines(self, block: Block, gap: bool) -> bytes:
        absent = np.full(len(block), np.nan)
        values = [block.channels.get(name, absent).astype(float) for name in self.channels]
        t = (block.t + self._offset_s).round(_TIME_DECIMALS)
        table = np.column_stack((t, *np.round(values, _VALUE_DECIMALS)))
        # The JSON encoder prints floats several times faster than Python's formatting does.
        # It gets one flat list, since a list for each row would keep the garbage collector busy.
        text = bytearray(msgspec.json.encode(table.ravel().tolist())[1:-1] + b",")
        characters, width = np.frombuffer(text, np.uint8), table.shape[1]
        characters[np.flatnonzero(characters == ord(","))[width - 1 :: width]] = ord("\n")
        lines = bytes(text).replace(b"null", b"").replace(b"\n", b",0\n")
        return lines.replace(b",0\n", b",1\n", 1) if gap else lines

    def _put(self, data: bytes) -> None:
        try:
            self._file.write(data)
            self._file.flush()  # so that a killed process leaves every block that it wrote
        except OSError as error:
            raise self._failure(error) from None

    def _failure(self, error: OSError) -> InputError:
        return InputError(f"cannot write {self.path}: {error.strerror}; choose another place")
