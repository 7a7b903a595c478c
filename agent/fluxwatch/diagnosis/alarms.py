"""One `raised` and one `cleared` per episode, from scores that flicker."""

from typing import Literal

import msgspec

from fluxwatch.diagnosis.faults import critical_level, policy_for, warning_level
from fluxwatch.diagnosis.opinions import Opinion
from fluxwatch.diagnosis.results import AlarmChange, Forecast, Level
from fluxwatch.diagnosis.settings import MotorSettings
from fluxwatch.diagnosis.trend import Trend
from fluxwatch.lane import ANOMALY, Evidence, Window

RAISE_SCORE = 0.9
CLEAR_SCORE = 0.1
LEVEL_HYSTERESIS = 0.85
"""A severity is back below a level at this fraction of it."""
CLEARED_ADVICE = "No action is needed."
_MIN_WINDOWS, _MIN_URGENT_WINDOWS = 3, 2


class Streak(msgspec.Struct):
    """For how much assessed time one kind of window has kept saying the same."""

    faulty_s: float = 0.0
    faulty_windows: int = 0
    urgent_windows: int = 0
    healthy_s: float = 0.0
    other_level_s: float = 0.0


class Alarm(msgspec.Struct):
    """The lasting state of one fault of one motor."""

    level: Level | None = None
    acknowledged: bool = False
    model: str = ""
    streaks: dict[str, Streak] = {}
    witnesses: set[str] = set()
    """The kinds of window that saw the fault and have not yet seen it go."""
    trend: Trend = msgspec.field(default_factory=Trend)


class Alarms:
    def __init__(self, settings: MotorSettings) -> None:
        self._settings = settings
        self.by_fault: dict[str, Alarm] = {}
        self.age_offset_s = 0.0
        """Added to the monitor's clock, so that trends go on across restarts."""

    @property
    def standing(self) -> dict[str, Level]:
        return {fault: alarm.level for fault, alarm in self.by_fault.items() if alarm.level}

    def update(
        self, fault: str, speaker: str, window: Window, opinion: Opinion
    ) -> AlarmChange | None:
        """Take one assessed window. Windows that could not assess a fault leave it as it is."""
        alarm = self.by_fault.get(fault) or self.by_fault.setdefault(fault, Alarm())
        streak = alarm.streaks.get(speaker) or alarm.streaks.setdefault(speaker, Streak())
        severity = opinion.evidence.severity if opinion.evidence else None
        score = self._gate(fault, opinion.score or 0.0, severity)
        if fault == ANOMALY and not alarm.level and self.standing:
            score = 0.0  # a standing alarm explains the change, even while it cannot be assessed
        if severity is not None and not window.urgent:
            alarm.trend.add(window.time + self.age_offset_s, severity)

        faulty = score >= RAISE_SCORE
        # They leaned towards the extractor's line, which says nothing of a higher one.
        has_own_line = warning_level(fault, self._settings) is not None
        leaning = 0 if has_own_line else window.leaning_windows.get(fault, 0)
        streak.faulty_s = max(streak.faulty_s + window.hop_s, leaning * window.hop_s) * faulty
        streak.faulty_windows = max(streak.faulty_windows + 1, leaning) * faulty
        urgent = window.urgent and faulty
        streak.urgent_windows = streak.urgent_windows + 1 if urgent else 0
        streak.healthy_s = streak.healthy_s + window.hop_s if score <= CLEAR_SCORE else 0.0

        confirmed = streak.urgent_windows >= _MIN_URGENT_WINDOWS or (
            streak.faulty_windows >= _MIN_WINDOWS
            and streak.faulty_s >= self._settings.hold_off_seconds
        )
        if confirmed:
            alarm.witnesses.add(speaker)
            level = self._level(fault, severity, alarm.level)
            if alarm.level is None:
                alarm.level, alarm.acknowledged, alarm.model = level, False, opinion.model
                return self._change(fault, "raised", score, opinion.evidence, window.time)
            streak.other_level_s = (
                streak.other_level_s + window.hop_s if level != alarm.level else 0
            )
            wait_s = (
                self._settings.hold_off_seconds
                if level == "critical"
                else self._settings.clear_seconds
            )
            if streak.other_level_s > wait_s:
                alarm.level, streak.other_level_s = level, 0.0
                return self._change(fault, "changed", score, opinion.evidence, window.time)
        elif alarm.level and streak.healthy_s and streak.healthy_s >= self._settings.clear_seconds:
            alarm.witnesses.discard(speaker)
            if not alarm.witnesses and (alarm.acknowledged or not policy_for(fault).latches):
                return self.clear(fault, 1 - score, opinion.evidence, window.time)
        return None

    def clear(
        self, fault: str, confidence: float, why: Evidence | None, time: float
    ) -> AlarmChange:
        change = self._change(fault, "cleared", confidence, why, time)
        self.by_fault[fault].level = None
        return change

    def forecast(self, fault: str, time: float) -> Forecast | None:
        critical = critical_level(fault, self._settings)
        if not critical or fault not in self.by_fault:
            return None
        return self.by_fault[fault].trend.forecast(time + self.age_offset_s, critical)

    def _gate(self, fault: str, score: float, severity: float | None) -> float:
        """Apply the user's warning level."""
        warning = warning_level(fault, self._settings)
        if warning is None or severity is None or severity >= warning:
            return score
        return 0.0 if severity < LEVEL_HYSTERESIS * warning else min(score, 0.5)

    def _level(self, fault: str, severity: float | None, present: Level | None) -> Level:
        critical = critical_level(fault, self._settings)
        if critical is None:
            return "warning"
        if present == "critical":
            critical *= LEVEL_HYSTERESIS
        return "critical" if (severity or 0.0) >= critical else "warning"

    def _change(
        self,
        fault: str,
        event: Literal["raised", "changed", "cleared"],
        confidence: float,
        evidence: Evidence | None,
        time: float,
    ) -> AlarmChange:
        alarm = self.by_fault[fault]
        return AlarmChange(
            fault=fault,
            event=event,
            level=alarm.level or "warning",
            confidence=round(confidence, 4),
            evidence=evidence or Evidence("the classifier's score alone"),
            advice=CLEARED_ADVICE if event == "cleared" else policy_for(fault).advice,
            model=alarm.model,
            signal_time=time,
            forecast=None if event == "cleared" else self.forecast(fault, time),
        )
