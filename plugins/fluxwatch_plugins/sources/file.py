"""The `file` source: recordings of one motor, one after another."""

import logging
import threading
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated

from msgspec import Meta

from fluxwatch.api import (
    Block,
    ColumnMap,
    Factory,
    LinkReport,
    Recording,
    Settings,
    Source,
    hookimpl,
)

_log = logging.getLogger(__name__)


class FileSettings(Settings, frozen=True):
    files: Annotated[list[str], Meta(min_length=1)]
    name: str = "motor"
    rate: Annotated[float, Meta(gt=0)] | None = None
    """In Hz, for files without a column `t`."""
    columns: dict[str, str] = {}  # noqa: RUF012


class FileSource(Source):
    live = False

    def __init__(self, settings: FileSettings) -> None:
        self.motors = (settings.name,)
        columns = ColumnMap.from_table(settings.columns)
        # Every header is read now, so that a bad last file is not found an hour in.
        self._recordings = [
            Recording(path, motor=settings.name, rate_hz=settings.rate, columns=columns)
            for path in settings.files
        ]

    def read(self, stop: threading.Event) -> Iterator[Block | LinkReport]:
        for number, recording in enumerate(self._recordings):
            reported = 0
            for index, block in enumerate(recording):
                if stop.is_set():
                    return
                if recording.damaged_rows > reported:
                    yield LinkReport(recording.motor, damaged=recording.damaged_rows - reported)
                    reported = recording.damaged_rows
                yield replace(block, gap=True) if number and not index else block
            for note in recording.notes:
                _log.warning("%s: %s", recording.path, note)


@hookimpl
def fluxwatch_sources() -> list[Factory[Source]]:
    summary = "CSV recordings and VESC Tool logs"
    return [Factory("file", summary, FileSettings, lambda settings, _: FileSource(settings))]
