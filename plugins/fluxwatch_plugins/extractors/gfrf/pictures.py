"""The GFRF on this motor's own frequency axes, for people."""

import math
from dataclasses import replace

import numpy as np

from fluxwatch.api import FloatArray, Image
from fluxwatch_plugins.extractors.gfrf.image import Findings
from fluxwatch_plugins.extractors.gfrf.learned import Learned
from fluxwatch_plugins.extractors.gfrf.response import MotorParameters, second_order

_POINTS = 28


def pictures(learned: Learned, found: Findings) -> list[Image]:
    """|H2| of the baseline and now, per unit and at a load of the top torque, and their ratio."""
    voltages, shaft = learned.electrical.belief.values, learned.mechanical
    top_rad_s = abs(learned.electrical.alignment.scale.speed_rad_s * (learned.turns_per_speed or 1))
    resistance, inductance = (
        max(voltages["resistance"], 1e-3),
        max(abs(voltages["lq"]), 1e-3) / top_rad_s,
    )
    friction, inertia = shaft.reference_friction, max(shaft.inertia, 0.01)
    baseline = MotorParameters(
        resistance, inductance, abs(voltages["flux"]), inertia, friction, 1.0
    )
    now = replace(
        baseline,
        resistance_ohm=resistance * _shown(found.resistance, found.resistance_error, 0.12),
        flux_wb=baseline.flux_wb * _shown(found.flux, found.flux_error, 0.04),
        friction_nm_s=friction
        * _shown(found.friction, found.friction_error / max(found.friction, 1), 0.5),
    )
    corners = (2 * friction / inertia, resistance / inductance)
    hertz = np.geomspace(min(corners) / 10, max(corners) * 10, _POINTS) / math.tau
    s = 1j * math.tau * hertz

    def decibels(motor: MotorParameters) -> FloatArray:
        return np.asarray(20 * np.log10(np.abs(second_order(motor, s[:, None], s))))

    planes = {"Baseline": decibels(baseline), "Now": decibels(now)}
    planes["Difference"] = planes["Now"] - planes["Baseline"]
    return [
        Image(f"{name} |H2|", values, "dB", hertz, "f1 (Hz)", hertz, "f2 (Hz)")
        for name, values in planes.items()
    ]


def _shown(ratio: float, error: float, max_error: float) -> float:
    """What the data cannot tell is drawn as the baseline has it."""
    return max(ratio, 0.1) if error < max_error else 1.0
