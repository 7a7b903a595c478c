"""Merges what the lanes say into one judgement per fault."""

from collections.abc import Mapping
from dataclasses import dataclass

from fluxwatch.lane import ANOMALY, SENSOR_FAULT, Evidence, Window

_SHELF_LIFE_S = 5.0
_SHELF_LIFE_HOPS = 3
LIKELY = 0.5


@dataclass(slots=True)
class Opinion:
    """What the newest window of one kind, in one lane, says about one fault."""

    score: float | None
    reason: str
    """Why there is no score."""
    evidence: Evidence | None
    model: str
    stale_at: float


class Opinions:
    def __init__(self) -> None:
        self._by_fault: dict[str, dict[str, Opinion]] = {}

    def add(
        self, speaker: str, window: Window, scores: Mapping[str, float], model: str
    ) -> dict[str, Opinion]:
        """Record a window, and return its opinions on the faults that it assessed."""
        stale_at = window.time + max(_SHELF_LIFE_S, _SHELF_LIFE_HOPS * window.hop_s)
        said: dict[str, float | str] = {
            fault: score
            for fault, score in scores.items()
            if window.faults is None or fault in window.faults
        }
        if (
            said
            and max(
                self._score(SENSOR_FAULT, window.time, speaker), window.checks.get(SENSOR_FAULT, 0)
            )
            >= LIKELY
        ):
            said = dict.fromkeys(said, "a sensor looks faulty")
        said |= window.checks
        said |= window.not_assessed
        assessed = {}
        # The anomaly comes last, since it only counts when no other fault explains the change.
        for fault in sorted(said, key=ANOMALY.__eq__):
            score, evidence = said[fault], window.evidence.get(fault)
            if fault == ANOMALY and self._explained(window.time):
                score, evidence = 0.0, None
            if isinstance(score, str):
                opinion = Opinion(None, score, evidence, model, stale_at)
            else:
                assessed[fault] = opinion = Opinion(score, "", evidence, model, stale_at)
            self._by_fault.setdefault(fault, {})[speaker] = opinion
        return assessed

    def merged(self, now: float) -> dict[str, Opinion]:
        """The gravest fresh opinion on each fault."""
        stale = Opinion(None, "no usable data", None, "", now)
        return {
            fault: max(
                (opinion for opinion in opinions.values() if opinion.stale_at >= now),
                key=_weight,
                default=stale,
            )
            for fault, opinions in self._by_fault.items()
        }

    def _score(self, fault: str, now: float, other_than: str = "") -> float:
        opinions = self._by_fault.get(fault, {})
        fresh = (
            o for speaker, o in opinions.items() if o.stale_at >= now and speaker != other_than
        )
        return max((opinion.score or 0.0 for opinion in fresh), default=0.0)

    def _explained(self, now: float) -> bool:
        return any(
            self._score(fault, now) >= LIKELY for fault in self._by_fault if fault != ANOMALY
        )


def _weight(opinion: Opinion) -> tuple[float, bool, float]:
    """A likely fault first; among unlikely ones, an opinion with evidence to show."""
    score = -1.0 if opinion.score is None else opinion.score
    return -1.0 if score < 0 else float(score >= LIKELY), opinion.evidence is not None, score
