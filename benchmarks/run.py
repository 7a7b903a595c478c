"""Times every path beside its peer: python benchmarks/run.py [PART ...]

It needs Linux, two quiet cores, Mosquitto and the extras `train` and `dev`, and takes about five
minutes. docs/performance.md explains the rows and holds the results.
"""

import argparse
import compileall
import importlib
import os
import platform
import re
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
PARTS = (
    *("pipeline", "vsslms", "cnn", "fleet", "latency", "wire"),
    *("recordings", "simulator", "training", "interface"),
)
ON_REQUEST = ("learning", "ten_hours")


def hardware():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
        f"Python {platform.python_version()}, load {os.getloadavg()[0]:.1f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS + ON_REQUEST)}")
    parts = parser.parse_args().parts or PARTS
    if unknown := set(parts) - {*PARTS, *ON_REQUEST}:
        parser.error(f"there is no part {min(unknown)}")
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    sys.path.append(str(ROOT / "tests"))  # for the broker
    for package in ("agent", "plugins", "trainer", "firmware_sim"):
        compileall.compile_dir(ROOT / package, quiet=1)  # as installing a wheel does
    print(hardware(), "", "| Case | fluxwatch | Peer | Ratio |", "|---|---|---|---|", sep="\n")
    started = time.monotonic()
    for part in parts:
        with tempfile.TemporaryDirectory() as folder:
            for row in importlib.import_module(part).rows(Path(folder)):
                print(f"| {' | '.join(row)} |", flush=True)
    print(f"\nThis took {time.monotonic() - started:.0f} s.")


if __name__ == "__main__":
    main()
