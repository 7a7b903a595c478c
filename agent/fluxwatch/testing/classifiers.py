"""The contract of a classifier."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fluxwatch.lane import Classifier, Contract, Window
from fluxwatch.testing.rules import require, trial

_TOLERANCE = 1e-4


def check_classifier(classifier: Classifier, windows: Sequence[Window] = ()) -> None:
    """Score made-up features, and those of `windows`, such as `check_extractor` returns."""
    require(isinstance(classifier, Classifier), "a classifier must subclass Classifier")
    require(isinstance(getattr(classifier, "contract", None), Contract), "it needs a contract")
    require(getattr(classifier, "model", None), "it needs a model name, for alerts")
    labels = getattr(classifier, "labels", ())
    require(
        isinstance(labels, tuple) and 0 < len(labels) == len(set(labels)),
        'labels must be a tuple of different names, such as ("overheating",)',
    )
    shape = classifier.contract.shape
    noise = np.random.default_rng(0).normal(size=(8, *shape))
    batches = {"zeros": noise * 0, "noise": noise, "huge features": noise * 1e6}
    if features := [window.features for window in windows if window.features is not None]:
        batches["the windows"] = np.array(features)
        require(features[0].shape == shape, f"it takes {shape}, not {features[0].shape}")
    for name, batch in batches.items():
        with trial(f"scoring {name}"):
            _check_batch(classifier, batch.astype(np.float32))


def _check_batch(classifier: Classifier, features: NDArray[np.float32]) -> None:
    scores = _scores(classifier, features)
    # The agent scores whichever windows are due, so batches come in any size and order.
    singly = np.concatenate([_scores(classifier, row[None]) for row in features[::-1]])[::-1]
    require(
        np.allclose(scores, singly, rtol=0, atol=_TOLERANCE),
        "a window's scores must not depend on the other windows, or on earlier calls",
    )


def _scores(classifier: Classifier, features: NDArray[np.float32]) -> NDArray[np.float32]:
    scores = np.array(classifier.classify(features.copy()))
    shape = (len(features), len(classifier.labels))
    require(scores.shape == shape, f"scores must have the shape {shape}, not {scores.shape}")
    require(((scores >= 0) & (scores <= 1)).all(), "scores must lie from 0 to 1")
    return scores
