"""The healthy plant against motulator's, which integrates the same machine with an ODE solver."""

from dataclasses import replace

import numpy as np
import pytest
from motulator.common.utils import abc2complex, complex2abc
from motulator.drive import model
from motulator.drive.utils import SynchronousMachinePars

from fluxwatch_sim import PRESETS, Conditions, Duty, Scenario, Simulation, Telemetry
from sim_support import ideal, vectors


class Replay:
    """Commands the recorded dq voltages, in the frame of motulator's own rotor."""

    def __init__(self, voltages, step_s, drive):
        self.voltages, self.step_s, self.drive = iter(voltages), step_s, drive
        self.currents, self.speeds = [], []

    def __call__(self, plant):
        rotor, speed = plant.machine.state.exp_j_theta_m, plant.mechanics.meas_speed()
        self.currents.append(abc2complex(plant.machine.meas_currents()) / rotor)
        self.speeds.append(speed)
        phases = complex2abc(next(self.voltages) * rotor)
        return self.step_s, 0.5 + phases / self.drive.inverter.supply_v

    def post_process(self):
        pass


@pytest.mark.parametrize("preset", ["gfrf-servo", "vae-12kw"])
def test_a_start_against_a_fan_gives_motulators_currents_and_speed(preset):
    drive = ideal(PRESETS[preset], coulomb_nm=0.0)
    drive = replace(drive, controller=replace(drive.controller, rate_hz=4000.0))
    motor = drive.motor
    fan = Duty((0.9, 0.9), (0.3, 0.3), (9, 9), (0.8, 0.8), load_law="square", roughness=0.0)
    at_20_c = Conditions(winding_c=20.0, magnet_c=20.0)
    simulation = Simulation(Scenario(drive, fan, Telemetry(4000), warm=False, conditions=at_20_c))
    simulation.advance(0.19)  # still at rest
    block = simulation.advance(0.6)
    current, voltage = vectors(block)

    def saturated(flux):
        """The definitions of the two saturation parameters, per unit of the rated q flux."""
        rated = motor.rated_current_a
        d = (flux.real - motor.flux_wb) / (motor.inductance_q_h * rated)
        q = flux.imag / (motor.inductance_q_h * rated)
        i_d = d * motor.inductance_q_h / motor.inductance_d_h + motor.cross_saturation * q**2
        i_q = q * (1 + motor.saturation * q**2 + 2 * motor.cross_saturation * d)
        return rated * (i_d + 1j * i_q)

    parameters = SynchronousMachinePars(
        motor.pole_pairs,
        motor.resistance_ohm,
        motor.inductance_d_h,
        motor.inductance_q_h,
        motor.flux_wb,
    )
    fan_nms2 = 0.8 * drive.rated_torque_nm / drive.rated_speed_rad_s**2
    plant = model.Drive(
        model.VoltageSourceConverter(drive.inverter.supply_v),
        model.SynchronousMachine(parameters, i_s=saturated if motor.saturation else None),
        model.StiffMechanicalSystem(
            motor.inertia_kgm2, B_L=lambda speed: motor.viscous_nms + fan_nms2 * speed
        ),
    )
    lead = np.exp(1.5j / 4000 * motor.pole_pairs * block.channels["speed"])
    replay = Replay(voltage * lead, 1 / 4000, drive)
    model.Simulation(plant, replay).simulate(t_stop=(len(block) - 1.5) / 4000)

    count = len(replay.currents)
    assert block.channels["speed"].max() > 0.85 * drive.rated_speed_rad_s
    assert abs(current[:count] - replay.currents).max() < 0.003 * drive.rated_current_a
    # The reported speed lags by its 2 ms filter.
    speed_error = block.channels["speed"][8:count] - replay.speeds[:-8]
    assert abs(speed_error).max() < 0.001 * drive.rated_speed_rad_s
