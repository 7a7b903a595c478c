"""Cuts a byte stream into lines of bounded length."""

MAX_LINE_BYTES = 4096
NUMBER = rb"[-+]?+(?:\d++\.?+\d*+|\.\d++)(?:[eE][-+]?+\d++)?+"
OVERLONG = b"0\0"
"""Stands in for such a line. It starts like data, so that it counts as damage."""


class LineSplitter:
    def __init__(self) -> None:
        self._pending = b""
        self._skipping = False

    def feed(self, data: bytes) -> list[bytes]:
        """The lines that `data` completes, without the empty ones."""
        text = self._pending + data
        lines = text.splitlines()
        self._pending = lines.pop() if lines and not text.endswith((b"\n", b"\r")) else b""
        if self._skipping and lines:
            self._skipping = False
            del lines[0]
        if len(self._pending) > MAX_LINE_BYTES:
            lines.append(self._pending)
            self._pending, self._skipping = b"", True
        lines = list(filter(None, lines))
        if lines and max(map(len, lines)) > MAX_LINE_BYTES:
            return [line if len(line) <= MAX_LINE_BYTES else OVERLONG for line in lines]
        return lines
