"""The campaign's HTML report."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from fluxwatch_trainer.campaign.campaign import Results
from fluxwatch_trainer.campaign.faults import TARGETS
from fluxwatch_trainer.campaign.tables import TARGET_GROUP, tables
from fluxwatch_trainer.report import Report

_EDGES = np.geomspace(0.25, 4, 9)


def write_report(results: Results, path: Path) -> None:
    report = Report("fluxwatch on unseen simulated motors")
    report.text(
        f"Model {results.model}, {results.motors} motors, default "
        "settings. Everything here is simulated."
    )
    for table in tables(results):
        report.heading(table.title)
        report.text(table.note)
        report.table(table.header, table.rows)
    report.heading("Detection against severity, and delay")
    report.figure(
        _figure(results), f"Single faults; {TARGET_GROUP}. The delays are at the target sizes."
    )
    report.write(path)


def _figure(results: Results) -> Figure:
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    by_size, by_delay = figure.subplots(1, 2)
    singles = [t for t in results.trials if t.group == TARGET_GROUP and len(t.injected) == 1]
    for (fault, target), marker in zip(TARGETS.items(), "osv^", strict=True):
        swept = [t for t in singles if t.kind == "sweep" and fault in t.injected]
        band = np.digitize([t.injected[fault] / target for t in swept], _EDGES) - 1
        right = np.array([t.right for t in swept], float)
        bands = np.unique(band)
        by_size.semilogx(
            _EDGES[bands] * 2**0.25,
            [right[band == b].mean() for b in bands],
            marker=marker,
            label=fault,
        )
        delays = [
            t.delays_s[fault]
            for t in singles
            if t.kind == "target" and t.right and fault in t.injected
        ]
        if delays:
            by_delay.ecdf(delays, label=fault)
    by_size.set(xlabel="size, as a multiple of the target", ylabel="share named rightly")
    by_size.set_xticks(_EDGES[::2], [f"{edge:g}" for edge in _EDGES[::2]])
    by_size.minorticks_off()
    by_delay.set(xlabel="delay (s)", ylabel="share of those raised")
    by_size.legend()
    return figure
