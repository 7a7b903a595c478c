"""The paper's Table 1: how closely expanded data follow the original signals."""

import numpy as np
import torch
from numpy.polynomial import legendre
from torch import Tensor, nn

from fluxwatch.api import FloatArray
from fluxwatch_trainer.studies.supervised import Examples

DEGREE = 5


def polynomial_fit(images: Tensor) -> Tensor:
    """Each electrical cycle of each signal, replaced by its least-squares polynomial."""
    basis = legendre.legvander(np.linspace(-1, 1, images.shape[-1]), DEGREE)
    return images @ torch.as_tensor(basis @ np.linalg.pinv(basis)).float()


def nearest(originals: Examples, pool: Examples, scale: nn.Module) -> Tensor:
    """For each original, the closest image of its class in `pool`.

    A GAN's samples belong to no original in particular, so they have to be paired somehow.
    """
    distances = torch.cdist(scale(originals.inputs).flatten(1), scale(pool.inputs).flatten(1))
    distances[originals.labels[:, None] != pool.labels] = torch.inf
    return pool.inputs[distances.argmin(1)]


def correlations(originals: Tensor, expanded: Tensor) -> FloatArray:
    """Pearson's coefficient for each signal, over all the windows laid end to end."""
    pairs = torch.stack([originals, expanded]).movedim(2, 0).flatten(2).double()
    return np.array([float(pair.corrcoef()[0, 1]) for pair in pairs])
