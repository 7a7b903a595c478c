import numpy as np

from fluxwatch.service.turns import Turns
from mosquitto import wait_until


def waits_s(arrivals, period_s):
    turns = Turns()
    return [turns.wait_s(arrival, period_s) for arrival in arrivals]


def test_a_fleet_that_starts_together_is_spread_over_a_minute():
    waits = waits_s([50.0] * 100, 1e-4)
    assert waits[:5] == [0] * 5
    assert np.diff(waits[5:]).min() > 0.5
    assert max(waits) < 60
    assert max(waits_s([50.0] * 1000, 0.1)) < 60


def test_motors_that_start_apart_do_not_wait():
    assert waits_s(50.0 + np.arange(100), 1e-4) == [0] * 100


def test_a_motor_that_waits_says_so_has_no_problem_and_is_learned_in_the_end(rig):
    names = [f"m{number}" for number in range(16)]
    rig.configure(sources=[rig.source(name, speed=1) for name in names])
    rig.start()
    wait_until(lambda: any("its turn" in "".join(each.notes) for each in rig.overview().motors))
    for name in names:
        rig.wait_for("healthy", name)
    assert "lacks a current" not in rig.log
