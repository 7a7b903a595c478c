"""The service's endurance trials at full size, against a real Mosquitto.

    python benchmarks/service_endurance.py [kills] [outage] [week] [connections]

`kills` and `outage` use the tests' toy plugins, whose alarms are known and frequent. `week` and
`connections` use the shipped extractor and model. This file is also the plugin that feeds `week`.
"""

import itertools
import re
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from fluxwatch.api import Block, Factory, Settings, Source, hookimpl

WEEK_RATE_HZ = 10
WEEK_S = 7 * 86_400
_LAP_S = 600
_BLOCK = 10 * WEEK_RATE_HZ
_FAULTY_LAP = 4  # every fourth, so that alerts, waveforms and the outbox are part of the trial


class LapSettings(Settings):
    laps: list[str]


class LapSource(Source):
    """Replays ten simulated minutes, healthy or overheated: simulating a week would take hours."""

    motors = ("sim",)
    live = False
    simulated = warm = True

    def __init__(self, settings, _context):
        self._paths = settings.laps

    def read(self, stop):
        laps = [dict(np.load(path)) for path in self._paths]
        for number in itertools.count():
            channels = dict(laps[number % _FAULTY_LAP == _FAULTY_LAP - 1])
            lap = Block("sim", channels.pop("t") + number * _LAP_S, channels, gap=True)
            for start in range(0, len(lap), _BLOCK):
                if stop.is_set():
                    return
                yield lap.part(start, start + _BLOCK)


@hookimpl
def fluxwatch_sources():
    return [Factory("laps", "for the endurance trial", LapSettings, LapSource)]


def kills(rig, broker):
    committed, arrived = trials.kill_repeatedly(rig, broker, rounds=200)
    print(f"200 rounds of kill -9: {committed} alerts committed, all arrived, none invented")
    print(f"  {arrived - committed} arrived more than once")


def outage(rig, broker):
    count, drained_s = trials.outlast_an_outage(rig, broker, count=10_000)
    print(f"{count} alerts queued in an outage arrived in order, {drained_s:.1f} s after the start")


def simulate_laps(folder):
    """Here, not in the agent: the simulator's compiler would double the memory that is compared."""
    import fluxwatch_sim as sim

    drive, telemetry = sim.find_drive("demo", 0), sim.Telemetry(WEEK_RATE_HZ)
    for faults in ((), (sim.default_fault("overheating", drive, 10.0, None),)):
        scenario = sim.Scenario(drive, sim.DUTIES["variable"], telemetry, faults)
        lap = sim.Simulation(scenario, "sim").advance(_LAP_S)
        path = folder / f"lap-{len(faults)}.npz"
        np.savez(path, t=lap.t, **lap.channels)
        yield str(path)


def week(rig, broker):
    install_plugin(rig.folder, Path(__file__).stem)
    rig.environment["PYTHONPATH"] += f":{Path(__file__).parent}"
    laps = list(simulate_laps(rig.folder))
    rig.config.write_text(toml_table("[[sources]]", type="laps", laps=laps))
    rig.start("--state-dir", rig.state, "--broker", broker.url)
    print("hour  resident MB  threads  descriptors  state MB")
    resident = []
    for hour in (1, *range(24, WEEK_S // 3600 + 1, 24)):
        while rig.status("sim").link.samples < hour * 3600 * WEEK_RATE_HZ:
            time.sleep(0.5)
        process = Path("/proc", str(rig.process.pid))
        facts = dict(re.findall(r"(\w+):\s+(\d+)", (process / "status").read_text()))
        resident.append(int(facts["VmRSS"]) / 1024)
        descriptors = len(list((process / "fd").iterdir()))
        state_mb = sum(path.stat().st_size for path in rig.state.glob("state.db*")) / 1e6
        print(
            f"{hour:4} {resident[-1]:12.1f} {facts['Threads']:>8} {descriptors:12} {state_mb:9.1f}",
            flush=True,
        )
    growth = max(resident) / resident[0] - 1
    print(f"at {WEEK_RATE_HZ} Hz, with {len(rig.alerts())} alerts, memory grew by {growth:.1%}")


def connections(rig, broker):
    rig.config.write_text("")
    options = ("--source", "sim", "--fault", "overheating", "--fast", "--duration", "120")
    peers = trials.peers_of(rig, *options, "--broker", broker.url)
    print(f"the broker is at {broker.url}; the agent contacted {peers}")
    assert peers == {("127.0.0.1", broker.port)}


if __name__ == "__main__":
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from mosquitto import Broker
    from service import trials
    from service.rig import Rig, install_plugin, toml_table

    chosen = {trial.__name__: trial for trial in (kills, outage, week, connections)}
    for name in sys.argv[1:] or chosen:
        with (
            tempfile.TemporaryDirectory() as folder,
            Broker(Path(folder)) as broker,
            Rig(Path(folder, "agent")) as rig,
        ):
            chosen[name](rig, broker)
