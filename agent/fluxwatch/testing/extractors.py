"""The contract of an extractor, its learner and its watcher."""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from fluxwatch.errors import InputError
from fluxwatch.lane import Contract, Evidence, Extractor, LaneBaseline, MotorFacts, Watcher, Window
from fluxwatch.signals import Block
from fluxwatch.testing.rules import ContractError, require, require_refusal, stored, trial
from fluxwatch.testing.signals import oddities, recut, same_samples

_TOLERANCE = 1e-3
"""Relative. Sums that are taken in another order differ by far less."""
_CLOCK_TOLERANCE_S = 1e-5


def check_extractor(
    extractor: Extractor, healthy: Block, facts: MotorFacts | None = None
) -> list[Window]:
    """Learn the first two thirds of `healthy`, then watch the rest: as it is, and spoiled.

    `healthy` is one unbroken run of a sound motor. Returns the windows of its last third.
    """
    require(isinstance(extractor, Extractor), "an extractor must subclass Extractor")
    require(isinstance(getattr(extractor, "contract", None), Contract), "it needs a contract")
    facts = facts or MotorFacts(warm=True)
    samples, split = copy.deepcopy(healthy), len(healthy) * 2 // 3
    lesson, rest = samples.part(0, split), replace(samples.part(split), gap=True)

    with trial("learning"):
        baseline = _learn(extractor, facts, [lesson])
    with trial("watching"):
        windows = _watch(extractor, baseline, [rest])
        require(any(window.features is not None for window in windows), "no window has features")
        require(same_samples(healthy, samples), "it changed a block, which other lanes share")
    with trial("learning from other blocks of the same samples"):
        _require_same(windows, _watch(extractor, _learn(extractor, facts, recut([lesson])), [rest]))
    with trial("watching other blocks of the same samples"):
        _require_same(windows, _watch(extractor, baseline, recut([rest])))
    with trial("watching two motors at once"):
        _check_two_motors(extractor, baseline, rest, windows)
    with trial("extending a baseline"):
        _watch(extractor, _learn(extractor, facts, [lesson], copy.deepcopy(baseline)), [rest])
    with trial("learning from nothing"):
        require_refusal(extractor.learner(facts, None).finish)
    if baseline.data:
        with trial("taking a baseline of another kind"):
            require_refusal(lambda: extractor.watcher(LaneBaseline({"unheard of": 1})))

    for name, stretches in oddities(rest):
        with trial(f"watching a signal with {name}"):
            odd_windows = _watch(extractor, baseline, stretches)
            if len(stretches) > 1:
                _require_same(odd_windows, _watch(extractor, baseline, recut(stretches)))
    for name, stretches in oddities(lesson):
        with trial(f"learning a signal with {name}"):
            try:
                odd_baseline = _learn(extractor, facts, stretches)
            except InputError:
                continue
            _watch(extractor, odd_baseline, [rest])
    return windows


def _learn(
    extractor: Extractor,
    facts: MotorFacts,
    blocks: Sequence[Block],
    extend: LaneBaseline | None = None,
) -> LaneBaseline:
    learner = extractor.learner(facts, extend)
    for block in blocks:
        learner.feed(block)
    # A learner may count periods, which it only estimates, instead of reading the clock.
    fed_s = 1.1 * (blocks[-1].t[-1] - blocks[0].t[0]) + 1
    require(0 <= learner.running_s <= fed_s, "running_s must count seconds that were fed")
    return stored(learner.finish(), LaneBaseline, "the baseline")


def _watch(extractor: Extractor, baseline: LaneBaseline, blocks: Sequence[Block]) -> list[Window]:
    """Watch `blocks`, and make sure that a restart could carry on from there."""
    watcher = extractor.watcher(baseline)
    _check_state(watcher)
    windows = [window for block in blocks for window in watcher.feed(block)]
    windows += watcher.flush()
    newest_s: dict[str, float] = {}
    for window in windows:
        _check_window(window, extractor.contract)
        earliest_s = newest_s.get(window.kind, blocks[0].t[0])
        require(
            earliest_s - _CLOCK_TOLERANCE_S <= window.time <= blocks[-1].t[-1] + _CLOCK_TOLERANCE_S,
            "windows of a kind must come in order, each with the time of its last sample",
        )
        newest_s[window.kind] = window.time
    _check_state(watcher)
    with trial("restoring what was saved"):
        restarted = extractor.watcher(baseline)
        restarted.restore(stored(watcher.save(), dict, "what save gives"))
        # The clock may start anywhere after a restart.
        again = replace(blocks[0].part(0, len(blocks[0]) // 4 + 1), gap=True)
        for window in restarted.feed(again):
            _check_window(window, extractor.contract)
    return windows


def _check_window(window: Window, contract: Contract) -> None:
    require(isinstance(window, Window), f"it gave a {type(window).__name__}, not a Window")
    require(0 < window.hop_s < math.inf, "a window's hop_s must be above 0")
    require(0 < window.span_s < math.inf, "a window's span_s must be above 0")
    if (features := window.features) is not None:
        require(
            features.dtype == np.float32 and features.shape == contract.shape,
            f"features must be float32 of shape {contract.shape}, "
            f"not {features.dtype} of shape {features.shape}",
        )
        require(np.isfinite(features).all(), "features must be finite, or None with a reason")
    require(all(0 <= score <= 1 for score in window.checks.values()), "checks go from 0 to 1")
    require(all(window.not_assessed.values()), "a fault that is not assessed needs a reason")
    require(
        all(isinstance(count, int) and count >= 0 for count in window.leaning_windows.values()),
        "leaning_windows must be counts, of type int",
    )
    numbers = dict(window.estimates)
    for fault, evidence in window.evidence.items():
        stored(evidence, Evidence, f"the evidence of {fault}")
        numbers[f"the severity of {fault}"] = evidence.severity
    for name, value in numbers.items():
        require(value is None or math.isfinite(value), f"{name} must be finite, or None")


def _check_state(watcher: Watcher) -> None:
    stored(watcher.save(), dict, "what save gives")
    stored(watcher.notes(), list[str], "the notes")
    for image in watcher.images():
        require(
            image.values.shape == (len(image.y), len(image.x)),
            f"the image {image.title!r} must have a row for each y and a column for each x",
        )


def _check_two_motors(
    extractor: Extractor, baseline: LaneBaseline, block: Block, alone: Sequence[Window]
) -> None:
    watcher, neighbour = extractor.watcher(baseline), extractor.watcher(baseline)
    windows: list[Window] = []
    step = len(block) // 7 + 1
    for start in range(0, len(block), step):
        part = block.part(start, start + step)
        halved = {name: values / 2 for name, values in part.channels.items()}
        neighbour.feed(replace(part, motor="neighbour", channels=halved))
        windows += watcher.feed(part)
    _require_same(alone, [*windows, *watcher.flush()])


def _require_same(expected: Sequence[Window], got: Sequence[Window]) -> None:
    for one, other in zip_longest(expected, got):
        if one is None or other is None:
            raise ContractError(f"it gave {len(got)} windows instead of {len(expected)}")
        differences = {
            "kind": one.kind != other.kind,
            "time": abs(one.time - other.time) > _CLOCK_TOLERANCE_S,
            "hop_s": not _close(one.hop_s, other.hop_s),
            "features": not _close(one.features, other.features),
            "not_assessed": one.not_assessed.keys() != other.not_assessed.keys(),
            "leaning_windows": one.leaning_windows != other.leaning_windows,
            "checks": one.checks.keys() != other.checks.keys()
            or not all(_close(score, other.checks[fault]) for fault, score in one.checks.items()),
        }
        differing = ", ".join(name for name, differs in differences.items() if differs)
        require(not differing, f"the {one.kind} window at {one.time:.3f} s differs in {differing}")


def _close(one: np.ndarray | float | None, other: np.ndarray | float | None) -> bool:
    if one is None or other is None:
        return one is other
    return bool(np.abs(one - other).max() <= _TOLERANCE * np.abs(one).max())
