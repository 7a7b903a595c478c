"""Winding, magnets and bearing, each with one time constant."""

from dataclasses import dataclass

from fluxwatch_sim.records import compiled
from fluxwatch_sim.schedule import Knobs

_IRON_SHARE = 0.2  # of the losses at rated current and top speed
_BURNT_C = 300.0


@dataclass(frozen=True, slots=True)
class Thermal:
    rated_rise_k: float = 100.0
    """Of the winding over the ambient, at rated current and top speed."""
    winding_time_s: float = 600.0
    magnet_share: float = 0.8
    """The magnets' settled rise, as a fraction of the winding's."""
    magnet_time_s: float = 600.0
    bearing_time_s: float = 400.0


class ThermalState:
    """Temperatures as the losses alone make them; `Knobs` has those that apply."""

    winding_c: float
    magnet_c: float
    bearing_warmth: float
    """From 0, cold, to 1."""
    overheating_k: float
    """The rise that would double the resistance at the working temperature."""


@compiled
def losses(current_squared: float, speed_squared: float) -> float:
    """As a fraction of rated, from fractions of rated current and of top speed."""
    return (1 - _IRON_SHARE) * current_squared + _IRON_SHARE * speed_squared


@compiled
def _approach(value: float, target: float, seconds: float, time_constant_s: float) -> float:
    return value + (target - value) * seconds / (time_constant_s + seconds)


@compiled
def heat(
    thermal: Thermal, state: ThermalState, knobs: Knobs, loss: float, running: bool, seconds: float
) -> None:
    """Let `seconds` pass, and add the heat of an overheating fault to the knobs."""
    settled_c = min(knobs.ambient_c + thermal.rated_rise_k * loss, _BURNT_C)
    state.winding_c = _approach(state.winding_c, settled_c, seconds, thermal.winding_time_s)
    rise_k = knobs.winding_c - knobs.ambient_c + knobs.magnet_heat_lagged * state.overheating_k
    settled_c = knobs.ambient_c + thermal.magnet_share * rise_k
    state.magnet_c = _approach(state.magnet_c, settled_c, seconds, thermal.magnet_time_s)
    warmth = 1.0 if running else 0.0
    state.bearing_warmth = _approach(state.bearing_warmth, warmth, seconds, thermal.bearing_time_s)
    knobs.winding_c += knobs.overheating * state.overheating_k
    knobs.magnet_c += knobs.magnet_heat_prompt * state.overheating_k
