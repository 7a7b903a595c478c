"""From a folder of recordings to an alert with the user's own name."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from fluxwatch.api import MOTOR_FAULTS, InputError, RecordingWriter
from fluxwatch_plugins.classifiers.onnx import SHIPPED_MODEL
from fluxwatch_plugins.extractors.gfrf.image import Findings
from fluxwatch_sim import DUTIES, Fault, Scenario, Simulation, Telemetry, find_drive
from fluxwatch_trainer import checkpoint, cli, dataset
from fluxwatch_trainer.export import card_path, load_network
from fluxwatch_trainer.plant import augment, comparison, tuning, validation
from fluxwatch_trainer.plant.lessons import ENOUGH, Remedy
from fluxwatch_trainer.plant.windows import load_plant
from fluxwatch_trainer.shipped import Recipe

AGENT = Path(sys.executable).parent / "agent"
BRAKE = (Fault("poor_lubrication", 3), Fault("overheating", 0.25))


def record(path, seed, faults=(), seconds=20):
    drive, telemetry = find_drive("demo", 0), Telemetry(1000, "dq")
    scenario = Scenario(drive, DUTIES["variable"], telemetry, faults, seed=seed)
    path.parent.mkdir(parents=True, exist_ok=True)
    with RecordingWriter(path) as writer:
        writer.write(Simulation(scenario).advance(seconds))


def trainer(*arguments):
    return CliRunner().invoke(cli.app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("plant")
    for run in range(3):
        record(root / f"healthy/{run}.csv", 10 + run, seconds=30)
        record(root / f"Dragging brake/{run}.csv", 20 + run, BRAKE)
    (root / "motor.toml").write_text("warm = true")
    return root


@pytest.fixture(scope="module")
def plant(data):
    return load_plant(data, seed=0)


@pytest.fixture(scope="module", autouse=True)
def simulated():
    """Sixteen motors, simulated once and in this process."""
    motors = [dataset.windows_of(seed) for seed in range(16)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(checkpoint, "simulate_motors", lambda seeds, _: motors[: len(seeds)])
        yield dataset.Windows.joined([motor for motor in motors if motor])


@pytest.fixture(scope="module")
def tuned(data, simulated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    made, model = folder / "generated.npz", folder / "model.onnx"
    said = trainer("augment", "--data", data, "--out", made, "--iterations", 10)
    said += trainer("train", "--data", data, "--augmented", made, "--out", model, "--motors", 16)
    return model, said


def with_folder(data, tmp_path, name, faults):
    (tmp_path / "healthy").symlink_to(data / "healthy")
    for run in range(2):
        record(tmp_path / f"{name}/{run}.csv", 30 + run, faults)
    return tmp_path


def test_agent_run_raises_the_new_fault_and_only_once_it_is_there(tuned, tmp_path):
    model, said = tuned
    snippet = said.partition("config.toml:\n")[2]
    (tmp_path / "config.toml").write_text(f"[defaults]\nwarm = true\nlearn_seconds = 40\n{snippet}")
    later = tuple(replace(fault, onset_s=60, ramp_s=15) for fault in BRAKE)
    record(tmp_path / "live.csv", 99, later, seconds=100)
    state = ["--config", "config.toml", "--state-dir", "state"]
    subprocess.run([AGENT, "run", "--file", "live.csv", *state], cwd=tmp_path, check=True)
    listed = subprocess.check_output([AGENT, "alerts", "--json", *state], cwd=tmp_path, text=True)
    raised = {alert["fault"]: alert for alert in json.loads(listed)}
    assert {"dragging_brake", "overheating", "poor_lubrication"} <= raised.keys()
    assert raised["dragging_brake"]["signal_time"] > 60
    assert model.name in raised["dragging_brake"]["model"]


def test_the_card_names_the_remedy_that_validation_chose(tuned):
    model, _ = tuned
    card = load_network(model)[1].card
    assert card.labels == (*MOTOR_FAULTS, "dragging_brake")
    errors, used = card.training["error_by_remedy"], card.training["remedy"]
    assert errors.keys() == {Remedy.COPIES, Remedy.GRAFTS, Remedy.GENERATED}
    assert used == Remedy.COPIES or errors[used] < errors[Remedy.COPIES]
    assert "`dragging_brake`" in card_path(model).read_text()
    assert not checkpoint.folder_for(model).exists()


def test_the_new_fault_is_silent_where_friction_is_not_measured(tuned, plant):
    network, _ = load_network(tuned[0])
    (sign,) = tuning.learnable_signs(plant)
    assert {"overheating", "poor_lubrication"} <= set(sign.needs)
    faulty = plant.validation.findings[sign.shown_by(plant.validation)]
    unmeasured = faulty.copy()
    unmeasured[:, Findings._fields.index("friction_error")] = Findings().friction_error
    assert validation.flags_of(network, faulty)[:, -1].mean() > 0.8
    assert not validation.flags_of(network, unmeasured)[:, -1].any()


@pytest.mark.parametrize(
    ("faults", "message"),
    [
        ((), "`rattle` cannot be told from healthy"),
        ((Fault("lost_phase"),), "`rattle` cannot be learned.*reports it as `anomaly`"),
    ],
)
def test_a_fault_that_no_image_shows_leaves_the_old_model(faults, message, data, tmp_path):
    model = tmp_path / "model.onnx"
    model.write_bytes(b"good")
    with pytest.raises(InputError, match=message):
        trainer("train", "--data", with_folder(data, tmp_path, "rattle", faults), "--out", model)
    assert model.read_bytes() == b"good"


def test_a_built_in_fault_under_another_name_is_pointed_out(data, simulated, tmp_path):
    plant = load_plant(with_folder(data, tmp_path, "dry_bearing", BRAKE[:1]), seed=0)
    network = tuning.widened(load_network(SHIPPED_MODEL)[0], len(plant.labels))
    (warning,) = validation.confusions(network, plant, tuning.learnable_signs(plant), simulated)
    assert warning.startswith("`dry_bearing` cannot be told from `poor_lubrication`")


@pytest.mark.parametrize(
    ("output", "bias", "message"),
    [
        (4, -1e4, "`dragging_brake` is caught in only 0%"),
        (4, 1e4, "`dragging_brake` cannot be told from healthy"),
        (2, -1e4, "`demagnetization` would be caught in .* fewer"),
    ],
)
def test_an_unsound_network_is_refused(output, bias, message, tuned, plant, simulated):
    network, teacher = load_network(tuned[0])[0], load_network(SHIPPED_MODEL)[0]
    with torch.no_grad():
        network.head.bias[output] = bias
    signs = tuning.learnable_signs(plant)
    with pytest.raises(InputError, match=message):
        validation.require_sound(network, teacher, plant.validation, signs, simulated)


def test_generated_windows_serve_only_the_split_that_made_them(tuned, plant):
    made = tuned[0].with_name("generated.npz")
    assert augment.load_generated(made, plant).faults == ["dragging_brake"] * ENOUGH
    with pytest.raises(InputError, match="made from other recordings"):
        augment.load_generated(made, replace(plant, trained_on=plant.trained_on[1:]))
    with pytest.raises(InputError, match="not usable as generated windows"):
        augment.load_generated(tuned[0], plant)


def test_the_comparison_tries_every_remedy(plant):
    signs = tuning.learnable_signs(plant)
    trial = comparison.Trial("all", 0, plant.training, plant.validation, signs)
    errors = comparison.compare(iter([trial]), Recipe(motors=11, epochs=3), iterations=2)["all"]
    assert list(errors) == [comparison.UNTUNED, *Remedy]
    assert errors[comparison.UNTUNED] == [0.5]
    assert np.all(np.array(list(errors.values())) <= 0.5)
    assert errors[Remedy.COPIES] < errors[Remedy.NONE]


def test_train_without_data_builds_a_model_from_simulation(tmp_path):
    trainer("train", "--motors", 11, "--epochs", 1, "--out", tmp_path / "model.onnx")
    card = load_network(tmp_path / "model.onnx")[1].card
    assert card.labels == MOTOR_FAULTS
    assert (card.training["motors"], card.training["processes"]) == (11, 1)


def test_without_the_extra_the_trainer_says_what_to_install(monkeypatch, capsys):
    monkeypatch.setattr(cli, "find_spec", lambda name: None)
    assert trainer("--version").startswith("fluxwatch ")
    monkeypatch.setattr(sys, "argv", ["trainer", "train"])
    with pytest.raises(SystemExit, match="2"):
        cli.main()
    assert "install the `train` extra" in capsys.readouterr().err
