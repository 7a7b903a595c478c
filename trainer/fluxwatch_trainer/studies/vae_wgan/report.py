"""Our figures beside those of the VAE-WGAN paper."""

import numpy as np
from sklearn.decomposition import PCA
from torch import Tensor

from fluxwatch_plugins.extractors.vae.signals import POINTS, SIGNALS, UNITS
from fluxwatch_trainer.report import Report
from fluxwatch_trainer.studies.presentation import accuracy_table, panels, scatter
from fluxwatch_trainer.studies.supervised import Examples
from fluxwatch_trainer.studies.vae_wgan.likeness import correlations, nearest, polynomial_fit
from fluxwatch_trainer.studies.vae_wgan.shorts import CLASSES, TEST_LOADS, TRAINING_LOADS
from fluxwatch_trainer.studies.vae_wgan.study import Results

_PAPERS_ACCURACY = {"SVM-GAN": 0.8359, "SVM-WGAN": 0.8918, "VAE-GAN": 0.9270, "VAE-WGAN": 0.9826}
_PAPERS_CORRELATION = {
    "paper: polynomial fit": (0.97317, 0.89106, 0.96258, 0.96086),
    "paper: GAN": (0.9842, 0.91009, 0.98914, 0.99248),
    "paper: WGAN": (0.99174, 0.986, 0.99556, 0.99939),
}
_DRAWN_CYCLES = 3


def write_sections(report: Report, results: Results) -> None:
    size, recipe = results.size, results.size.recipe
    report.heading("Table 2: accuracy at loads that training did not see")
    report.text(
        f"Training: {size.healthy_windows:,} healthy windows and {size.windows_a_fault} of each "
        f"short, at {TRAINING_LOADS} of full load; each generator fills the shorts up to the "
        f"healthy count. Test: other runs, at {TEST_LOADS}. The networks have {recipe.width:g} of "
        f"the paper's width and ran for {recipe.iterations:,} iterations. 'SVM' has no expansion, "
        "and 'thresholds' are three levels of the negative-sequence current. The paper's "
        "data differ."
    )
    accuracy_table(report, CLASSES, results.classifiers, _PAPERS_ACCURACY)
    _correlations(report, results)
    _latents(report, results)


def _expansions(results: Results, originals: Examples) -> dict[str, Tensor]:
    model = results.models["VAE-WGAN"]
    pools = {name: results.samples[name] for name in ("GAN", "WGAN", "VAE-WGAN")}
    return {
        "polynomial fit": polynomial_fit(originals.inputs),
        **{name: nearest(originals, pool, model.scale) for name, pool in pools.items()},
        "VAE-WGAN, rebuilt": model.reconstruct(originals.inputs, originals.labels),
        "copy of a training window": nearest(originals, results.train, model.scale),
    }


def _correlations(report: Report, results: Results) -> None:
    report.heading("Table 1 and Figures 12 to 19: correlation with the original signals")
    report.text(
        "Over all the windows with a short, laid end to end. A generator's sample is the one "
        "nearest to each original. The polynomial, of degree 5 for each cycle, and the rebuilt "
        "window are made from the original itself. A copy scores well here, so accuracy is the "
        "better judge."
    )
    for title, examples in (("Test windows", results.test), ("Training windows", results.train)):
        shorts = examples[examples.labels > 0]
        expansions = _expansions(results, shorts)
        scores = {name: tuple(correlations(shorts.inputs, x)) for name, x in expansions.items()}
        rows = scores | (_PAPERS_CORRELATION if examples is results.train else {})
        report.table(
            [title, *SIGNALS], [(k, *(f"{v:.4f}" for v in row)) for k, row in rows.items()]
        )

    last = results.train[-1:]
    traces = {"original": last.inputs} | dict(list(_expansions(results, last).items())[:4])
    figure, grid = panels(1, len(SIGNALS))
    cycles = np.arange(_DRAWN_CYCLES * POINTS) / POINTS
    for signal, axes in enumerate(grid):
        for name, image in traces.items():
            axes.plot(cycles, image[0, signal, :_DRAWN_CYCLES].flatten(), label=name, linewidth=1)
        axes.set(title=SIGNALS[signal], xlabel="electrical cycles", ylabel=UNITS[signal])
    figure.legend(
        *grid[0].get_legend_handles_labels(), loc="outside lower center", ncols=len(traces)
    )
    report.figure(figure, f"A training window of the class '{CLASSES[-1]}', and its expansions.")


def _latents(report: Report, results: Results) -> None:
    report.heading("Figures 8 to 11 and 20 to 23: the latent mean and variance")
    iterations = (results.size.early_iteration, results.size.recipe.iterations)
    for name, snapshots in results.latents.items():
        figure, grid = panels(1, 4)
        for column, (iteration, features) in enumerate(zip(iterations, snapshots, strict=True)):
            means, log_variances = np.split(features, 2, axis=1)
            for axes, kind, values in (
                (grid[column], "mean", means),
                (grid[2 + column], "variance", np.exp(log_variances)),
            ):
                title, points = f"{kind}, {iteration:,} iterations", PCA(2).fit_transform(values)
                scatter(axes, title, points, results.test.labels.numpy(), CLASSES)
        grid[0].legend(fontsize=7)
        report.figure(figure, f"{name}: the test windows, on two principal components.")
