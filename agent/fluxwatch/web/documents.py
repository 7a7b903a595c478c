"""The JSON behind the page. The report is made of the same parts."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import asdict

from fluxwatch.diagnosis.baseline import Baseline
from fluxwatch.diagnosis.faults import critical_level, warning_level
from fluxwatch.diagnosis.settings import MotorSettings
from fluxwatch.display import worst_first
from fluxwatch.lane import ANOMALY, MOTOR_FAULTS, SENSOR_FAULT, Json
from fluxwatch.signals import CHANNEL_UNITS, Block

if TYPE_CHECKING:
    from fluxwatch.service.view import View

WAVEFORM_SAMPLES = 500
"""Few enough to draw each one. Thinning a longer stretch would show false frequencies."""
_FAULT_ORDER = (*MOTOR_FAULTS, SENSOR_FAULT, ANOMALY)


def fleet(view: "View") -> Json:
    overview = view.overview()
    ordered = {"motors": worst_first(overview.motors)}
    return {"schema": "fluxwatch.fleet/1"} | asdict(overview) | ordered


def motor(view: "View", name: str) -> Json:
    status = view.status(name)
    faults = {*status.assessed, *status.not_assessed, *status.faults}
    return {
        "schema": "fluxwatch.motor/1",
        "status": status,
        "faults": fault_guide(faults, view.settings(name)),
        "alarms": view.alarms(name),
        "images": view.images(name),
        "waveform": waveform(view.waveform(name)),
        "baseline": baseline_summary(view.baseline(name)),
    }


def trends(view: "View", name: str) -> Json:
    points = view.trends(name)
    return {
        "schema": "fluxwatch.trends/1",
        "time": [point.time for point in points],
        "scores": columns([point.scores for point in points]),
        "severities": columns([point.severities for point in points]),
        "estimates": columns([point.estimates for point in points]),
    }


def alerts(view: "View", name: str | None, limit: int) -> Json:
    saved, entries = view.saved_waveforms(), []
    for past in reversed(view.alerts(name, limit)):
        files = saved[past.alert.id]._asdict() if past.alert.id in saved else {}
        links = {kind: f"waveforms/{past.alert.id}/{path.name}" for kind, path in files.items()}
        entries.append(asdict(past) | {"files": links})
    return {"schema": "fluxwatch.alerts/1", "alerts": entries}


def fault_guide(faults: Iterable[str], settings: MotorSettings) -> list[Json]:
    """The faults in the order in which they are shown, each with its levels."""
    names = set(faults)
    return [
        {
            "name": name,
            "warning": warning_level(name, settings),
            "critical": critical_level(name, settings),
        }
        for name in (*(f for f in _FAULT_ORDER if f in names), *sorted(names - {*_FAULT_ORDER}))
    ]


def waveform(blocks: Sequence[Block]) -> Json | None:
    """The newest samples since the last gap, with `t` in seconds before the last of them."""
    newest: list[Block] = []
    wanted = WAVEFORM_SAMPLES
    for block in reversed(blocks):
        if newest and block.channels.keys() != newest[0].channels.keys():
            break
        newest.insert(0, block.part(max(len(block) - wanted, 0)))
        wanted -= len(block)
        if wanted <= 0 or block.gap:
            break
    if not newest:
        return None
    t = np.concatenate([block.t for block in newest])
    channels = {
        name: {
            "unit": CHANNEL_UNITS.get(name, ""),
            "values": np.concatenate([block.channels[name] for block in newest]).round(5),
        }
        for name in newest[0].channels
    }
    return {"t": (t - t[-1]).round(7), "channels": channels}


def baseline_summary(baseline: Baseline | None) -> Json | None:
    if baseline is None:
        return None
    fields = ("running_s", "channels", "quantities", "warnings")
    return {name: getattr(baseline, name) for name in fields}


def columns(rows: Sequence[Mapping[str, float]]) -> dict[str, list[float | None]]:
    names = sorted({name for row in rows for name in row})
    return {name: [row.get(name) for row in rows] for name in names}
