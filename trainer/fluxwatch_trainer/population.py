"""Randomly drawn installations: a drive, its duty, and what it reports."""

import math
from dataclasses import dataclass, replace
from random import Random

from fluxwatch.api import MotorFacts
from fluxwatch_sim import DUTIES, Conditions, Duty, Scenario, Simulation, Telemetry, random_drive

FIRST_UNSEEN_SEED = 10**9
"""Training draws installations below this number, evaluation from it up."""

_DUTIES = ("variable",) * 9 + ("robot",) * 6 + ("conveyor",) * 3 + ("pump",) * 2
_RATES_HZ = (10, 20, 50, 200, 1000, 1000, 2000, 2000, 2000, 2000, 4000, 4000, 5000, 10_000, 20_000)


@dataclass(frozen=True, slots=True)
class Installation:
    seed: int
    duty_name: str
    scenario: Scenario
    """Healthy and warm."""
    facts: MotorFacts

    def simulate(self, run: int, **changes: object) -> Simulation:
        """Another stretch of this installation's life, with its own moves and noise."""
        return Simulation(replace(self.scenario, seed=1000 * self.seed + run, **changes))  # type: ignore[arg-type]

    def at_temperatures(self, winding_c: float, magnet_c: float, **conditions: float) -> Conditions:
        return replace(
            self.scenario.conditions, winding_c=winding_c, magnet_c=magnet_c, **conditions
        )


def draw_installation(seed: int) -> Installation:
    rng = Random(f"installation {seed}")
    drive = random_drive(seed)
    duty_name = rng.choice(_DUTIES)
    telemetry = _telemetry(rng)
    # Without an angle, dq values show a short only if the electrical speed is known.
    states_poles = telemetry.frame == "dq" and not telemetry.theta
    facts = MotorFacts(drive.motor.pole_pairs if states_poles else None, warm=True)
    scenario = Scenario(drive, _vary(DUTIES[duty_name], rng), telemetry, seed=1000 * seed)
    return Installation(seed, duty_name, scenario, facts)


def _vary(duty: Duty, rng: Random) -> Duty:
    pace = rng.uniform(0.8, 1.4)
    duty = replace(
        duty,
        ramp_s=(duty.ramp_s[0] * pace, duty.ramp_s[1] * pace),
        hold_s=(duty.hold_s[0] * pace, duty.hold_s[1] * pace),
        roughness=duty.roughness * math.exp(rng.uniform(-1, 1)),
    )
    steady = duty.speed[0] == duty.speed[1]
    return replace(duty, stop_every_s=rng.uniform(100, 600)) if steady else duty


def _telemetry(rng: Random) -> Telemetry:
    rate_hz = rng.choice(_RATES_HZ)
    slow = rate_hz < 1000
    frame = rng.choice(("dq", "dq", "dq", "abc") if slow else ("dq", "alpha_beta", "abc"))
    return Telemetry(
        rate_hz=rate_hz,
        frame=frame,  # type: ignore[arg-type]
        averaged=slow and frame == "dq" and rng.random() < 0.6,
        i_c=rng.random() < 0.6,
        line_voltages=rng.random() < 0.3,
        voltage=rng.choice(("commanded", "commanded", "measured")),
        theta=rng.random() < (0.3 if slow and frame == "dq" else 0.65),
        angle_offset_rad=rng.uniform(-math.pi, math.pi) if rng.random() < 0.3 else 0.0,
        temperature=rng.random() < 0.25,
        speed=rng.choice(("speed", "speed", "rpm", "erpm")),
    )
