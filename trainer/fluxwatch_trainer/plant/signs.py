"""What a fault moves. An image is drawn from four fitted quantities, and shows nothing else."""

from dataclasses import dataclass

import numpy as np

from fluxwatch.api import MOTOR_FAULTS, FloatArray
from fluxwatch_plugins.extractors.gfrf.image import Findings
from fluxwatch_trainer.plant.windows import Flags, PlantWindows

QUANTITIES = ("resistance", "friction", "flux", "short")
"""As `Findings` names them. Each is measured wherever its fault in `MOTOR_FAULTS` is assessed."""
VALUES = np.array([Findings._fields.index(name) for name in QUANTITIES])
ERRORS = np.array([Findings._fields.index(f"{name}_error") for name in QUANTITIES])
ELECTRICAL = np.isin(QUANTITIES, ("resistance", "flux"))

_WANDER = np.array([0.03, 0.05, 0.005, 0.001])
"""The least by which each quantity differs between two healthy days."""
_MOVED_SPREADS = 2.0
_MEASURED_SHARE = 0.2
_DEVIATIONS_PER_MEDIAN = 1.48


@dataclass(frozen=True, slots=True)
class Signs:
    """Of one fault. Arrays run over `QUANTITIES`."""

    label: str
    column: int
    healthy: FloatArray
    shift: FloatArray
    """From `healthy` to the fault's median; zero for a quantity that it leaves alone."""

    @classmethod
    def of(cls, label: str, column: int, windows: PlantWindows) -> "Signs":
        healthy, shift = np.array(Findings())[VALUES], np.zeros(len(QUANTITIES))
        built_in = column < len(MOTOR_FAULTS)
        faulty = windows.present[:, column] & (built_in | ~windows.fast)
        for quantity in [column] if built_in else range(len(QUANTITIES)):
            measured = windows.assessed[:, quantity] & (built_in | ~windows.fast)
            values = windows.findings[:, VALUES[quantity]]
            usual, seen = values[measured & windows.healthy], values[measured & faulty]
            if (
                len(usual)
                and len(seen)
                and (built_in or len(seen) >= _MEASURED_SHARE * faulty.sum())
            ):
                healthy[quantity] = np.median(usual)
                spread = _DEVIATIONS_PER_MEDIAN * np.median(np.abs(usual - healthy[quantity]))
                change = np.median(seen) - healthy[quantity]
                if abs(change) > _MOVED_SPREADS * max(spread, _WANDER[quantity]):
                    shift[quantity] = change
        return cls(label, column, healthy, shift)

    @property
    def new(self) -> bool:
        return self.column >= len(MOTOR_FAULTS)

    @property
    def moved(self) -> Flags:
        return np.asarray(self.shift != 0)

    @property
    def needs(self) -> list[str]:
        """The built-in faults that a window must assess to show this one."""
        return [fault for fault, moved in zip(MOTOR_FAULTS, self.moved, strict=True) if moved]

    def visible_in(self, windows: PlantWindows) -> Flags:
        if not self.new:
            return windows.assessed[:, self.column]
        return np.asarray(windows.assessed[:, self.moved].all(axis=1) & ~windows.fast)

    def shown_by(self, windows: PlantWindows) -> Flags:
        return windows.present[:, self.column] & self.visible_in(windows)

    def resembled_by(self, findings: FloatArray) -> Flags:
        """Whether every quantity that the fault moves has come at least half its way."""
        progress = (findings[:, VALUES] - self.healthy)[:, self.moved] / self.shift[self.moved]
        return np.asarray((progress >= 0.5).all(axis=1))

    def describe(self) -> str:
        changes = zip(QUANTITIES, self.shift.tolist(), strict=True)
        return ", ".join(f"{name} {change:+.1%}" for name, change in changes if change)
