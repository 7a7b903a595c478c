"""How a failing plugin is described and retried."""

import logging
import time
from traceback import walk_tb

from fluxwatch.errors import InputError

_FIRST_WAIT_S = 1.0
_LONGEST_WAIT_S = 60.0
_MAX_DESCRIPTION = 500

log = logging.getLogger(__name__)


class Backoff:
    """Waits that double while failures keep coming, and start over after a quiet spell."""

    def __init__(self, longest_s: float = _LONGEST_WAIT_S) -> None:
        self._longest_s = longest_s
        self._wait_s = 0.0
        self._retry_at = 0.0

    @property
    def over(self) -> bool:
        return time.monotonic() >= self._retry_at

    def fail(self) -> float:
        """Note a failure, and return the seconds to wait."""
        now = time.monotonic()
        if now > self._retry_at + _LONGEST_WAIT_S:
            self._wait_s = 0.0
        self._wait_s = min(max(2 * self._wait_s, _FIRST_WAIT_S), self._longest_s)
        self._retry_at = now + self._wait_s
        return self._wait_s


def describe(error: BaseException) -> str:
    """One line for the status. A bug's traceback goes to the log at the debug level."""
    if isinstance(error, InputError):
        return str(error)
    log.debug("a plugin failed", exc_info=error)
    text = f"{type(error).__name__}: {error}"[:_MAX_DESCRIPTION]
    if isinstance(error, OSError):
        return text
    # A rare bug may never come again under --verbose, so say where it was.
    places = [
        f"{frame.f_globals.get('__name__')}:{line}" for frame, line in walk_tb(error.__traceback__)
    ]
    ours = [place for place in places if not place.startswith(("numpy.", "scipy."))]
    return f"{text} (in {ours[-1]})" if ours else text
