"""The networks of the paper's Table 4. It cites them without sizes, so the sizes are ours."""

import itertools
from collections.abc import Callable

import numpy as np
import torch
from sklearn.neural_network import BernoulliRBM
from torch import Tensor, nn

from fluxwatch_trainer.studies.gfrf_cnn.cnn import SIDE, TRIAL_IMAGES, scalings
from fluxwatch_trainer.studies.gfrf_cnn.motor import STATES
from fluxwatch_trainer.studies.stages import Arrays
from fluxwatch_trainer.studies.supervised import (
    Examples,
    accuracy,
    confusion,
    outputs,
    train_classifier,
)

_LAYERS = tuple(itertools.pairwise((SIDE**2, 128, 32)))
_LEARNING_RATES = (1e-3, 1e-2)


def stacked_autoencoder(images: Tensor, steps: int) -> nn.Module:
    """Each layer first learns to restore its own input from a copy with a tenth blanked."""
    network = nn.Sequential(nn.Flatten())
    for wide, narrow in _LAYERS:
        inputs = outputs(network, images)
        encoder = nn.Sequential(nn.Linear(wide, narrow), nn.ReLU())
        autoencoder = nn.Sequential(nn.Dropout(0.1), encoder, nn.Linear(narrow, wide))
        train_classifier(autoencoder, Examples(inputs, inputs), steps, loss=nn.functional.mse_loss)
        network.append(encoder)
    return network.append(nn.Linear(narrow, len(STATES)))


def deep_belief_network(images: Tensor, steps: int) -> nn.Module:
    """Each layer starts from a restricted Boltzmann machine, which takes values from 0 to 1."""
    network = nn.Sequential(nn.Flatten(), nn.Sigmoid())
    for wide, narrow in _LAYERS:
        passes = max(1, steps * 128 // len(images))
        machine = BernoulliRBM(
            narrow, learning_rate=0.01, batch_size=128, n_iter=passes, random_state=0
        )
        machine.fit(outputs(network, images).numpy())
        layer = nn.Linear(wide, narrow)
        learned = {"weight": machine.components_, "bias": machine.intercept_hidden_}
        layer.load_state_dict({name: torch.as_tensor(value) for name, value in learned.items()})
        network.extend([layer, nn.Sigmoid()])
    return network.append(nn.Linear(narrow, len(STATES)))


class RowReader(nn.Module):
    """An LSTM that reads an image one row at a time."""

    def __init__(self) -> None:
        super().__init__()
        self.rows = nn.LSTM(SIDE, 32, batch_first=True)
        self.verdict = nn.Linear(32, len(STATES))

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.verdict(self.rows(images[:, 0])[0].mean(1))
        return logits


DEEP_RIVALS: dict[str, Callable[[Tensor, int], nn.Module]] = {
    "SAE": stacked_autoencoder,
    "DBN": deep_belief_network,
    "RNN": lambda _images, _steps: RowReader(),
}


def tune_and_test(rival: str, train: Examples, test: Examples, steps: int) -> Arrays:
    """Pick the input and the learning rate in short trials, then train for as long as our CNN."""
    choices = scalings(train.inputs)

    def trained(examples: Examples, scaling: str, learning_rate: float, length: int) -> nn.Module:
        scaled = examples.through(choices[scaling])
        network = DEEP_RIVALS[rival](scaled.inputs[:4000], max(4, length // 8))
        train_classifier(network, scaled, length, learning_rate)
        return nn.Sequential(choices[scaling], network)

    trial, validation = train[:TRIAL_IMAGES].split()
    scaling, rate = max(
        itertools.product(choices, _LEARNING_RATES),
        key=lambda choice: accuracy(
            confusion(trained(trial, choice[0], choice[1], steps // 4), validation)
        ),
    )
    return {
        "confusion": confusion(trained(train, scaling, rate, steps), test),
        "choice": np.array(f"{scaling} images, learning rate {rate:g}"),
    }
