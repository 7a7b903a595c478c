"""The encoder, decoder and critic of the VAE-WGAN paper's section 3.2.

`width` scales the paper's numbers of kernels. Images are `[image, channel, row, column]`.
"""

import itertools
import math

import torch
from torch import Tensor, nn

_SLOPE = 0.2
_CLASS_DISTANCE = 4.0
"""How far from the origin the latent prior of each class is centred, in standard deviations."""


def _map_sizes(shape: tuple[int, ...]) -> list[tuple[int, int]]:
    """The image's size, then its size after each of four convolutions of stride 2."""
    return [(-(-shape[1] // 2**halvings), -(-shape[2] // 2**halvings)) for halvings in range(5)]


def _scaled(kernels: tuple[int, ...], width: float) -> list[int]:
    return [max(4, round(count * width)) for count in kernels]


def _downward(
    shape: tuple[int, ...], kernels: list[int], *, normalised: bool
) -> tuple[nn.Sequential, int]:
    """Four halving convolutions, and the length of their flattened output."""
    layers = nn.Sequential()
    for before, after in itertools.pairwise([shape[0], *kernels]):
        layers.append(nn.Conv2d(before, after, 3, stride=2, padding=1, bias=not normalised))
        if normalised:
            layers.append(nn.BatchNorm2d(after))
        layers.append(nn.LeakyReLU(_SLOPE))
    return layers.append(nn.Flatten()), kernels[-1] * math.prod(_map_sizes(shape)[-1])


class Scale(nn.Module):
    """Maps images into the range of the decoder's tanh, and back."""

    centre: Tensor
    reach: Tensor

    def __init__(self, images: Tensor) -> None:
        super().__init__()
        self.register_buffer("centre", images.mean(0))
        reach = (images - self.centre).abs().amax((0, 2, 3))[:, None, None]
        self.register_buffer("reach", reach.clamp(min=1e-12) * 1.1)

    def forward(self, images: Tensor) -> Tensor:
        return (images - self.centre) / self.reach

    def undo(self, scaled: Tensor) -> Tensor:
        return scaled * self.reach + self.centre


class Encoder(nn.Module):
    """Gives the latent means, then the logarithms of the variances. It is never told the class."""

    def __init__(self, shape: tuple[int, ...], latent: int, width: float) -> None:
        super().__init__()
        self.convolutions, flat = _downward(
            shape, _scaled((16, 32, 64, 128), width), normalised=True
        )
        self.posterior = nn.Linear(flat, 2 * latent)

    def forward(self, scaled: Tensor) -> Tensor:
        posterior: Tensor = self.posterior(self.convolutions(scaled))
        return posterior


class Decoder(nn.Module):
    """Also the GAN's generator."""

    def __init__(self, shape: tuple[int, ...], classes: int, latent: int, width: float) -> None:
        super().__init__()
        kernels, sizes = _scaled((512, 256, 128, 64, 32), width), _map_sizes(shape)[::-1]
        self.classes = classes
        self.layers = nn.Sequential(
            nn.Linear(latent + classes, kernels[0] * math.prod(sizes[0])),
            nn.Unflatten(1, (kernels[0], *sizes[0])),
            nn.BatchNorm2d(kernels[0]),
            nn.ReLU(),
        )
        for (before, after), (rows, columns) in zip(
            itertools.pairwise(kernels), sizes[1:], strict=True
        ):
            even = (1 - rows % 2, 1 - columns % 2)
            doubling = nn.ConvTranspose2d(before, after, 3, 2, 1, even, bias=False)
            self.layers.extend([doubling, nn.BatchNorm2d(after), nn.ReLU()])
        self.layers.extend([nn.Conv2d(kernels[-1], shape[0], 3, padding=1), nn.Tanh()])

    def forward(self, codes: Tensor, labels: Tensor) -> Tensor:
        one_hot = nn.functional.one_hot(labels, self.classes)
        scaled: Tensor = self.layers(torch.cat([codes, one_hot], 1))
        return scaled


class Critic(nn.Module):
    """Scores how real an image of a given class looks, without a sigmoid.

    It has no batch normalisation, since the gradient penalty is on each image by itself.
    """

    def __init__(self, shape: tuple[int, ...], classes: int, width: float) -> None:
        super().__init__()
        self.features, flat = _downward(shape, _scaled((32, 64, 128, 256), width), normalised=False)
        self.scores = nn.Linear(flat, 1 + classes)

    def score(self, features: Tensor, labels: Tensor) -> Tensor:
        """One score that all classes share, plus the class's own."""
        scores: Tensor = self.scores(features).float()
        return scores[:, 0] + scores.gather(1, 1 + labels[:, None])[:, 0]

    def forward(self, scaled: Tensor, labels: Tensor) -> Tensor:
        return self.score(self.features(scaled), labels)


class GenerativeModel(nn.Module):
    """What training leaves. Its methods take and give images in their own units."""

    prior_means: Tensor
    code_means: Tensor
    code_factors: Tensor

    def __init__(self, images: Tensor, classes: int, latent: int, width: float) -> None:
        super().__init__()
        if latent <= classes:
            raise ValueError(f"{classes} classes need more than {latent} latent dimensions")
        shape = tuple(images.shape[1:])
        self.scale = Scale(images)
        self.encoder = Encoder(shape, latent, width)
        self.decoder = Decoder(shape, classes, latent, width)
        # A decoder that is told the class would let the code forget it. A prior for each class
        # keeps it there, so that the code serves as a feature.
        self.register_buffer("prior_means", _CLASS_DISTANCE * torch.eye(classes, latent))
        self.register_buffer("code_means", self.prior_means.clone())
        self.register_buffer("code_factors", torch.eye(latent).repeat(classes, 1, 1))

    def draw_codes(self, labels: Tensor) -> Tensor:
        """From each class's prior, until `fit_codes` has been called."""
        means = self.code_means[labels]
        return means + (self.code_factors[labels] @ torch.randn_like(means)[:, :, None])[:, :, 0]

    @torch.no_grad()
    def fit_codes(self, images: Tensor, labels: Tensor) -> None:
        """Draw codes from where these images lie, which is only part of the prior."""
        features = torch.cat([self.feature_network()(part) for part in torch.split(images, 500)])
        for label in set(labels.tolist()):
            means, log_variances = features[labels == label].double().chunk(2, 1)
            covariance = means.T.cov(correction=0) + log_variances.exp().mean(0).diag()
            self.code_means[label] = means.mean(0).float()
            self.code_factors[label] = torch.linalg.cholesky(covariance).float()

    def feature_network(self) -> nn.Module:
        """From images to the latent means and log variances."""
        return nn.Sequential(self.scale, self.encoder)

    @torch.no_grad()
    def sample(self, labels: Tensor) -> Tensor:
        """A new image for each label."""
        parts = [self.decoder(self.draw_codes(part), part) for part in torch.split(labels, 500)]
        return self.scale.undo(torch.cat(parts))

    @torch.no_grad()
    def reconstruct(self, images: Tensor, labels: Tensor) -> Tensor:
        means, _ = self.encoder(self.scale(images)).chunk(2, 1)
        return self.scale.undo(self.decoder(means, labels))
