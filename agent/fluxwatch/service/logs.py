"""Log lines for a terminal or the journal. A slow reader of them never holds up the agent."""

import contextlib
import logging
import queue
import sys
import threading
import time
from collections.abc import Iterator

from fluxwatch.display import log_line

_REPEAT_WINDOW_S = 60.0
_MAX_REPEATS = 3
_MAX_REMEMBERED = 5000
_MAX_WAITING_LINES = 10_000


class _Handler(logging.Handler):
    """Lets the same message through a few times a minute, and later says how many it left out."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._seen: dict[str, tuple[float, int]] = {}

    def emit(self, record: logging.LogRecord) -> None:
        message, now = record.getMessage(), time.monotonic()
        since, count = self._seen.pop(message, (now, 0))
        left_out = 0
        if now - since > _REPEAT_WINDOW_S:
            since, count, left_out = now, 0, count - _MAX_REPEATS
        self._seen[message] = (since, count + 1)
        if len(self._seen) > _MAX_REMEMBERED:
            del self._seen[next(iter(self._seen))]
        if count >= _MAX_REPEATS or self.lines.qsize() > _MAX_WAITING_LINES:
            return
        if left_out > 0:
            message += f" ({left_out} repeats were left out)"
        trace = logging.Formatter().formatException(record.exc_info) if record.exc_info else ""
        for line in (message, *trace.splitlines()):
            self.lines.put(log_line(record.levelname, line))

    def write_lines(self) -> None:
        while (line := self.lines.get()) is not None:
            with contextlib.suppress(OSError):
                # Looked up each time, because the live view puts its own in place.
                sys.stderr.write(line + "\n")


@contextlib.contextmanager
def logging_to_stderr(*, verbose: bool) -> Iterator[None]:
    handler, root = _Handler(), logging.getLogger()
    writer = threading.Thread(target=handler.write_lines, name="log", daemon=True)
    writer.start()
    root.addHandler(handler)
    root.setLevel(logging.DEBUG if verbose else logging.INFO)
    logging.getLogger("numba").setLevel(logging.WARNING)
    try:
        yield
    finally:
        root.removeHandler(handler)
        handler.lines.put(None)
        writer.join(0.2)
