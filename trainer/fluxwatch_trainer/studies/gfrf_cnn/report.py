"""Our figures beside those of the GFRF and CNN paper."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from fluxwatch_trainer.report import Report
from fluxwatch_trainer.studies.gfrf_cnn.closed_form import (
    S_AXIS,
    TABLE_1,
    TABLE_2,
    spectra,
    table_2,
)
from fluxwatch_trainer.studies.gfrf_cnn.identified import METHODS
from fluxwatch_trainer.studies.gfrf_cnn.motor import STATES, alternating_states
from fluxwatch_trainer.studies.gfrf_cnn.study import NOISE_FREE, Results
from fluxwatch_trainer.studies.gfrf_cnn.svm_rivals import SVM_RIVALS
from fluxwatch_trainer.studies.presentation import accuracy_table, panels, percent, scatter
from fluxwatch_trainer.studies.supervised import accuracy

_PAPERS = {
    "CNN, paper's schedule": 0.9875,
    "CNN, our recipe": 0.9875,
    "gfrf": 0.9875,
    "vsslms": 0.9875,
    "spectrum": 0.8365,
    "time signal": 0.7808,
    "SAE": 0.9633,
    "DBN": 0.9769,
    "RNN": 0.9414,
    "PCA, paper's settings": 0.2688,
    "KPCA, paper's settings": 0.6313,
    "t-SNE, paper's settings": 0.8250,
}


def write_sections(report: Report, results: Results) -> None:
    _spectra(report)
    _networks(report, results)
    _identified(report, results)
    _svms(report, results)


def _spectra(report: Report) -> None:
    report.heading("Table 2, Figures 4 and 5: the spectra")
    ours = table_2()
    report.text(
        "The closed form of H2, for real s from 0 to 100. The largest difference from the paper "
        f"is {np.abs(ours - TABLE_2).max():.5f}."
    )
    values = np.stack([ours, TABLE_2], axis=2).reshape(len(STATES), -1)
    report.table(
        ["State", "Maximum", "Paper", "Minimum", "Paper"],
        [(state, *(f"{v:.4f}" for v in row)) for state, row in zip(STATES, values, strict=True)],
    )
    images = spectra(TABLE_1)
    figure, surfaces = panels(1, len(STATES), subplot_kw={"projection": "3d"})
    for axes, state, image in zip(surfaces, STATES, images, strict=True):
        cast(Any, axes).plot_surface(*np.meshgrid(S_AXIS, S_AXIS), image[0], cmap="viridis")
        axes.set(title=state, xlabel="s2", ylabel="s1", zlim=(0, images.max()))
    report.figure(figure, "Figure 4: |H2| for the motors of Table 1.")
    report.figure(_grey({"|H2|": images}), "Figure 5: the same as grey images, on one scale.")


def _grey(rows: Mapping[str, NDArray[Any]]) -> Figure:
    figure, grid = panels(len(rows), len(STATES))
    places = iter(grid)
    for name, images in rows.items():
        for state, image in zip(STATES, images, strict=True):
            axes = next(places)
            axes.imshow(image[0], cmap="gray", vmin=images.min(), vmax=images.max())
            axes.set(title=f"{name}: {state}", xticks=[], yticks=[])
            axes.title.set_fontsize(9)
    return figure


def _networks(report: Report, results: Results) -> None:
    size = results.size
    report.heading("The CNN, and Table 4: networks on closed-form images")
    report.text(
        f"{size.images:,} images a state, split 80/20. The paper's schedule ran for "
        f"{size.schedule.steps:,} steps of {size.schedule.batch:,} images, and all the others for "
        f"{size.steps:,} steps of 128."
    )
    methods = {"CNN, paper's schedule": results.paper, "CNN, our recipe": results.best}
    accuracy_table(report, STATES, methods | results.deep_rivals, _PAPERS)


def _identified(report: Report, results: Results) -> None:
    report.heading("The same task from signals, and Table 3")
    report.text(
        f"{results.size.runs:,} simulated runs of equation 11 a state, split 80/20. Each column "
        "makes its images from the same runs, and trains the CNN by our recipe. gfrf fits the "
        "motor's parameters; vsslms is the paper's identification; the last two show the "
        "speed alone."
    )
    rows = [
        (
            condition,
            *(percent(accuracy(results.identified[condition, m]["confusion"])) for m in METHODS),
        )
        for condition in results.size.conditions
    ]
    report.table(["Signals", *METHODS], rows)
    report.text(f"Table 3 by state, for {NOISE_FREE}; the paper does not describe its signals.")
    by_state = {method: results.identified[NOISE_FREE, method] for method in METHODS}
    accuracy_table(report, STATES, by_state, _PAPERS)
    first = {method: results.images[NOISE_FREE][method][: len(STATES)] for method in METHODS[1:]}
    first["spectrum"] = np.log10(first["spectrum"].clip(1e-3))
    report.figure(
        _grey(first),
        "An identified |H2|, and Figures 7 and 6. The spectrum's scale is logarithmic.",
    )


def _svms(report: Report, results: Results) -> None:
    report.heading("Table 5 and Figures 8 to 11: features for an SVM")
    report.text(
        f"{results.size.svm_images} closed-form images a state, split 80/20. t-SNE embeds the "
        "test images together with the others, without their labels."
    )
    rivals = results.svm_rivals
    methods = {"CNN, our recipe": rivals["CNN"]}
    for name in SVM_RIVALS:
        methods[f"{name}, paper's settings"] = {"confusion": rivals[name]["untuned"]}
        methods[f"{name}, tuned"] = rivals[name]
    accuracy_table(report, STATES, methods, _PAPERS)
    figure, grid = panels(1, len(rivals))
    for axes, (name, result) in zip(grid, rivals.items(), strict=True):
        scatter(axes, name, result["points"], alternating_states(results.size.svm_images), STATES)
    grid[0].legend(fontsize=7)
    report.figure(figure, "The first two components of each method's features, after tuning.")
