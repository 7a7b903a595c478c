"""Salient and field-weakened motors, whose d axis is hard to find."""

import math
from dataclasses import replace

import pytest

from diagnosis_support import OTHER_SEEDS, baseline_of, diagnosis
from fluxwatch_plugins.extractors.gfrf.learned import Learned
from fluxwatch_sim import DUTIES, Scenario, Telemetry, random_drive, short_adding
from fluxwatch_trainer.population import draw_installation

NO_ANGLE = Telemetry(frame="alpha_beta", theta=False)


@pytest.mark.parametrize("weakened", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_lq_is_found_without_an_angle(seed, weakened):
    drive = random_drive(seed, power_w=300, interior=True, field_weakening=weakened)
    learned = Learned.of(baseline_of(Scenario(drive, DUTIES["robot"], NO_ANGLE)).lanes["gfrf"])
    frame = learned.electrical.alignment
    top_rad_s = frame.scale.speed_rad_s * drive.motor.pole_pairs
    lq_h = frame.lq * frame.scale.voltage_v / frame.scale.current_a / top_rad_s
    assert lq_h == pytest.approx(drive.motor.inductance_q_h, rel=0.2)


def test_a_short_in_a_salient_motor_without_an_angle_is_named():
    drive = random_drive(500_001_188)
    scenario = Scenario(drive, DUTIES["robot"], NO_ANGLE)
    short = replace(short_adding(drive, 0.1), onset_s=3.0)
    found = diagnosis(scenario, short, seconds=4)
    assert found.faults == ["inter_turn_short"]


def test_one_speed_in_a_weakened_field_vouches_for_no_other():
    drive = random_drive(2, interior=True, field_weakening=True)
    duty = replace(DUTIES["conveyor"], speed=(0.95, 0.95), load=(0.6, 0.6))
    found = diagnosis(Scenario(drive, duty), duty=replace(duty, speed=(0.75, 0.75)))
    assert found.faults == []
    assert "outside the learned range" in found.not_assessed["demagnetization"]


@pytest.mark.parametrize("installation", [30271, 30302, 30365, 30420])
def test_the_angle_offset_is_found_at_one_speed(installation):
    site = draw_installation(OTHER_SEEDS + installation)
    frame = Learned.of(baseline_of(site.scenario, 60).lanes["gfrf"]).electrical.alignment
    error_rad = math.remainder(
        frame.offset_rad + site.scenario.telemetry.angle_offset_rad, math.tau
    )
    assert abs(error_rad) < 0.2


@pytest.mark.parametrize("installation", [50434, 52476])
def test_friction_is_learned_in_a_weakened_field_without_an_angle(installation):
    scenario = draw_installation(OTHER_SEEDS + installation).scenario
    friction = baseline_of(scenario, 60).lanes["gfrf"].quantities["friction"].value
    assert friction == pytest.approx(scenario.drive.motor.viscous_nms, rel=0.15)
