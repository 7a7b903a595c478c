"""A class-conditional VAE-WGAN for images of any size, after the VAE-WGAN paper.

model = train_generator(images, labels, Recipe(iterations=2000))
more = model.sample(torch.tensor([1, 1, 2]))
"""

from fluxwatch_trainer.generative.networks import Encoder, GenerativeModel
from fluxwatch_trainer.generative.training import Recipe, train_generator

__all__ = ["Encoder", "GenerativeModel", "Recipe", "train_generator"]
