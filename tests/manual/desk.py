"""A reader's desk: an empty folder, with stand-ins for all that a page takes for granted."""

import gzip
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from mosquitto import free_port, wait_until
from pages import ROOT

SCRIPTS = Path(sys.executable).parent
_HURRY = ["--speed", "25"]
_LONGEST_S = 120


def furnish(folder):
    """A recording and a baseline, and the state of an agent whose motor `pump` has a short."""
    desk = Desk(folder, folder, broker=None)
    for line in (
        "firmware-sim --out recording.csv --duration 20 --rate 1000",
        "agent learn recording.csv --warm --out baseline.json",
        "agent run --source sim --name pump --fault inter_turn_short --fast --duration 72 "
        "--state-dir state",
    ):
        desk.call(line.split())
    compressed = gzip.compress((folder / "recording.csv").read_bytes(), compresslevel=1)
    (folder / "recording.csv.gz").write_bytes(compressed)
    return folder


class Desk:
    """Nothing that runs here reaches a device, a host or a file outside the test's own."""

    def __init__(self, folder, furniture, broker):
        self.folder = folder
        self._furniture, self._broker = furniture, broker
        self._drive = None
        self._runs = 0
        self._environment = os.environ | {"HOME": str(folder), "XDG_STATE_HOME": str(folder)}

    def call(self, words):
        done = subprocess.run(
            [SCRIPTS / words[0], *words[1:]],
            cwd=self.folder,
            env=self._environment,
            capture_output=True,
            text=True,
        )
        output = done.stdout + done.stderr
        assert done.returncode == 0, f"{' '.join(words)}\n{output}"
        assert "Traceback" not in output, output
        return output

    def run(self, command):
        """Run a command of the manual. Options added at its end win over its own."""
        given = command.parse()
        words = [self._stand_in(word, given.get("out")) for word in command.words]
        if command.program == "firmware-sim":
            if given["out"]:
                self.stop_drive()
                words += ["--overwrite", "--duration", str(min(given["duration"] or 90, 90))]
                return self.call(words)
            return self._start_drive(words)
        if given.get("http"):
            words += ["--http", f"127.0.0.1:{free_port()}"]
        if "state_dir" in given:
            words += ["--state-dir", self._state(command)]
        if "root" in given:
            words += ["--root", "image"]
        if "source" in given:
            words += self._feed(command, given)
        if command.words[1] == "record":
            words += ["--overwrite"]
        return self.call(words)

    def _stand_in(self, word, output):
        if re.match(r"mqtts?://", word):
            return self._broker.url
        name = Path(word).name if word.startswith(("/", "~", "..")) else word
        if word != str(output) and not (self.folder / name).exists():
            self.provide(name)
        return name

    def provide(self, name):
        """Put a file of the kind that `name` suggests in its place."""
        samples = {
            ".csv": self._furniture / "recording.csv",
            ".csv.gz": self._furniture / "recording.csv.gz",
            ".json": self._furniture / "baseline.json",
            ".toml": ROOT / "config.toml",
            ".onnx": ROOT / "plugins/fluxwatch_plugins/classifiers/default.onnx",
        }
        for suffix, sample in samples.items():
            if name.endswith(suffix):
                (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(sample, self.folder / name)

    def _state(self, command):
        """Each agent starts afresh, and the operator's commands find a motor with an alarm."""
        self._runs += 1
        state = self.folder / f"state-{self._runs}"
        if command.words[1] != "run":
            shutil.copytree(self._furniture / "state", state)
        return str(state)

    def _feed(self, command, given):
        """Connect a simulated drive, and see to it that the command ends soon."""
        added = []
        if given["port"]:
            self._start_drive(["firmware-sim", "--pty", "port", "--rate", "1000"])
            added += ["--port", "port"]
        elif given["source"] == "mqtt" or given["topic"]:
            self._start_drive(["firmware-sim", "--broker", self._broker.url, "--rate", "1000"])
            added += ["--topic", "fluxwatch/motors/+/telemetry"]
        elif given["source"] == "sim":
            added += ["--fast"]
        if not given["files"] and not given.get("recordings"):
            usual_s = {"run": 2, "record": 20}.get(command.words[1], 10)
            added += ["--duration", str(min(given["duration"] or usual_s, _LONGEST_S))]
        return added

    def _start_drive(self, words):
        if self._drive and self._drive.args[1:] == [*words[1:], *_HURRY]:
            return
        self.stop_drive()
        log = self.folder / "drive.log"
        with log.open("w") as file:
            command = [SCRIPTS / words[0], *words[1:], *_HURRY]
            self._drive = subprocess.Popen(command, cwd=self.folder, stderr=file)
        wait_until(lambda: "sending" in log.read_text() or self._drive.poll() is not None)
        assert "sending" in log.read_text(), log.read_text()

    def stop_drive(self):
        if self._drive:
            self._drive.terminate()
            self._drive.wait()
            self._drive = None
