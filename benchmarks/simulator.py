"""The simulator beside motulator: the same motor and control period, under speed control."""

from dataclasses import replace

import motulator.drive.control.sm as control
from drives import DRIVE, STEP_S
from measure import Row, cpu_seconds
from motulator.drive import model
from motulator.drive.utils import SynchronousMachinePars

from fluxwatch_sim import Scenario, Simulation, Telemetry

CONTROL_HZ = 4000.0
OURS_S, PEER_S = 300, 1


def motulator_pace(drive):
    motor = drive.motor
    parameters = SynchronousMachinePars(
        motor.pole_pairs,
        motor.resistance_ohm,
        motor.inductance_d_h,
        motor.inductance_q_h,
        motor.flux_wb,
    )
    plant = model.Drive(
        model.VoltageSourceConverter(drive.inverter.supply_v),
        model.SynchronousMachine(parameters),
        model.StiffMechanicalSystem(
            motor.inertia_kgm2, motor.viscous_nms, lambda t: drive.full_load_nm / 2 + 0 * t
        ),
    )
    top_speed = motor.pole_pairs * drive.top_speed_rad_s
    limits = control.CurrentReferenceCfg(parameters, 1.5 * motor.rated_current_a, nom_w_m=top_speed)
    controller = control.CurrentVectorControl(
        parameters, limits, T_s=1 / CONTROL_HZ, J=motor.inertia_kgm2, sensorless=False
    )
    controller.ref.w_m = lambda t: 0.8 * top_speed * t / PEER_S
    return PEER_S / cpu_seconds(lambda: model.Simulation(plant, controller).simulate(PEER_S))


def our_pace(drive, block_s):
    simulation = Simulation(Scenario(drive, telemetry=Telemetry(CONTROL_HZ)))
    assert simulation.control_rate_hz == CONTROL_HZ
    return block_s / cpu_seconds(lambda: simulation.advance(block_s), round(OURS_S / block_s))


def rows(_folder):
    drive = replace(DRIVE, controller=replace(DRIVE.controller, rate_hz=CONTROL_HZ))
    peer = motulator_pace(drive)
    for block_s in (STEP_S, 10):
        ours = our_pace(drive, block_s)
        paces = f"{ours:.0f}x real time", f"{peer:.2f}x real time"
        yield Row(f"Simulator at 4 kHz, in blocks of {block_s:g} s", *paces, f"{ours / peer:.0f}x")
