"""The daemon's memory and start-up time depend on what it leaves unloaded."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPTS = Path(sys.executable).parent
HEAVY = {
    "fluxwatch_sim",
    "fluxwatch_trainer",
    "matplotlib",
    "numba",
    "onnx",
    "pandas",
    "polars",
    "pyarrow",
    "scipy.signal",
    "sklearn",
    "torch",
}
AGENT_LISTING_ITS_MODULES = """
import atexit, pathlib, sys
atexit.register(lambda: pathlib.Path("modules").write_text(" ".join(sys.modules)))
from fluxwatch.cli.main import main
main()
"""


@pytest.mark.parametrize("link", ["serial", "mqtt"])
def test_learning_and_watching_on_a_live_link_load_no_heavy_library(link, broker, tmp_path):
    sending = ["--pty", "port"] if link == "serial" else ["--broker", broker.url]
    drive = [SCRIPTS / "firmware-sim", *sending, "--speed", "8", "--rate", "1000"]
    agent = [sys.executable, "-c", AGENT_LISTING_ITS_MODULES, "run", "--source", link]
    agent += ["--config", "config.toml", "--broker", broker.url, "--state-dir", "state"]
    agent += ["--port", "port"] if link == "serial" else []
    (tmp_path / "config.toml").write_text("[defaults]\nwarm = true\nlearn_seconds = 20\n")
    statuses = broker.subscribe("fluxwatch/motors/+/status")
    processes = [subprocess.Popen(command, cwd=tmp_path) for command in (agent, drive)]
    try:
        statuses.wait_for(lambda status: status["state"] in ("healthy", "fault"), timeout=150)
    finally:
        for process in processes:
            process.terminate()
            process.wait()
    loaded = set((tmp_path / "modules").read_text().split())
    assert "onnxruntime" in loaded
    assert not loaded & HEAVY
