"""Each motor's baseline, and those it had before.

Each is also copied to a file. That is what `agent diagnose --baseline` takes, and what keeps a
damaged database from costing a baseline.
"""

import hashlib
import logging
import re
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from fluxwatch.errors import InputError
from fluxwatch.files import replace_file
from fluxwatch.store.database import Database

log = logging.getLogger(__name__)


def baseline_file(directory: Path, motor: str) -> Path:
    stem = re.sub(r"[^A-Za-z0-9_-]", "_", motor)
    if stem != motor:
        stem += "." + hashlib.sha256(motor.encode()).hexdigest()[:12]
    return directory / "baselines" / f"{stem}.json"


class Origin(msgspec.Struct, frozen=True):
    """The drive that a baseline belongs to."""

    place: str
    """Its port or recording, as a user would know it."""
    fingerprint: str | None = None
    """What tells it from others wherever it is, if anything does."""


class Baselines:
    def __init__(self, database: Database) -> None:
        self.directory = database.path.parent
        self._database = database

    def file(self, motor: str) -> Path:
        return baseline_file(self.directory, motor)

    def load(self, motor: str) -> bytes | None:
        rows = self._database.query("SELECT data, retired FROM baselines WHERE motor = ?", (motor,))
        file = self.file(motor)
        if not rows and file.exists():
            log.warning("%s: the database lacks its baseline; restored it from %s", motor, file)
            data = file.read_bytes()
            self.put(motor, data)
            return data
        current: bytes | None = next((data for data, retired in rows if not retired), None)
        if current and not file.exists():
            self._write(file, current)
        return current

    def put(self, motor: str, data: bytes) -> None:
        self._database.stage(
            "INSERT OR REPLACE INTO baselines VALUES (?, ?, NULL)", (motor, data), within_s=0
        )
        self._write(self.file(motor), data)

    def retire(self, motor: str) -> Path:
        """Leave the motor without a baseline. Returns where the old one is kept."""
        now, file = datetime.now(UTC), self.file(motor)
        self._database.stage(
            "UPDATE baselines SET retired = ? WHERE motor = ? AND retired IS NULL",
            (now.isoformat(), motor),
            within_s=0,
        )
        kept = file.with_suffix(f".until-{now:%Y%m%dT%H%M%S.%f}Z.json")
        try:
            file.rename(kept)
        except OSError:
            return self._database.path
        return kept

    def origin(self, motor: str) -> Origin | None:
        try:
            return msgspec.json.decode(self._origin_file(motor).read_bytes(), type=Origin)
        except (OSError, msgspec.DecodeError, UnicodeError):
            return None

    def put_origin(self, motor: str, origin: Origin) -> None:
        self._write(self._origin_file(motor), msgspec.json.encode(origin))

    def _origin_file(self, motor: str) -> Path:
        return self.file(motor).with_suffix(".origin")

    @staticmethod
    def _write(file: Path, data: bytes) -> None:
        try:
            file.parent.mkdir(exist_ok=True)
            replace_file(file, data)
        except (OSError, InputError) as error:
            log.warning("cannot keep %s: %s", file.name, error)
