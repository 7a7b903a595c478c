"""The paper's network, its way of training it, and ours."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from fluxwatch_trainer.studies.gfrf_cnn.motor import STATES
from fluxwatch_trainer.studies.supervised import (
    Examples,
    accuracy,
    confusion,
    descend,
    train_classifier,
)

SIDE = 28
TRIAL_IMAGES = 20_000
"""At most this many of the training images go into a trial of settings."""


def paper_cnn(width: float = 1.0) -> nn.Sequential:
    """Section 4.2, giving logits. `width` scales the number of kernels and neurons."""
    c1, c2, c3, f1 = (round(count * width) for count in (36, 66, 240, 86))
    network = nn.Sequential(
        *(nn.Conv2d(1, c1, 5), nn.ReLU(), nn.AvgPool2d(2)),
        *(nn.Conv2d(c1, c2, 5), nn.ReLU(), nn.AvgPool2d(2)),
        nn.ZeroPad2d((0, 1, 0, 1)),  # the map is 4 x 4 here, smaller than the next kernel
        *(nn.Conv2d(c2, c3, 5), nn.ReLU(), nn.Flatten()),
        *(nn.Linear(c3, f1), nn.ReLU(), nn.Linear(f1, len(STATES))),
    )
    for layer in network:
        if isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    return network


class CommonScale(nn.Module):
    """Standardises all images by one mean and one spread, which keeps their gain."""

    mean: Tensor
    spread: Tensor

    def __init__(self, images: Tensor) -> None:
        super().__init__()
        self.register_buffer("mean", images.mean())
        self.register_buffer("spread", images.std())

    def forward(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.spread


class Whitening(nn.Module):
    """Redraws an image so that each main way in which the training images vary weighs the same.

    Flux moves a spectrum hundreds of times further than friction at the edge of its healthy
    range does, and gradient descent hardly finds the small direction beside the large one.
    """

    RANK = 32
    FLOOR = 1e-3
    """A direction whose spread is below this share of the largest is not raised in full."""

    mean: Tensor
    analysis: Tensor
    synthesis: Tensor

    def __init__(self, images: Tensor, *, logarithm: bool) -> None:
        super().__init__()
        self.logarithm = logarithm
        pixels = self._pixels(images[:: max(1, len(images) // 8000)]).double()
        variances, axes = torch.linalg.eigh(pixels.T.cov())
        variances, axes = variances[-self.RANK :].clamp(min=0), axes[:, -self.RANK :]
        gains = (variances + self.FLOOR**2 * variances[-1]).rsqrt()
        gains *= (pixels.shape[1] / (variances * gains**2).sum()).sqrt()  # unit pixel variance
        self.register_buffer("mean", pixels.mean(0).float())
        self.register_buffer("analysis", (axes * gains).float())
        self.register_buffer("synthesis", axes.T.float().contiguous())

    def _pixels(self, images: Tensor) -> Tensor:
        return (images.clamp(min=1e-12).log() if self.logarithm else images).flatten(1)

    def forward(self, images: Tensor) -> Tensor:
        whitened = (self._pixels(images) - self.mean) @ self.analysis @ self.synthesis
        return torch.unflatten(whitened, 1, (1, SIDE, SIDE))


@dataclass(frozen=True, slots=True)
class PaperSchedule:
    """Equations 8 to 10 with the figures of section 4.2, which gives no number of steps."""

    steps: int
    batch: int = 1000
    learning_rate: float = 0.01
    halving_steps: int = 500


def train_as_the_paper(train: Examples, schedule: PaperSchedule) -> nn.Sequential:
    scale, network = CommonScale(train.inputs), paper_cnn()
    optimizer = torch.optim.SGD(network.parameters(), schedule.learning_rate)
    halving = torch.optim.lr_scheduler.StepLR(optimizer, schedule.halving_steps, gamma=0.5)

    def squared_error(logits: Tensor, labels: Tensor) -> Tensor:
        wanted = nn.functional.one_hot(labels, len(STATES))
        return (logits.softmax(1) - wanted).square().sum(1).mean() / 2

    descend(network, train.through(scale), squared_error, halving, schedule.steps, schedule.batch)
    return nn.Sequential(scale, network)


def scalings(images: Tensor, *, logarithm: bool = True) -> dict[str, nn.Module]:
    """The two ways to prepare images like `images`: the paper's and ours."""
    return {"grey": CommonScale(images), "whitened": Whitening(images, logarithm=logarithm)}


def slim_cnn(scaling: nn.Module) -> nn.Sequential:
    """Our recipe's network: the paper's layers at a quarter of their width."""
    return nn.Sequential(scaling, paper_cnn(width=0.25))


def train_best(train: Examples, steps: int, *, logarithm: bool = True) -> tuple[nn.Sequential, str]:
    """Our recipe: the model, and the name of the scaling that did better in a short trial."""
    choices = scalings(train.inputs, logarithm=logarithm)

    def trained(examples: Examples, scaling: str, length: int) -> nn.Sequential:
        model = slim_cnn(choices[scaling])
        train_classifier(model[1], examples.through(model[0]), length)
        return model

    trial, validation = train[:TRIAL_IMAGES].split()
    best = max(
        choices, key=lambda name: accuracy(confusion(trained(trial, name, steps // 4), validation))
    )
    return trained(train, best, steps), best
