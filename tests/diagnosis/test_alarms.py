"""One raised and one cleared per episode, whatever else happens."""

from dataclasses import replace

import numpy as np
import pytest

from diagnosis_support import DEMO, events, lanes, later, monitor_for
from fluxwatch.api import Evidence, MotorFacts, Window
from fluxwatch.diagnosis.alarms import Alarms
from fluxwatch.diagnosis.monitor import Monitor
from fluxwatch.diagnosis.opinions import Opinion
from fluxwatch.diagnosis.recordings import learn_baseline
from fluxwatch.diagnosis.settings import Levels, MotorSettings
from fluxwatch.diagnosis.trend import Trend
from fluxwatch_sim import Fault, Simulation, short_adding
from fluxwatch_trainer.campaign.bench import run

WEAK = Fault("demagnetization", 0.07)
RAISED, CLEARED = ("demagnetization", "raised"), ("demagnetization", "cleared")


def test_an_episode_is_raised_once_and_cleared_once():
    changes = run(monitor_for(DEMO), later(DEMO, replace(WEAK, onset_s=5, end_s=20)), 45)
    assert events(changes) == [RAISED, CLEARED]
    assert 5 < changes[0].signal_time < 12
    assert changes[1].signal_time > 30


def test_standstill_and_gaps_hold_an_alarm():
    monitor, simulation = monitor_for(DEMO), later(DEMO, WEAK)
    assert events(run(monitor, simulation, 10)) == [RAISED]
    simulation.change(speed_scale=0.0, ramp_s=1.0)
    simulation.skip(100)
    assert run(monitor, simulation, 30) == []
    assert monitor.verdict().state == "fault"
    assert "stands still" in monitor.verdict().not_assessed["demagnetization"]


def test_a_restart_neither_repeats_nor_forgets_an_alarm():
    before, after = monitor_for(DEMO), monitor_for(DEMO)
    assert events(run(before, later(DEMO, WEAK), 10)) == [RAISED]
    after.restore(before.save())
    assert after.verdict().alarms == {"demagnetization": "warning"}
    assert run(after, later(DEMO, WEAK), 10) == []
    assert events(run(after, later(DEMO), 20)) == [CLEARED]


def test_an_alarm_can_clear_after_a_lane_that_saw_it_is_taken_away():
    both = [*lanes(), replace(lanes()[0], name="second")]
    baseline = learn_baseline(both, MotorFacts(warm=True), [Simulation(DEMO).advance(30)])
    before, after = (Monitor(each, MotorSettings(), baseline) for each in (both, lanes()))
    assert events(run(before, later(DEMO, WEAK), 10)) == [RAISED]
    after.restore(before.save())
    assert run(after, later(DEMO, WEAK), 10) == []
    assert events(run(after, later(DEMO), 30)) == [CLEARED]


def test_a_short_stays_until_it_is_acknowledged():
    monitor = monitor_for(DEMO)
    simulation = later(DEMO, short_adding(DEMO.drive, 0.1, onset_s=2, end_s=4))
    assert events(run(monitor, simulation, 30)) == [("inter_turn_short", "raised")]
    assert events(monitor.acknowledge("inter_turn_short")) == [("inter_turn_short", "cleared")]


@pytest.mark.parametrize(
    ("levels", "expected"),
    [(Levels(), ["warning"]), (Levels(critical=5), ["critical"]), (Levels(warning=9), [])],
)
def test_levels_apply_without_retraining(levels, expected):
    changes = run(monitor_for(DEMO, levels={"demagnetization": levels}), later(DEMO, WEAK), 10)
    assert [change.level for change in changes] == expected


def test_a_growing_fault_changes_its_level():
    changes = run(monitor_for(DEMO), later(DEMO, Fault("demagnetization", 0.16, ramp_s=50)), 60)
    assert [(change.event, change.level) for change in changes] == [
        ("raised", "warning"),
        ("changed", "critical"),
    ]


def test_the_cut_into_blocks_changes_nothing():
    block = Simulation(replace(DEMO, faults=(replace(WEAK, onset_s=14),))).advance(24)

    def alerts(size):
        monitor = Monitor(lanes(), MotorSettings(warm=True, learn_seconds=10), None)
        changes = [
            c
            for start in range(0, len(block), size)
            for c in monitor.feed(block.part(start, start + size))
        ]
        return [(c.fault, c.signal_time, c.evidence.summary) for c in changes]

    assert len(alerts(len(block))) == 1
    assert alerts(97) == alerts(len(block))


def trend_of(severities):
    trend = Trend()
    noise = np.random.default_rng(0).normal(0, 0.1, len(severities))
    for hour, severity in enumerate(severities + noise):
        trend.add(3600.0 * hour, float(severity))
    return trend.forecast(3600.0 * (len(severities) - 1), critical=20.0)


def test_a_steady_rise_is_forecast():
    forecast = trend_of(np.linspace(0, 10, 501))
    assert forecast.earliest_hours < 500 < forecast.latest_hours < 600


@pytest.mark.parametrize(
    "severities",
    [np.zeros(40), np.repeat([0.0, 8.0], 20), 8 * -np.expm1(-np.arange(40) / 6)],
    ids=["level", "step", "warm-up"],
)
def test_nothing_else_is(severities):
    assert trend_of(severities) is None


@pytest.mark.parametrize("samples", [1984 + 16, 1984 + 20, 1984 + 32])
def test_a_long_gap_may_end_a_slice_after_a_single_bin(samples):
    monitor, simulation = monitor_for(DEMO), later(DEMO, WEAK)
    assert monitor.feed(simulation.advance(samples / 2000)) == []
    simulation.skip(60)
    assert events(run(monitor, simulation, 10)) == [RAISED]


@pytest.mark.parametrize(
    ("score", "leaning", "hold_off_s", "raised"),
    [(0.95, 3, 2, True), (0.95, 2, 2, False), (0.95, 3, 10, False), (0.8, 30, 2, False)],
)
def test_windows_that_leaned_to_a_fault_count_once_it_is_sure(score, leaning, hold_off_s, raised):
    alarms = Alarms(MotorSettings(hold_off_seconds=hold_off_s))
    window = Window(0.0, 1.0, 1.0, None, leaning_windows={"poor_lubrication": leaning})
    opinion = Opinion(score, "", None, "test", stale_at=10.0)
    assert bool(alarms.update("poor_lubrication", "slow", window, opinion)) == raised


def test_they_do_not_count_towards_a_warning_level_of_the_users():
    alarms = Alarms(MotorSettings(levels={"poor_lubrication": Levels(warning=2.9)}))
    window = Window(0.0, 1.0, 1.0, None, leaning_windows={"poor_lubrication": 90})
    opinion = Opinion(1.0, "", Evidence("x3", 3.0), "test", stale_at=10.0)
    raised = [bool(alarms.update("poor_lubrication", "slow", window, opinion)) for _ in range(3)]
    assert raised == [False, False, True]


def test_friction_is_raised_sooner_than_three_sure_windows_would_raise_it():
    signal = later(DEMO, Fault("poor_lubrication", 2, onset_s=10)).advance(25)
    # A level of the user's, even one too low to matter, leaves only the three windows.
    plain = {"poor_lubrication": Levels(warning=1.1)}
    (sooner,), (waited,) = (monitor_for(DEMO, levels=each).feed(signal) for each in ({}, plain))
    assert 10 < sooner.signal_time < waited.signal_time
