"""Tells repeated and late messages from a drive that has started counting again."""

from collections import deque
from enum import Enum, auto

REMEMBERED_MESSAGES = 256
_BEHIND_UNTIL_RESTART = 3


class Behind(Enum):
    REPEAT = auto()
    LATE = auto()
    RESTART = auto()


class MessageOrder:
    def __init__(self) -> None:
        self._fingerprints: deque[int] = deque(maxlen=REMEMBERED_MESSAGES)
        self._behind_in_a_row = 0

    def accept(self, fingerprint: int) -> None:
        self._fingerprints.append(fingerprint)
        self._behind_in_a_row = 0

    def has_seen(self, fingerprint: int) -> bool:
        return fingerprint in self._fingerprints

    def classify(self, fingerprint: int) -> Behind:
        """Judge a message whose samples are older than the latest accepted one."""
        if self.has_seen(fingerprint):
            return Behind.REPEAT
        self._behind_in_a_row += 1
        return Behind.LATE if self._behind_in_a_row < _BEHIND_UNTIL_RESTART else Behind.RESTART
