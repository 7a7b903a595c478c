"""What a monitor has been able to tell since it started, as opposed to right now."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from fluxwatch.diagnosis.opinions import Opinion
from fluxwatch.diagnosis.results import Assessment
from fluxwatch.lane import Window

_MAX_REASONS = 32


class Summary:
    def __init__(self) -> None:
        self.estimates: dict[str, float | None] = {}
        self._latest: dict[str, Opinion] = {}
        self._reasons: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def add(self, window: Window, assessed: Mapping[str, Opinion]) -> None:
        for fault, opinion in assessed.items():
            if opinion.evidence or fault not in self._latest or window.faults is None:
                self._latest[fault] = opinion
        self.estimates |= {
            name: value for name, value in window.estimates.items() if value is not None
        }
        # A window without features, such as one at standstill, says least about why.
        weight = 1 if window.features is None else 1000
        for fault, reason in window.not_assessed.items():
            if len(reasons := self._reasons[fault]) < _MAX_REASONS or reason in reasons:
                reasons[reason] += weight

    @property
    def assessed(self) -> dict[str, Assessment]:
        return {fault: Assessment(o.score or 0.0, o.evidence) for fault, o in self._latest.items()}

    def commonest_reasons(self) -> dict[str, str]:
        return {fault: reasons.most_common(1)[0][0] for fault, reasons in self._reasons.items()}
