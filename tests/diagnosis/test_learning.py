"""Learning finds the simulated motor's true parameters, and says what it cannot."""

from dataclasses import replace

import numpy as np
import pytest

from diagnosis_support import ABC, DEMO, STEADY, baseline_of, edited, lanes, later
from fluxwatch.api import InputError, MotorFacts
from fluxwatch.diagnosis.baseline import Baseline
from fluxwatch.diagnosis.monitor import Monitor
from fluxwatch.diagnosis.recordings import diagnose_blocks, learn_baseline
from fluxwatch.diagnosis.settings import MotorSettings
from fluxwatch_sim import PRESETS, Conditions, Fault, Scenario, Simulation, Telemetry, short_adding

WARM = MotorFacts(warm=True)


@pytest.mark.parametrize(
    "telemetry",
    [
        Telemetry(),
        Telemetry(frame="abc", i_c=False, line_voltages=True, angle_offset_rad=2.0),
        Telemetry(frame="alpha_beta", theta=False, voltage="measured", speed="rpm"),
        Telemetry(rate_hz=20_000, frame="alpha_beta"),
    ],
    ids=["dq", "abc-offset", "no-angle", "20kHz"],
)
def test_physical_values_need_no_nameplate(telemetry):
    scenario = Scenario(telemetry=telemetry)
    truth, found = Simulation(scenario).truth, baseline_of(scenario).quantities
    assert found["pole_pairs"].value == 4
    assert found["resistance"].value == pytest.approx(truth.resistance_ohm, rel=0.04)
    assert found["flux"].value == pytest.approx(truth.flux_wb, rel=0.01)
    assert found["inertia"].value == pytest.approx(truth.inertia_kgm2, rel=0.05)
    assert found["friction"].value == pytest.approx(truth.viscous_nms, rel=0.2)
    assert baseline_of(scenario).not_assessable == {}
    assert baseline_of(scenario).warnings == []


def test_the_inductance_is_found_with_an_angle():
    found = baseline_of(DEMO).quantities["inductance_q"].value
    assert found == pytest.approx(PRESETS["demo"].motor.inductance_q_h, rel=0.06)


def test_one_operating_point_leaves_all_but_shorts_unassessable():
    baseline = baseline_of(STEADY)
    assert baseline.not_assessable.keys() == {"overheating", "demagnetization", "poor_lubrication"}
    assert baseline.quantities["resistance"].value is None


def test_slow_logs_cannot_show_shorts():
    slow = Scenario(telemetry=Telemetry(rate_hz=10, averaged=True, theta=False))
    assert "samples a second" in baseline_of(slow, 60).not_assessable["inter_turn_short"]


def test_a_short_that_is_already_there_makes_the_baseline_suspect():
    shorted = replace(ABC, faults=(short_adding(ABC.drive, 0.2),))
    assert any("unbalanced" in warning for warning in baseline_of(shorted).warnings)


def test_only_running_time_counts():
    still = later(DEMO, conditions=Conditions(speed_scale=0.0, load_scale=0.0)).advance(20)
    with pytest.raises(InputError, match="does not run"):
        learn_baseline(lanes(), WARM, [still])
    running = replace(Simulation(DEMO).advance(12), gap=True)
    assert learn_baseline(lanes(), WARM, [still, running]).running_s == pytest.approx(12, abs=0.3)


def test_far_outside_the_range_nothing_is_assessed_until_the_baseline_is_extended():
    slow = replace(DEMO, conditions=Conditions(speed_scale=0.3))
    fast = replace(DEMO, duty=replace(DEMO.duty, speed=(0.6, 1.0)))
    hot = later(fast, Fault("overheating", 0.3)).advance(15)

    def verdict(baseline):
        return diagnose_blocks(Monitor(lanes(), MotorSettings(), baseline), [hot])

    narrow = verdict(baseline_of(slow))
    assert narrow.state == "unknown"
    assert "--extend" in narrow.not_assessed["overheating"]
    wide = learn_baseline(lanes(), WARM, [Simulation(fast).advance(30)], baseline_of(slow))
    assert verdict(wide).faults == ["overheating"]


def test_missing_values_are_gaps_and_do_not_bend_the_fit():
    block = Simulation(DEMO).advance(30)
    holes = np.where(np.random.default_rng(0).random(len(block)) < 0.001, np.nan, 0.0)
    holed = learn_baseline(lanes(), WARM, [edited(block, u_q=block.channels["u_q"] + holes)])
    clean = baseline_of(DEMO).quantities["resistance"].value
    assert holed.quantities["resistance"].value == pytest.approx(clean, rel=0.01)


def test_a_baseline_survives_its_file(tmp_path):
    baseline_of(DEMO).save(tmp_path / "b.json")
    assert Baseline.load(tmp_path / "b.json").encode() == baseline_of(DEMO).encode()


@pytest.mark.parametrize("seconds", [12, 30], ids=["all inspected", "the start inspected"])
def test_a_wiring_mistake_makes_the_baseline_suspect(seconds):
    simulation = Simulation(ABC)
    blocks = (simulation.advance(1) for _ in range(seconds))
    flipped = (edited(block, i_b=-block.channels["i_b"]) for block in blocks)
    warnings = learn_baseline(lanes(), WARM, flipped).signal_warnings
    assert any("sign of i_b" in warning for warning in warnings)


def test_a_signal_that_joins_during_learning_is_passed_over():
    simulation = Simulation(ABC)
    monitor = Monitor(lanes(), MotorSettings(learn_seconds=10), None)
    first = simulation.advance(2.5)
    without_angle = {name: values for name, values in first.channels.items() if name != "theta"}
    monitor.feed(replace(first, channels=without_angle))
    for _ in range(3):
        assert monitor.feed(simulation.advance(5)) == []
    assert "theta" not in monitor.baseline.channels
    assert monitor.verdict().state == "healthy"
