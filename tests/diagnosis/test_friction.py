"""A shaft with a known torque balance, whose load and inertia change as a machine's do."""

import numpy as np
import pytest

from fluxwatch_plugins.extractors.gfrf.friction import Friction
from fluxwatch_plugins.extractors.gfrf.load import Terms
from fluxwatch_plugins.extractors.gfrf.mechanical import fit_mechanical

ROWS_PER_S = 32
FRICTION, INERTIA = 0.02, 0.2


def balance(seconds, friction=1.0, inertia=1.0, load=0.0, swing=0.3):
    """`friction` and `inertia` are factors, and like `load` may be functions of the time."""
    rng, t = np.random.default_rng(0), np.arange(seconds * ROWS_PER_S) / ROWS_PER_S
    friction, inertia, load = (x(t) if callable(x) else x for x in (friction, inertia, load))
    speed = 0.6 + swing * np.tanh(3 * np.sin(2.6 * t))
    acceleration = np.gradient(speed, t)
    steps = rng.uniform(0.2, 1.0, seconds)[(t / 1.7).astype(int)]
    torque = steps + load + FRICTION * friction * speed + INERTIA * inertia * acceleration
    torque += rng.normal(0, 0.001, len(t))
    columns = (speed, speed**2, np.gradient(torque, t), torque, acceleration, 0 * t)
    return Terms(np.array(columns).T, np.ones(len(t), bool), 1 / ROWS_PER_S)


@pytest.fixture(scope="module")
def shaft():
    return fit_mechanical(balance(60), ROWS_PER_S, None)


def follow(friction, rows, cold=1.0):
    starts = range(0, len(rows.values), ROWS_PER_S)
    return [friction.add(rows.part(start, start + ROWS_PER_S), cold) for start in starts]


def surely_raised(estimates):
    return [each for each in estimates if each and each[0] - 2.33 * each[1] > 1.3]


def test_friction_and_inertia_are_learned_under_a_stepping_load(shaft):
    assert shaft.belief.values["friction"] == pytest.approx(FRICTION, rel=0.1)
    assert shaft.inertia == pytest.approx(INERTIA, rel=0.01)


def test_doubled_friction_is_sure_within_six_seconds(shaft):
    estimates = follow(Friction(shaft), balance(26, friction=lambda t: 1 + (t > 20)))
    assert not surely_raised(estimates[:20])
    assert surely_raised(estimates[-1:])
    assert estimates[-1][0] == pytest.approx(2, abs=0.15)


@pytest.mark.parametrize(
    "change",
    [
        {"inertia": lambda t: np.interp(t, (10, 20), (1, 1.5))},
        {"inertia": lambda t: np.interp(t, (10, 20), (1, 0.7))},
        {"inertia": lambda t: 1 + 0.3 * (t > 10)},
        {"load": lambda t: np.interp(t, (10, 20), (0, 0.3))},
    ],
    ids=["winding on", "winding off", "a new payload", "a ramping load"],
)
def test_what_a_machine_changes_at_will_is_not_friction(shaft, change):
    estimates = follow(Friction(shaft), balance(40, **change))
    assert not surely_raised(estimates)
    assert estimates[-1][0] == pytest.approx(1, abs=0.15)


def test_a_steady_speed_says_nothing(shaft):
    assert follow(Friction(shaft), balance(30, friction=3, swing=0)) == [None] * 30


@pytest.mark.parametrize(("seconds", "vouches"), [(500, True), (700, False)])
def test_a_move_vouches_for_the_friction_for_ten_minutes(shaft, seconds, vouches):
    friction = Friction(shaft)
    follow(friction, balance(10))
    follow(friction, balance(3, swing=0))
    friction.age(seconds)
    assert bool(follow(friction, balance(1, swing=0))[0]) == vouches


@pytest.mark.parametrize("factor", [8, 16, 40])
def test_a_great_friction_is_not_taken_for_steps_of_the_load(shaft, factor):
    estimates = follow(Friction(shaft), balance(30, friction=lambda t: np.where(t > 20, factor, 1)))
    assert surely_raised(estimates[-1:])


def test_steady_running_neither_spoils_nor_hinders_a_wider_baseline(shaft):
    steady = balance(30, swing=0)
    assert fit_mechanical(steady, ROWS_PER_S, shaft) == shaft
    blind = fit_mechanical(steady, ROWS_PER_S, None)
    assert fit_mechanical(balance(60), ROWS_PER_S, blind) == shaft


@pytest.mark.parametrize(("factor", "warm_ratio"), [(3, 1), (9, 3)])
def test_cold_grease_excuses_only_so_much(shaft, factor, warm_ratio):
    friction = Friction(shaft)
    estimates = follow(friction, balance(20, friction=factor), cold=3.0)
    assert estimates[-1][0] == pytest.approx(warm_ratio, abs=0.4)
    assert bool(surely_raised(estimates[-1:])) == (warm_ratio > 1)
    assert not friction.runs_freely


def test_minutes_of_cold_grease_leave_the_belief_healthy(shaft):
    cooling = balance(600, friction=lambda t: 2.3 + 0.2 * np.sin(t / 7))
    assert max(each[0] for each in follow(Friction(shaft), cooling, cold=3.5)[5:]) < 1.1


def test_the_belief_survives_a_restart_and_counts_from_the_next_move(shaft):
    before, after = Friction(shaft), Friction(shaft)
    follow(before, balance(15, friction=2))
    after.restore(before.save())
    assert follow(after, balance(1, swing=0)) == [None]
    assert surely_raised(follow(after, balance(1, friction=2)))


@pytest.mark.parametrize("seconds", [0.5, 1, 2])
@pytest.mark.parametrize("start", np.arange(10, 12.4, 0.2))
def test_a_brief_ramp_of_the_load_is_not_friction_wherever_it_meets_a_move(shaft, start, seconds):
    rows = balance(20, load=lambda t: np.interp(t, (start, start + seconds), (0, 0.05)))
    assert not surely_raised(follow(Friction(shaft), rows))


def test_rows_on_either_side_of_a_skipped_slice_are_not_joined(shaft):
    rows = balance(30)
    rows.values[21 * ROWS_PER_S :, 3] += 0.004
    after = rows.part(21 * ROWS_PER_S, 22 * ROWS_PER_S)
    marked = Terms(after.values, np.arange(ROWS_PER_S) > 0, after.hop_s)
    results = []
    for slices_passed, piece in ((2, after), (1, marked), (1, after)):
        friction = Friction(shaft)
        follow(friction, rows.part(0, 21 * ROWS_PER_S))
        for _ in range(slices_passed):
            friction.age(0.0)
        results.append(friction.add(piece, 1.0))
    skipped, broken, joined = results
    assert skipped == broken != joined
    assert after.unbroken.all()


def test_only_moves_lean_towards_a_fault(shaft):
    friction = Friction(shaft)
    follow(friction, balance(15, friction=2))
    follow(friction, balance(2, swing=0))
    moves = friction.moves_above_line
    follow(friction, balance(30, swing=0))
    assert 3 < friction.moves_above_line == moves
    follow(friction, balance(15))
    assert friction.moves_above_line == 0


def test_a_great_friction_that_is_not_yet_believed_is_not_called_healthy(shaft):
    estimates = follow(Friction(shaft), balance(30, friction=lambda t: np.where(t > 20, 5, 1)))
    assert all(ratio > 1.5 or error > 0.35 for ratio, error in estimates[22:])
