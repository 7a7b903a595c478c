"""The SQLite file. Writes are staged in memory and committed together: a full disk only delays."""

import logging
import math
import sqlite3
import tempfile
import threading
import time
from collections.abc import Hashable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from fluxwatch.errors import InputError

FILE_NAME = "state.db"
FORMAT = 1
ROUTINE_DELAY_S = 300.0
_RETRY_S = 5.0
_BATCH_WRITES = 2000
_EMPTY_BYTES = 4096  # a header page and no table
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")  # the last: a table is missing
_NO_ROOM = ("SQLITE_FULL", "SQLITE_IOERR")
_SCHEMA = f"""
BEGIN;
CREATE TABLE motors (name TEXT PRIMARY KEY, record BLOB NOT NULL);
CREATE TABLE baselines (motor TEXT NOT NULL, data BLOB NOT NULL, retired TEXT);
CREATE UNIQUE INDEX current_baselines ON baselines (motor) WHERE retired IS NULL;
CREATE TABLE alerts (
    seq INTEGER PRIMARY KEY, motor TEXT NOT NULL, fault TEXT NOT NULL, time REAL NOT NULL,
    entry BLOB NOT NULL);
CREATE INDEX alerts_by_motor ON alerts (motor, seq);
CREATE TABLE health (seq INTEGER PRIMARY KEY, event BLOB NOT NULL);
CREATE TABLE problems (
    kind TEXT, subject TEXT, problem BLOB NOT NULL, PRIMARY KEY (kind, subject));
CREATE TABLE outbox (
    sink TEXT, stream TEXT, seq INTEGER, event BLOB NOT NULL, PRIMARY KEY (sink, stream, seq));
CREATE TABLE trends (motor TEXT, number INTEGER, point BLOB NOT NULL, PRIMARY KEY (motor, number));
CREATE TABLE commands (seq INTEGER PRIMARY KEY, command BLOB NOT NULL);
PRAGMA user_version = {FORMAT};
COMMIT;
"""

log = logging.getLogger(__name__)
pack = msgspec.msgpack.encode


class Database:
    """The running agent's connection. Any thread may query and stage; one thread commits."""

    def __init__(self, directory: Path) -> None:
        self.path = directory / FILE_NAME
        self.lock = threading.RLock()
        self.problem: str | None = None
        """Why the staged writes cannot be committed."""
        self._staged: dict[Hashable, tuple[str, Sequence[Any]]] = {}
        self._due = math.inf
        self._damage: str | None = None
        self._stand_in = False
        self._connection = sqlite3.connect(":memory:", check_same_thread=False)
        try:
            self._open()
        except sqlite3.Error as error:
            raise InputError(
                f"{self.path}: {error}; check its owner and mode, or use another --state-dir"
            ) from None

    @property
    def staged_count(self) -> int:
        return len(self._staged)

    def stage(
        self,
        sql: str,
        parameters: Sequence[Any] = (),
        *,
        key: Hashable = None,
        within_s: float = ROUTINE_DELAY_S,
    ) -> None:
        """Add a write to the next commit. It replaces an earlier one with the same `key`."""
        with self.lock:
            self._staged.pop(key, None)
            self._staged[key or object()] = (sql, parameters)
            self._due = min(self._due, time.monotonic() + max(within_s, self._pause_s))

    def commit(self) -> bool:
        """Write all that is staged, or none of it and keep it for the next try."""
        with self.lock:
            try:
                if self._stand_in or self._damage:
                    self._open()
                if not self._stand_in:
                    with self._connection:
                        for sql, parameters in self._staged.values():
                            self._connection.execute(sql, parameters)
                    self._staged.clear()
                    self.problem, self._due = None, math.inf
                    return True
            except (sqlite3.Error, OSError) as error:
                self._note(error)
            self._due = time.monotonic() + _RETRY_S
            return False

    def commit_if_due(self) -> None:
        crowded = len(self._staged) > _BATCH_WRITES and not self.problem
        if crowded or time.monotonic() >= self._due:
            self.commit()

    def query(self, sql: str, parameters: Sequence[Any] = (), kind: Any = None) -> list[Any]:
        """Committed rows, as `select` gives them; none if the file turns out to be damaged."""
        with self.lock:
            try:
                return select(self._connection, sql, parameters, kind)
            except (sqlite3.Error, msgspec.DecodeError, UnicodeError) as error:
                if not _is_damage(error):
                    raise
                self._note(error)
                self._due = 0
                return []

    def close(self) -> None:
        with self.lock:
            self._connection.close()

    @property
    def _pause_s(self) -> float:
        return _RETRY_S if self.problem else 0.0

    def _note(self, error: Exception) -> None:
        if _is_damage(error):
            self._damage = str(error)
        self.problem = f"cannot write {self.path} ({error}); new state is held in memory only"

    def _open(self) -> None:
        if self._damage:
            self._set_aside()
        try:
            self._connect(self.path)
            self._stand_in = False
        except (sqlite3.Error, UnicodeError) as error:
            self._note(error)
            if self._damage:
                return self._open()
            if not _error_name(error).startswith(_NO_ROOM):
                raise
            self._stand_in, self._due = True, time.monotonic() + _RETRY_S
            try:
                # In this mode, reading needs no room for the index of the write-ahead log.
                self._connect(self.path, "EXCLUSIVE")
            except sqlite3.OperationalError:
                if self.path.exists() and self.path.stat().st_size > _EMPTY_BYTES:
                    raise
                self._connect(":memory:")

    def _connect(self, path: Path | str, locking: str = "NORMAL") -> None:
        self._connection.close()
        self._connection = connection = sqlite3.connect(path, timeout=1, check_same_thread=False)
        connection.execute(f"PRAGMA locking_mode = {locking}")
        version = _format_of(connection, path)
        connection.execute("PRAGMA cache_size = -512")  # KiB; little is ever read back
        verify(connection)
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA journal_size_limit = 8000000")
        if version == 0:
            connection.executescript(_SCHEMA)

    def _set_aside(self) -> None:
        prefix = f"damaged-{datetime.now(UTC):%Y%m%dT%H%M%SZ}-"
        folder = Path(tempfile.mkdtemp(prefix=prefix, dir=self.path.parent))
        # Moved while still open: closing first would fold the log into the damaged file.
        for path in self.path.parent.glob(f"{FILE_NAME}*"):
            path.rename(folder / path.name)
        self._connection.close()
        log.critical("%s is damaged (%s) and was moved to %s", self.path, self._damage, folder)
        self._damage = self.problem = None


def set_aside_databases(directory: Path) -> list[Path]:
    return sorted(directory.glob("damaged-*"))


@contextmanager
def read_only(directory: Path) -> Iterator[sqlite3.Connection]:
    """A connection of its own, for any thread or process beside the agent."""
    path = directory / FILE_NAME
    try:
        if not path.exists():
            raise InputError(f"{directory}: no agent has kept state here; check --state-dir")
        uri = f"{path.absolute().as_uri()}?mode=ro"
        with closing(sqlite3.connect(uri, uri=True)) as connection:
            _format_of(connection, path)
            yield connection
    except (sqlite3.Error, msgspec.DecodeError, UnicodeError, PermissionError) as error:
        remedy = (
            "it is damaged, and `agent run` will set it aside"
            if _is_damage(error)
            else "the service's state needs sudo"
        )
        raise InputError(f"{path}: cannot read it ({error}); {remedy}") from None


def select(
    connection: sqlite3.Connection, sql: str, parameters: Sequence[Any] = (), kind: Any = None
) -> list[Any]:
    """The rows; given `kind`, with their last column unpacked as one."""
    rows = connection.execute(sql, parameters).fetchall()
    if kind is None:
        return rows
    return [(*row[:-1], msgspec.msgpack.decode(row[-1], type=kind)) for row in rows]


def verify(connection: sqlite3.Connection) -> None:
    (finding,) = connection.execute("PRAGMA integrity_check(1)").fetchone()
    if finding != "ok":
        error = sqlite3.DatabaseError(finding.splitlines()[-1])
        error.sqlite_errorname = "SQLITE_CORRUPT"
        raise error


def _format_of(connection: sqlite3.Connection, path: Path | str) -> int:
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT:
        raise InputError(
            f"{path}: it has format {version}, and this agent reads format {FORMAT}; "
            "upgrade fluxwatch, or use another --state-dir"
        )
    return version


def _error_name(error: Exception) -> str:
    return getattr(error, "sqlite_errorname", "")


def _is_damage(error: Exception) -> bool:
    undecodable = isinstance(error, msgspec.DecodeError | UnicodeError)
    return undecodable or _error_name(error).startswith(_DAMAGE)
