"""A baseline that is the mean of a few positive figures over spans of healthy signal."""

from collections.abc import Callable, Collection, Mapping
from typing import Annotated, Literal

import msgspec

from fluxwatch.api import Block, InputError, LaneBaseline, Learner, Quantity
from fluxwatch_plugins.extractors.spans import Spans


class _Stored(msgspec.Struct, frozen=True):
    format: Literal[1]
    spans: Annotated[int, msgspec.Meta(gt=0)]
    means: dict[str, Annotated[float, msgspec.Meta(gt=0)]]


class MeanLearner(Learner):
    """`measure` gives the figures named in `units` for a span, or why it is of no use."""

    def __init__(
        self,
        extractor: str,
        span_s: float,
        measure: Callable[[Block], Mapping[str, float] | str],
        units: Mapping[str, str],
        extend: LaneBaseline | None,
    ) -> None:
        self._extractor, self._span_s, self._measure, self._units = (
            extractor,
            span_s,
            measure,
            units,
        )
        self._spans = Spans(span_s)
        self._problem = f"no {span_s:g} s of signal came without a gap"
        self._sums = dict.fromkeys(units, 0.0)
        self._new_spans = self._earlier_spans = 0
        if extend:
            earlier = _read(extractor, extend, units)
            self._earlier_spans = earlier.spans
            self._sums = {name: earlier.spans * earlier.means[name] for name in units}

    def feed(self, block: Block) -> None:
        for figures in map(self._measure, self._spans.feed(block)):
            if isinstance(figures, str):
                self._problem = figures
            else:
                self._new_spans += 1
                self._sums = {name: total + figures[name] for name, total in self._sums.items()}

    @property
    def running_s(self) -> float:
        return self._new_spans * self._span_s

    def finish(self) -> LaneBaseline:
        if not self._new_spans:
            raise InputError(
                f"extractor {self._extractor}: nothing to learn from ({self._problem}); "
                "record the motor running as it did for the model"
            )
        spans = self._earlier_spans + self._new_spans
        means = {name: total / spans for name, total in self._sums.items()}
        quantities = {name: Quantity(means[name], unit) for name, unit in self._units.items()}
        return LaneBaseline(msgspec.to_builtins(_Stored(1, spans, means)), quantities)


def learned_means(
    extractor: str, baseline: LaneBaseline, names: Collection[str]
) -> dict[str, float]:
    """What a `MeanLearner` stored, or `InputError`."""
    return _read(extractor, baseline, names).means


def _read(extractor: str, baseline: LaneBaseline, names: Collection[str]) -> _Stored:
    try:
        stored = msgspec.convert(baseline.data, _Stored)
    except msgspec.ValidationError as error:
        problem = str(error)
    else:
        if not (missing := set(names) - stored.means.keys()):
            return stored
        problem = f"no {min(missing)}"
    raise InputError(
        f"extractor {extractor}: the baseline is damaged or from a newer fluxwatch ({problem}); "
        "learn the motor again"
    )
