"""Each fault gets its own name, and nothing else does."""

from dataclasses import replace

import numpy as np
import pytest

from diagnosis_support import (
    ABC,
    DEMO,
    OTHER_SEEDS,
    STEADY,
    baseline_of,
    diagnosis,
    edited,
    events,
    lanes,
    later,
    monitor_for,
)
from fluxwatch.diagnosis.monitor import Monitor
from fluxwatch.diagnosis.recordings import diagnose_blocks
from fluxwatch.diagnosis.settings import MotorSettings
from fluxwatch_plugins.classifiers.onnx import SHIPPED_MODEL
from fluxwatch_plugins.extractors.gfrf.electrical import Scale
from fluxwatch_plugins.extractors.gfrf.one_sided import controller_gain
from fluxwatch_plugins.extractors.gfrf.records import PHASORS
from fluxwatch_sim import DUTIES, Conditions, Fault, Scenario, Simulation, Telemetry, short_adding
from fluxwatch_trainer.campaign.bench import Bench, run
from fluxwatch_trainer.campaign.faults import fault_trials
from fluxwatch_trainer.population import draw_installation

HOT = Fault("overheating", 0.22, magnet_share=0.9)
WEAK = Fault("demagnetization", 0.05)
DRY = Fault("poor_lubrication", 2.0)
CONVEYOR = Scenario(duty=replace(DUTIES["conveyor"], load_hold_s=(3, 6)))
SLOW_LOG = Scenario(telemetry=Telemetry(rate_hz=10, averaged=True, theta=False, speed="erpm"))


@pytest.mark.parametrize(
    "faults",
    [
        (),
        (HOT,),
        (WEAK,),
        (DRY,),
        (short_adding(DEMO.drive, 0.02),),
        (WEAK, DRY),
    ],
    ids=["healthy", "hot", "weak", "dry", "small-short", "two"],
)
def test_faults_are_named(faults):
    found = diagnosis(DEMO, *faults)
    assert set(found.faults) == {fault.name for fault in faults}
    assert found.state == ("fault" if faults else "healthy")
    assert found.not_assessed == {}


def test_a_large_short_is_not_also_called_friction():
    assert diagnosis(DEMO, short_adding(DEMO.drive, 0.3)).faults == ["inter_turn_short"]


def test_estimates_and_evidence_are_in_engineering_units():
    simulation = later(DEMO, HOT)
    found = diagnose_blocks(monitor_for(DEMO), [simulation.advance(12)])
    assert found.estimates["resistance_ratio"] == pytest.approx(1.22, abs=0.02)
    assert found.estimates["flux_ratio"] == pytest.approx(simulation.truth.flux_ratio, abs=0.005)
    assert found.alerts[0].evidence.summary.startswith("resistance +2")
    assert "K above the baseline" in found.alerts[0].evidence.summary


def test_a_ten_hertz_log_shows_heat_but_not_shorts():
    found = diagnosis(SLOW_LOG, Fault("overheating", 0.3), seconds=45)
    assert found.faults == ["overheating"]
    assert "inter_turn_short" in found.not_assessed


@pytest.mark.parametrize("phase", "abc")
def test_a_clear_short_is_critical_within_150_ms_and_names_its_phase(phase):
    (alert,) = diagnosis(
        ABC, short_adding(ABC.drive, 0.1, onset_s=3.01, phase=phase), seconds=5
    ).alerts
    assert (alert.fault, alert.level) == ("inter_turn_short", "critical")
    assert 3.01 < alert.signal_time < 3.16
    assert alert.evidence.details["phase"] == phase


def test_steady_running_is_not_guessed_at():
    found = diagnosis(STEADY, conditions=Conditions(load_scale=1.15))
    assert found.state == "healthy"
    assert found.not_assessed.keys() == {"overheating", "demagnetization", "poor_lubrication"}
    assert found.estimates["resistance_ratio"] is None


def test_a_clear_change_on_a_steady_duty_is_an_anomaly_with_candidates():
    (alert,) = diagnosis(
        Scenario(duty=DUTIES["pump"]), Fault("demagnetization", 0.15), seconds=25
    ).alerts
    assert alert.fault == "anomaly"
    assert "demagnetization" in alert.evidence.details["candidates"]


def test_a_temperature_signal_attributes_a_change_on_a_steady_duty():
    sensed = replace(CONVEYOR, telemetry=Telemetry(temperature=True))
    assert diagnosis(sensed, HOT).faults == ["overheating"]
    assert diagnosis(sensed, Fault("demagnetization", 0.1)).faults == ["demagnetization"]


@pytest.mark.parametrize(
    ("installation", "fault"), [(2485, "demagnetization"), (2470, "overheating")]
)
def test_a_step_is_named_on_a_large_motor_whose_dead_time_dwarfs_its_resistance(
    installation, fault
):
    trials = fault_trials(SHIPPED_MODEL, OTHER_SEEDS + installation)
    assert next(trial for trial in trials if trial.expected == {fault}).right


def test_eccentricity_is_found_without_knowing_the_poles():
    electrical_speed = Scenario(telemetry=Telemetry(speed="erpm"))
    assert diagnosis(electrical_speed).faults == []
    assert diagnosis(electrical_speed, Fault("eccentricity", 0.4)).faults == ["anomaly"]


@pytest.mark.parametrize("installation", [2132, 2146, 2221])
def test_a_slipped_encoder_is_found_after_a_steady_commissioning(installation):
    conveyor = draw_installation(OTHER_SEEDS + installation).scenario
    slip = Fault("slipped_encoder", 0.4, onset_s=5.0)
    assert diagnosis(conveyor, slip, seconds=20).faults == ["sensor_fault"]


@pytest.mark.parametrize(
    ("fault", "name"),
    [
        (Fault("eccentricity", 0.5), "anomaly"),
        (Fault("lost_phase"), "anomaly"),
        (Fault("failed_switch"), "anomaly"),
        (Fault("sensor_stuck", channel="i_b"), "sensor_fault"),
        (Fault("sensor_stuck", channel="speed"), "sensor_fault"),
        (Fault("sensor_clipped", 0.3), "sensor_fault"),
        (Fault("sensor_offset", 0.2), "sensor_fault"),
        (Fault("sensor_gain", 1.1), "sensor_fault"),
        (Fault("sensor_gain", 0.9, channel="speed"), "sensor_fault"),
        (Fault("slipped_encoder", 0.4), "sensor_fault"),
    ],
    ids=lambda value: value if isinstance(value, str) else f"{value.name}-{value.channel}",
)
def test_what_the_model_was_never_taught_gets_no_motor_faults_name(fault, name):
    assert diagnosis(ABC, replace(fault, onset_s=3.0), seconds=20).faults == [name]


@pytest.mark.parametrize("gain", [0.8, 1.25])
def test_a_gain_error_that_the_drive_does_not_answer_is_no_short(gain):
    two_sensors = Scenario(telemetry=Telemetry(frame="alpha_beta"))
    found = diagnosis(two_sensors, Fault("sensor_gain", gain, onset_s=3.0), seconds=10)
    assert found.faults == ["sensor_fault"]


def test_a_drive_with_an_angle_is_expected_to_answer_even_if_noise_hides_that():
    bench = Bench.of(OTHER_SEEDS + 1016, SHIPPED_MODEL)
    simulation = bench.site.simulate(1, faults=(Fault("sensor_gain", 0.8, onset_s=3.0),))
    assert events(run(bench.monitor(), simulation, 10)) == [("sensor_fault", "raised")]


@pytest.mark.parametrize(("ohms", "learned_gain"), [(-0.5, 0.5), (0.05 - 0.3j, 0.0), (0, 0.0)])
def test_only_a_controller_is_expected_to_answer(ohms, learned_gain):
    noise = np.random.default_rng(0).normal(size=(1000, 2, 2)) @ (1, 1j)
    phasors = np.zeros(1000, PHASORS)
    phasors["current"][:, 1] = 5 + noise[:, 0]
    phasors["voltage"][:, 1] = -5 + ohms * noise[:, 0] + 0.2 * noise[:, 1]
    assert controller_gain(phasors, Scale(1, 1, 1)) == pytest.approx(learned_gain, abs=0.02)


def test_an_offset_on_a_dq_voltage_is_not_lost_flux():
    offset = Fault("sensor_offset", 0.1, channel="u_d", onset_s=3.0)
    assert diagnosis(DEMO, offset, seconds=20).faults == ["sensor_fault"]


@pytest.mark.parametrize("scenario", [Scenario(telemetry=Telemetry(theta=False)), SLOW_LOG])
def test_a_gateway_that_repeats_one_sample_is_not_a_healthy_motor(scenario):
    block = later(scenario).advance(30)
    frozen = {name: np.full(len(block), values[0]) for name, values in block.channels.items()}
    found = diagnose_blocks(monitor_for(scenario), [edited(block, **frozen)])
    assert found.faults == ["sensor_fault"]
    assert "frozen" in found.alerts[0].evidence.summary


def test_single_wild_samples_move_no_verdict():
    block = later(DEMO).advance(30)
    rng = np.random.default_rng(1)
    wild = {
        name: values * np.where(rng.random(len(block)) < 2e-4, 10, 1)
        for name, values in block.channels.items()
    }
    assert diagnose_blocks(monitor_for(DEMO), [edited(block, **wild)]).faults == []


def test_a_motor_commissioned_cold_warms_up_in_peace_and_then_has_a_working_reference():
    cold = replace(SLOW_LOG, warm=False, conditions=Conditions(cold_grease=2.5, load_scale=1.3))
    simulation, monitor = Simulation(cold), Monitor(lanes(), MotorSettings(), None)
    assert run(monitor, simulation, 600) == []
    assert "provisional" in monitor.verdict().notes[0]
    simulation.skip(4 * 3600)
    assert run(monitor, simulation, 2000) == []
    assert monitor.verdict().estimates["resistance_ratio"] > 1.15
    assert monitor.verdict().notes == []
    simulation.add(Fault("overheating", 0.25, simulation.time_s))
    assert events(run(monitor, simulation, 60)) == [("overheating", "raised")]


def test_cold_grease_is_not_poor_lubrication():
    found = diagnosis(DEMO, warm=False, conditions=Conditions(cold_grease=3.0))
    assert found.faults == []
    assert "cold" in found.not_assessed["poor_lubrication"]


def test_a_thirty_day_drift_is_not_absorbed_and_its_end_is_forecast():
    month_s = 30 * 86_400
    simulation, monitor = (
        later(DEMO, Fault("demagnetization", 0.12, ramp_s=month_s)),
        monitor_for(DEMO),
    )
    changes = []
    for _ in range(20):
        changes += run(monitor, simulation, 6)
        simulation.skip(86_400 - 6)
    changes += run(monitor, simulation, 6)
    assert events(changes) == [("demagnetization", "raised")]
    forecast = monitor.verdict().assessed["demagnetization"].forecast
    assert forecast.earliest_hours < 240 < forecast.latest_hours
    assert monitor.baseline is baseline_of(DEMO)


@pytest.mark.parametrize(("rate_hz", "warns"), [(2000, False), (50, True)])
def test_friction_in_data_too_slow_for_shorts_says_that_it_could_be_one(rate_hz, warns):
    scenario = Scenario(telemetry=Telemetry(rate_hz=rate_hz))
    (alert,) = diagnosis(scenario, Fault("poor_lubrication", 5)).alerts
    assert alert.fault == "poor_lubrication"
    assert ("winding short" in alert.evidence.summary) == warns


def test_a_large_short_without_an_angle_is_not_also_called_friction():
    bench = Bench.of(OTHER_SEEDS + 57134, SHIPPED_MODEL)
    short = short_adding(bench.site.scenario.drive, 0.07, onset_s=5.0)
    changes = run(bench.monitor(), bench.site.simulate(1, faults=(short,)), 30)
    assert {change.fault for change in changes} == {"inter_turn_short"}
