"""Clocks and meters: for a function, for a command, and for the running agent."""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from fluxwatch.service.control import ask

AGENT = Path(sys.executable).with_name("agent")


class Row(NamedTuple):
    case: str
    ours: str
    peer: str = ""
    ratio: str = ""


def cpu_seconds(work, repeats=1):
    start = time.process_time()
    for _ in range(repeats):
        work()
    return (time.process_time() - start) / repeats


def in_turns(*contenders, rounds=9):
    """The median CPU seconds of each `(work, repeats)`. Taking turns evens out a busy machine."""
    for work, _ in contenders:
        work()
    times = [[cpu_seconds(*contender) for contender in contenders] for _ in range(rounds)]
    return [statistics.median(each) for each in zip(*times, strict=True)]


class Usage(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float
    output: str


# A child inherits its parent's peak memory, so a small process stands between.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.monotonic()
subprocess.run(sys.argv[2:], check=True)
wall_s, used = time.monotonic() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
print(wall_s, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, file=open(sys.argv[1], "w"))
"""


def usage_of(*command, repeats=1):
    """Of the quickest run."""
    runs = []
    for _ in range(repeats):
        with tempfile.NamedTemporaryFile("r") as report:
            launch = [sys.executable, "-c", _LAUNCHER, report.name, *map(str, command)]
            output = subprocess.check_output(launch, text=True)
            runs.append(Usage(*map(float, report.read().split()), output))
    return min(runs)


class Agent:
    """`agent run` on one core, with a state directory of its own."""

    def __init__(self, folder, *options):
        self._state = Path(tempfile.mkdtemp(dir=folder))
        self._log = self._state.with_suffix(".log")
        core = str(max(os.sched_getaffinity(0)))
        command = ["taskset", "-c", core, AGENT, "run", "--state-dir", self._state, *options]
        started = time.monotonic()
        with self._log.open("w") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log)
        while self.overview() is None:
            time.sleep(0.01)
        self.ready_s = time.monotonic() - started
        """Until it answers `agent status`."""

    def overview(self):
        assert self._process.poll() is None, self._log.read_text()
        return ask(self._state)

    @property
    def cpu_s(self):
        """Of all its threads. The clock is the one that Linux's clock_getcpuclockid gives."""
        return time.clock_gettime(~self._process.pid << 3 | 2)

    @property
    def peak_mb(self):
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024

    def share_of_a_core(self, seconds):
        started, before = time.monotonic(), self.cpu_s
        time.sleep(seconds)
        return (self.cpu_s - before) / (time.monotonic() - started)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
