"""Pairs extractors with classifiers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from fluxwatch.diagnosis.settings import LaneSettings
from fluxwatch.errors import InputError
from fluxwatch.hooks import Context
from fluxwatch.lane import Classifier, Contract, Extractor, Window
from fluxwatch.registry import Registry


@dataclass(frozen=True, slots=True)
class Lane:
    name: str
    """The key of this lane's part of a baseline."""
    extractor: Extractor
    classifier: Classifier

    def __post_init__(self) -> None:
        made, taken = self.extractor.contract, self.classifier.contract
        if made != taken:
            raise InputError(
                f"the model {self.classifier.model} takes {_describe(taken)}, but the extractor "
                f"{self.name} makes {_describe(made)}; use a model trained for this extractor"
            )

    def with_blind_spots(self, window: Window) -> Window:
        """The window, also not assessing the classifier's own labels that it cannot show."""
        if window.faults is not None or not self.classifier.needs:
            return window
        blind = {
            label: window.not_assessed[fault]
            for label, faults in self.classifier.needs.items()
            for fault in faults
            if fault in window.not_assessed
        }
        return replace(window, not_assessed={**window.not_assessed, **blind})

    def score(self, windows: Sequence[Window]) -> list[dict[str, float]]:
        """The classifier's scores for each window; none for a window without features."""
        features = [window.features for window in windows if window.features is not None]
        if not features:
            return [{} for _ in windows]
        scores = np.asarray(self.classifier.classify(np.array(features)))
        labels = self.classifier.labels
        if (
            scores.shape != (len(features), len(labels))
            or not 0 <= scores.min() <= scores.max() <= 1
        ):
            raise ValueError(f"the classifier {self.classifier.model} gave no valid scores")
        rows = iter(scores.tolist())
        return [
            {} if window.features is None else dict(zip(labels, next(rows), strict=True))
            for window in windows
        ]


@dataclass(slots=True)
class Batch:
    """One motor's new windows of one lane, on their way through its classifier."""

    lane: Lane
    windows: Sequence[Window]
    scores: list[dict[str, float]] | None = None


def score_together(batches: Iterable[Batch]) -> None:
    """Score the batches that have no scores yet, with one call of each classifier."""
    by_lane: dict[str, list[Batch]] = {}
    for batch in batches:
        if batch.scores is None:
            by_lane.setdefault(batch.lane.name, []).append(batch)
    for alike in by_lane.values():
        scores = iter(alike[0].lane.score([window for each in alike for window in each.windows]))
        for batch in alike:
            batch.scores = list(islice(scores, len(batch.windows)))


def build_lanes(registry: Registry, lanes: Sequence[LaneSettings], context: Context) -> list[Lane]:
    """Make the configured lanes, once for all motors."""
    built = []
    kinds = [lane.extractor.get("type") for lane in lanes]
    for index, lane in enumerate(lanes):
        extractor = registry.create("extractor", lane.extractor, context)
        classifier = registry.create("classifier", lane.classifier, context)
        earlier = kinds[:index].count(kinds[index])
        name = f"{kinds[index]}-{earlier + 1}" if earlier else str(kinds[index])
        built.append(Lane(name, extractor, classifier))
    return built


def _describe(contract: Contract) -> str:
    shape = " x ".join(map(str, contract.shape))
    return f"{contract.name} version {contract.version} ({shape})"
