"""VSSLMS on systems whose kernels are known."""

import numpy as np
import pytest

from fluxwatch_plugins.extractors.vsslms.volterra import FitError, StepRule, identify

TAPS = 12
IMPULSE = 0.7 ** np.arange(TAPS) * np.cos(np.arange(TAPS))


def noise(samples=20_000, seed=0):
    return np.random.default_rng(seed).standard_normal(samples)


def filtered(u):
    return np.convolve(u, IMPULSE)[: len(u)]


def test_a_filter_before_a_squarer_gives_the_product_of_its_responses():
    u = noise()
    frequencies = np.linspace(-0.5, 0.5, 9)
    response = np.exp(-2j * np.pi * np.outer(frequencies, np.arange(TAPS))) @ IMPULSE
    h2 = identify(u, filtered(u) ** 2, TAPS).second_order(frequencies)
    # The model is exact, so only float32 rounding is left.
    np.testing.assert_allclose(h2, np.outer(response, response), atol=1e-4)


def test_a_squarer_before_a_filter_gives_a_diagonal_kernel():
    u = noise()
    np.testing.assert_allclose(
        identify(u, filtered(u**2), TAPS).quadratic, np.diag(IMPULSE), atol=1e-4
    )


@pytest.mark.parametrize(("u_scale", "y_scale"), [(1.0, 1.0), (1e-3, 1e4), (400.0, 1e-2)])
def test_kernels_come_in_the_signals_units_whatever_their_scale_and_offset(u_scale, y_scale):
    x = noise()
    x -= x.mean()
    y = 7 + 2 * filtered(x) + 0.3 * filtered(x) ** 2
    model = identify(u_scale * (x + 5), y_scale * y, TAPS)
    assert model.offset / y_scale == pytest.approx(7, abs=1e-3)
    np.testing.assert_allclose(model.linear * u_scale / y_scale, 2 * IMPULSE, atol=1e-3)
    quadratic = model.quadratic * u_scale**2 / y_scale
    np.testing.assert_allclose(quadratic, 0.3 * np.outer(IMPULSE, IMPULSE), atol=1e-3)


def test_a_model_from_noisy_output_predicts_new_input_better_than_the_noise():
    def system(u):
        return filtered(u) + 0.3 * filtered(u) ** 2

    u, unseen = noise(), noise(2000, seed=1)
    model = identify(u, system(u) + 0.1 * noise(seed=2), TAPS)
    assert np.std(model.predict(unseen) - system(unseen)) < 0.02


def test_the_variable_step_converges_faster_than_its_smallest_step():
    u = noise(1200)
    y = filtered(u) + 0.3 * filtered(u) ** 2
    fixed = identify(u, y, TAPS, StepRule(largest=0.2))
    assert identify(u, y, TAPS).residual < 0.7 * fixed.residual


def test_more_passes_finish_what_one_left():
    u = noise(600)
    y = filtered(u) ** 2
    exact = np.outer(IMPULSE, IMPULSE)
    one, four = (np.abs(identify(u, y, TAPS, passes=n).quadratic - exact).max() for n in (1, 4))
    assert four < one / 2


@pytest.mark.parametrize(
    ("u", "y", "reason"),
    [
        (np.full(4000, 0.1), noise(4000), "too little excitation"),
        (np.zeros(4000), noise(4000), "too little excitation"),
        (np.sin(np.arange(4000) / 7), noise(4000), "too little excitation"),
        (noise(4000), np.full(4000, 3.0), "does not move"),
        (noise(4000), noise(4000, seed=1), "did not converge"),
        (noise(4000), np.append(noise(3999), np.nan), "missing"),
    ],
)
def test_signals_that_hold_no_model_are_refused(u, y, reason):
    with pytest.raises(FitError, match=reason):
        identify(u, y, TAPS)


@pytest.mark.parametrize("step", [2.5, 1e4])
def test_a_diverged_fit_is_refused(step):
    u = noise(4000)
    with pytest.raises(FitError, match="diverged"):
        identify(u, filtered(u), TAPS, StepRule(largest=step, smallest=step))
