"""Writes the blocks of any number of motors, one recording each."""

import itertools
import os
from contextlib import ExitStack
from pathlib import Path
from typing import Self
from urllib.parse import quote

from fluxwatch.errors import InputError
from fluxwatch.recording.writer import RecordingWriter, check_suffix
from fluxwatch.signals import Block


class FleetWriter:
    """One motor goes to `path`. Several go to files beside it, as `run-MOTOR.csv` for `run.csv`.

    No file is made before there are samples for it, and `overwrite` applies to `path` alone: a
    name beside it that is taken gets a number. A motor that gains a channel starts a new file.
    """

    def __init__(self, path: Path, *, overwrite: bool) -> None:
        check_suffix(path)
        if os.path.lexists(path) and not overwrite:
            raise InputError(f"{path} exists; choose another name, or add --overwrite")
        if path.is_dir() or not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
            raise InputError(f"cannot write {path}; name a file in a folder that you may write to")
        self.recordings: list[tuple[str, RecordingWriter]] = []
        """Each with its motor, in the order of their start."""
        self._path = path
        self._overwrite = overwrite
        self._current: dict[str, RecordingWriter] = {}
        self._open = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def write(self, block: Block) -> None:
        writer = self._current.get(block.motor)
        if writer is None or block.channels.keys() - writer.channels:
            writer = self._current[block.motor] = self._start(block.motor)
            self.recordings.append((block.motor, self._open.enter_context(writer)))
        writer.write(block)

    def _start(self, motor: str) -> RecordingWriter:
        if not self.recordings:
            return RecordingWriter(self._path, overwrite=self._overwrite)
        first_motor, first = self.recordings[0]
        if motor != first_motor and first.path == self._path:
            # Which motor spoke first is chance, so none keeps the plain name.
            first.path = first.path.rename(self._free_name(first_motor))
        return RecordingWriter(self._free_name(motor))

    def _free_name(self, motor: str) -> Path:
        plain = self._path.with_suffix("") if self._path.suffix.lower() == ".gz" else self._path
        suffixes = self._path.name.removeprefix(plain.stem)
        stem = f"{plain.stem}-{quote(motor, safe='')[:120]}"
        names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        paths = (self._path.with_name(name + suffixes) for name in names)
        return next(path for path in paths if not os.path.lexists(path))
