"""The `terminal` sink: a live view, or plain log lines when the output is piped."""

import os
import sys
from collections import deque
from typing import Literal

from fluxwatch.api import (
    Alert,
    Context,
    Event,
    Factory,
    Settings,
    Sink,
    Status,
    alert_table,
    alert_text,
    hookimpl,
    log_line,
    status_view,
)

_RECENT_ALERTS = 5


class TerminalSettings(Settings, frozen=True):
    view: Literal["auto", "live", "lines"] = "auto"


class Lines(Sink):
    """A line for each alert and each change of state. The agent logs its own health itself."""

    durable = False

    def __init__(self) -> None:
        self._states: dict[str, str] = {}
        self._unassessed: dict[str, set[str]] = {}
        """The faults that each motor's last line called not assessed."""

    def send(self, event: Event) -> None:
        if isinstance(event, Alert):
            level = "INFO" if event.event == "cleared" else event.severity.upper()
            _print(log_line(level, alert_text(event)))

    def update(self, status: Status) -> None:
        state = " ".join([status.state, ", ".join(status.faults)]).strip()
        starting = status.motor not in self._states and status.state == "unknown"
        # Only a gain is news: faults drop in and out of view with every change of load.
        sees_more = status.not_assessed.keys() < self._unassessed.get(status.motor, set())
        if (self._states.get(status.motor) != state or sees_more) and not starting:
            self._states[status.motor] = state
            self._unassessed[status.motor] = set()
            if status.state == "unknown":
                state += f" ({'; '.join(dict.fromkeys(status.not_assessed.values()))})"
            elif status.assessed and status.not_assessed:
                state += f" (not assessed: {', '.join(status.not_assessed)})"
                self._unassessed[status.motor] = set(status.not_assessed)
            _print(log_line("INFO", f"{status.motor}: state {state}"))


class LiveView(Sink):
    durable = False

    def __init__(self, context: Context) -> None:
        from rich.console import Console
        from rich.live import Live

        broker = f", publishing to {context.broker.address}" if context.broker else ""
        self._title = f"fluxwatch on {context.agent}{broker}. Ctrl-C stops it."
        self._statuses: dict[str, Status] = {}
        self._alerts: deque[Alert] = deque(maxlen=_RECENT_ALERTS)
        self._live = Live(
            console=Console(), auto_refresh=False, redirect_stderr=sys.stderr.isatty()
        )

    def open(self) -> None:
        self._live.start()

    def send(self, event: Event) -> None:
        if isinstance(event, Alert):
            self._alerts.append(event)

    def update(self, status: Status) -> None:
        self._statuses[status.motor] = status

    def poll(self) -> None:
        from rich.console import Group, RenderableType
        from rich.text import Text

        newest = max((status.time for status in self._statuses.values()), default=None)
        # A motor that the agent no longer watches leaves the view when its status runs out.
        statuses = [
            each for each in self._statuses.values() if newest and each.valid_until > newest
        ]
        alerts: list[RenderableType] = []
        if self._alerts:
            alerts = ["", alert_table(self._alerts)]
            standing = {(status.motor, fault) for status in statuses for fault in status.faults}
            if due := [alert for alert in self._alerts if (alert.motor, alert.fault) in standing]:
                alerts += ["", Text(due[-1].advice)]
        rows = max(3, self._live.console.height - 10 - 2 * len(self._alerts))
        motors = status_view(statuses, rows) if statuses else "Waiting for a motor to send."
        self._live.update(Group(Text(self._title, "dim"), "", motors, *alerts), refresh=True)

    def close(self) -> None:
        try:
            self.poll()
        finally:
            self._live.stop()


def _print(line: str) -> None:
    # Unbuffered: a write that hangs on a full pipe must hold no lock that exiting needs.
    os.write(sys.stdout.fileno(), f"{line}\n".encode())


def _create(settings: TerminalSettings, context: Context) -> Sink:
    interactive = sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
    live = settings.view == "live" or (settings.view == "auto" and interactive)
    return LiveView(context) if live else Lines()


@hookimpl
def fluxwatch_sinks() -> list[Factory[Sink]]:
    return [Factory("terminal", "A live view, or log lines when piped", TerminalSettings, _create)]
