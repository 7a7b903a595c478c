import os
from pathlib import Path

import msgspec

from fluxwatch.api import Event, Settings, Sink


class JsonLinesSettings(Settings, frozen=True):
    path: str


class JsonLines(Sink):
    def __init__(self, settings: JsonLinesSettings) -> None:
        self._path = Path(settings.path)

    def send(self, event: Event) -> None:
        with self._path.open("ab") as file:
            file.write(msgspec.json.encode(event) + b"\n")
            file.flush()
            os.fsync(file.fileno())  # returning confirms the event, and the agent lets go of it
