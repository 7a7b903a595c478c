"""The main job through the installed commands."""

import json
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

from diagnosis_support import ABC, DEMO, later
from fluxwatch.api import MOTOR_FAULTS, RecordingWriter
from fluxwatch_plugins.classifiers.onnx import SHIPPED_MODEL
from fluxwatch_plugins.onnx_model import OnnxModel
from fluxwatch_sim import Fault, Simulation

BIN = Path(sys.executable).parent


def command(name, *arguments, cwd=None):
    return subprocess.run(
        [BIN / name, *map(str, arguments)], capture_output=True, text=True, cwd=cwd
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    blocks = {
        "healthy": Simulation(DEMO).advance(20),
        "hot": later(DEMO, Fault("overheating", 0.3)).advance(8),
        "abc": later(ABC).advance(1),
    }
    for name, block in blocks.items():
        with RecordingWriter(folder / f"{name}.csv") as writer:
            writer.write(block)
    learned = command("agent", "learn", "healthy.csv", "--out", "b.json", "--warm", cwd=folder)
    assert "resistance" in learned.stdout
    assert learned.stdout.count("can be assessed") == 4
    return folder


def test_diagnose_prints_one_json_object(folder):
    done = command("agent", "diagnose", "hot.csv", "--baseline", "b.json", "--json", cwd=folder)
    found = json.loads(done.stdout)
    assert (done.returncode, found["state"], found["faults"]) == (0, "fault", ["overheating"])
    assert found["estimates"]["resistance_ratio"] == pytest.approx(1.3, abs=0.03)


def newer_baseline(folder):
    (folder / "newer.json").write_text(
        json.dumps(json.loads((folder / "b.json").read_text()) | {"format": 99})
    )
    return ("diagnose", "hot.csv", "--baseline", "newer.json"), ("newer.json", "upgrade")


def other_layout(folder):
    return ("diagnose", "abc.csv", "--baseline", "b.json"), ("abc.csv", "i_d", "learn a new")


def other_contract(folder):
    model = onnx.load(SHIPPED_MODEL)
    card = json.loads(model.metadata_props[0].value)
    card["contract"]["version"] = 99
    onnx.helper.set_model_props(model, {"fluxwatch": json.dumps(card)})
    onnx.save(model, folder / "other.onnx")
    (folder / "c.toml").write_text(
        '[[lanes]]\nclassifier = { type = "onnx", model = "other.onnx" }\n'
    )
    return ("run", "--source", "sim", "--config", "c.toml"), ("other.onnx", "version 99")


def recording_as_output(folder):
    return ("learn", "healthy.csv", "--out", "hot.csv"), ("hot.csv", "another --out")


@pytest.mark.parametrize(
    "case", [newer_baseline, other_layout, other_contract, recording_as_output]
)
def test_bad_input_gets_one_message_and_no_verdict(folder, case):
    arguments, words = case(folder)
    done = command("agent", *arguments, cwd=folder)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert all(word in done.stderr for word in words)


@pytest.mark.parametrize("fault", MOTOR_FAULTS)
def test_each_simulated_fault_reaches_a_subscriber_under_its_own_name(broker, fault):
    alerts = broker.subscribe("fluxwatch/motors/sim/alert")
    job = ("--source", "sim", "--fault", fault, "--duration", 120, "--fast", "--broker", broker.url)
    assert command("agent", "run", *job).returncode == 0
    alerts.wait_for()
    assert {(alert["fault"], alert["event"]) for alert in alerts.json()} == {(fault, "raised")}


def test_the_shipped_model_is_small_and_describes_itself():
    card = OnnxModel(SHIPPED_MODEL).card
    assert SHIPPED_MODEL.stat().st_size < 2_000_000
    assert card.labels == MOTOR_FAULTS
    assert card.training["data"] == "simulated"


def test_a_small_campaign_writes_its_report(tmp_path):
    done = command(
        "trainer",
        "evaluate",
        "--motors",
        2,
        "--hours",
        0.02,
        "--seed",
        1,
        "--out",
        tmp_path / "r.html",
    )
    assert done.returncode == 0, done.stderr
    page = (tmp_path / "r.html").read_text()
    assert all(title in page for title in ("Confusion", "Healthy running", "Calibration", "<img"))
