"""Healthy drives: repeatability, stability, duties, telemetry and heat."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from fluxwatch.api import InputError
from fluxwatch_sim import (
    DUTIES,
    PRESETS,
    Change,
    Conditions,
    Fault,
    Scenario,
    Simulation,
    Telemetry,
    find_drive,
    random_drive,
)
from sim_support import LINEAR, STEADY, ideal, order, steady, vectors


def test_importing_the_package_does_not_load_numba():
    code = "import sys, fluxwatch_sim; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(
    "telemetry",
    [Telemetry(), Telemetry(11, averaged=True), Telemetry(5000, "abc", voltage="measured")],
)
def test_chunking_does_not_change_a_bit(telemetry):
    faults = (Fault("overheating", 0.2, 5, 10, 25, 3), Fault("inter_turn_short", 0.02, 33))
    changes = (Change("load_scale", 0.7, 2, 4), Change("load_scale", 1.1, 12, 30))
    scenario = Scenario(random_drive(3), DUTIES["robot"], telemetry, faults, changes=changes)
    whole = Simulation(scenario).advance(40)
    simulation = Simulation(scenario)
    spans = np.diff([0, *np.sort(np.random.default_rng(0).uniform(0, 40, 500)), 40])
    blocks = [simulation.advance(span) for span in spans]
    assert np.array_equal(np.concatenate([block.t for block in blocks]), whole.t)
    for name, values in whole.channels.items():
        assert np.array_equal(np.concatenate([block.channels[name] for block in blocks]), values)


def test_the_seed_sets_the_duty_and_noise_leaves_it_alone():
    def demand(drive, seed):
        simulation = Simulation(Scenario(drive, seed=seed))
        simulation.advance(7)
        return simulation.truth.speed_reference_rad_s, simulation.truth.load_nm

    assert demand(PRESETS["demo"], 1) == demand(LINEAR, 1) != demand(LINEAR, 2)


def test_the_loops_of_300_random_drives_settle_at_top_speed_and_full_load():
    flat_out = replace(STEADY, speed=(1.0, 1.0), load=(1.0, 1.0))
    for seed in range(300):
        drive = ideal(random_drive(seed))
        block = Simulation(Scenario(drive, flat_out)).advance(2).part(-400)
        current = vectors(block)[0] / drive.rated_current_a
        assert np.std(current) < 0.002, seed
        assert block.channels["speed"] == pytest.approx(drive.top_speed_rad_s, rel=0.002), seed


@pytest.mark.parametrize("duty", DUTIES)
def test_random_drives_follow_each_duty_with_a_payload_and_a_low_supply(duty):
    hard = Conditions(supply_scale=0.9, inertia_scale=2.0)
    for seed in range(40):
        drive = random_drive(seed)
        simulation = Simulation(Scenario(drive, DUTIES[duty], conditions=hard, seed=seed))
        errors = []
        for _ in range(20):
            current = vectors(simulation.advance(0.4))[0]
            assert abs(current).max() < 2.3 * drive.rated_current_a, seed
            errors.append(simulation.truth.speed_rad_s - simulation.truth.speed_reference_rad_s)
        assert np.median(np.abs(errors)) < 0.04 * drive.top_speed_rad_s, seed


def test_random_drives_span_the_sizes_with_falling_per_unit_resistance():
    motors = [random_drive(seed).motor for seed in range(300)]
    power = np.array([motor.rated_power_w for motor in motors])
    per_unit = [m.resistance_ohm * m.rated_current_a / m.rated_voltage_v for m in motors]
    assert 50 <= power.min() < 70 and 70e3 < power.max() <= 100e3
    assert np.corrcoef(np.log(power), np.log(per_unit))[0, 1] < -0.9
    assert find_drive("random", 7) == find_drive("random-7") == random_drive(7)


def test_field_weakening_keeps_the_voltage_below_the_magnets_own():
    drive = random_drive(0, field_weakening=True)
    scenario = Scenario(drive, replace(STEADY, speed=(1.0, 1.0)))
    current, voltage = vectors(Simulation(scenario).advance(1).part(-400))
    emf_v = drive.motor.flux_wb * drive.motor.pole_pairs * drive.top_speed_rad_s
    assert abs(voltage).mean() < drive.inverter.voltage_limit_v < emf_v
    assert current.real.mean() < -0.3 * drive.rated_current_a


def test_an_interior_magnet_motor_runs_near_its_least_current():
    drive = ideal(PRESETS["vae-12kw"], saturation=0.0, cross_saturation=0.0)
    current = vectors(steady(drive=drive).advance(0.1))[0].mean()
    best = replace(drive.motor, rated_current_a=abs(current)).rated_current_dq
    assert current == pytest.approx(best, rel=0.002)


def test_the_variable_duty_varies_within_any_five_seconds_and_never_stops():
    block = Simulation(Scenario(telemetry=Telemetry(10))).advance(600)
    speed = np.lib.stride_tricks.sliding_window_view(block.channels["speed"], 50)
    assert (np.ptp(speed, axis=1) / speed.max(axis=1)).min() > 0.3
    assert speed.min() > 0.15 * PRESETS["demo"].rated_speed_rad_s


def test_a_robot_reverses_stops_and_regenerates():
    block = Simulation(Scenario(duty=DUTIES["robot"], telemetry=Telemetry(50))).advance(60)
    speed, (current, voltage) = block.channels["speed"], vectors(block)
    assert speed.min() < -50 and speed.max() > 50
    assert 0.05 < np.mean(abs(speed) < 1) < 0.4
    assert np.mean((voltage * current.conj()).real < 0) > 0.15


@pytest.mark.parametrize(("every_s", "stops"), [(np.inf, False), (40.0, True)])
def test_a_conveyor_keeps_its_speed_but_for_optional_stops(every_s, stops):
    duty = replace(DUTIES["conveyor"], stop_every_s=every_s)
    speed = Simulation(Scenario(duty=duty, telemetry=Telemetry(10))).advance(200).channels["speed"]
    assert np.median(speed) == pytest.approx(0.8 * PRESETS["demo"].rated_speed_rad_s, rel=0.001)
    assert (speed.min() < 100) == stops


def test_a_pump_follows_the_square_law_and_its_throttle():
    simulation = Simulation(Scenario(duty=DUTIES["pump"]))
    for throttle in (1.0, 0.6):
        simulation.change(throttle=throttle)
        simulation.advance(5)
        speed = simulation.truth.speed_rad_s / LINEAR.rated_speed_rad_s
        expected_nm = throttle * LINEAR.rated_torque_nm * speed**2
        assert simulation.truth.load_nm == pytest.approx(expected_nm, rel=0.01)


@pytest.mark.parametrize(
    "options",
    [
        {"frame": "alpha_beta"},
        {"frame": "abc"},
        {"frame": "abc", "i_c": False, "line_voltages": True},
        {"frame": "dq", "angle_offset_rad": 1.2},
        {"frame": "abc", "angle_offset_rad": -2.0},
    ],
)
def test_every_frame_tells_the_same_story(options):
    expected = vectors(steady(voltage="measured").advance(0.1))
    block = steady(voltage="measured", **options).advance(0.1)
    turn = np.exp(1j * options.get("angle_offset_rad", 0.0))
    if options["frame"] != "dq":
        turn = turn * np.exp(-1j * block.channels["theta"])
    for vector, rotor_frame in zip(vectors(block), expected, strict=True):
        assert vector * turn == pytest.approx(rotor_frame, rel=1e-5)


def test_magnitudes_speed_units_and_optional_channels():
    current, voltage = vectors(steady().advance(0.1))
    simulation = steady(frame="rms", theta=False, temperature=True, speed="erpm")
    channels = simulation.advance(0.1).channels
    assert list(channels) == ["i_rms", "u_rms", "erpm", "temperature"]
    assert channels["i_rms"] == pytest.approx(abs(current) / 2**0.5)
    assert channels["u_rms"] == pytest.approx(abs(voltage) * 1.5**0.5)
    assert channels["erpm"] == pytest.approx(0.8 * 1500 * 4, rel=1e-4)
    assert channels["temperature"] == pytest.approx(simulation.truth.winding_c, abs=0.01)


def test_slow_telemetry_is_an_instant_or_the_mean_since_the_previous_sample():
    def i_q(telemetry):
        return Simulation(Scenario(telemetry=telemetry)).advance(5).channels["i_q"]

    every_step = i_q(Telemetry(4000))
    assert i_q(Telemetry(10)) == pytest.approx(every_step[::400], abs=0.1)
    means = every_step[1:-399].reshape(-1, 400).mean(axis=1)
    assert i_q(Telemetry(10, averaged=True))[1:] == pytest.approx(means, abs=0.01)


@pytest.mark.parametrize("rate_hz", [10, 333, 2000, 20000])
def test_the_voltage_equation_holds_at_any_rate(rate_hz):
    simulation = steady(rate_hz=rate_hz)
    block = simulation.advance(1)
    truth, (current, voltage) = simulation.truth, vectors(block)
    now = replace(LINEAR.motor, resistance_ohm=truth.resistance_ohm, flux_wb=truth.flux_wb)
    assert len(block) == rate_hz and block.t[0] == 1.0
    expected = now.steady_voltage(current.mean(), truth.speed_rad_s)
    assert voltage.mean() == pytest.approx(expected, rel=0.002)


def test_dead_time_raises_the_command_but_not_the_measured_voltage():
    drive = replace(LINEAR, inverter=PRESETS["demo"].inverter)
    for kind, extra_v in (("commanded", 4 / np.pi * 325 * 0.008), ("measured", 0.0)):
        voltages = [vectors(steady(drive=it, voltage=kind).advance(1))[1] for it in (drive, LINEAR)]
        assert abs(np.mean(voltages[0] - voltages[1])) == pytest.approx(extra_v, abs=0.1)


def test_back_emf_harmonics_turn_the_right_way():
    drive = replace(LINEAR, motor=replace(LINEAR.motor, emf_5th=0.02))
    simulation = steady(drive=drive, rate_hz=20000, frame="alpha_beta", voltage="measured")
    block = simulation.advance(0.5)
    truth, (current, voltage) = simulation.truth, vectors(block)
    rad_s = 4 * truth.speed_rad_s
    half_step = np.exp(-2.5j * rad_s / 20000)
    impedance = truth.resistance_ohm - 5j * rad_s * 0.012
    emf = order(voltage, block, -5) * half_step - impedance * order(current, block, -5)
    assert abs(emf) == pytest.approx(0.02 * rad_s * truth.flux_wb, rel=0.03)


@pytest.mark.parametrize("duty", DUTIES)
def test_a_warm_motor_stays_at_its_working_temperature(duty):
    for seed, weakens in enumerate((False, False, True)):
        drive = random_drive(seed, field_weakening=weakens)
        quick = replace(drive, thermal=replace(drive.thermal, winding_time_s=100.0))
        simulation = Simulation(Scenario(quick, DUTIES[duty], Telemetry(10), seed=seed))
        ratios = []
        for _ in range(20):
            simulation.advance(30)
            ratios.append(simulation.truth.resistance_ratio)
        assert np.mean(ratios) == pytest.approx(1, abs=0.02), seed


def test_a_cold_motor_warms_with_lagging_magnets_and_thinning_grease():
    simulation = Simulation(Scenario(warm=False, conditions=Conditions(cold_grease=3.0)))
    assert abs(simulation.advance(0.1).channels["speed"]).max() < 1
    start = simulation.truth
    assert (start.winding_c, start.friction_ratio) == pytest.approx((25, 3), abs=0.05)
    simulation.advance(400)
    later = simulation.truth
    assert 0 < later.magnet_c - 25 < 0.4 * (later.winding_c - 25)
    assert later.friction_ratio == pytest.approx(1 + 2 / np.e, rel=0.01)


def test_skipping_time_heats_and_cools_as_running_would():
    ran, skipped = (Simulation(Scenario(telemetry=Telemetry(10), warm=False)) for _ in range(2))
    ran.advance(900)
    skipped.skip(900)
    assert skipped.truth.winding_c == pytest.approx(ran.truth.winding_c, abs=2)
    assert skipped.truth.magnet_c == pytest.approx(ran.truth.magnet_c, abs=2)
    block = skipped.advance(1)
    assert block.gap and block.t[0] == 900 and not skipped.advance(1).gap
    skipped.skip(86400, running=False)
    assert skipped.truth.winding_c == pytest.approx(25, abs=0.2)
    assert skipped.truth.bearing_warmth < 0.01


def test_conditions_follow_their_schedule_and_can_be_changed_on_the_way():
    changes = (Change("winding_c", 120, at_s=1, end_s=3), Change("speed_scale", 0.5, 0, ramp_s=4))
    simulation = Simulation(Scenario(LINEAR, STEADY, changes=changes))
    simulation.advance(2)
    assert simulation.truth.winding_c == 120
    assert simulation.truth.speed_rad_s == pytest.approx(0.6 * LINEAR.rated_speed_rad_s, rel=0.01)
    simulation.change(load_scale=1.5, inertia_scale=2)
    simulation.set_temperatures(magnet_c=100)
    simulation.advance(2)
    truth = simulation.truth
    assert truth.winding_c == pytest.approx(simulation.working_winding_c, abs=1)
    assert truth.magnet_c == pytest.approx(100, abs=1)
    assert truth.load_nm == pytest.approx(0.9 * LINEAR.rated_torque_nm)
    assert truth.inertia_kgm2 == 2 * LINEAR.motor.inertia_kgm2


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: find_drive("gfrf_servo"), "gfrf-servo"),
        (lambda: Scenario(telemetry=Telemetry(0)), "the rate is 0 Hz"),
        (lambda: Scenario(telemetry=Telemetry(frame="alphabeta")), "alpha_beta"),
        (lambda: Change("suply_scale", 1), "supply_scale"),
        (lambda: Change("inertia_scale", 0), "inertia_scale is 0"),
        (lambda: steady().advance(-1), "cannot simulate"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()
