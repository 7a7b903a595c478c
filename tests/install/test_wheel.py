"""The built wheel, in an environment of its own, as a user installs it."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]


@pytest.mark.timeout(900)  # the first run downloads the dependencies
def test_the_wheel_runs_the_main_job_without_the_train_extra(tmp_path):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(*command, status=0):
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        output = done.stdout + done.stderr
        assert done.returncode == status, output
        return output

    run(sys.executable, "-m", "build", "--wheel", "--outdir", "dist", CHECKOUT)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    venv.create(tmp_path / "venv", symlinks=True)
    scripts = tmp_path / "venv" / "bin"
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        scripts / "python",
        "install",
        "--no-compile",
        wheel,
    )
    assert "No module named 'torch'" in run(scripts / "python", "-c", "import torch", status=1)

    job = ["run", "--source", "sim", "--fault", "overheating", "--duration", "120", "--fast"]
    raised = [
        line for line in run(scripts / "agent", *job).splitlines() if "raised" in line.lower()
    ]
    assert len(raised) == 1
    assert "overheating" in raised[0]

    run(scripts / "firmware-sim", "--out", "run.csv.gz", "--duration", "2")
    assert "2000 Hz" in run(scripts / "agent", "check", "run.csv.gz")
    assert "train" in run(scripts / "trainer", "--help")
