"""The paper's Table 5 and Figures 8 to 11: PCA, KPCA and t-SNE, each before an SVM."""

from collections.abc import Iterator

import numpy as np
from sklearn.decomposition import PCA, KernelPCA
from sklearn.manifold import TSNE
from sklearn.metrics import confusion_matrix
from sklearn.svm import SVC

from fluxwatch.api import FloatArray
from fluxwatch_trainer.studies.gfrf_cnn.cnn import scalings
from fluxwatch_trainer.studies.stages import Arrays
from fluxwatch_trainer.studies.supervised import Examples, outputs, tuned_svm

SVM_RIVALS = ("PCA", "KPCA", "t-SNE")
_PAPER_GAMMA = 1 / (2 * 4000)
_PAPER_SHARE = 0.9


def svm_rival(rival: str, examples: Examples) -> Arrays:
    """Confusion matrices with the paper's settings and after tuning, and 2-D points of both."""
    train, test = examples.split()
    known = len(train)
    pixels = {
        name: outputs(scaling, examples.inputs).flatten(1).double().numpy()
        for name, scaling in scalings(train.inputs).items()
    }
    candidates = {
        f"{name} images, {settings}": features
        for name, values in pixels.items()
        for settings, features in _features(rival, values, known)
    }
    papers = next(iter(candidates.values()))
    untuned = SVC().fit(papers[:known], train.labels)
    searches = {name: tuned_svm(x[:known], train.labels.numpy()) for name, x in candidates.items()}
    choice = max(searches, key=lambda name: searches[name].best_score_)
    best = candidates[choice]
    return {
        "untuned": confusion_matrix(test.labels, untuned.predict(papers[known:])),
        "confusion": confusion_matrix(test.labels, searches[choice].predict(best[known:])),
        "choice": np.array(choice),
        "points": best[:, :2],
    }


def _features(rival: str, pixels: FloatArray, known: int) -> Iterator[tuple[str, FloatArray]]:
    """Ways to reduce `pixels`, fitted on the first `known` rows; the paper's comes first."""
    if rival == "t-SNE":
        # t-SNE cannot place a new point, so it sees the test images, though not their labels.
        for perplexity in (30, 10):
            embedding = TSNE(perplexity=perplexity, max_iter=500, random_state=0)
            yield f"perplexity {perplexity}", embedding.fit_transform(pixels)
        return
    reducers = {"": PCA(8, random_state=0)}
    if rival == "KPCA":
        reducers = {
            f", gamma {gamma:g}": KernelPCA(8, kernel="rbf", gamma=gamma, random_state=0)
            for gamma in (_PAPER_GAMMA, _PAPER_GAMMA / 10, _PAPER_GAMMA * 10)
        }
    for settings, reducer in reducers.items():
        components = reducer.fit(pixels[:known]).transform(pixels)
        shares = components[:known].var(0).cumsum() / components[:known].var(0).sum()
        papers_count = int(np.searchsorted(shares, _PAPER_SHARE)) + 1
        yield f"90% of the variance{settings}", components[:, :papers_count]
        for count in (3, 8):
            yield f"{count} components{settings}", components[:, :count]
