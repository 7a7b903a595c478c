"""The operating points that a baseline saw."""

import msgspec
import numpy as np
from numpy.typing import NDArray

from fluxwatch.api import ComplexArray, FloatArray


class Envelope(msgspec.Struct, frozen=True):
    """The range that was learned, per unit."""

    speed: float
    current: float
    lowest_i_d: float
    highest_i_d: float
    low_speed: float
    """A tenth of the running was slower."""

    @classmethod
    def of(cls, current: ComplexArray, speed: FloatArray) -> "Envelope":
        low_speed, top_speed = np.quantile(np.abs(speed), (0.1, 0.995)).tolist()
        lowest_i_d, highest_i_d = np.quantile(current.real, (0.005, 0.995)).tolist()
        top_current = float(np.quantile(np.abs(current), 0.995))
        return cls(top_speed, top_current, lowest_i_d, highest_i_d, low_speed)

    def joined(self, other: "Envelope") -> "Envelope":
        return Envelope(
            max(self.speed, other.speed),
            max(self.current, other.current),
            min(self.lowest_i_d, other.lowest_i_d),
            max(self.highest_i_d, other.highest_i_d),
            min(self.low_speed, other.low_speed),
        )

    @property
    def several_speeds(self) -> bool:
        return self.low_speed < 0.78 * self.speed

    @property
    def weakened(self) -> bool:
        return max(-self.lowest_i_d, self.highest_i_d) > 0.5 * self.current

    def holds(
        self, current: ComplexArray, speed: FloatArray, *, extrapolates: bool = True
    ) -> NDArray[np.bool_]:
        """False far outside the range, where the corrections would be guesses."""
        near = (np.abs(speed) < 1.5 * self.speed) & (np.abs(current) < 1.75 * self.current)
        margin = (0.35 if extrapolates else 0.1) * self.current
        return (
            near
            & (current.real > self.lowest_i_d - margin)
            & (current.real < self.highest_i_d + margin)
        )
