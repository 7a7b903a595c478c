"""`/metrics`. What is not assessed has no series, so that it cannot be read as a healthy zero."""

from collections.abc import Iterator
from typing import get_args

from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from fluxwatch.diagnosis.results import Level, State
from fluxwatch.messages import Status
from fluxwatch.service.ledger import EVERY_FAULT
from fluxwatch.service.view import View
from fluxwatch.store.records import Overview

METRICS = {
    "motor_state": "1 for the state that the motor is in",
    "motor_simulated": "1 if the samples come from the simulator",
    "motor_learning_ratio": "How much of the baseline is learned",
    "motor_estimate": "A physical estimate; ratios are to the baseline",
    "alarm": "1 while an alarm stands at this severity",
    "fault_assessed": "1 if the fault can be assessed now",
    "fault_shelved": "1 while the fault's alerts are held back",
    "fault_score": "The newest score, from 0 to 1",
    "fault_size": "The size of the fault, in the unit of the label",
    "fault_time_to_critical_seconds": "Forecast running time until the critical level",
    "fault_last_assessed_timestamp_seconds": "When the fault was last assessed",
    "link_up": "1 while usable samples arrive",
    "link_rate_hertz": "The sample rate",
    "link_samples_total": "Samples received",
    "link_gaps_total": "Breaks in the samples",
    "link_damaged_total": "Unreadable frames, lines or messages",
    "link_lost_samples_total": "Samples lost before they reached the agent",
    "link_dropped_samples_total": "Samples skipped while the agent was behind",
    "problem": "1 for each problem of the monitor itself",
    "undelivered_events": "Events that wait for a sink that is behind",
}
_LINK_COUNTS = ("samples", "gaps", "damaged", "lost_samples", "dropped_samples")

_Sample = tuple[str, dict[str, str], float | None]


def exposition(view: View) -> bytes:
    return generate_latest(_Snapshot(view.overview()))


class _Snapshot(Collector):
    def __init__(self, overview: Overview) -> None:
        self._overview = overview

    def collect(self) -> Iterator[Metric]:
        families = {
            name: (CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily)(
                f"fluxwatch_{name}", meaning
            )
            for name, meaning in METRICS.items()
        }
        for name, labels, value in _samples(self._overview):
            if value is not None:
                families[name].add_sample(f"fluxwatch_{name}", labels, float(value))
        yield from families.values()
        yield from ProcessCollector(registry=None).collect()


def _samples(overview: Overview) -> Iterator[_Sample]:
    for status in overview.motors:
        for name, labels, value in _motor_samples(status):
            yield name, {"motor": status.motor} | labels, value
    for problem in overview.problems:
        yield "problem", {"kind": problem.kind, "subject": problem.subject}, 1
    for sink, count in overview.undelivered.items():
        yield "undelivered_events", {"sink": sink}, count


def _motor_samples(status: Status) -> Iterator[_Sample]:
    for state in get_args(State):
        yield "motor_state", {"state": state}, status.state == state
    yield "motor_simulated", {}, status.simulated
    yield "motor_learning_ratio", {}, status.learning_progress
    for name, value in status.estimates.items():
        yield "motor_estimate", {"quantity": name}, value
    for fault in sorted({*status.assessed, *status.not_assessed, *status.faults}):
        for name, labels, value in _fault_samples(status, fault):
            yield name, {"fault": fault} | labels, value
    link = status.link
    yield "link_up", {}, link.samples > 0 and not link.problem
    yield "link_rate_hertz", {}, link.rate_hz
    for count in _LINK_COUNTS:
        yield f"link_{count}_total", {}, getattr(link, count)


def _fault_samples(status: Status, fault: str) -> Iterator[_Sample]:
    for level in get_args(Level):
        yield "alarm", {"severity": level}, status.severities.get(fault) == level
    yield "fault_assessed", {}, fault in status.assessed
    yield "fault_shelved", {}, fault in status.shelved or EVERY_FAULT in status.shelved
    if when := status.last_assessed.get(fault):
        yield "fault_last_assessed_timestamp_seconds", {}, when.timestamp()
    if found := status.assessed.get(fault):
        yield "fault_score", {}, found.score
        if found.evidence:
            yield "fault_size", {"unit": found.evidence.unit}, found.evidence.severity
        if found.forecast:
            yield "fault_time_to_critical_seconds", {}, found.forecast.hours * 3600
