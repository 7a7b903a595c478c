"""The tutorial's package, typed into an empty folder, installed with pip and run."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from pages import ROOT, Page

TUTORIAL = Page(ROOT / "docs/plugins.md")
FILES = {block.file: block.text for block in TUTORIAL.blocks if block.file}
EXAMPLE = ROOT / "docs/plugin-example"


def test_the_tutorial_shows_the_example_as_it_is():
    sources = [*EXAMPLE.glob("*.*"), *EXAMPLE.glob("fluxwatch_ripple/*.py")]
    on_disk = {
        str(path.relative_to(EXAMPLE)): path.read_text()
        for path in sources
        if path.suffix in (".py", ".toml")
    }
    assert on_disk == FILES


@pytest.fixture
def run(tmp_path):
    """Runs a command with the package installed in a folder that nothing else looks at."""
    project, site = tmp_path / "project", tmp_path / "site"
    for name, text in FILES.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)
    scripts = Path(sys.executable).parent
    environment = os.environ | {"PYTHONPATH": str(site), "PATH": f"{scripts}:{os.environ['PATH']}"}

    def run(*command):
        done = subprocess.run(command, cwd=project, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    run(sys.executable, "-m", "pip", "install", *offline, "--target", site, ".")
    # From here on, only the installed copy can be imported.
    (project / "fluxwatch_ripple").rename(tmp_path / "sources")
    return run


def test_the_installed_example_raises_its_fault_and_keeps_the_contracts(run, tmp_path):
    (commands,) = TUTORIAL.code("sh")
    _install, listing, job = map(shlex.split, commands.text.splitlines())
    assert run(*listing).count("(fluxwatch-ripple 0.1.0)") == 4

    assert "bench: torque_ripple raised" in run(*job)
    (alert,) = map(json.loads, (tmp_path / "project/alerts.jsonl").read_text().splitlines())
    assert (alert["motor"], alert["fault"], alert["event"]) == ("bench", "torque_ripple", "raised")
    assert alert["evidence"]["severity"] == pytest.approx(3, abs=0.1)
    assert alert["signal_time"] == pytest.approx(23, abs=0.01)

    assert "3 passed" in run("pytest", "-p", "no:hypothesispytest")
