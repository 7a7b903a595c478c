"""`agent check` and `agent record`, as users run them."""

import gzip
import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from fluxwatch.recording import Recording, RecordingWriter
from fluxwatch.recording.fleet import FleetWriter
from fluxwatch.signals import Block
from fluxwatch_sim import Scenario, Simulation, Telemetry
from mosquitto import wait_until

AGENT = Path(sys.executable).with_name("agent")


@pytest.fixture
def agent(tmp_path):
    def run(*arguments, status=0):
        done = subprocess.run([AGENT, *arguments], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


def simulate(path, seconds, **telemetry):
    block = Simulation(Scenario(telemetry=Telemetry(**telemetry))).advance(seconds)
    with RecordingWriter(path) as writer:
        writer.write(block)
    return block


def test_check_reports_the_rate_and_what_a_slow_log_cannot_show(agent, tmp_path):
    simulate(tmp_path / "slow.csv", 90, rate_hz=20, theta=False)
    found = json.loads(agent("check", "slow.csv", "--json").stdout)["motors"]["motor"]
    assert found["signals"]["rate_hz"] == pytest.approx(20)
    assert found["signals"]["warnings"] == []
    assert "overheating" in found["assessable"]
    assert "inter_turn_short" in found["not_assessable"]


def test_check_names_swapped_phases(agent, tmp_path):
    simulate(tmp_path / "abc.csv", 4, rate_hz=5000, frame="abc")
    report = agent("check", "abc.csv", "--map", "i_b=i_c", "--map", "i_c=i_b").stdout
    assert "currents look swapped" in report
    assert "5000 Hz" in report


def test_check_says_why_nothing_arrived(agent):
    done = agent("check", "--port", "./absent", "--duration", "0.1", status=2)
    assert "no samples arrived" in done.stderr
    assert "absent" in done.stderr


def test_check_of_a_config_is_offline_and_finds_damaged_state(agent, tmp_path):
    config = tmp_path / "config.toml"
    config.write_text('state_dir = "state"\n[[sources]]\ntype = "serial"\nport = "./absent"\n')
    assert "ready to run" in agent("check", "--config", config).stdout
    assert not (tmp_path / "state").exists()

    agent("run", "--source", "sim", "--fast", "--duration", "90", "--state-dir", "state")
    assert "of motor sim" in agent("check", "--config", config).stdout

    database = tmp_path / "state" / "state.db"
    database.write_bytes(b"not a database" * 400)
    config.write_text(config.read_text() + "buad = 9600\n")
    problems = agent("check", "--config", config, status=2).stderr
    assert "did you mean 'baud'" in problems
    assert "damaged" in problems
    assert database.read_bytes() == b"not a database" * 400


def test_record_keeps_the_duration_and_overwrites_only_when_asked(agent, tmp_path):
    sent = simulate(tmp_path / "in.csv", 1)
    command = ("record", "--file", "in.csv", "--duration", "0.5", "--out")
    (tmp_path / "out.csv").write_text("precious")
    assert "--overwrite" in agent(*command, "out.csv", status=2).stderr
    assert (tmp_path / "out.csv").read_text() == "precious"
    assert "also the input" in agent(*command, "in.csv", "--overwrite", status=2).stderr

    agent(*command, "out.csv", "--overwrite")
    (block,) = Recording(tmp_path / "out.csv")
    np.testing.assert_allclose(block.channels["i_q"], sent.channels["i_q"][:1000], atol=1e-6)


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet.gz", "a.csv.zip", "a"])
def test_record_refuses_a_format_that_it_cannot_write_before_it_listens(agent, tmp_path, name):
    refused = agent("record", "--port", "absent", "--out", name, status=2)
    assert ".csv or .csv.gz" in refused.stderr
    assert not list(tmp_path.iterdir())


def test_ctrl_c_leaves_a_whole_file(tmp_path):
    out = tmp_path / "out.csv.gz"
    command = [AGENT, "record", "--source", "sim", "--out", out]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            wait_until(lambda: out.exists() and out.stat().st_size > 1000, timeout=150)
        finally:
            process.send_signal(signal.SIGINT)
        said = process.stdout.read()
    assert process.returncode == 0
    rows = gzip.decompress(out.read_bytes()).count(b"\n") - 1
    assert f" {rows} samples" in said


def test_several_motors_get_a_file_each_and_no_file_is_lost(tmp_path):
    (tmp_path / "run-b.csv.gz").write_text("precious")
    with FleetWriter(tmp_path / "run.csv.gz", overwrite=True) as fleet:
        for t, motor, channels in [
            (0, "a", ["rpm"]),
            (0, "b", ["rpm"]),
            (0, "../c", ["rpm"]),
            (1, "a", ["rpm"]),
            (2, "a", ["rpm", "temperature"]),
        ]:
            fleet.write(Block(motor, np.full(1, t, float), dict.fromkeys(channels, np.ones(1))))
    rows = {
        writer.path.name: sum(map(len, Recording(writer.path, channels=["rpm"])))
        for _, writer in fleet.recordings
    }
    stems = {"a": 2, "b-2": 1, "..%2Fc": 1, "a-2": 1}
    assert rows == {f"run-{stem}.csv.gz": count for stem, count in stems.items()}
    assert (tmp_path / "run-b.csv.gz").read_text() == "precious"
