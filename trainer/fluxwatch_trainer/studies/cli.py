"""`trainer reproduce`: one command for each study."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fluxwatch.errors import InputError

if TYPE_CHECKING:
    from fluxwatch_trainer.report import Report
    from fluxwatch_trainer.studies.stages import Stages

app = typer.Typer(
    help="Run the studies of the two papers behind fluxwatch.",
    epilog="Example: trainer reproduce gfrf-cnn --quick",
    no_args_is_help=True,
)

Out = Annotated[
    Path,
    typer.Option(help="Folder for the report and the model. A second run here resumes the first."),
]
Quick = Annotated[
    bool, typer.Option("--quick", help="Run every step at a toy size, in well under a minute.")
]


@app.command("gfrf-cnn")
def gfrf_cnn(out: Out = Path("studies/gfrf-cnn"), quick: Quick = False) -> None:
    """The GFRF and CNN paper: its tables and figures, then its task from noisy signals.

    Example: trainer reproduce gfrf-cnn --quick
    """
    from fluxwatch_trainer.studies.gfrf_cnn import lane, report, study

    stages, page, out = _begin("GFRF and CNN", out, quick)
    results = study.run_study(study.QUICK if quick else study.FULL, stages)
    report.write_sections(page, results)
    _write_report(page, stages, out)
    lane.export_lane(results, out)
    typer.echo(f"The vsslms lane: {out / 'config.toml'}")


@app.command("vae-wgan")
def vae_wgan(
    out: Out = Path("studies/vae-wgan"),
    quick: Quick = False,
    width: Annotated[
        float | None,
        typer.Option(min=0.05, max=4, help="Of the networks: 1 is the paper's, 0.5 the default."),
    ] = None,
) -> None:
    """The VAE-WGAN paper, on simulated shorts of its 12 kW motor.

    Example: trainer reproduce vae-wgan --quick
    """
    from fluxwatch_trainer.studies.vae_wgan import lane, report, study

    stages, page, out = _begin("VAE-WGAN", out, quick)
    size = study.QUICK if quick else study.FULL
    size = replace(size, recipe=replace(size.recipe, width=width or size.recipe.width))
    results = study.run_study(size, stages)
    report.write_sections(page, results)
    _write_report(page, stages, out)
    lane.export_lane(results, out)
    typer.echo(f"The vae lane: {out / 'config.toml'}")


@app.command("wiener-hammerstein")
def wiener_hammerstein(
    data: Annotated[Path, typer.Argument(help="The benchmark as CSV, with the columns u and y.")],
) -> None:
    """Test VSSLMS on the measured Wiener-Hammerstein circuit of nonlinearbenchmark.org.

    Example: trainer reproduce wiener-hammerstein wiener-hammerstein.csv.gz
    """
    from fluxwatch_trainer.studies.gfrf_cnn.circuit import fit_circuit

    fit = fit_circuit(data)
    typer.echo(
        f"Test RMSE {fit.test_rmse_v * 1e3:.1f} mV over {fit.test_rows:,} rows; "
        f"validation chose {fit.taps} taps and {fit.passes} passes."
    )


def _begin(title: str, out: Path, quick: bool) -> tuple["Stages", "Report", Path]:
    from fluxwatch_trainer.report import Report
    from fluxwatch_trainer.studies.stages import Stages

    # A toy model must never take the place of a full one.
    out = out / "quick" if quick else out
    try:
        (out / "stages").mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{out}: {error.strerror}; choose another --out") from None
    page = Report(f"{title}, reproduced")
    if quick:
        page.text("This is the quick size. It shows that every step runs; its scores mean nothing.")
    return Stages(out / "stages", typer.echo), page, out


def _write_report(page: "Report", stages: "Stages", out: Path) -> None:
    from fluxwatch_trainer.studies.presentation import cost

    cost(page, stages.cpu_seconds)
    page.write(out / "report.html")
    typer.echo(f"The report: {out / 'report.html'}")
