import pytest
import torch

from fluxwatch_trainer.generative import Recipe, train_generator

SMALL = {"batch": 16, "width": 0.06, "latent": 4}


def two_levels(shape, scarce=5):
    """Many images near 100 and a few near 110."""
    torch.manual_seed(0)
    labels = torch.tensor([0] * 60 + [1] * scarce)
    return 100 + 10 * labels[:, None, None, None] + torch.randn(len(labels), *shape) / 2, labels


@pytest.mark.parametrize("shape", [(1, 32, 32), (3, 28, 28), (5, 7, 18), (2, 1, 9)])
def test_any_image_size_works_even_with_one_example_of_a_class(shape):
    images, labels = two_levels(shape, scarce=1)
    model = train_generator(images, labels, Recipe(iterations=2, **SMALL))
    samples = model.sample(torch.tensor([0, 1, 1]))
    assert samples.shape == (3, *shape)
    assert samples.isfinite().all()


def test_the_model_learns_a_scarce_class_in_its_samples_and_its_features():
    images, labels = two_levels((2, 4, 4))
    model = train_generator(images, labels, Recipe(iterations=200, learning_rate=5e-3, **SMALL))
    for label, level in enumerate((100, 110)):
        assert model.sample(torch.full((50,), label)).mean() == pytest.approx(level, abs=1.5)
    means = model.feature_network()(images)[:, :2]
    assert means.argmax(1).equal(labels)


def test_a_seed_repeats_a_run():
    def run():
        images, labels = two_levels((1, 8, 8))
        return train_generator(images, labels, Recipe(iterations=3, **SMALL)).sample(labels)

    assert run().equal(run())
