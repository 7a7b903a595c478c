"""A pseudo-terminal that comes and goes like a USB serial adapter."""

import fcntl
import os
import select
import termios
import time
import tty
from pathlib import Path

from fluxwatch.api import InputError

_POLL_S = 0.02
_STUCK_READER_S = 5.0
_SETUP_S = 0.2  # a reader throws away what came before it had set the port up


class Pty:
    """`link` points to the terminal while it is plugged in."""

    def __init__(self, link: Path) -> None:
        self.link = link
        self._master: int | None = None
        self._device = ""
        # Only the dangling link of an earlier run is ours to replace.
        if link.is_symlink() and not link.exists() and link.readlink().parent == Path("/dev/pts"):
            link.unlink()
        self.plug()

    def plug(self) -> None:
        if self._master is not None:
            return
        master, slave = os.openpty()
        tty.setraw(slave)
        self._device = os.ttyname(slave)
        os.close(slave)
        os.set_blocking(master, False)
        try:
            self.link.symlink_to(self._device)
        except OSError as error:
            os.close(master)
            raise InputError(
                f"cannot create the link {self.link}: {error.strerror}; choose another path"
            ) from None
        self._master = master

    def unplug(self) -> None:
        if self._master is None:
            return
        self._let_reader_finish()
        self.link.unlink(missing_ok=True)
        os.close(self._master)
        self._master = None

    @property
    def has_reader(self) -> bool:
        return self._master is not None and not self._events(0, 0) & select.POLLHUP

    def wait_for_reader(self) -> None:
        if self._master is not None and not self.has_reader:
            while not self.has_reader:
                time.sleep(_POLL_S)
            time.sleep(_SETUP_S)

    def write(self, data: bytes) -> None:
        """As on a real wire, bytes that nobody reads are gone."""
        while data and self._master is not None:
            if self._events(select.POLLOUT, _STUCK_READER_S) != select.POLLOUT:
                return
            try:
                data = data[os.write(self._master, data) :]
            except BlockingIOError:
                time.sleep(_POLL_S)

    def _events(self, wanted: int, timeout_s: float) -> int:
        assert self._master is not None
        poll = select.poll()
        poll.register(self._master, wanted)
        return sum(events for _, events in poll.poll(1000 * timeout_s))

    def _let_reader_finish(self) -> None:
        """Closing the terminal would discard what its reader has not fetched yet."""
        if not self.has_reader:
            return
        slave = os.open(self._device, os.O_RDONLY | os.O_NOCTTY)
        deadline = time.monotonic() + _STUCK_READER_S
        while time.monotonic() < deadline:
            time.sleep(_POLL_S)
            if not any(fcntl.ioctl(slave, termios.FIONREAD, bytes(4))):
                break
        os.close(slave)
