"""Healthy installations that each hold a trap, and the marks that tell a trap from a fault."""

import cmath
import math
from dataclasses import replace

import pytest

from fluxwatch_plugins.classifiers.onnx import SHIPPED_MODEL
from fluxwatch_plugins.extractors.gfrf.glances import Glances
from fluxwatch_plugins.extractors.gfrf.marks import Tone
from fluxwatch_plugins.extractors.gfrf.readings import Reading
from fluxwatch_trainer.campaign.bench import Bench, run
from fluxwatch_trainer.campaign.healthy import healthy_run
from fluxwatch_trainer.population import FIRST_UNSEEN_SEED

HOP_S = 0.04


@pytest.mark.parametrize(
    ("installation", "seconds"),
    [
        pytest.param(76, 220, id="an encoder's tone folds onto the negative sequence"),
        pytest.param(31, 160, id="a harmonic folds onto the shaft's frequency"),
        pytest.param(97, 720, id="the memory grows for minutes at one operating point"),
        pytest.param(196, 400, id="a load step falls within a move, at 10 Hz"),
        pytest.param(335, 800, id="a baseline from one operating point has no resistance"),
        pytest.param(815, 260, id="a frame far off fits the one speed that was learned"),
        pytest.param(487, 900, id="the inertia ramps"),
    ],
)
def test_a_healthy_motor_raises_nothing(installation, seconds):
    ran = healthy_run(SHIPPED_MODEL, seconds / 3600, FIRST_UNSEEN_SEED + installation)
    assert ran.false_alerts == []


@pytest.mark.parametrize(
    ("installation", "seconds"),
    [
        pytest.param(8131, 380, id="a first start trades the angle for the delay"),
        pytest.param(8839, 420, id="the current settles a little after a start"),
        pytest.param(8903, 380, id="the supply rises under a weakened field, with no angle"),
        pytest.param(9062, 320, id="a pump holds a speed at which a harmonic folds"),
    ],
)
def test_a_healthy_steady_duty_raises_nothing(installation, seconds):
    assert healthy_run(SHIPPED_MODEL, seconds / 3600, 500_000_000 + installation).false_alerts == []


def test_a_harmonic_that_meets_the_sample_rate_is_not_read_as_the_winding():
    bench = Bench.of(FIRST_UNSEEN_SEED + 567, SHIPPED_MODEL)
    scenario, monitor = bench.site.scenario, bench.monitor()
    shaft_rad_s = math.tau * scenario.telemetry.rate_hz / (6 * scenario.drive.motor.pole_pairs)
    speed = 1.006 * shaft_rad_s / scenario.drive.top_speed_rad_s
    simulation = bench.site.simulate(1, duty=replace(scenario.duty, speed=(speed, speed)))
    assert run(monitor, simulation, 60) == []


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
