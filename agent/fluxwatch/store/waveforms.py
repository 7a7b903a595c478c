"""The signal around each raised alert, with the baseline that it was judged against."""

import logging
import queue
import shutil
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from fluxwatch.errors import InputError
from fluxwatch.recording import RecordingWriter
from fluxwatch.signals import Block

_FOLDER = "waveforms"
_MAX_WAITING = 64
_MAX_KEPT = 2000

log = logging.getLogger(__name__)


class SavedWaveform(NamedTuple):
    recording: Path
    baseline: Path


def saved_waveforms(directory: Path) -> dict[str, SavedWaveform]:
    """By the id of the alert."""
    return {
        folder.name.partition("-")[2]: _files_in(folder) for folder in _folders(directory / _FOLDER)
    }


class WaveformWriter:
    """Writes on a thread of its own, since formatting samples takes longer than a hop."""

    def __init__(self, directory: Path, max_megabytes: float) -> None:
        self.max_megabytes = max_megabytes
        self._root = directory / _FOLDER
        self._jobs: queue.SimpleQueue[tuple[str, Sequence[Block], bytes] | None]
        self._jobs = queue.SimpleQueue()
        self._sizes = {folder: _size(folder) for folder in _folders(self._root)}
        self._thread = threading.Thread(target=self._work, name="waveforms", daemon=True)
        self._thread.start()

    def save(self, alert_id: str, blocks: Sequence[Block], baseline: bytes) -> None:
        if self._jobs.qsize() >= _MAX_WAITING:
            log.warning("too many alerts at once: some keep no waveform")
        elif blocks and self.max_megabytes:
            self._jobs.put((alert_id, blocks, baseline))

    def close(self, timeout_s: float) -> None:
        self._jobs.put(None)
        self._thread.join(timeout_s)

    def _work(self) -> None:
        while job := self._jobs.get():
            try:
                self._write(*job)
            except (OSError, InputError, ValueError) as error:
                log.warning("cannot save a waveform: %s", error)
            del job

    def _write(self, alert_id: str, blocks: Sequence[Block], baseline: bytes) -> None:
        partial = self._root / "partial"
        partial.mkdir(parents=True, exist_ok=True)
        try:
            files = _files_in(partial)
            with RecordingWriter(files.recording) as writer:
                for block in blocks:
                    writer.write(block)
            files.baseline.write_bytes(baseline)
            newest = next(reversed(self._sizes), None)
            number = int(newest.name.partition("-")[0]) + 1 if newest else 1
            folder = partial.rename(self._root / f"{number:08}-{alert_id}")
        finally:
            shutil.rmtree(partial, ignore_errors=True)
        self._sizes[folder] = _size(folder)
        while len(self._sizes) > _MAX_KEPT or sum(self._sizes.values()) > self.max_megabytes * 1e6:
            oldest = next(iter(self._sizes))
            del self._sizes[oldest]
            shutil.rmtree(oldest, ignore_errors=True)


def _folders(root: Path) -> list[Path]:
    """Oldest first: their names start with a running number."""
    return sorted(root.glob("[0-9]" * 8 + "-*/"))


def _files_in(folder: Path) -> SavedWaveform:
    return SavedWaveform(folder / "recording.csv.gz", folder / "baseline.json")


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.iterdir())
