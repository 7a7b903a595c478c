"""What heat explains: the working temperature, and magnets that lag the winding."""

import math

import msgspec
import numpy as np

from fluxwatch.api import Block

OVERHEATING_RATIO = 1.15
"""Midway between the most that normal running adds (10%) and what must be caught (20%)."""
PROVISIONAL_RATIO = 1.5
"""The same line while the baseline may have been cold."""
FLUX_PER_RESISTANCE = 0.4
"""The most flux that NdFeB loses, reversibly, for each unit of resistance that copper gains."""
RESISTANCE_PER_KELVIN = 0.0039
COPPER_ZERO_C = -234.5

_LAGGING_MAGNETS = 0.04
"""Magnets may be 35 K behind a winding that is warming up."""
_MAGNET_HEATING_S, _MAGNET_COOLING_S = 120.0, 2400.0
_GREASE_COOLING_S, _GREASE_WARMING_S = 600.0, 1200.0
_COLD_GREASE_FRICTION = 3.5
_CHILL_WINDOWS = 3
_WARM_RATIO, _STAYED_WARM_RATIO, _COLD_RATIO = 0.98, 0.95, 0.92
_FIRST_LOOKS, _SHARP_FLUX, _COOL_FLUX = 3, 0.004, 1.005
_LEVEL_BUCKET_S, _LEVEL_BUCKETS, _LEVEL_SPREAD = 300.0, 6, 0.02


def winding_temperature(samples: Block) -> float | None:
    """°C, unless the signal is absent or reads as an open or shorted sensor does."""
    readings = samples.channels.get("temperature", np.empty(0))
    readings = readings[:: 1 + len(readings) // 64]
    readings = readings[(readings > -40) & (readings < 300) & (readings != 0)]
    return float(np.median(readings)) if len(readings) else None


class Heat(msgspec.Struct):
    """Ratios are to the baseline as it was learned."""

    provisional: bool
    magnets_lagged: bool
    working_resistance: float = 1.0
    working_flux: float = 1.0
    magnets: float = 1.0
    """The highest resistance ratio whose heat the magnets may still hold."""
    chill: float = 0.0
    """How cold the grease may be, from 0 to 1."""
    unseen_chill: float = 0.0
    """The part of `chill` that only supposes the motor to have rested while there was no data."""
    first_looks: int = _FIRST_LOOKS
    """How many sharp fluxes may still show that the motor rested while it was not watched."""
    recent_chills: list[float] = []
    level: list[tuple[float, float, float]] = []
    """Per five minutes under load: seconds, and their sums of resistance and flux ratios."""

    @property
    def warm_up(self) -> float:
        return PROVISIONAL_RATIO / OVERHEATING_RATIO if self.provisional else 1.0

    @property
    def cold_friction(self) -> float:
        """The friction ratio that cold grease may explain."""
        return 1 + (_COLD_GREASE_FRICTION - 1) * max([self.chill, *self.recent_chills])

    def hot_flux(self, resistance: float) -> float:
        """The lowest flux that heat explains; both ratios are to the working motor."""
        hottest = max(resistance, self.magnets / self.working_resistance, 1.0)
        return 1 - FLUX_PER_RESISTANCE * (hottest - 1) - _LAGGING_MAGNETS * self.magnets_lagged

    def follow(
        self, resistance: float, error: float, seconds: float, *, cool_magnets: bool
    ) -> None:
        """Take a resistance ratio that held for `seconds`."""
        hot, cold = resistance - error, resistance + error
        magnet_s = _MAGNET_HEATING_S if hot > self.magnets else _MAGNET_COOLING_S
        self.magnets += (hot - self.magnets) * -math.expm1(-seconds / magnet_s)
        if resistance - 2 * error > _STAYED_WARM_RATIO * self.working_resistance and error < 0.03:
            self.chill, self.unseen_chill = max(self.chill - self.unseen_chill, 0.0), 0.0
        elif cold < _WARM_RATIO * self.working_resistance:
            self.unseen_chill = 0.0
        # A cold motor's magnets are stronger. Without that sign, a low resistance must be surer.
        self.feel(cold if cool_magnets else cold + error)

    def feel(self, resistance: float) -> None:
        """Take the highest resistance ratio that the signals allow, as a sign of cold grease."""
        chill = (_WARM_RATIO - resistance / self.working_resistance) / (_WARM_RATIO - _COLD_RATIO)
        # One stray estimate counts for a moment; only a run of them is remembered.
        self.recent_chills = [*self.recent_chills[1 - _CHILL_WINDOWS :], min(chill, 1.0)]
        if len(self.recent_chills) == _CHILL_WINDOWS:
            self.chill = max(self.chill, min(self.recent_chills))

    def first_look(self, flux: float, error: float) -> None:
        """Grease cools sooner than a motor, so one that is first seen at all cool may be stiff."""
        if not self.first_looks or error > _SHARP_FLUX:
            return
        self.first_looks -= 1
        if flux - error < _COOL_FLUX * self.working_flux:
            self.first_looks = 0
        else:
            self.recent_chills = [1.0]
            self.chill = self.chill if self.first_looks else 1.0
            self.unseen_chill = 0.0

    def turn(self, seconds: float, *, running: bool) -> None:
        """Grease warms while the shaft turns, and cools while it rests."""
        settled, time_s = (0.0, _GREASE_WARMING_S) if running else (1.0, _GREASE_COOLING_S)
        self.chill += (settled - self.chill) * -math.expm1(-seconds / time_s)

    def miss(self, seconds: float) -> None:
        """Time has passed without data. The first resistance after it tells if the motor cooled."""
        before = self.chill
        self.turn(seconds, running=False)
        self.unseen_chill += self.chill - before
        if seconds > _GREASE_COOLING_S / 2:
            self.first_looks = _FIRST_LOOKS

    def settle(self, resistance: float, flux: float, seconds: float, *, loaded: bool) -> None:
        """Fix the working temperature once the resistance has been level under load long enough."""
        if not self.provisional:
            return
        if not loaded or resistance > PROVISIONAL_RATIO:
            return
        if not self.level or self.level[-1][0] >= _LEVEL_BUCKET_S:
            self.level = [*self.level[1 - _LEVEL_BUCKETS :], (0.0, 0.0, 0.0)]
        so_far, resistances, fluxes = self.level[-1]
        self.level[-1] = (
            so_far + seconds,
            resistances + resistance * seconds,
            fluxes + flux * seconds,
        )
        if len(self.level) < _LEVEL_BUCKETS or self.level[-1][0] < _LEVEL_BUCKET_S:
            return
        means = [total / span for span, total, _ in self.level]
        if max(means) - min(means) < _LEVEL_SPREAD * means[-1]:
            # Flux that heat cannot have taken stays lost, so no demagnetization is absorbed.
            flux_now = self.level[-1][2] / self.level[-1][0]
            self.working_flux = min(max(flux_now, self.hot_flux(means[-1])), 1.0)
            self.working_resistance = max(means[-1], 1.0)
            self.provisional = self.magnets_lagged = False
            self.level = []
