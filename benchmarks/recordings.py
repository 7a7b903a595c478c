"""CPU time and peak memory of reading and writing recordings: python benchmarks/recordings.py

pandas.read_csv is timed beside the reader if pandas is installed.
"""

import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from fluxwatch.api import Block, RecordingWriter

CHANNELS = ("i_a", "i_b", "i_c", "u_a", "u_b", "u_c", "speed", "theta")
BLOCK_ROWS = 10_000
READERS = {
    "fluxwatch": ("from fluxwatch.api import Recording", "for _ in Recording(path): pass"),
    "pandas": ("import pandas", "pandas.read_csv(path)"),
}
# A process of its own for each, so that its peak memory is its own.
SCRIPT = """
import re, sys, time
{0}
path, seconds = sys.argv[1], []
for _ in range(3):
    start = time.process_time()
    {1}
    seconds.append(time.process_time() - start)
peak_kb = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
print(f"{{min(seconds):.3f}} s, {{peak_kb / 1024:.0f}} MB")
"""


def write(path: Path, rows: int) -> float:
    random = np.random.default_rng(0)
    channels = {name: random.normal(0, 50, BLOCK_ROWS).round(4) for name in CHANNELS}
    start = time.process_time()
    with RecordingWriter(path) as writer:
        for first in range(0, rows, BLOCK_ROWS):
            writer.write(Block("motor", (first + np.arange(BLOCK_ROWS)) / 10_000, channels))
    return time.process_time() - start


def main() -> None:
    for rows in (10_000, 500_000, 3_000_000):
        for name in ("run.csv", "run.csv.gz"):
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, name)
                results = [f"{rows:>9} rows, {name:10}: write {write(path, rows):.3f} s"]
                for reader, code in READERS.items():
                    if find_spec(reader):
                        command = [sys.executable, "-c", SCRIPT.format(*code), path]
                        results.append(f"{reader} {subprocess.check_output(command, text=True)}")
                print(*map(str.strip, results), sep="; ", flush=True)


if __name__ == "__main__":
    main()
