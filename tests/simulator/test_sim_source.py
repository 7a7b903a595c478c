"""The `sim` source, made as the agent makes it."""

import threading

import numpy as np
import pytest

from fluxwatch.api import Context, InputError
from fluxwatch.registry import Registry
from fluxwatch_plugins.sources import sim
from fluxwatch_sim import MOTOR_FAULTS, PRESETS, Scenario, Simulation, fault_tour


def source(**settings):
    registry = Registry()
    registry.add(sim, "test")
    return registry.create("source", {"type": "sim", **settings}, Context())


def u_q(**settings):
    blocks = source(fast=True, **settings).read(threading.Event())
    return np.concatenate([block.channels["u_q"] for block in blocks])


def test_it_is_a_warm_simulated_motor_that_can_wait():
    made = source(name="press", fast=True, duration=1.2, rate=500)
    assert (made.motors, made.warm, made.simulated, made.live) == (("press",), True, True, False)
    blocks = list(made.read(threading.Event()))
    assert {block.motor for block in blocks} == {"press"}
    assert np.array_equal(np.concatenate([block.t for block in blocks]), np.arange(600) / 500)


@pytest.mark.parametrize("fault", MOTOR_FAULTS)
def test_a_named_fault_sets_in_at_70_s_and_stays(fault):
    change = abs(u_q(fault=fault, duration=120) - u_q(fault="none", duration=120))
    assert change[: 70 * 2000].max() == 0
    assert change[-10 * 2000 :].mean() > 0.3


def test_without_a_named_fault_all_four_come_and_go_in_turn():
    tour = fault_tour(PRESETS["demo"])
    faults = tuple(next(tour) for _ in range(5))
    assert {fault.name for fault in faults} == set(MOTOR_FAULTS)
    assert faults[3].name == "inter_turn_short"
    planned = Simulation(Scenario(faults=faults)).advance(360).channels["u_q"]
    assert np.array_equal(u_q(duration=360), planned)


def test_it_hurries_through_70_s_and_then_keeps_to_the_clock(monkeypatch):
    class Clock(threading.Event):
        now = 0.0

        def monotonic(self):
            return self.now

        def wait(self, timeout=None):
            self.now += timeout

    clock = Clock()
    monkeypatch.setattr(sim, "time", clock)
    for block in source().read(clock):
        if block.t[-1] > 79.99:
            clock.set()
    assert clock.now == pytest.approx(7 + 10)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"fault": "overheat"}, "overheating"),
        ({"motor": "vae-12"}, "vae-12kw"),
        ({"duty": "pumps"}, "'pump'"),
        ({"rate": 0}, "rate"),
        ({"severity": 0.2}, "need a fault"),
    ],
)
def test_bad_settings_are_refused_before_it_starts(settings, message):
    with pytest.raises(InputError, match=message):
        source(**settings)
