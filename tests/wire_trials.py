"""From a stand-in drive to an alert at a subscriber, as separate processes with the shipped model.

The tests run short versions. `python tests/wire_trials.py` runs every fault and format.
"""

import contextlib
import subprocess
import sys
import tempfile
from pathlib import Path

from paho.mqtt.publish import single

from fluxwatch.service.control import ask
from fluxwatch_sim import MOTOR_FAULTS
from mosquitto import Broker, wait_until

BIN = Path(sys.executable).parent
RATE_HZ = 2000
PATIENCE_S = 150


@contextlib.contextmanager
def running(program, *arguments, output=subprocess.DEVNULL):
    process = subprocess.Popen([BIN / program, *map(str, arguments)], stdout=output, stderr=output)
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


class Agent(contextlib.ExitStack):
    """`agent run`, and a subscriber to its alerts."""

    def __init__(self, folder, broker, name, *options, config=""):
        super().__init__()
        self.name, self._folder = name, folder / name
        self._folder.mkdir()
        # Drives here run faster than real time, which must not cost a loaded machine any data.
        (self._folder / "config.toml").write_text(f"{config}\n[limits]\nbacklog_seconds = 60")
        self._alerts = broker.subscribe("fluxwatch/motors/+/alert")
        self._log = self._folder / "log"
        common = "--config", self._folder / "config.toml", "--state-dir", self._folder / "state"
        common += "--agent", name, "--broker", broker.url, "--warm"
        log = self.enter_context(self._log.open("w"))
        self.process = self.enter_context(running("agent", "run", *common, *options, output=log))

    def statuses(self):
        assert self.process.poll() is None, self._log.read_text()
        overview = ask(self._folder / "state")
        return {status.motor: status for status in overview.motors} if overview else {}

    def wait_for(self, condition, motor="sim"):
        def status_if_met():
            status = self.statuses().get(motor)
            return status and condition(status) and status

        return wait_until(status_if_met, PATIENCE_S)

    def wait_for_more_signal(self, seconds):
        samples = self.wait_for(bool).link.samples + seconds * RATE_HZ
        return self.wait_for(lambda status: status.link.samples > samples)

    def alerts(self):
        """Without redeliveries."""
        own = {alert["id"]: alert for alert in self._alerts.json() if alert["agent"] == self.name}
        return list(own.values())


def rough_ride(folder, broker, source, fault, format="frame", speed=60, healthy_s=20):
    """1% of the frames are damaged throughout. A healthy drive is unplugged and the broker is
    restarted; then the drive reboots and develops `fault`.

    Gives the alerts while it was healthy, all alerts, and the link's counts.
    """
    link = folder / "drive"
    output, reader = {
        "serial": (("--pty", link, "--split"), ("--port", link, "--name", "sim")),
        "mqtt": (("--broker", broker.url), ()),
    }[source]
    if format == "simplefoc":
        reader += "--format", format, "--rate", RATE_HZ
    share = 0.005 / (6 if format == "teleplot" else 1)  # Teleplot has six lines to a sample
    drive = *output, "--format", format, "--speed", speed, "--corrupt", share, "--lose", share
    with Agent(folder, broker, source, "--source", source, *reader) as agent:
        with running("firmware-sim", *drive, "--unplug-at", 40, "--unplug-at", 80):
            agent.wait_for(lambda status: status.state == "healthy")
            agent.wait_for_more_signal(healthy_s / 2)
            broker.stop()
            broker.start()
            agent.wait_for_more_signal(healthy_s / 2)
            agent.wait_for(lambda status: status.link.samples > 85 * RATE_HZ)
        false_alerts = agent.alerts() + agent.wait_for(bool).faults
        with running("firmware-sim", *drive, "--seed", 1, "--fault", fault, "--fault-at", 5):
            wait_until(agent.alerts, PATIENCE_S)
            status = agent.wait_for_more_signal(10)
        return false_alerts, agent.alerts(), status.link


def by_every_way(folder, broker, fault, duration_s=82):
    """The alerts that one signal gives by file, serial and MQTT."""
    signal = "--fault", fault, "--duration", duration_s + 1
    subprocess.run(
        [BIN / "firmware-sim", "--out", folder / "drive.csv", *map(str, signal)], check=True
    )
    ways = {
        "file": (("--file", folder / "drive.csv"), None),
        "serial": (("--port", folder / "drive"), ("--pty", folder / "drive")),
        "mqtt": ((), ("--broker", broker.url)),
    }
    alerts = {}
    for source, (reader, output) in ways.items():
        options = "--source", source, *reader, "--name", "sim", "--duration", duration_s
        with Agent(folder, broker, source, *options) as agent:
            if source == "mqtt":
                wait_until_subscribed(agent, broker)
            if output:
                agent.enter_context(running("firmware-sim", *output, *signal, "--fast"))
            assert agent.process.wait(PATIENCE_S) == 0
            wait_until(agent.alerts)
        alerts[source] = agent
    return {source: agent.alerts() for source, agent in alerts.items()}


def wait_until_subscribed(agent, broker):
    topic = "fluxwatch/motors/sim/telemetry"
    agent.wait_for(
        lambda status: (
            single(topic, "?", hostname="127.0.0.1", port=broker.port) or status.link.damaged
        )
    )


def story(alerts):
    return [(alert["fault"], alert["event"], alert["severity"]) for alert in alerts]


@contextlib.contextmanager
def _bench():
    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder)) as broker:
        yield Path(folder), broker


def main():
    rides = [(source, fault, "frame") for source in ("serial", "mqtt") for fault in MOTOR_FAULTS]
    rides += [("serial", "overheating", format) for format in ("text", "simplefoc", "teleplot")]
    rides += [("mqtt", "overheating", "json-batch")]
    for ride in rides:
        with _bench() as bench:
            false_alerts, alerts, link = rough_ride(*bench, *ride, speed=15, healthy_s=240)
        print(*ride, f"{len(false_alerts)} false", story(alerts), link, flush=True)
    for fault in MOTOR_FAULTS:
        with _bench() as bench:
            for source, alerts in by_every_way(*bench, fault, 400).items():
                print(source, story(alerts), [alert["signal_time"] for alert in alerts], flush=True)


if __name__ == "__main__":
    main()
