"""Scores several motors' windows in one call of the classifier, whose cost is mostly per call."""

from collections.abc import Sequence
from contextlib import suppress

from fluxwatch.diagnosis.lanes import Batch, score_together
from fluxwatch.service.motor import Motor

_MOST_MOTORS = 4
"""That saves most of the cost per call. Larger batches hold more memory."""


class Together:
    def __init__(self) -> None:
        self._motors: list[Motor] = []
        self._batches: list[Batch] = []

    def add(self, motor: Motor, batches: Sequence[Batch]) -> None:
        """Judge the motor, now or with the next few. An urgent window waits for none."""
        if not batches or any(window.urgent for batch in batches for window in batch.windows):
            motor.judge()
            return
        self._motors.append(motor)
        self._batches += batches
        if len(self._motors) == _MOST_MOTORS:
            self.judge()

    def judge(self) -> None:
        motors, batches, self._motors, self._batches = self._motors, self._batches, [], []
        if len(motors) > 1:
            # If this fails, each motor scores its own windows, so that only those at fault fail.
            with suppress(Exception, SystemExit):
                score_together(batches)
        for motor in motors:
            motor.judge()
