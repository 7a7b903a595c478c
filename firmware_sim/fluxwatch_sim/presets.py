"""Named drives, and random ones. docs/simulator.md says which values are assumed."""

import math
import re
from collections.abc import Mapping
from random import Random

from fluxwatch.api import InputError, unknown_name
from fluxwatch_sim.controller import VOLTAGE_RESERVE, Controller
from fluxwatch_sim.drive import Drive
from fluxwatch_sim.inverter import Inverter
from fluxwatch_sim.motor import Motor
from fluxwatch_sim.sensors import Sensors
from fluxwatch_sim.thermal import Thermal
from fluxwatch_sim.vectors import SQRT3

_RPM = math.tau / 60

PRESETS: Mapping[str, Drive] = {
    "demo": Drive(
        Motor(
            pole_pairs=4,
            resistance_ohm=2.4,
            inductance_d_h=0.011,
            inductance_q_h=0.013,
            flux_wb=0.17,
            inertia_kgm2=0.004,
            viscous_nms=9.8e-4,
            coulomb_nm=0.04,
            rated_current_a=5.0,
            rated_speed_rad_s=1500 * _RPM,
            saturation=0.03,
            cross_saturation=0.01,
            emf_5th=0.01,
            emf_7th=0.005,
            cogging=0.005,
        ),
        Inverter(supply_v=325.0),
    ),
    "gfrf-servo": Drive(
        Motor(
            pole_pairs=4,
            resistance_ohm=5.0,
            inductance_d_h=0.005,
            inductance_q_h=0.005,
            flux_wb=0.186,
            inertia_kgm2=1.5e-6 + 1e-3,  # the paper's rotor, and a load that a speed loop can hold
            viscous_nms=3e-5,
            coulomb_nm=0.0,
            rated_current_a=2.69,
            rated_speed_rad_s=1500 * _RPM,
        ),
        Inverter(supply_v=325.0, switching_hz=16000.0, dead_time_s=0.5e-6),
        Controller(rate_hz=8000.0, current_bandwidth_hz=250.0, speed_bandwidth_hz=10.0),
    ),
    "vae-12kw": Drive(
        Motor(
            pole_pairs=5,
            resistance_ohm=0.075,
            inductance_d_h=0.0011,
            inductance_q_h=0.0019,
            flux_wb=0.19,
            inertia_kgm2=0.08,
            viscous_nms=0.008,
            coulomb_nm=0.4,
            rated_current_a=52.4,
            rated_speed_rad_s=1500 * _RPM,
            saturation=0.1,
            cross_saturation=0.03,
            emf_5th=0.015,
            emf_7th=0.008,
            cogging=0.005,
        ),
        Inverter(supply_v=350.0, dead_time_s=1.5e-6),
        thermal=Thermal(rated_rise_k=80.0, winding_time_s=400.0, magnet_time_s=900.0),
    ),
    "low-voltage-servo": Drive(
        Motor(
            pole_pairs=4,
            resistance_ohm=0.2,
            inductance_d_h=3e-4,
            inductance_q_h=3e-4,
            flux_wb=0.0072,
            inertia_kgm2=8e-5,
            viscous_nms=2.5e-5,
            coulomb_nm=0.005,
            rated_current_a=7.5,
            rated_speed_rad_s=3000 * _RPM,
            saturation=0.02,
            emf_5th=0.02,
            emf_7th=0.005,
            cogging=0.015,
        ),
        Inverter(supply_v=24.0, switching_hz=24000.0, dead_time_s=0.3e-6),
        Controller(rate_hz=8000.0, current_bandwidth_hz=250.0, speed_bandwidth_hz=10.0),
        Sensors(current_noise=0.006, three_currents=False, encoder_counts=4096),
        Thermal(winding_time_s=300.0, magnet_time_s=300.0),
    ),
}


def find_drive(name: str, seed: int = 0) -> Drive:
    """A preset; "random", which is drawn from `seed`; or "random-N", which is drawn from N."""
    if drawn := re.fullmatch(r"random(?:-([0-9]{1,18}))?", name):
        return random_drive(int(drawn[1] or seed))
    if name not in PRESETS:
        raise InputError(unknown_name("motor", name, [*PRESETS, "random"]))
    return PRESETS[name]


class _Draws(Random):
    def spread(self, low: float, high: float) -> float:
        """Uniform on a logarithmic scale."""
        return low * math.pow(high / low, self.random())


def random_drive(
    seed: int,
    *,
    power_w: float | None = None,
    interior: bool | None = None,
    field_weakening: bool | None = None,
) -> Drive:
    """A plausible drive of 50 W to 100 kW. The options fix what would otherwise be drawn."""
    rng = _Draws(f"drive {seed}")
    drawn = rng.spread(50, 100e3), rng.random() < 0.5, rng.random() < 0.25
    power_w = drawn[0] if power_w is None else power_w
    interior = drawn[1] if interior is None else interior
    weakens = drawn[2] if field_weakening is None else field_weakening
    size = math.log(power_w / 50) / math.log(100e3 / 50)

    # Per unit of the magnet flux, the rated current and the rated speed.
    resistance = 0.12 * (power_w / 50) ** -0.33 * rng.spread(0.7, 1.4)
    inductance_d = rng.uniform(0.35, 0.6) if weakens else rng.spread(0.12, 0.45)
    inductance_q = inductance_d * (rng.uniform(1.3, 2.4) if interior else rng.uniform(1.0, 1.05))
    shape = Motor(1, resistance, inductance_d, inductance_q, 1.0, 1.0, 0.0, 0.0, 1.0, 1.0)
    headroom = rng.uniform(1.08, 1.15) if weakens else rng.uniform(1.25, 1.5)
    limit = shape.rated_voltage_v * headroom
    # At top speed the magnets alone exceed the usable voltage, by what the d current can cancel.
    weakened = 1 + inductance_d * rng.uniform(0.35, 0.6)
    speed_range = limit * VOLTAGE_RESERVE * weakened if weakens else 1.0

    pole_pairs = rng.choice((2, 3, 3, 4, 4, 4, 5, 5, 7))
    top_hz = rng.spread(2000, 6000) * (1 - 0.5 * size) / 60 * pole_pairs * speed_range
    top_hz = min(max(top_hz, 50.0), rng.uniform(250, 350))
    electrical_rad_s = math.tau * top_hz / speed_range
    speed_rad_s = electrical_rad_s / pole_pairs
    supplies = (24, 48, 325) if power_w < 500 else (48, 325, 565) if power_w < 5e3 else (350, 565)
    supply_v = float(rng.choice(supplies))
    emf_v = supply_v / SQRT3 / limit
    current_a = power_w / (shape.rated_torque_nm * emf_v)
    torque_nm = power_w / speed_rad_s
    saturation = rng.uniform(0.02, 0.18) if interior else rng.uniform(0.0, 0.06)
    run_up_s = rng.spread(0.07, 0.25) * (1 + size)
    motor = Motor(
        pole_pairs=pole_pairs,
        resistance_ohm=resistance * emf_v / current_a,
        inductance_d_h=inductance_d * emf_v / current_a / electrical_rad_s,
        inductance_q_h=inductance_q * emf_v / current_a / electrical_rad_s,
        flux_wb=emf_v / electrical_rad_s,
        inertia_kgm2=run_up_s * torque_nm / speed_rad_s / speed_range**2,
        viscous_nms=rng.spread(0.005, 0.05) * torque_nm / speed_rad_s,
        coulomb_nm=rng.spread(0.002, 0.025) * torque_nm,
        rated_current_a=current_a,
        rated_speed_rad_s=speed_rad_s,
        magnet_coefficient_per_k=(
            -rng.uniform(0.0003, 0.0005) if rng.random() < 0.15 else -rng.uniform(0.0008, 0.0012)
        ),
        saturation=saturation,
        cross_saturation=saturation * rng.uniform(0.1, 0.4),
        emf_5th=rng.uniform(-0.03, 0.03),
        emf_7th=rng.uniform(-0.015, 0.015),
        cogging=rng.spread(0.002, 0.02),
        leakage=rng.uniform(0.1, 0.3),
    )
    controller = _random_controller(rng, top_hz, run_up_s)
    switching_hz = controller.rate_hz * (rng.choice((2, 3, 4)) if supply_v < 100 else 1)
    dead_time_s = rng.spread(0.002, 0.02) / switching_hz
    inverter = Inverter(supply_v, switching_hz, dead_time_s, knee=rng.spread(0.015, 0.06))
    winding_time_s = rng.spread(200, 500) * (1 + 3 * size)
    thermal = Thermal(
        rated_rise_k=rng.uniform(80, 130),
        winding_time_s=winding_time_s,
        magnet_share=rng.uniform(0.55, 1.0),
        magnet_time_s=winding_time_s * rng.uniform(0.4, 1.2),
        bearing_time_s=rng.spread(200, 900),
    )
    return Drive(motor, inverter, controller, _random_sensors(rng), thermal, speed_range)


def _random_controller(rng: _Draws, top_hz: float, run_up_s: float) -> Controller:
    rate_hz = next((rate for rate in (4000.0, 6000.0) if rate > 28 * top_hz), 8000.0)
    return Controller(
        rate_hz=rate_hz,
        current_bandwidth_hz=rate_hz * rng.uniform(0.02, 0.035),
        # A light shaft needs a quick loop, or a load step would all but stop it.
        speed_bandwidth_hz=max(rng.spread(4, 11), 0.7 / run_up_s),
        compensates_delay=rng.random() < 0.5 or rate_hz < 40 * top_hz,
    )


def _random_sensors(rng: _Draws) -> Sensors:
    return Sensors(
        current_noise=rng.spread(0.001, 0.01),
        current_bits=rng.choice((12, 12, 14, 16)),
        three_currents=rng.random() < 0.6,
        voltage_noise=rng.spread(0.001, 0.005),
        encoder_counts=rng.choice((4096, 10000, 16384, 131072)),
        encoder_offset_rad=rng.gauss(0, 0.015),
        speed_noise=rng.spread(0.0003, 0.003),
        speed_filter_s=rng.spread(0.001, 0.004),
        gain_a=rng.gauss(0, 0.002),
        gain_b=rng.gauss(0, 0.002),
        gain_c=rng.gauss(0, 0.002),
        offset_a=rng.gauss(0, 0.002),
        offset_b=rng.gauss(0, 0.002),
        offset_c=rng.gauss(0, 0.002),
        voltage_gain_a=rng.gauss(0, 0.001),
        voltage_gain_b=rng.gauss(0, 0.001),
    )
