"""Drives without imperfections, on which the simulator must match closed-form answers."""

from dataclasses import replace

import numpy as np

from fluxwatch.api import Layout
from fluxwatch_sim import PRESETS, Duty, Scenario, Sensors, Simulation, Telemetry

STEADY = Duty(speed=(0.8, 0.8), load=(0.6, 0.6), roughness=0.0)
PERFECT_SENSORS = Sensors(
    **dict.fromkeys(("current_noise", "voltage_noise", "speed_noise", "temperature_noise_k"), 0.0),
    **dict.fromkeys(("gain_a", "gain_b", "offset_a", "offset_b", "offset_c"), 0.0),
    **dict.fromkeys(("voltage_gain_a", "voltage_gain_b"), 0.0),
    current_bits=40,
    encoder_counts=2**40,
)


def ideal(drive, **motor):
    return replace(
        drive,
        motor=replace(drive.motor, emf_5th=0.0, emf_7th=0.0, cogging=0.0, **motor),
        inverter=replace(drive.inverter, dead_time_s=0.0),
        sensors=PERFECT_SENSORS,
    )


LINEAR = ideal(PRESETS["demo"], saturation=0.0, cross_saturation=0.0)


def steady(*faults, drive=LINEAR, **telemetry):
    """A simulation that has run for a second at one operating point."""
    simulation = Simulation(Scenario(drive, STEADY, Telemetry(**telemetry), faults))
    simulation.advance(1)
    return simulation


def vectors(block):
    """Current and voltage, in the block's own frame."""
    layout = Layout.of(block.channels)
    return layout.current(block), layout.voltage(block)


def order(signal, block, turns):
    """The complex amplitude of `signal` that goes round `turns` times per electrical turn."""
    return np.average(
        signal * np.exp(-1j * turns * np.unwrap(block.channels["theta"])),
        weights=np.hanning(len(block)),
    )
