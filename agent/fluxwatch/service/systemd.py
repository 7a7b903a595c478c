"""Tells systemd how the agent is doing, as sd_notify(3) describes. Does nothing without systemd."""

import contextlib
import os
import socket
import time


class Notifier:
    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._interval_s = min(int(os.environ.get("WATCHDOG_USEC", 10**7)) / 2e6, 5.0)
        self._due = 0.0

    @property
    def heartbeat_due(self) -> bool:
        return bool(self._address) and time.monotonic() >= self._due

    def heartbeat(self, summary: str) -> None:
        self._due = time.monotonic() + self._interval_s
        self._send(f"WATCHDOG=1\nSTATUS={summary}")

    def ready(self) -> None:
        self._send("READY=1")

    def reloading(self) -> None:
        self._send(f"RELOADING=1\nMONOTONIC_USEC={time.monotonic_ns() // 1000}")

    def stopping(self) -> None:
        self._send("STOPPING=1")

    def _send(self, message: str) -> None:
        if self._address:
            with (
                contextlib.suppress(OSError),
                socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as out,
            ):
                out.settimeout(0.1)
                out.sendto(message.encode(), self._address)
