"""What a restart must not forget about the motors, the monitor's problems and the operator."""

from datetime import datetime
from pathlib import Path
from typing import Literal

import msgspec

from fluxwatch.diagnosis.results import AlarmChange, Level
from fluxwatch.messages import Status
from fluxwatch.store.database import Database, pack, read_only, select

_MOTORS = "SELECT name, record FROM motors ORDER BY name"
_PROBLEMS = "SELECT problem FROM problems"


class AlarmRecord(msgspec.Struct):
    standing: dict[str, AlarmChange] = {}
    announced: dict[str, Level] = {}
    """What the sinks were last told. It lags `standing` while a fault is shelved."""
    acknowledged: set[str] = set()


class MotorRecord(msgspec.Struct):
    status: Status
    alarms: AlarmRecord
    monitor: bytes | None
    baseline_digest: str | None
    """Of the file that the baseline came from, if the user gave one."""


class Problem(msgspec.Struct, frozen=True):
    """Something wrong with the monitor itself."""

    kind: str
    subject: str
    detail: str
    since: datetime


class Overview(msgspec.Struct, frozen=True):
    agent: str
    running: bool
    time: datetime
    """When the pipeline made it. It is renewed several times a second while that advances."""
    motors: list[Status]
    problems: list[Problem]
    undelivered: dict[str, int]
    """How many events wait for each sink that is behind."""


class Command(msgspec.Struct, frozen=True):
    action: Literal["acknowledge", "shelve", "unshelve", "relearn", "forget"]
    motor: str
    fault: str | None = None
    """None means every fault."""
    until: datetime | None = None


class Records:
    def __init__(self, database: Database) -> None:
        self._database = database

    def motor_sources(self) -> dict[str, str]:
        rows = self._database.query(_MOTORS, (), MotorRecord)
        return {name: record.status.link.source for name, record in rows}

    def motor(self, name: str) -> MotorRecord | None:
        rows = self._database.query(
            "SELECT record FROM motors WHERE name = ?", (name,), MotorRecord
        )
        return rows[0][0] if rows else None

    def put_motor(self, record: MotorRecord) -> None:
        name = record.status.motor
        sql = "INSERT OR REPLACE INTO motors VALUES (?, ?)"
        self._database.stage(sql, (name, pack(record)), key=("motor", name))

    def remove_motor(self, name: str) -> None:
        self._database.stage("DELETE FROM motors WHERE name = ?", (name,), key=("motor", name))
        self._database.stage("DELETE FROM trends WHERE motor = ?", (name,))

    def problems(self) -> list[Problem]:
        return [problem for (problem,) in self._database.query(_PROBLEMS, (), Problem)]

    def put_problem(self, problem: Problem) -> None:
        key = (problem.kind, problem.subject)
        sql = "INSERT OR REPLACE INTO problems VALUES (?, ?, ?)"
        self._database.stage(sql, (*key, pack(problem)), key=("problem", key))

    def remove_problem(self, problem: Problem) -> None:
        key = (problem.kind, problem.subject)
        sql = "DELETE FROM problems WHERE kind = ? AND subject = ?"
        self._database.stage(sql, key, key=("problem", key))

    def queue_command(self, command: Command) -> None:
        self._database.stage("INSERT INTO commands (command) VALUES (?)", (pack(command),))

    def queued_commands(self) -> list[tuple[int, Command]]:
        return self._database.query("SELECT seq, command FROM commands ORDER BY seq", (), Command)

    def remove_command(self, seq: int) -> None:
        self._database.stage("DELETE FROM commands WHERE seq = ?", (seq,), within_s=0)


def read_motors(directory: Path) -> dict[str, MotorRecord]:
    with read_only(directory) as connection:
        return dict(select(connection, _MOTORS, (), MotorRecord))


def read_problems(directory: Path) -> list[Problem]:
    with read_only(directory) as connection:
        return [problem for (problem,) in select(connection, _PROBLEMS, (), Problem)]
