"""Healthy installations that each hold a trap, and the marks that tell a trap from a fault."""

import cmath
import math
from dataclasses import replace

import pytest

from diagnosis_support import OTHER_SEEDS
from fluxwatch_plugins.classifiers.onnx import SHIPPED_MODEL
from fluxwatch_plugins.extractors.gfrf.glances import Glances
from fluxwatch_plugins.extractors.gfrf.marks import Tone
from fluxwatch_plugins.extractors.gfrf.readings import Reading
from fluxwatch_sim import DUTIES
from fluxwatch_trainer.campaign import healthy
from fluxwatch_trainer.campaign.bench import Bench, run
from fluxwatch_trainer.campaign.healthy import healthy_run
from fluxwatch_trainer.population import FIRST_UNSEEN_SEED

HOP_S = 0.04


@pytest.mark.parametrize(
    ("installation", "seconds"),
    [
        pytest.param(
            FIRST_UNSEEN_SEED + 76, 220, id="an encoder's tone folds onto the negative sequence"
        ),
        pytest.param(FIRST_UNSEEN_SEED + 31, 160, id="a harmonic folds onto the shaft's frequency"),
        pytest.param(
            FIRST_UNSEEN_SEED + 97, 720, id="the memory grows for minutes at one operating point"
        ),
        pytest.param(FIRST_UNSEEN_SEED + 196, 400, id="a load step falls within a move, at 10 Hz"),
        pytest.param(
            FIRST_UNSEEN_SEED + 335, 800, id="a baseline from one operating point has no resistance"
        ),
        pytest.param(
            FIRST_UNSEEN_SEED + 815, 260, id="a frame far off fits the one speed that was learned"
        ),
        pytest.param(FIRST_UNSEEN_SEED + 487, 900, id="the inertia ramps"),
        pytest.param(
            FIRST_UNSEEN_SEED + 1211, 300, id="an encoder's tone is stronger at the order +2"
        ),
        pytest.param(FIRST_UNSEEN_SEED + 1407, 2920, id="the fit trades the inductance for others"),
        pytest.param(FIRST_UNSEEN_SEED + 1756, 1200, id="a folded harmonic follows the load"),
        pytest.param(OTHER_SEEDS + 8131, 380, id="a first start trades the angle for the delay"),
        pytest.param(OTHER_SEEDS + 8839, 420, id="the current settles a little after a start"),
        pytest.param(
            OTHER_SEEDS + 8903, 380, id="the supply rises under a weakened field, with no angle"
        ),
        pytest.param(OTHER_SEEDS + 9062, 320, id="a pump holds a speed at which a harmonic folds"),
        pytest.param(OTHER_SEEDS + 30420, 240, id="one speed leaves angle and delay free to drift"),
        pytest.param(OTHER_SEEDS + 30622, 400, id="a small tone holds for two windows"),
    ],
)
def test_a_healthy_motor_raises_nothing(installation, seconds):
    assert healthy_run(SHIPPED_MODEL, seconds / 3600, installation).false_alerts == []


@pytest.mark.parametrize(
    ("installation", "seconds"),
    [
        pytest.param(44172, 240, id="the load doubles over ten seconds"),
        pytest.param(45075, 40, id="the baseline's friction differs from speed to speed"),
        pytest.param(45130, 60, id="an encoder's tone is in the current, one sample rate higher"),
        pytest.param(45278, 140, id="the supply rises on a motor with next to no resistance"),
    ],
)
def test_nor_does_one_that_is_disturbed_three_times_as_often(installation, seconds, monkeypatch):
    once = healthy._disturb
    monkeypatch.setattr(healthy, "_disturb", lambda *args: [once(*args) for _ in range(3)])
    found = healthy_run(SHIPPED_MODEL, seconds / 3600, OTHER_SEEDS + installation)
    assert found.false_alerts == []


def test_a_harmonic_that_meets_the_sample_rate_is_not_read_as_the_winding():
    bench = Bench.of(FIRST_UNSEEN_SEED + 567, SHIPPED_MODEL)
    scenario, monitor = bench.site.scenario, bench.monitor()
    shaft_rad_s = math.tau * scenario.telemetry.rate_hz / (6 * scenario.drive.motor.pole_pairs)
    speed = 1.006 * shaft_rad_s / scenario.drive.top_speed_rad_s
    simulation = bench.site.simulate(1, duty=replace(scenario.duty, speed=(speed, speed)))
    assert run(monitor, simulation, 60) == []


def test_an_encoders_tone_that_rests_on_both_orders_is_no_small_short():
    bench, speed = Bench.of(OTHER_SEEDS + 62085, SHIPPED_MODEL), 0.8135092883357393
    duty = replace(DUTIES["conveyor"], speed=(speed, speed), load=(0.2, 0.95))
    assert run(bench.monitor(), bench.site.simulate(1, duty=duty), 100) == []


def test_a_sensor_offset_at_a_third_of_the_sample_rate_is_doubted():
    bench = Bench.of(OTHER_SEEDS + 11744, SHIPPED_MODEL)
    scenario, monitor = bench.site.scenario, bench.monitor()
    shaft_rad_s = math.tau * scenario.telemetry.rate_hz / (3 * scenario.drive.motor.pole_pairs)
    speed = 0.9975 * shaft_rad_s / scenario.drive.top_speed_rad_s
    simulation = bench.site.simulate(1, duty=replace(scenario.duty, speed=(speed, speed)))
    assert "inter_turn_short" not in {change.fault for change in run(monitor, simulation, 120)}


@pytest.mark.parametrize("restarted", [False, True])
@pytest.mark.parametrize(
    ("installation", "rest_h"),
    [
        pytest.param(13574, 1.1, id="the motor is still nearly warm"),
        pytest.param(10065, 5, id="the resistance is too vague to show the cold"),
    ],
)
def test_cold_grease_after_an_unseen_rest_is_no_fault(installation, rest_h, restarted):
    bench = Bench.of(OTHER_SEEDS + installation, SHIPPED_MODEL)
    stiff = replace(bench.site.scenario.conditions, cold_grease=3.0)
    simulation, earlier, monitor = (
        bench.site.simulate(77, conditions=stiff),
        bench.monitor(),
        bench.monitor(),
    )
    if restarted:
        run(earlier, simulation, 20)
        monitor.restore(earlier.save())
    simulation.skip(rest_h * 3600, running=False)
    assert run(monitor, simulation, 40) == []
    assert "cold" in monitor.verdict().not_assessed["poor_lubrication"]


def sure_twice(shorts, mirrors=None, tone=0.0):
    glances, sure = Glances(coherent=True), []
    for index, (short, mirror) in enumerate(zip(shorts, mirrors or [0] * len(shorts), strict=True)):
        reading = Reading(index * HOP_S, True, True, short, mirror, tone, 0.003, 0, 0, 0, 0, 0, 0.5)
        sure.append(glances.add(reading, HOP_S).sure)
    return sure[-2] and sure[-1]


def test_a_short_holds_its_phase():
    assert sure_twice([0, 0.03, 0.03 * cmath.exp(0.2j)])
    assert not sure_twice([0, 0.03, 0.03 * cmath.exp(1.2j)])


def test_an_average_keeps_the_doubt_of_the_window_before():
    glances = Glances(coherent=True)
    glances.add(Reading(0.0, True, True, 0.06, 0, 0, 0.004, 0, 0.05, 0, 0, 0, 0.5), HOP_S)
    calm = Reading(HOP_S, True, True, 0.004, 0, 0, 0.004, 0, 0.002, 0, 0, 0, 0.5)
    assert not glances.add(calm, HOP_S).sure


def test_a_glitch_in_the_middle_of_one_window_is_not_sure_twice():
    glances, sure = Glances(coherent=True), []
    for index, size in enumerate([0, 0.06, 0]):
        reading = Reading(index * HOP_S, True, True, size, size, 0, 0.005, 0, 0, size**2, 0, 0, 0.5)
        sure.append(glances.add(reading, HOP_S).sure)
    assert not sure[-1]


@pytest.mark.parametrize(("blurred", "sure"), [(0.11, True), (0.11j, False), (0.02, False)])
def test_a_blurred_window_may_bear_out_a_plain_short(blurred, sure):
    glances = Glances(coherent=False)
    glances.add(Reading(0.0, True, True, 0.1, 0, 0, 0.005, 0, 0, 0, 0, 0, 0.5), HOP_S)
    during_step = Reading(HOP_S, True, True, blurred, 0, 0, 0.04, 0, 0, 0, 0, 0, 0.5)
    assert glances.add(during_step, HOP_S).sure == sure


def test_a_ripple_on_one_axis_of_the_voltage_is_no_short():
    assert not sure_twice([0, 0.03, 0.03], [0, 0.03, 0.03], tone=0.025)


@pytest.mark.parametrize(("calm_windows", "sure"), [(10, False), (30, True)])
def test_unrest_is_remembered_for_a_second(calm_windows, sure):
    earlier = [0.02] + [0] * calm_windows
    assert sure_twice([*earlier, 0.03, 0.03], [*earlier, 0, 0]) == sure


@pytest.mark.parametrize(
    ("speeds", "counts"),
    [((0.7, 0.7), True), ((0.5, 0.5), False), ((0.45, 0.5, 0.5), False), ((0.5, 0.5, 0.6), True)],
)
def test_a_tone_must_come_at_a_calm_speed_or_stay_at_another(speeds, counts):
    tone = Tone(0.003)
    tone.is_real(0.0, 0.7)
    assert [tone.is_real(0.01, speed) for speed in speeds][-1] == counts
