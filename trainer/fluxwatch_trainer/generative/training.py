"""Trains a VAE-WGAN, or one of the simpler models that it is made of."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from fluxwatch_trainer.generative.device import best_device, mixed_precision
from fluxwatch_trainer.generative.networks import Critic, GenerativeModel

_PENALTY_WEIGHT = 10.0
_SETTLING_SHARE = 0.2
"""Over this last share of training the learning rate falls to zero, since RMSProp never rests."""
_PIXEL_SPREAD = 0.4
"""The decoder's assumed error, in a scaled image; it weighs the pixels against the prior."""


@dataclass(frozen=True, slots=True)
class Recipe:
    """The defaults are the paper's, where it gives a figure."""

    encodes: bool = True
    """False leaves a plain GAN, whose encoder stays untrained."""
    adversary: Literal["wasserstein", "gan", "none"] = "wasserstein"
    iterations: int = 5000
    batch: int = 100
    learning_rate: float = 3e-4
    width: float = 1.0
    latent: int = 16


def train_generator(
    images: Tensor,
    labels: Tensor,
    recipe: Recipe,
    after_iteration: Callable[[int, GenerativeModel], None] | None = None,
) -> GenerativeModel:
    """Fit `images[image, channel, row, column]`, whose `labels` count from 0.

    Every class is drawn equally often, however scarce it is. `after_iteration` gets the number of
    iterations done. The model comes back on the CPU, ready to sample. `torch.manual_seed` makes
    a run repeatable.
    """
    device, classes = best_device(), int(labels.max()) + 1
    model = GenerativeModel(images, classes, recipe.latent, recipe.width)
    critic = Critic(tuple(images.shape[1:]), classes, recipe.width)
    scaled = model.scale(images).to(device, memory_format=torch.channels_last)
    labels = labels.to(device)
    for network in (model, critic):
        network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    model_steps, critic_steps = (
        torch.optim.RMSprop(network.parameters(), recipe.learning_rate, alpha=0.9, foreach=True)
        for network in (model, critic)
    )
    chances = 1 / labels.bincount()[labels]
    for iteration in range(1, recipe.iterations + 1):
        remaining = 1 - (iteration - 1) / recipe.iterations
        model_steps.param_groups[0]["lr"] = recipe.learning_rate * min(
            1, remaining / _SETTLING_SHARE
        )
        rows = chances.multinomial(recipe.batch, replacement=True)
        real, wanted = scaled[rows], labels[rows]
        model.train()
        with mixed_precision(device):
            made, loss = _generate(model, real, wanted, recipe.encodes)
        if recipe.adversary != "none":
            wasserstein = recipe.adversary == "wasserstein"
            with mixed_precision(device):
                critic_loss = _critic_loss(critic, real, made.detach(), wanted, wasserstein)
            _descend(critic_steps, critic_loss)
            with mixed_precision(device):
                loss = loss + _fooling_loss(critic, real, made, wanted, recipe)
        _descend(model_steps, loss)
        if after_iteration:
            after_iteration(iteration, model)
    model.cpu().eval()
    if recipe.encodes:
        model.fit_codes(images, labels.cpu())
    return model


def _descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    torch.autograd.backward(loss, inputs=optimizer.param_groups[0]["params"])
    optimizer.step()


def _generate(
    model: GenerativeModel, real: Tensor, labels: Tensor, encodes: bool
) -> tuple[Tensor, Tensor]:
    """A batch of made images and the VAE's loss. With an encoder, its first half are rebuilt."""
    codes = model.draw_codes(labels)
    if not encodes:
        return model.decoder(codes, labels).float(), codes.new_zeros(())
    half = len(real) // 2
    means, log_variances = model.encoder(real).float().chunk(2, 1)
    offsets = means - model.prior_means[labels]
    divergence = (offsets.square() + log_variances.exp() - log_variances - 1).sum(1).mean() / 2
    encoded = means + (log_variances / 2).exp() * torch.randn_like(means)
    made = model.decoder(torch.cat([encoded[:half], codes[half:]]), labels).float()
    error = ((made[:half] - real[:half]) / _PIXEL_SPREAD).square().flatten(1).sum(1).mean() / 2
    return made, divergence + error


def _critic_loss(
    critic: Critic, real: Tensor, made: Tensor, labels: Tensor, wasserstein: bool
) -> Tensor:
    of_real, of_made = critic(torch.cat([real, made]), labels.repeat(2)).chunk(2)
    if not wasserstein:
        return (nn.functional.softplus(-of_real) + nn.functional.softplus(of_made)).mean()
    # The gradient penalty keeps the critic 1-Lipschitz, as the Wasserstein distance demands.
    share = torch.rand(len(real), 1, 1, 1, device=real.device)
    between = torch.lerp(real, made, share).requires_grad_()
    (slope,) = torch.autograd.grad(critic(between, labels).sum(), between, create_graph=True)
    penalty = (slope.flatten(1).norm(dim=1) - 1).square().mean()
    loss: Tensor = (of_made - of_real).mean() + _PENALTY_WEIGHT * penalty
    return loss


def _fooling_loss(
    critic: Critic, real: Tensor, made: Tensor, labels: Tensor, recipe: Recipe
) -> Tensor:
    """What the critic holds against `made`, with the rebuilt images' error in its features."""
    features = critic.features(made)
    scores = critic.score(features, labels)
    loss = (
        -scores if recipe.adversary == "wasserstein" else nn.functional.softplus(-scores)
    ).mean()
    if not recipe.encodes:
        return loss
    half = len(real) // 2
    with torch.no_grad():
        originals = critic.features(real[:half]).float()
    error: Tensor = (features[:half].float() - originals).square().sum(1).mean() / 2
    return loss + error
