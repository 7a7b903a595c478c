"""Whether a mark in the signals lasts, or is a passing disturbance."""

from typing import Generic, TypeVar

MarkT = TypeVar("MarkT")

_SAME_SPEED, _OTHER_SPEED = 0.002, 0.03
_BEYOND_FOLDING = 5.0


class Hold(Generic[MarkT]):
    """Keeps a mark that shows only at some speeds or loads, so that it can raise an alarm."""

    def __init__(self, looks: int = 4) -> None:
        self._looks, self._left = looks, 0
        self.mark: MarkT | None = None
        self.hits = 0

    def follow(self, mark: MarkT | None) -> MarkT | None:
        """Take what one look found, and return the mark that stands."""
        if mark:
            self.hits = self.hits + 1 if self._left else 1
            self.mark, self._left = mark, self._looks
            return mark
        self._left = max(self._left - 1, 0)
        # Once or twice may be a passing disturbance; three times close together is not.
        return self.mark if self._left and self.hits > 2 else None


class Tone:
    """Sampling can fold a harmonic onto any frequency, but only at one speed.

    So a tone is real if it comes while the speed holds, or is still there at another speed.
    Speeds are per unit.
    """

    def __init__(self, limit: float) -> None:
        self._limit = limit
        self._calm_speed = 1.0
        self._speeds: list[float] = []

    def is_real(self, size: float, speed: float) -> bool:
        if size < self._limit / 2:
            self._calm_speed, self._speeds = speed, []
        if size < self._limit:
            return False
        # The first sighting may include the ramp up to the tone's speed, so the second counts.
        self._speeds = [*self._speeds, speed][:2]
        return (
            size > _BEYOND_FOLDING * self._limit
            or abs(speed - self._calm_speed) < _SAME_SPEED
            or abs(speed - self._speeds[-1]) > _OTHER_SPEED
        )
