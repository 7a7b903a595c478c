"""`agent diagnose` on a recording, beside `pandas.read_csv` alone on that file."""

import json
import sys

from drives import SERIAL, baseline_file, simulate
from measure import AGENT, Row, usage_of

from fluxwatch.api import RecordingWriter

READ_CSV = """
import sys, time, pandas
start = time.monotonic()
pandas.read_csv(sys.argv[1])
print(time.monotonic() - start)
"""


def record(folder, minutes):
    path, simulation = folder / f"{minutes}.csv", simulate(SERIAL)
    with RecordingWriter(path) as writer:
        for _ in range(minutes):
            writer.write(simulation.advance(60))
    return path


def diagnose(folder, path):
    used = usage_of(AGENT, "diagnose", path, "--baseline", baseline_file(folder, SERIAL), "--json")
    assert json.loads(used.output)["assessed"], used.output
    return used, f"{used.wall_s:.2f} s, {used.cpu_s:.2f} s of CPU, {used.peak_mb:.0f} MB"


def rows(folder):
    for minutes in (6, 60):
        path = record(folder, minutes)
        ours, text = diagnose(folder, path)
        peer = usage_of(sys.executable, "-c", READ_CSV, path)
        read_s = float(peer.output)
        yield Row(
            f"`agent diagnose`, {minutes} minutes at 2 kHz, {path.stat().st_size / 1e6:.0f} MB",
            text,
            f"{read_s:.2f} s without its start, {peer.peak_mb:.0f} MB",
            f"{ours.wall_s / read_s:.1f}x the time",
        )
