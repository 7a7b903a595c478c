"""Keeps live motors that start running together from all being learned in step.

Learning holds megabytes of raw samples in its first seconds, and ends in a fit of a tenth of a
second. A hundred fits in a row would hold up every alert, and fill the backlog until it is dropped.
"""

from fluxwatch.service.spacer import Spacer

_SPACING_S = 0.618
"""Several fits long, and such that the motors' slow windows spread over the second."""
_FULL_COST_RATE_HZ = 125.0
"""Below this rate a minute of signal is quicker to fit, about in proportion."""
_UNSPACED_S = 3.0


class Turns:
    def __init__(self) -> None:
        self._spacer = Spacer(_UNSPACED_S)

    def wait_s(self, now: float, period_s: float | None) -> float:
        """How long a motor that began to run `now` must wait. The first few need not."""
        length_s = _SPACING_S / max(1.0, _FULL_COST_RATE_HZ * (period_s or 0.0))
        return self._spacer.wait_s(now, length_s)
