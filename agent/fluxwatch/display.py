"""Statuses and alerts for a terminal. Colour is only for what is abnormal, and never alone."""

import os
import sys
import time
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from fluxwatch.messages import Alert, Status
from fluxwatch.names import printable

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.table import Table

_SYSLOG_PRIORITIES = {"CRITICAL": 2, "ERROR": 3, "WARNING": 4, "INFO": 6, "DEBUG": 7}
_STYLES = {"critical": "bold red", "warning": "bold yellow", "unknown": "magenta"}
_WORST_FIRST = ("critical", "warning", "unknown", "learning", "healthy")
_BAR_CELLS = 10


def log_line(level: str, text: str) -> str:
    """`level` is a name from `logging`. The journal adds the time itself, and takes a priority."""
    if "JOURNAL_STREAM" in os.environ and "NOTIFY_SOCKET" in os.environ and not sys.stderr.isatty():
        return f"<{_SYSLOG_PRIORITIES.get(level, 6)}>{printable(text)}"
    return f"{time.strftime('%Y-%m-%d %H:%M:%S')} {level.lower():8} {printable(text)}"


def alert_text(alert: Alert) -> str:
    return (
        f"{alert.motor}: {alert.fault} {alert.event} ({alert.severity}, "
        f"confidence {alert.confidence:.0%}): {alert.evidence.summary}"
        + ("" if alert.event == "cleared" else f". {alert.advice}")
    )


def worst_first(statuses: Iterable[Status]) -> list[Status]:
    return sorted(statuses, key=lambda status: (_WORST_FIRST.index(_grade(status)), status.motor))


def status_view(statuses: Sequence[Status], max_rows: int | None = None) -> "RenderableType":
    """One motor in detail, or a line for each of several."""
    return _motor_view(statuses[0]) if len(statuses) == 1 else _fleet_view(statuses, max_rows)


def alert_table(alerts: Iterable[Alert], remarks: Iterable[str] | None = None) -> "Table":
    table = _table("Time", "Motor", "Fault", "Event", "Evidence")
    remaining = iter(remarks or ())
    for alert in alerts:
        when = alert.time.astimezone()
        cleared = alert.event == "cleared"
        _add_row(
            table,
            f"{when:%H:%M:%S}" if remarks is None else f"{when:%Y-%m-%d %H:%M:%S}",
            alert.motor,
            alert.fault,
            alert.event if cleared else f"{alert.event}, {alert.severity}",
            alert.evidence.summary + next(remaining, ""),
            style=None if cleared else _STYLES[alert.severity],
        )
    return table


def _motor_view(status: Status) -> "RenderableType":
    from rich.console import Group
    from rich.text import Text

    title = Text.assemble(
        (printable(status.motor), "bold"),
        " (simulated)" * status.simulated + "   ",
        (_state(status), _STYLES.get(_grade(status), "")),
    )
    table = _table("Fault", "Score", "Alarm", "Evidence")
    for fault in sorted({*status.assessed, *status.not_assessed, *status.faults}):
        found, level = status.assessed.get(fault), status.severities.get(fault)
        detail = f"not assessed: {status.not_assessed.get(fault, 'no recent evidence')}"
        if found:
            detail = found.evidence.summary if found.evidence else ""
            if found.forecast:
                detail += f"; critical in about {found.forecast.hours:.3g} h"
        alarm = f"{level or ''}{', acknowledged' * (fault in status.acknowledged)}"
        score = f"{_bar(found.score)} {found.score:.2f}" if found else "-"
        _add_row(table, fault, score, alarm, detail, style=_STYLES.get(level or ""))
    estimates = (
        f"{name.replace('_', ' ')} {value:.3f}"
        for name, value in status.estimates.items()
        if value is not None
    )
    lines = [
        ("Estimates", ", ".join(estimates)),
        ("Link", _link(status)),
        *(
            ("Shelved", f"{fault} until {until.astimezone():%Y-%m-%d %H:%M}")
            for fault, until in status.shelved.items()
        ),
        *(("Note", note) for note in status.notes),
        *(("Monitor", problem) for problem in status.problems),
    ]
    footer = _table("", "", header=False)
    for label, text in lines:
        if text:
            _add_row(footer, label, text, style=_STYLES["unknown"] if label == "Monitor" else None)
    waiting = not status.assessed and not status.faults and status.state == "learning"
    return Group(title, "", *(() if waiting else (table, "")), footer)


def _fleet_view(statuses: Sequence[Status], max_rows: int | None) -> "RenderableType":
    table = _table("Motor", "State", "Highest score", "Remarks")
    for status in worst_first(statuses)[:max_rows]:
        top = max(status.assessed.items(), key=lambda item: item[1].score, default=None)
        remarks = [
            *(f"{fault} ({level})" for fault, level in status.severities.items()),
            *(f"{fault} is shelved" for fault in status.shelved),
            *status.problems,
        ]
        if status.assessed and status.not_assessed:
            remarks.append(f"not assessed: {', '.join(status.not_assessed)}")
        score = f"{top[1].score:.2f} {top[0]}" if top else "-"
        style = _STYLES.get(_grade(status))
        _add_row(table, status.motor, _state(status), score, "; ".join(remarks), style=style)
    if max_rows is not None:
        table.columns[-1].no_wrap, table.columns[-1].overflow = True, "ellipsis"
        if len(statuses) > max_rows:
            table.caption = f"and {len(statuses) - max_rows} more; `agent status` lists all"
    return table


def _grade(status: Status) -> str:
    return min(status.severities.values(), key=_WORST_FIRST.index, default=status.state)


def _state(status: Status) -> str:
    if status.state == "learning" and status.learning_progress is not None:
        return f"learning {_bar(status.learning_progress)} {status.learning_progress:.0%}"
    return "FAULT" if status.state == "fault" else status.state


def _link(status: Status) -> str:
    link = status.link
    counts = {
        "gaps": link.gaps,
        "damaged": link.damaged,
        "samples lost": link.lost_samples,
        "samples skipped": link.dropped_samples,
    }
    rate = [f"{link.rate_hz:g} Hz"] if link.rate_hz else []
    return ", ".join([link.source, *rate, *(f"{n:,} {what}" for what, n in counts.items() if n)])


def _bar(fraction: float) -> str:
    filled = round(min(1.0, max(0.0, fraction)) * _BAR_CELLS)
    return "#" * filled + "." * (_BAR_CELLS - filled)


def _table(*headings: str, header: bool = True) -> "Table":
    from rich.table import Table

    table = Table(box=None, pad_edge=False, expand=True, show_header=header, header_style="dim")
    for heading in headings[:-1]:
        table.add_column(heading, no_wrap=True)
    table.add_column(headings[-1], ratio=1, min_width=12, overflow="fold")
    return table


def _add_row(table: "Table", *cells: str, style: str | None = None) -> None:
    from rich.text import Text

    table.add_row(*(Text(printable(cell)) for cell in cells), style=style)
