"""The contract of a sink."""

import time
from concurrent.futures import Future
from datetime import UTC, datetime, timedelta
from uuid import uuid4

from msgspec.structs import replace

from fluxwatch.diagnosis.results import Assessment, Forecast
from fluxwatch.lane import INTER_TURN_SHORT, OVERHEATING, Evidence
from fluxwatch.messages import Alert, Event, Health, Link, Status
from fluxwatch.sink import Sink
from fluxwatch.testing.rules import require, trial

_ODD_MOTOR = """Kühler "7" <b> [red] {0} %s it's \\"""
_POLL_S = 0.02


def check_sink(sink: Sink, *, timeout_s: float = 30.0, close_s: float = 3.0) -> list[Event]:
    """Send each kind of event and status, close, open again, and repeat the last event.

    Its receiver must be there, and must be a test's own: the alerts are made up. Returns the
    events that the sink confirmed, in order, to compare with what the receiver got.
    `close_s` is generous, for busy machines: a sink should close within a second.
    """
    require(isinstance(sink, Sink), "a sink must subclass Sink")
    events, statuses = sample_events(), sample_statuses()
    with trial("closing, as after a failed open"):
        sink.close()
    for name, batch in (("delivering", events), ("delivering after reopening", events[-1:])):
        with trial(name):
            try:
                sink.open()
                _poll(sink)
                for event in batch:
                    _deliver(sink, event, timeout_s)
                for status in statuses:
                    sink.update(status)
                    _poll(sink)
            finally:
                closing = time.monotonic()
                sink.close()
            require(time.monotonic() - closing < close_s, f"close took over {close_s:g} s")
    return [*events, events[-1]]


def _poll(sink: Sink) -> str | None:
    obstacle = sink.poll()
    require(obstacle is None or isinstance(obstacle, str), "poll must give None or a reason")
    return obstacle


def _deliver(sink: Sink, event: Event, timeout_s: float) -> None:
    confirmation = sink.send(event)
    if confirmation is None:
        return
    require(isinstance(confirmation, Future), "send must give None or a concurrent.futures.Future")
    deadline = time.monotonic() + timeout_s
    while not confirmation.done():
        why = _poll(sink) or "poll gives no reason"
        require(time.monotonic() < deadline, f"an event was never confirmed ({why})")
        time.sleep(_POLL_S)
    confirmation.result()


def sample_events() -> list[Event]:
    now = datetime.now(UTC)
    raised = Alert(
        id="",
        time=now,
        agent="agent",
        motor="pump",
        fault=OVERHEATING,
        event="raised",
        severity="warning",
        confidence=0.98,
        evidence=Evidence("resistance +21%", 21.0, "% resistance", {"causes": ["fan", "load"]}),
        advice="Nothing: this is a test.",
        model="test",
        simulated=True,
        signal_time=75.0,
        forecast=Forecast(30.0, 20.0, 50.0),
    )
    bare = replace(raised, evidence=Evidence("the classifier's score alone"), forecast=None)
    problem = Health(
        id="",
        time=now,
        agent="agent",
        problem="no_data",
        subject="pump",
        event="started",
        detail="this is a test",
    )
    events: list[Event] = [
        raised,
        replace(raised, event="changed", severity="critical"),
        replace(bare, event="cleared"),
        problem,
        replace(problem, event="ended"),
        replace(bare, motor=_ODD_MOTOR, fault="a_plugins_own_fault"),
    ]
    return [replace(event, id=str(uuid4())) for event in events]


def sample_statuses() -> list[Status]:
    now = datetime.now(UTC)
    unknown = Status(
        motor="pump",
        agent="agent",
        time=now,
        valid_until=now + timedelta(seconds=15),
        state="unknown",
        faults=[],
        severities={},
        assessed={},
        not_assessed={},
        estimates={},
        coverage="partial",
        last_assessed={},
        link=Link(source="test", problem="the port is absent"),
        simulated=True,
    )
    healthy = replace(
        unknown,
        state="healthy",
        assessed={OVERHEATING: Assessment(0.01)},
        not_assessed={INTER_TURN_SHORT: "the sample rate is too low"},
        estimates={"resistance_ratio": 1.0, "friction_ratio": None},
        last_assessed={OVERHEATING: now},
        link=Link(source="test", rate_hz=2000.0, samples=150_000),
    )
    return [
        unknown,
        replace(unknown, state="learning", learning_progress=0.5),
        healthy,
        # An alarm stands even while its fault cannot be assessed.
        replace(unknown, state="fault", faults=[OVERHEATING], severities={OVERHEATING: "critical"}),
        replace(healthy, motor=_ODD_MOTOR),
    ]
