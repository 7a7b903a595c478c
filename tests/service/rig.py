"""Runs the installed `agent` command on the toy plugins, as a process of its own."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from typer.testing import CliRunner

from fluxwatch.cli.main import app
from fluxwatch.service.control import ask
from mosquitto import wait_until

AGENT = Path(sys.executable).with_name("agent")
QUICK = """
[defaults]
learn_seconds = 1
hold_off_seconds = 0.2
clear_seconds = 0.2
[[lanes]]
classifier = {{type = "toy", model = "{model}"}}
extractor = {{type = "toy", delay = {delay}}}
"""


def toml_table(header, **keys):
    return "\n".join([header, *(f"{key} = {json.dumps(value)}" for key, value in keys.items()), ""])


def install_plugin(folder, module):
    """Make `module` an installed plugin for a process that has `folder` on its path."""
    info = folder / f"{module}-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[fluxwatch]\n{module} = {module}\n")


class Rig:
    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.state = folder / "state"
        self.config = folder / "config.toml"
        self.process = None
        self.environment = {"PYTHONPATH": f"{folder}:{Path(__file__).parent}"}
        self._orders = {}
        install_plugin(folder, "toy")
        self.configure()

    def source(self, name, **keys):
        if name not in self._orders:
            self._orders[name] = self.folder / f"orders-{len(self._orders)}"
            self.order("healthy", name)
        orders = str(self._orders[name])
        return toml_table("[[sources]]", type="toy", name=name, orders=orders, **keys)

    def configure(self, *tables, sources=None, broker=None, model="toy-1", delay=0, agent="pc"):
        tables = [*(sources or [self.source("pump")]), *tables]
        if broker:
            tables.append(toml_table("[broker]", url=broker.url))
        head = toml_table("", agent=agent, state_dir=str(self.state))
        self.config.write_text("\n".join([head, QUICK.format(model=model, delay=delay), *tables]))

    def order(self, order, motor="pump"):
        draft = self.folder / "draft"
        draft.write_text(order)
        draft.replace(self._orders[motor])

    def launch(self, *options, wrapper=()):
        command = [*wrapper, AGENT, "run", "--config", self.config, *options]
        with (self.folder / "log").open("a") as log:
            return subprocess.Popen(
                command, stdout=log, stderr=log, env=os.environ | self.environment
            )

    def execute(self, *command):
        environment = os.environ | self.environment
        return subprocess.run(command, capture_output=True, text=True, env=environment)

    def start(self, *options, wrapper=()):
        self.process = self.launch(*options, wrapper=wrapper)
        wait_until(self.overview)
        return self

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(30)

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def overview(self):
        assert self.process.poll() is None, self.log
        return ask(self.state)

    def status(self, motor="pump"):
        return next((each for each in self.overview().motors if each.motor == motor), None)

    def wait_for(self, state, motor="pump"):
        return wait_until(lambda: (now := self.status(motor)) and now.state == state and now)

    def wait_for_problem(self, kind, subject=None):
        def matching():
            problems = self.overview().problems
            return [p for p in problems if p.kind == kind and subject in (None, p.subject)]

        return wait_until(matching)[0].detail

    def command(self, *words):
        """The output of an operator's command."""
        arguments = [*words, "--state-dir", str(self.state)]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).output

    def alerts(self):
        return json.loads(self.command("alerts", "--json"))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process:
            self.process.kill()
            self.process.wait()


def events(alerts):
    """Each alert's event, in order, with redeliveries left out."""
    return [alert["event"] for alert in {alert["id"]: alert for alert in alerts}.values()]
