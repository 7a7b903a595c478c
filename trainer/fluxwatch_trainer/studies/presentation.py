"""Tables and plots that both studies' reports use."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from fluxwatch_trainer.report import Report
from fluxwatch_trainer.studies.stages import Arrays
from fluxwatch_trainer.studies.supervised import accuracy


def percent(share: float) -> str:
    return f"{share:.2%}"


def accuracy_table(
    report: Report,
    classes: Sequence[str],
    results: Mapping[str, Arrays],
    papers: Mapping[str, float],
) -> None:
    """Each method's recognition rates, with the paper's average where it has one."""
    rows = []
    for method, result in results.items():
        counts = result["confusion"]
        rates = (*(counts.diagonal() / counts.sum(1)), accuracy(counts))
        paper = percent(papers[method]) if method in papers else ""
        choice = str(result.get("choice", ""))
        rows.append([method, counts.sum(), *map(percent, rates), paper, choice])
    report.table(["Method", "Tested on", *classes, "Average", "Paper", "Tuning chose"], rows)


def panels(rows: int, columns: int, **options: Any) -> tuple[Figure, list[Axes]]:
    figure = Figure((3.1 * columns, 2.8 * rows), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False, **options).flat)


def scatter(
    axes: Axes, title: str, points: NDArray[Any], labels: NDArray[Any], classes: Sequence[str]
) -> None:
    for label, name in enumerate(classes):
        x, y = points[labels == label].T
        axes.scatter(x, y, s=5, alpha=0.6, label=name)
    axes.set_title(title, fontsize=10)


def cost(report: Report, cpu_seconds: Mapping[str, float]) -> None:
    report.heading("Cost")
    rows = [*cpu_seconds.items(), ("all stages", sum(cpu_seconds.values()))]
    report.table(["Stage", "CPU seconds"], [(name, f"{seconds:.0f}") for name, seconds in rows])
