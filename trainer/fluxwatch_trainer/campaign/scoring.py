"""Window by window: the CNN against tuned thresholds, what each channel adds, and calibration."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from fluxwatch.api import MOTOR_FAULTS, Classifier, FloatArray
from fluxwatch.diagnosis.alarms import RAISE_SCORE
from fluxwatch_plugins.extractors.gfrf import image
from fluxwatch_trainer.dataset import Windows

_DEVIATIONS = np.arange(0, 6.1, 0.25)
_CALIBRATION_EDGES = np.array([0, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 1.0001])

Flags = NDArray[np.bool_]


@dataclass(frozen=True, slots=True)
class Rates:
    caught: float
    """The share of windows with a plain fault that are flagged."""
    false: float
    """The share of normal windows that are flagged."""


class Scoring:
    """Thresholds are tuned on half of the motors; everything is scored on the other half."""

    def __init__(self, windows: Windows, classifier: Classifier) -> None:
        slow = windows.where(~windows.fast)
        self._tuning, self._test = (slow.where(slow.motor % 2 == half) for half in (0, 1))
        self._classifier = classifier
        self._images = image.draw(self._test.findings)
        self._scores = self._score(self._images)

    def _score(self, images: NDArray[np.float32]) -> NDArray[np.float32]:
        columns = [self._classifier.labels.index(fault) for fault in MOTOR_FAULTS]
        return self._classifier.classify(images)[:, columns]

    def network(self) -> list[Rates]:
        return _rates(self._test, self._scores >= RAISE_SCORE)

    def thresholds(self) -> list[Rates]:
        """Flag where estimate - k x error passes a line, for the best k and line.

        Best is the most faults caught, with no more false flags than the CNN makes on those motors.
        """
        tuning = self._tuning
        allowed = _rates(tuning, self._score(image.draw(tuning.findings)) >= RAISE_SCORE)
        (values, errors), (test_values, test_errors) = _estimates(tuning), _estimates(self._test)
        flags = np.zeros(test_values.shape, bool)
        for column, rates in enumerate(allowed):
            normal, plain = (
                (kind & tuning.assessed)[:, column] for kind in (tuning.normal, tuning.plain)
            )
            if not normal.any() or not plain.any():
                continue
            margins = values[:, column] - _DEVIATIONS[:, None] * errors[:, column]
            lines = np.quantile(margins[:, normal], 1 - rates.false, axis=1, method="higher")
            best = int((margins[:, plain] > lines[:, None]).mean(axis=1).argmax())
            flags[:, column] = (
                test_values[:, column] - _DEVIATIONS[best] * test_errors[:, column] > lines[best]
            )
        return _rates(self._test, flags)

    def without_each_channel(self) -> dict[str, list[Rates]]:
        """The CNN with one channel replaced by its median over all windows."""
        results = {}
        for channel, name in enumerate(image.CHANNELS):
            images = self._images.copy()
            images[:, channel] = np.median(images[:, channel], axis=0)
            results[name] = _rates(self._test, self._score(images) >= RAISE_SCORE)
        return results

    def calibration(self) -> list[tuple[str, int, float, float]]:
        """Per band of scores: the windows in it, their mean score, and the share truly faulty."""
        scores, faulty = self._scores[self._test.assessed], self._test.faulty[self._test.assessed]
        band = np.digitize(scores, _CALIBRATION_EDGES) - 1
        return [
            (
                f"{low:g} to {min(high, 1):g}",
                int(inside.sum()),
                float(scores[inside].mean()),
                float(faulty[inside].mean()),
            )
            for index, (low, high) in enumerate(pairwise(_CALIBRATION_EDGES))
            if (inside := band == index).any()
        ]


def _estimates(windows: Windows) -> tuple[FloatArray, FloatArray]:
    found = image.Findings(*windows.findings.T)
    values = (
        found.resistance / found.warm_up,
        found.friction,
        found.hot_flux - found.flux,
        found.short,
    )
    errors = (found.resistance_error, found.friction_error, found.flux_error, found.short_error)
    return np.array(values).T, np.array(errors).T


def _rates(windows: Windows, flags: Flags) -> list[Rates]:
    def share(among: Flags) -> list[float]:
        among = among & windows.assessed
        return list(((flags & among).sum(axis=0) / np.maximum(among.sum(axis=0), 1)).tolist())

    return [Rates(*pair) for pair in zip(share(windows.plain), share(windows.normal), strict=True)]
