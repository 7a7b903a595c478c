"""A drive without a name keeps its baseline, and never gets another drive's."""

import os
import signal

import pytest
from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from fluxwatch.config import Config, Limits
from fluxwatch.errors import InputError
from fluxwatch.recording import RecordingWriter
from fluxwatch.registry import Registry
from fluxwatch.service.origin import claim_baseline
from fluxwatch.service.plan import build_plan
from fluxwatch.service.watch import Watch
from fluxwatch.store.store import open_store
from fluxwatch_sim import Scenario, Simulation
from fluxwatch_sim.wire.formats import Encoder, Format
from fluxwatch_sim.wire.pty import Pty
from mosquitto import wait_until
from service import toy
from service.rig import toml_table


def record(path, currents=(0, 0)):
    with RecordingWriter(path, overwrite=True) as writer:
        writer.write(toy.block("motor", 0, 500, currents))
    return path


@pytest.fixture
def first(rig):
    """The recording from which the unnamed motor was learned."""
    path = record(rig.folder / "first.csv")
    assert rig.launch("--file", path).wait(30) == 0
    return path


@pytest.fixture
def second(rig):
    return record(rig.folder / "second.csv", (1, 0))


def baseline(rig):
    return (rig.state / "baselines/motor.json").read_bytes()


def test_another_recording_is_refused_until_it_has_a_name(rig, first, second):
    learned = baseline(rig)
    assert rig.launch("--file", second).wait(30) == 2
    assert f"belongs to {first}, not to {second}" in rig.log
    assert rig.launch("--file", second, "--name", "fan").wait(30) == 0
    assert rig.launch("--file", first.rename(rig.folder / "moved.csv")).wait(30) == 0
    assert rig.launch("--file", second.rename(rig.folder / "moved.csv")).wait(30) == 2
    assert baseline(rig) == learned
    assert "motor" not in {alert["motor"] for alert in rig.alerts()}


@pytest.mark.parametrize("statement", ["--name", "--baseline"])
def test_the_user_may_say_that_it_is_the_same_motor(rig, first, second, statement):
    learned = baseline(rig)
    value = "motor" if statement == "--name" else rig.state / "baselines/motor.json"
    assert rig.launch("--file", second, statement, value).wait(30) == 0
    assert [alert["fault"] for alert in rig.alerts()] == ["overheating"]
    assert rig.launch("--file", second).wait(30) == 0
    assert baseline(rig) == learned


def test_relearning_hands_the_name_to_the_new_drive(rig, first, second):
    learned = baseline(rig)
    rig.command("relearn", "motor")
    assert rig.launch("--file", second).wait(30) == 0
    assert baseline(rig) != learned
    assert rig.launch("--file", first).wait(30) == 2


def test_a_damaged_database_does_not_free_the_baseline(rig, first, second):
    (rig.state / "state.db").write_bytes(b"not a database" * 400)
    assert rig.launch("--file", second).wait(30) == 2
    assert rig.launch("--file", first).wait(30) == 0


def test_a_port_keeps_its_baseline_over_a_replug_and_another_port_is_refused(rig):
    def configure(link):
        rig.configure(sources=[toml_table("[[sources]]", type="serial", port=str(link))])

    def send_until_healthy():
        encoder, starts = Encoder(Format.FRAME, toy.RATE_HZ), iter(range(0, 10**6, toy.HOP))

        def healthy():
            port.write(b"".join(encoder.encode(toy.block("motor", next(starts)))))
            return rig.status("motor").state == "healthy"

        wait_until(healthy)

    port = Pty(rig.folder / "drive")
    configure(port.link)
    rig.start()
    send_until_healthy()
    learned = baseline(rig)
    rig.stop()
    port.unplug()
    rig.start()
    port.plug()
    send_until_healthy()
    assert baseline(rig) == learned

    configure(rig.folder / "other")
    rig.process.send_signal(signal.SIGHUP)
    assert "--name motor" in rig.wait_for_problem("config")
    rig.stop()
    assert rig.launch().wait(30) == 2
    port.unplug()


@pytest.fixture
def baselines(tmp_path):
    with open_store(tmp_path / "state", Limits()) as store:
        yield store.baselines


@pytest.fixture
def plug(monkeypatch, tmp_path):
    """Stands in for the USB bus: `plug(a="X")` leaves an adapter with the serial number X at a."""

    def adapter(name, serial_number):
        info = ListPortInfo(os.fspath(tmp_path / name))
        info.vid, info.pid, info.serial_number = 0x0483, 0x5740, serial_number
        return info

    return lambda **adapters: monkeypatch.setattr(
        list_ports, "comports", lambda: [adapter(*item) for item in adapters.items()]
    )


def plan_for(port):
    return build_plan(Config(sources=[{"type": "serial", "port": str(port)}]), Registry.installed())


@pytest.mark.parametrize(
    ("adapters", "port", "same"),
    [
        ({"b": "X"}, "b", True),
        ({}, "a", True),
        ({"a": "Y"}, "a", False),
        ({"a": "X", "b": "X"}, "b", False),
        ({"b": None}, "b", False),
    ],
    ids=["renumbered", "absent", "swapped", "clone", "no serial number"],
)
def test_a_usb_adapter_is_known_by_its_serial_number(
    tmp_path, baselines, plug, adapters, port, same
):
    plug(a="X")
    claim_baseline(plan_for(tmp_path / "a"), baselines, exists=False)
    plug(**adapters)
    if same:
        claim_baseline(plan_for(tmp_path / port), baselines, exists=True)
    else:
        with pytest.raises(InputError, match="--name motor"):
            claim_baseline(plan_for(tmp_path / port), baselines, exists=True)


def test_an_adapter_that_is_swapped_under_a_running_agent_is_not_judged(tmp_path, baselines, plug):
    watch = Watch("motor", plan_for(tmp_path / "a"), baselines, warm=True)
    simulation = Simulation(Scenario())
    plug(a="X")
    watch.extract(simulation.advance(65), 65)
    assert watch.baseline_data and not watch.failure
    watch.doubt_drive()
    plug(a="Y")
    watch.extract(simulation.advance(1), 66)
    assert "has no name" in watch.failure
