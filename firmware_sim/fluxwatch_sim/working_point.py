"""A duty's mean losses, estimated from steady-state equations without simulating it."""

from functools import lru_cache
from random import Random

import numpy as np

from fluxwatch_sim.controller import VOLTAGE_RESERVE, most_torque_d
from fluxwatch_sim.drive import Drive
from fluxwatch_sim.duty import Course, Duty, load_knots, motion_knots
from fluxwatch_sim.motor import flux_at, resistance_at
from fluxwatch_sim.schedule import Knobs
from fluxwatch_sim.thermal import losses

_POINTS = 1500


class WorkingPoints:
    """Moments drawn from a long stretch of a duty."""

    def __init__(self, drive: Drive, duty: Duty) -> None:
        self._drive, self._duty = drive, duty
        rng = Random(0)
        knots = motion_knots(duty, drive, rng, from_rest=False)
        motion = Course(knots).covering(0.0, 150 * (duty.ramp_s[1] + duty.hold_s[1]))
        t = np.linspace(0.0, motion[-1, 0], _POINTS, endpoint=False)
        row = motion[:, 0].searchsorted(t, "right") - 1
        span_s, change, _ = (motion[row + 1] - motion[row]).T
        x = (t - motion[row, 0]) / span_s
        self._speed = motion[row, 1] + change * x * x * (3 - 2 * x)
        self._slope = motion[row, 2] * change * 6 * x * (1 - x) / span_s
        steps = load_knots(duty, rng)
        self._load = np.resize([next(steps)[1] for _ in range(1001)][::2], _POINTS)

    def mean_loss(self, knobs: Knobs, winding_c: float, magnet_c: float) -> float:
        """As a fraction of the rated losses."""
        drive, duty, motor = self._drive, self._duty, self._drive.motor
        speed = self._speed * knobs.speed_scale
        speed_rad_s = speed * drive.top_speed_rad_s
        law = duty.active_share + duty.passive_share * np.sign(speed)
        law += duty.square_share * knobs.throttle * speed * abs(speed)
        acceleration = self._slope * knobs.speed_scale * drive.top_speed_rad_s
        torque_nm = (
            drive.full_load_nm * knobs.load_scale * self._load * law
            + motor.inertia_kgm2 * knobs.inertia_scale * acceleration
            + motor.viscous_nms * knobs.poor_lubrication * speed_rad_s
            + motor.coulomb_nm * np.sign(speed)
        )
        magnet_wb = flux_at(motor, magnet_c) * (1 - knobs.demagnetization)
        resistance_ohm = resistance_at(motor, winding_c)
        electrical_rad_s = motor.pole_pairs * speed_rad_s
        usable_v = VOLTAGE_RESERVE * drive.inverter.voltage_limit_v * knobs.supply_scale
        reactance_ohm = np.maximum(abs(electrical_rad_s), 1.0) * motor.inductance_d_h
        limit_a = drive.controller.current_limit * motor.rated_current_a
        d_a = q_a = weakening_a = np.zeros(_POINTS)
        for _ in range(12):
            loading = (q_a / motor.rated_current_a) ** 2
            q_h = motor.inductance_q_h / (1 + motor.saturation * loading)
            cross_a = motor.cross_saturation * motor.rated_current_a * loading
            d_wb = magnet_wb + motor.inductance_d_h * (d_a - cross_a)
            torque_per_a = 1.5 * motor.pole_pairs * np.maximum(d_wb - q_h * d_a, 0.1 * magnet_wb)
            q_a = (torque_nm / torque_per_a).clip(-limit_a, limit_a)
            voltage_v = np.hypot(
                resistance_ohm * d_a - electrical_rad_s * q_h * q_a,
                resistance_ohm * q_a + electrical_rad_s * d_wb,
            )
            weakening_a = np.minimum(weakening_a + 0.6 * (usable_v - voltage_v) / reactance_ohm, 0)
            d_a = np.maximum(most_torque_d(motor, q_a) + weakening_a, -0.7 * limit_a)
        current_squared = np.mean(d_a**2 + q_a**2) / motor.rated_current_a**2
        return losses(float(current_squared), float(np.mean(speed**2)))


@lru_cache(maxsize=16)
def working_points(drive: Drive, duty: Duty) -> WorkingPoints:
    """Drawing them takes as long as many seconds of simulation, so runs of one drive share them."""
    return WorkingPoints(drive, duty)
