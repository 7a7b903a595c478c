"""The one loop that trains the studies' classifiers, and how they are scored."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from torch import Tensor, nn
from torch.optim.lr_scheduler import LRScheduler, OneCycleLR

from fluxwatch_trainer.generative.device import best_device, mixed_precision
from fluxwatch_trainer.studies.stages import Arrays

_WEIGHT = "weight:"


@dataclass(frozen=True, slots=True)
class Examples:
    inputs: Tensor
    labels: Tensor

    @classmethod
    def of(cls, inputs: NDArray[Any], labels: NDArray[Any]) -> "Examples":
        return cls(torch.as_tensor(inputs).float(), torch.as_tensor(labels).long())

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: slice | Tensor) -> "Examples":
        return Examples(self.inputs[rows], self.labels[rows])

    def __add__(self, other: "Examples") -> "Examples":
        inputs = torch.cat([self.inputs, other.inputs])
        return Examples(inputs, torch.cat([self.labels, other.labels]))

    def split(self) -> tuple["Examples", "Examples"]:
        """The first 80% and the rest; the examples must be independent and their classes mixed."""
        cut = len(self) * 4 // 5
        return self[:cut], self[cut:]

    def through(self, network: nn.Module) -> "Examples":
        return Examples(outputs(network, self.inputs), self.labels)


@torch.no_grad()
def outputs(network: nn.Module, inputs: Tensor) -> Tensor:
    """In float32 on the CPU, as an exported model runs."""
    network.eval()
    return torch.cat([network(batch) for batch in torch.split(inputs, 250)])


def descend(
    network: nn.Module,
    train: Examples,
    loss: Callable[[Tensor, Tensor], Tensor],
    schedule: LRScheduler,
    steps: int,
    batch: int,
) -> None:
    """Take `steps` steps of the schedule's optimizer. The network ends up on the CPU."""
    device = best_device()
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    inputs, labels = train.inputs.to(device), train.labels.to(device)
    for rows in torch.randint(len(train), (steps, batch), device=device):
        with mixed_precision(device):
            predicted = network(inputs[rows])
        schedule.optimizer.zero_grad()
        torch.autograd.backward(loss(predicted.float(), labels[rows]))
        schedule.optimizer.step()
        schedule.step()
    network.cpu().eval()


def train_classifier(
    network: nn.Module,
    train: Examples,
    steps: int,
    learning_rate: float = 3e-3,
    loss: Callable[[Tensor, Tensor], Tensor] = nn.functional.cross_entropy,
) -> None:
    """AdamW on a one-cycle schedule, in batches of 128."""
    optimizer = torch.optim.AdamW(network.parameters(), fused=True)
    schedule = OneCycleLR(optimizer, learning_rate, total_steps=steps)
    descend(network, train, loss, schedule, steps, batch=128)


def tuned_svm(features: NDArray[Any], labels: NDArray[Any]) -> Any:
    """A fitted search over RBF SVMs on standardised features, by three-fold cross-validation."""
    grid = {"svc__C": [1, 1e2, 1e4], "svc__gamma": np.array([0.1, 1, 10]) / features.shape[1]}
    svm = make_pipeline(StandardScaler(), SVC(class_weight="balanced"))
    return GridSearchCV(svm, grid, scoring="balanced_accuracy", cv=3).fit(features, labels)


def confusion(network: nn.Module, test: Examples) -> NDArray[np.int64]:
    """Counts, `[true class, predicted class]`."""
    return np.asarray(confusion_matrix(test.labels, outputs(network, test.inputs).argmax(1)))


def accuracy(counts: NDArray[np.int64]) -> float:
    """The mean of the classes' recognition rates, from a confusion matrix."""
    return float(np.mean(counts.diagonal() / counts.sum(1)))


def weights(network: nn.Module) -> Arrays:
    """A network's state as arrays that a stage can keep beside its other results."""
    return {_WEIGHT + name: value.cpu().numpy() for name, value in network.state_dict().items()}


def load_weights(network: nn.Module, stored: Arrays) -> None:
    state = {
        name.removeprefix(_WEIGHT): torch.as_tensor(value)
        for name, value in stored.items()
        if name.startswith(_WEIGHT)
    }
    network.load_state_dict(state)
    network.eval()
