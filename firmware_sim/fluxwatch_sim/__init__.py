"""A PMSM drive under field-oriented control, with faults. numba loads with the first Simulation."""

from fluxwatch_sim.conditions import Change, Conditions
from fluxwatch_sim.controller import Controller
from fluxwatch_sim.demo import DEFAULT_ONSET_S, DEFAULT_SEVERITIES, default_fault, fault_tour
from fluxwatch_sim.drive import Drive
from fluxwatch_sim.duty import DUTIES, Duty
from fluxwatch_sim.faults import MOTOR_FAULTS, SENSOR_FAULTS, UNTRAINED_FAULTS, Fault, short_adding
from fluxwatch_sim.inverter import Inverter
from fluxwatch_sim.motor import Motor
from fluxwatch_sim.presets import PRESETS, find_drive, random_drive
from fluxwatch_sim.scenario import Scenario
from fluxwatch_sim.sensors import Sensors
from fluxwatch_sim.simulation import Simulation
from fluxwatch_sim.telemetry import Telemetry
from fluxwatch_sim.thermal import Thermal
from fluxwatch_sim.truth import Truth

__all__ = [
    "DEFAULT_ONSET_S",
    "DEFAULT_SEVERITIES",
    "DUTIES",
    "MOTOR_FAULTS",
    "PRESETS",
    "SENSOR_FAULTS",
    "UNTRAINED_FAULTS",
    "Change",
    "Conditions",
    "Controller",
    "Drive",
    "Duty",
    "Fault",
    "Inverter",
    "Motor",
    "Scenario",
    "Sensors",
    "Simulation",
    "Telemetry",
    "Thermal",
    "Truth",
    "default_fault",
    "fault_tour",
    "find_drive",
    "random_drive",
    "short_adding",
]
