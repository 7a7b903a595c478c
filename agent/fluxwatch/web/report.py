"""`agent diagnose --report`: one HTML file that needs no network."""

import base64
import hashlib
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from typing import NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader
from msgspec.structs import replace

from fluxwatch.diagnosis.baseline import encode_json
from fluxwatch.diagnosis.monitor import Monitor
from fluxwatch.diagnosis.recordings import Diagnosis
from fluxwatch.diagnosis.results import AlarmChange, Level
from fluxwatch.diagnosis.settings import MotorSettings
from fluxwatch.lane import Json
from fluxwatch.signals import Block
from fluxwatch.web import assets, documents

_FIRST_STEP_S = 0.25
_MAX_POINTS = 600
_SEEN = 0.5
"""An alarm that still has this score at the end is shown with its newest evidence."""


class _Point(NamedTuple):
    time: float
    scores: dict[str, float]
    severities: dict[str, float]


class Report:
    """Looks over the monitor's shoulder while it diagnoses a recording."""

    def __init__(self, monitor: Monitor, settings: MotorSettings) -> None:
        self._monitor = monitor
        self._settings = settings
        self._step_s = _FIRST_STEP_S
        self._points: list[_Point] = []
        self._alarms: dict[str, Level] = {}
        self._start_s: float | None = None
        self._end_s = 0.0
        self._pictures: Json = {"images": [], "images_at": None}
        self._signals: Json = {"waveform": None, "waveform_at": None}

    def follow(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """`blocks`, cut into steps. Each must be fed to the monitor before the next is taken."""
        for block in blocks:
            while len(block):
                stop = max(int(np.searchsorted(block.t, block.t[0] + self._step_s)), 1)
                yield block.part(0, stop)
                block = block.part(stop)
                self._look()

    def _look(self) -> None:
        """Keep the waveform of the newest alarm, and the last images during an alarm."""
        if not (recent := self._monitor.waveform()):
            return
        verdict, now = self._monitor.verdict(), float(recent[-1].t[-1])
        self._end_s = now
        if self._start_s is None:
            self._start_s = float(recent[0].t[0])
        if not self._alarms or verdict.alarms.keys() - self._alarms.keys():
            self._signals = {"waveform": documents.waveform(recent), "waveform_at": now}
        self._alarms |= verdict.alarms
        if (verdict.alarms or not self._alarms) and (images := self._monitor.images()):
            self._pictures = {"images": images, "images_at": now}
        if self._points and now - self._points[-1].time < self._step_s / 2:
            self._points.pop()
        found = verdict.assessed.items()
        sizes = {fault: each.evidence.severity for fault, each in found if each.evidence}
        self._points.append(
            _Point(
                now,
                {fault: each.score for fault, each in found},
                {fault: size for fault, size in sizes.items() if size is not None},
            )
        )
        if len(self._points) > _MAX_POINTS:
            self._points, self._step_s = self._points[::2], 2 * self._step_s

    def render(self, found: Diagnosis, subject: Json, summary: Sequence[str]) -> bytes:
        """`subject` names the inputs. `summary` is for viewers that run no scripts."""
        self._look()
        # As an escape, "<" cannot end the element that holds the JSON.
        data = encode_json(self._document(found) | subject).decode().replace("<", r"\u003c")
        names = (assets.CHART_LIBRARY, *assets.COMPONENTS, "report.js")
        scripts = [assets.read(name) for name in names]
        digests = (base64.b64encode(hashlib.sha256(each).digest()).decode() for each in scripts)
        allowed = " ".join(f"'sha256-{digest}'" for digest in digests)
        templates = Environment(loader=PackageLoader("fluxwatch.web"), autoescape=True)
        page = templates.get_template("report.html").render(
            policy=f"{assets.POLICY}; script-src {allowed}",
            style=assets.read("page.css").decode(),
            scripts=[script.decode() for script in scripts],
            data=data,
            summary=summary,
        )
        return page.encode()

    def _document(self, found: Diagnosis) -> Json:
        faults = {*found.assessed, *found.not_assessed, *found.faults}
        alarms, verdict = _worst_of_each(found.alerts), self._monitor.verdict()
        for fault, level in verdict.alarms.items():
            last = verdict.assessed.get(fault)
            if last and last.evidence and last.score >= _SEEN and level == alarms[fault].level:
                alarms[fault] = replace(
                    alarms[fault],
                    evidence=last.evidence,
                    confidence=last.score,
                    forecast=last.forecast,
                    signal_time=self._end_s,
                )
        return {
            "version": version("fluxwatch"),
            "time": datetime.now(UTC),
            "span": [self._start_s or 0.0, self._end_s],
            "diagnosis": replace(found, alerts=found.alerts[::-1]),
            "alarms": alarms,
            "faults": documents.fault_guide(faults, self._settings),
            "baseline": documents.baseline_summary(self._monitor.baseline),
            "trends": {
                "time": [point.time for point in self._points],
                "scores": documents.columns([point.scores for point in self._points]),
                "severities": documents.columns([point.severities for point in self._points]),
            },
            **self._pictures,
            **self._signals,
        }


def _worst_of_each(changes: Iterable[AlarmChange]) -> dict[str, AlarmChange]:
    """By fault, the first change that reached its highest level."""
    worst: dict[str, AlarmChange] = {}
    for change in changes:
        known = worst.setdefault(change.fault, change)
        if (known.level, change.level) == ("warning", "critical"):
            worst[change.fault] = change
    return worst
