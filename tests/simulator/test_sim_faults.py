"""Each fault, as it shows in the signals."""

from dataclasses import replace

import numpy as np
import pytest

from fluxwatch.api import InputError
from fluxwatch_sim import (
    DEFAULT_SEVERITIES,
    DUTIES,
    Conditions,
    Fault,
    Scenario,
    Simulation,
    Telemetry,
    default_fault,
    random_drive,
    short_adding,
)
from sim_support import LINEAR, STEADY, order, steady, vectors

MOTOR = LINEAR.motor


def identify(*faults):
    """Resistance, flux and viscous friction, from the steady-state equations alone."""
    simulation = steady(*faults, rate_hz=20000)
    block = simulation.advance(0.1)
    current, voltage = (vector.mean() for vector in vectors(block))
    speed = block.channels["speed"].mean()
    rad_s = MOTOR.pole_pairs * speed
    flux_wb = simulation.truth.flux_wb
    d_wb = flux_wb + MOTOR.inductance_d_h * current.real
    torque_nm = 1.5 * MOTOR.pole_pairs * current.imag * (d_wb - MOTOR.inductance_q_h * current.real)
    friction_nm = torque_nm - simulation.truth.load_nm - MOTOR.coulomb_nm
    return np.array([(voltage.imag - rad_s * d_wb) / current.imag, flux_wb, friction_nm / speed])


@pytest.mark.parametrize(
    ("faults", "ratios"),
    [
        ([Fault("overheating", 0.2)], (1.2, 1, 1)),
        ([Fault("demagnetization", 0.1)], (1, 0.9, 1)),
        ([Fault("poor_lubrication", 3)], (1, 1, 3)),
        ([Fault("demagnetization", 0.05), Fault("poor_lubrication", 2)], (1, 0.95, 2)),
    ],
)
def test_a_fault_moves_its_own_parameter_by_its_severity(faults, ratios):
    assert identify(*faults) / identify() == pytest.approx(ratios, rel=0.005)


def test_overheated_magnets_lag_lose_flux_and_recover():
    simulation = steady(Fault("overheating", 0.2, end_s=20000))
    extra_k = simulation.truth.winding_c - simulation.working_winding_c
    assert simulation.truth.flux_ratio > 0.999
    simulation.skip(10000)
    assert simulation.truth.magnet_c - simulation.working_magnet_c > 0.8 * extra_k
    assert simulation.truth.flux_ratio < 0.95
    simulation.skip(20000)
    assert simulation.truth.flux_ratio == pytest.approx(1, abs=1e-3)
    prompt = steady(Fault("overheating", 0.2, magnet_share=0.5))
    assert prompt.truth.magnet_c - prompt.working_magnet_c == pytest.approx(extra_k / 2, abs=0.1)


def test_a_fault_ramps_over_a_month_ends_and_fades():
    day = 86400
    simulation = steady(Fault("poor_lubrication", 4, day, 30 * day, end_s=40 * day, fade_s=2 * day))
    for days, factor in ((0.5, 1), (16, 2.5), (35, 4), (41, 2.5), (43, 1)):
        simulation.skip(days * day - simulation.time_s)
        assert simulation.advance(1).t[0] == days * day
        assert simulation.truth.friction_ratio == pytest.approx(factor, abs=0.001)
        expected = {"poor_lubrication": pytest.approx(factor, abs=0.001)} if factor > 1 else {}
        assert simulation.truth.faults == expected


@pytest.mark.parametrize(("phase", "axis_rad"), [("a", 0), ("b", 2.094), ("c", -2.094)])
def test_a_short_adds_the_stated_current_to_its_phase(phase, axis_rad):
    speed_rad_s = 0.8 * LINEAR.rated_speed_rad_s
    fault = short_adding(LINEAR, 0.05, speed_rad_s, phase=phase, winding_c=70.0)
    # So slow a current loop leaves the added current to flow unopposed.
    controller = replace(LINEAR.controller, current_bandwidth_hz=5.0, speed_bandwidth_hz=1.0)
    motor = replace(MOTOR, inductance_q_h=MOTOR.inductance_d_h)
    drive = replace(LINEAR, controller=controller, motor=motor)
    idle = replace(STEADY, load=(0.0, 0.0))
    telemetry = Telemetry(20000, "alpha_beta", voltage="measured")
    simulation = Simulation(
        Scenario(
            drive, idle, telemetry, (fault,), conditions=Conditions(winding_c=70.0, magnet_c=70.0)
        )
    )
    simulation.advance(3)
    block = simulation.advance(0.5)
    current, voltage = vectors(block)
    rad_s = motor.pole_pairs * speed_rad_s
    impedance = simulation.truth.resistance_ohm - 1j * rad_s * motor.inductance_d_h
    negative = order(current, block, -1) - order(voltage, block, -1) / impedance
    # A current that pulses along one axis is half positive and half negative sequence.
    assert 2 * abs(negative) == pytest.approx(0.05 * motor.rated_current_a, rel=0.02)
    assert simulation.truth.short_current_fraction == pytest.approx(0.05, rel=0.02)
    twice_axis = negative * order(voltage, block, 1) * np.exp(-2j * axis_rad)
    assert abs(np.angle(twice_axis)) < 0.2


def test_a_short_burns_the_power_that_its_loop_current_dissipates():
    def power_w(simulation):
        current, voltage = vectors(simulation.advance(0.5))
        return 1.5 * np.mean(voltage * current.conj()).real

    fault = Fault("inter_turn_short", 0.1, resistance_ohm=2.0)
    shorted = steady(fault, rate_hz=20000)
    extra_w = power_w(shorted) - power_w(steady(rate_hz=20000))
    loop_a = []
    for _ in range(250):
        shorted.advance(1 / 20000)
        loop_a.append(shorted.truth.short_loop_current_a)
    loop_ohm = 2.0 + 0.1 * shorted.truth.resistance_ohm * (1 - 0.2 / 3)
    assert extra_w == pytest.approx(loop_ohm * np.mean(np.square(loop_a)), rel=0.03)


def test_a_lost_phase_carries_nothing_and_a_failed_switch_only_one_way():
    rated = LINEAR.rated_current_a
    lost = steady(Fault("lost_phase", phase="b"), frame="abc").advance(0.5).channels
    assert abs(lost["i_b"]).max() < 1e-3 * rated < 0.6 * rated < lost["i_a"].max()
    failed = steady(Fault("failed_switch", phase="c"), frame="abc").advance(0.5).channels
    assert failed["i_c"].max() < 0.1 * rated and failed["i_c"].min() < -0.5 * rated


def test_eccentricity_shows_once_per_shaft_turn():
    def line_v(*faults):
        block = steady(*faults).advance(1)
        return abs(order(block.channels["u_q"], block, 1 / MOTOR.pole_pairs))

    assert line_v() < 0.01 and line_v(Fault("eccentricity", 0.4)) > 0.3


@pytest.mark.parametrize(
    ("name", "severity", "expected"),
    [
        ("sensor_stuck", 1, lambda good: np.full_like(good, good[0])),
        ("sensor_clipped", 0.3, lambda good: good.clip(-1.5, 1.5)),
        ("sensor_offset", -0.1, lambda good: good - 0.5),
        ("sensor_gain", 1000, lambda good: 1000 * good),
    ],
)
def test_a_sensor_outside_the_loop_spoils_only_its_channel(name, severity, expected):
    good = steady(frame="abc").advance(0.2).channels
    bad = steady(Fault(name, severity, 0.999, channel="i_b"), frame="abc").advance(0.2).channels
    assert bad["i_b"][4:] == pytest.approx(expected(good["i_b"])[4:])
    assert all(np.array_equal(bad[other], good[other]) for other in good if other != "i_b")


def test_the_controller_believes_a_sensor_in_its_loop():
    simulation = steady(Fault("sensor_gain", 1.25, channel="speed", in_loop=True))
    wanted = 0.8 * LINEAR.rated_speed_rad_s
    assert simulation.advance(0.1).channels["speed"] == pytest.approx(wanted, rel=1e-3)
    assert simulation.truth.speed_rad_s == pytest.approx(wanted / 1.25, rel=1e-3)


def test_a_slipped_encoder_costs_current():
    drive = replace(LINEAR, motor=replace(MOTOR, inductance_q_h=MOTOR.inductance_d_h))
    good = steady(drive=drive).advance(0.1).channels["i_q"]
    slipped = steady(Fault("slipped_encoder", 0.5), drive=drive).advance(0.1).channels["i_q"]
    assert slipped == pytest.approx(good / np.cos(0.5), rel=0.005)


@pytest.mark.parametrize("duty", ["variable", "robot"])
def test_no_fault_makes_a_random_drive_blow_up(duty):
    for seed in range(15):
        drive = random_drive(seed)
        faults = [default_fault(name, drive, 0.5) for name in DEFAULT_SEVERITIES]
        faults += [Fault("sensor_stuck", channel=it, in_loop=True) for it in ("i_a", "speed")]
        faults += [Fault("inter_turn_short", 0.3), Fault("slipped_encoder", 3.0)]
        for fault in faults:
            block = Simulation(Scenario(drive, DUTIES[duty], faults=(fault,))).advance(2)
            assert all(abs(it).max() < 1e5 for it in block.channels.values()), (seed, fault)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Fault("demagnetisation", 0.1), "demagnetization"),
        (lambda: Fault("demagnetization", 10), "fraction of flux lost"),
        (lambda: Fault("overheating", 0.2, 10, end_s=5), "before onset_s"),
        (lambda: steady(Fault("sensor_stuck", channel="i_a")), "reported channel 'i_a'"),
        (lambda: steady(Fault("lost_phase"), Fault("lost_phase", phase="b")), "overlaps"),
        (lambda: short_adding(LINEAR, 0.5, turns=0.001), "more turns"),
    ],
)
def test_impossible_faults_are_refused(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()
