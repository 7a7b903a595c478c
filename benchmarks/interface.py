"""What people wait for: `--help`, and the status page of a hundred motors."""

import statistics
import sys
import time
import urllib.request

from drives import bursts, fleet_options, fleet_schedule, publishing
from measure import AGENT, Agent, Row, usage_of

from fluxwatch_sim import Telemetry
from mosquitto import Broker, free_port

MOTORS, TELEMETRY, STEP_S = 100, Telemetry(1000.0), 0.25
PATHS = ("/api/fleet", "/api/motor?motor=m0", "/metrics")
_FRESH_AFTER_S = 0.55
"""The server reuses an answer for a little less than this."""


def answer_ms(url):
    request = urllib.request.Request(url, headers={"Accept-Encoding": "gzip"})
    started = time.monotonic()
    with urllib.request.urlopen(request) as response:
        response.read()
    return 1e3 * (time.monotonic() - started)


def status_page(folder):
    frames, address = bursts(TELEMETRY, 10, step_s=STEP_S), f"127.0.0.1:{free_port()}"
    with (
        Broker(folder) as broker,
        Agent(folder, *fleet_options(folder, broker, TELEMETRY), "--http", address),
        publishing(broker, fleet_schedule(frames, MOTORS, len(frames), STEP_S)),
    ):
        time.sleep(3)
        rounds = []
        for _ in range(7):
            time.sleep(_FRESH_AFTER_S)
            rounds.append([answer_ms(f"http://{address}{path}") for path in PATHS])
    for path, times in zip(PATHS, zip(*rounds, strict=True), strict=True):
        yield Row(f"`{path}`, {MOTORS} live motors", f"{statistics.median(times):.1f} ms")


def rows(folder):
    bare = usage_of(sys.executable, "-c", "import typer", repeats=3).wall_s
    for command in ("agent", "trainer", "firmware-sim"):
        ours = usage_of(AGENT.with_name(command), "--help", repeats=3).wall_s
        peer = f"{bare:.2f} s to import typer"
        yield Row(f"`{command} --help`", f"{ours:.2f} s", peer, f"{ours / bare:.1f}x the time")
    yield from status_page(folder)
