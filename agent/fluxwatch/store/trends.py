"""A motor's scores and estimates over time, thinner with age.

Age is counted in points, not by the wall clock, so a clock that jumps deletes nothing.
"""

from collections import deque
from datetime import datetime
from pathlib import Path

import msgspec

from fluxwatch.store.database import ROUTINE_DELAY_S, Database, pack, read_only, select

POINT_INTERVAL_S = 10.0
"""Of signal in which something was assessed."""
_HOUR = round(3600 / POINT_INTERVAL_S)
_DAY = 24 * _HOUR
# (age, step): past that age in points, only every step-th point stays.
_THINNING = ((_HOUR, _HOUR // 12), (2 * _DAY, _HOUR), (60 * _DAY, _DAY))
_MAX_AGE = 3650 * _DAY


class TrendPoint(msgspec.Struct, frozen=True, array_like=True):
    time: datetime
    scores: dict[str, float]
    severities: dict[str, float]
    estimates: dict[str, float]


class Trend:
    def __init__(self, database: Database, motor: str) -> None:
        self._database = database
        self._motor = motor
        rows = database.query("SELECT max(number) FROM trends WHERE motor = ?", (motor,))
        self._number: int = max((number or 0 for (number,) in rows), default=0)
        self._recent: deque[tuple[int, bytes]] = deque(
            maxlen=round(2 * ROUTINE_DELAY_S / POINT_INTERVAL_S)
        )

    def add(self, point: TrendPoint) -> None:
        if self._database.problem:
            return  # memory goes to alerts while the disk is full
        self._number += 1
        motor, number, packed = self._motor, self._number, pack(point)
        self._recent.append((number, packed))
        self._database.stage(
            "INSERT OR REPLACE INTO trends VALUES (?, ?, ?)", (motor, number, packed)
        )
        aged = [number - age for age, step in _THINNING if (number - age) % step]
        for old in (*aged, number - _MAX_AGE):
            if old > 0:
                self._database.stage(
                    "DELETE FROM trends WHERE motor = ? AND number = ?", (motor, old)
                )

    def read(self, directory: Path) -> list[TrendPoint]:
        """Oldest first, with the points that are not yet on disk. Safe on any thread."""
        recent = self._recent.copy()
        with read_only(directory) as connection:
            sql = "SELECT number, point FROM trends WHERE motor = ? ORDER BY number"
            points = dict(select(connection, sql, (self._motor,)))
        points.update(recent)
        return [msgspec.msgpack.decode(point, type=TrendPoint) for point in points.values()]
