"""Simulated motors through the real extractor and the shipped model."""

from dataclasses import replace
from functools import cache

from fluxwatch.api import Block
from fluxwatch.diagnosis.monitor import Monitor
from fluxwatch.diagnosis.recordings import diagnose_blocks, learn_baseline
from fluxwatch.diagnosis.settings import MotorSettings
from fluxwatch.lane import MotorFacts
from fluxwatch_plugins.classifiers.onnx import SHIPPED_MODEL
from fluxwatch_sim import DUTIES, Scenario, Simulation, Telemetry
from fluxwatch_trainer.campaign.bench import lanes_for

OTHER_SEEDS = 500_000_000
"""Installations just above this are in neither the shipped model's training nor a campaign."""
DEMO = Scenario()
ABC = Scenario(telemetry=Telemetry(frame="abc"))
STEADY = Scenario(duty=replace(DUTIES["conveyor"], load=(0.6, 0.6)))


def lanes():
    return lanes_for(SHIPPED_MODEL)


@cache
def baseline_of(scenario, seconds=30, warm=True):
    return learn_baseline(lanes(), MotorFacts(warm=warm), [Simulation(scenario).advance(seconds)])


def monitor_for(scenario, **settings):
    return Monitor(lanes(), MotorSettings(**settings), baseline_of(scenario))


def later(scenario, *faults, **changes):
    """Another stretch of the same motor's life."""
    return Simulation(replace(scenario, seed=scenario.seed + 1, faults=faults, **changes))


def diagnosis(scenario, *faults, seconds=15, **changes):
    block = later(scenario, *faults, **changes).advance(seconds)
    return diagnose_blocks(monitor_for(scenario), [block])


def events(changes):
    return [(change.fault, change.event) for change in changes]


def edited(block, **channels):
    return Block(block.motor, block.t, {**block.channels, **channels}, block.gap)
