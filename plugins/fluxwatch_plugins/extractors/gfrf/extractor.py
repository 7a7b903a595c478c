"""The plugin object. A `GfrfLearner` makes the baseline that a `GfrfWatcher` compares against."""

from fluxwatch.api import Extractor, LaneBaseline, Learner, MotorFacts, Watcher
from fluxwatch_plugins.extractors.gfrf import MAX_TEMPERATURE_C
from fluxwatch_plugins.extractors.gfrf.image import CONTRACT
from fluxwatch_plugins.extractors.gfrf.learned import Learned
from fluxwatch_plugins.extractors.gfrf.learner import GfrfLearner
from fluxwatch_plugins.extractors.gfrf.watcher import GfrfWatcher


class GfrfExtractor(Extractor):
    contract = CONTRACT

    def __init__(self, max_temperature_c: float = MAX_TEMPERATURE_C) -> None:
        self._max_temperature_c = max_temperature_c

    def learner(self, facts: MotorFacts, extend: LaneBaseline | None) -> Learner:
        return GfrfLearner(facts, Learned.of(extend) if extend else None)

    def watcher(self, baseline: LaneBaseline) -> Watcher:
        return GfrfWatcher(Learned.of(baseline), self._max_temperature_c)
