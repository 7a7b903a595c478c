"""Each study at its quick size, and the lane that it exports."""

import dataclasses

import numpy as np
import pytest
from typer.testing import CliRunner

from fluxwatch.api import InputError, MotorFacts, Recording
from fluxwatch.config import load_config
from fluxwatch.diagnosis.lanes import build_lanes
from fluxwatch.diagnosis.monitor import Monitor
from fluxwatch.diagnosis.settings import MotorSettings
from fluxwatch.registry import Registry
from fluxwatch_plugins.classifiers import onnx
from fluxwatch_plugins.extractors import vae, vsslms
from fluxwatch_sim import Simulation
from fluxwatch_trainer.studies.cli import app
from fluxwatch_trainer.studies.vae_wgan.shorts import scenario


def reproduce(study, out):
    result = CliRunner().invoke(app, [study, "--quick", "--out", str(out)], catch_exceptions=False)
    assert result.exit_code == 0
    return out / "quick"


def lanes_of(folder):
    registry = Registry()
    for plugin in (vae, vsslms, onnx):
        registry.add(plugin, plugin.__name__)
    config = load_config(folder / "config.toml")
    return build_lanes(registry, config.lanes, config.context())


def verdict(folder, recording):
    """Learn the exported healthy recording, then watch another."""
    settings, lanes = MotorSettings(learn_seconds=2, hold_off_seconds=1), lanes_of(folder)
    learning = Monitor(lanes, settings, None)
    for block in Recording(folder / "healthy.csv.gz"):
        learning.feed(block)
    watching = Monitor(lanes, settings, learning.baseline)
    for block in Recording(folder / f"{recording}.csv.gz"):
        watching.feed(block)
    return watching.verdict()


def test_gfrf_cnn_reports_every_method_and_its_lane_finds_lost_flux(tmp_path):
    folder = reproduce("gfrf-cnn", tmp_path)
    report = (folder / "report.html").read_text()
    for method in (
        "gfrf",
        "vsslms",
        "time signal",
        "SAE",
        "DBN",
        "RNN",
        "KPCA, tuned",
        "t-SNE, tuned",
    ):
        assert f"<td>{method}</td>" in report
    assert report.count("<img") == 4
    healthy, weak = (verdict(folder, name).assessed for name in ("healthy", "demagnetization"))
    assert weak["demagnetization"].score > 0.5 > healthy["demagnetization"].score


def test_vae_wgan_reports_every_method_and_its_lane_finds_a_short(tmp_path):
    folder = reproduce("vae-wgan", tmp_path)
    report = (folder / "report.html").read_text()
    for method in ("SVM-GAN", "SVM-WGAN", "VAE-GAN", "VAE-WGAN", "polynomial fit"):
        assert f"<td>{method}</td>" in report
    healthy, short = (verdict(folder, name) for name in ("healthy", "short-10"))
    assert short.assessed["inter_turn_short"].score > healthy.assessed["inter_turn_short"].score
    assert short.alarms.keys() == {"inter_turn_short"}

    (lane,) = lanes_of(folder)
    block = Simulation(scenario(0, 0.5, np.random.default_rng(0))).advance(0.4)
    learner = lane.extractor.learner(MotorFacts(), None)
    learner.feed(block)
    larger = {name: x * (3 if name[0] == "i" else 1) for name, x in block.channels.items()}
    watcher = lane.extractor.watcher(learner.finish())
    window = watcher.feed(dataclasses.replace(block, channels=larger))[0]
    assert window.features is None
    assert "outside the encoder's training" in window.not_assessed["inter_turn_short"]

    with pytest.raises(InputError, match="not an encoder"):
        vae.VaeExtractor(folder / "classifier.onnx", 0.2)
