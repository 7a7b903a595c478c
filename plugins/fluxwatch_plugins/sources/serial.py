"""The `serial` source: one drive on a serial port, which is only ever read."""

import errno
import os
import select
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta

from fluxwatch.api import (
    Block,
    ColumnMap,
    Factory,
    InputError,
    LinkReport,
    Settings,
    Source,
    hookimpl,
)
from fluxwatch_plugins.sources.wire.stream import DriveStream, Format

if TYPE_CHECKING:
    from serial import Serial

_BATCH_BYTES = 1 << 15
# Linux buffers this much of a port's input; the port is read before half of that can come.
_TTY_BYTES = 4096
_SAFE_BACKLOG_BYTES = _TTY_BYTES // 2
_LONGEST_POLL_S = 0.02
_RETRY_S = 0.25
_IDLE_S = 0.1
# Since nothing is ever sent, a connection whose other end lost power would stay open for good.
_DEAD_CONNECTION_S = 30.0


class SerialSettings(Settings, frozen=True):
    port: Annotated[str, Meta(min_length=1)]
    """A device path, or a pyserial URL such as socket://HOST:PORT."""
    name: str = "motor"
    baud: Annotated[int, Meta(ge=50, le=20_000_000)] = 921_600
    format: Format = "auto"
    rate: Annotated[float, Meta(ge=0.01, le=1e6)] | None = None
    """In Hz, for lines without a time. Left out, it is measured."""
    columns: dict[str, str] = {}  # noqa: RUF012
    dtr_rts: Literal["leave", "low"] = "leave"


class SerialSource(Source):
    def __init__(self, settings: SerialSettings) -> None:
        self.motors = (settings.name,)
        self._settings = settings
        self._columns = ColumnMap.from_table(settings.columns)
        self._is_url = "://" in settings.port
        self._is_network = settings.port.startswith(("socket://", "rfc2217://"))
        try:
            if Path(settings.port).is_file() or Path(settings.port).is_dir():
                raise InputError(
                    f"{settings.port} is no serial port; for a recording use --source file"
                )
            self._unopened()
        except OSError:
            pass  # such as hwgrep:// with no adapter yet; `read` waits, and says why
        except ValueError as error:
            raise InputError(f"serial port {settings.port}: {error}") from None

    def read(self, stop: threading.Event) -> Iterator[Block | LinkReport]:
        import termios

        settings = self._settings
        stream = DriveStream(settings.name, settings.format, self._columns, settings.rate)
        while not stop.is_set():
            was_open = False
            try:
                with self._unopened() as port:
                    was_open = True
                    self._keep_lines_on_close(port)
                    yield from self._listen(port, stream, stop)
            except (OSError, termios.error) as error:
                yield from stream.outage(self._explain(error, was_open), time.monotonic())
                stop.wait(_RETRY_S)
        yield from stream.last_counts()

    def _unopened(self) -> "Serial":
        from serial import serial_for_url

        # URL handlers give a byte at a time unless they may wait.
        timeout = _LONGEST_POLL_S if self._is_url else 0
        settings = self._settings
        port = serial_for_url(
            settings.port, settings.baud, timeout=timeout, exclusive=True, do_not_open=True
        )
        # Linux raises DTR and RTS when a port opens, and pyserial's default changes neither.
        if settings.dtr_rts == "low":
            port.dtr = port.rts = False
        return port

    def _keep_lines_on_close(self, port: "Serial") -> None:
        """If DTR dropped on closing, each start of the agent would raise it and reset the board."""
        import termios

        if not self._is_network and (descriptor := getattr(port, "fd", None)) is not None:
            attributes = termios.tcgetattr(descriptor)
            attributes[2] &= ~termios.HUPCL
            termios.tcsetattr(descriptor, termios.TCSANOW, attributes)

    def _listen(
        self, port: "Serial", stream: DriveStream, stop: threading.Event
    ) -> Iterator[Block | LinkReport]:
        poll_s = min(_LONGEST_POLL_S, _SAFE_BACKLOG_BYTES * 10 / self._settings.baud)
        read = partial(port.read, _BATCH_BYTES) if self._is_url else _reader(port.fileno())
        gathered = bytearray()
        fed_at = heard_at = time.monotonic()
        while not stop.is_set():
            try:
                data = read()
            except OSError:
                yield from stream.feed(bytes(gathered), heard_at)
                raise
            now = time.monotonic()
            gathered += data
            if data:
                heard_at = now
            elif self._is_network and now - heard_at > _DEAD_CONNECTION_S:
                raise TimeoutError(f"nothing came for {_DEAD_CONNECTION_S:.0f} s")
            caught_up = self._is_url or len(data) < _SAFE_BACKLOG_BYTES
            due = caught_up and now - fed_at >= (stream.gather_s if gathered else _IDLE_S)
            if due or len(gathered) >= _BATCH_BYTES:
                yield from stream.feed(bytes(gathered), heard_at if gathered else now)
                gathered.clear()
                fed_at = now
            if caught_up and not self._is_url:
                time.sleep(poll_s)

    def _explain(self, error: Exception, was_open: bool) -> str:
        port = f"the port {self._settings.port}"
        number = getattr(error, "errno", None)
        if was_open and not self._is_network:
            return f"{port} was unplugged or failed; waiting for it"
        if number == errno.ENOENT:
            return f"{port} is absent; waiting for it"
        if number == errno.EACCES:
            return f"{port} may not be opened by this user, who must be in the group dialout"
        if number in (errno.EAGAIN, errno.EBUSY):
            return f"{port} is in use by another program; close that program"
        return f"{port} cannot be read ({error}); trying again"


def _reader(descriptor: int) -> Callable[[], bytes]:
    """Gives what has come, without waiting. pyserial's `read` takes several times as long."""
    waiting = select.poll()
    waiting.register(descriptor, select.POLLIN)

    def read() -> bytes:
        if not waiting.poll(0):
            return b""
        try:
            data = os.read(descriptor, _TTY_BYTES)
        except BlockingIOError:
            return b""
        if not data:
            raise ConnectionError("the port has hung up")
        return data

    return read


@hookimpl
def fluxwatch_sources() -> list[Factory[Source]]:
    summary = "A drive on a serial port: binary frames, text lines, SimpleFOC or Teleplot"
    return [Factory("serial", summary, SerialSettings, lambda settings, _: SerialSource(settings))]
