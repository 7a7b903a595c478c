import subprocess

import pytest

from fluxwatch_sim import PRESETS, Scenario, Simulation, Telemetry, default_fault
from mosquitto import free_port, wait_until
from wire_modbus import device, serving, words
from wire_trials import BIN, Agent, by_every_way, rough_ride, running, story


@pytest.mark.parametrize(
    ("source", "fault"), [("serial", "overheating"), ("mqtt", "inter_turn_short")]
)
def test_a_rough_link_ends_in_the_right_alert_and_no_other(tmp_path, broker, source, fault):
    false_alerts, alerts, link = rough_ride(tmp_path, broker, source, fault)
    assert false_alerts == []
    assert {alert["fault"] for alert in alerts} == {fault}
    assert alerts[0]["event"] == "raised"
    assert link.damaged > 5


def test_one_signal_gives_the_same_alerts_by_file_serial_and_mqtt(tmp_path, broker):
    alerts = by_every_way(tmp_path, broker, "demagnetization")
    assert story(alerts["file"])[0][:2] == ("demagnetization", "raised")
    for source in ("serial", "mqtt"):
        assert story(alerts[source]) == story(alerts["file"])
        times = [[alert["signal_time"] for alert in alerts[way]] for way in (source, "file")]
        assert times[0] == pytest.approx(times[1], abs=1.0)


def test_two_agents_on_one_broker_each_watch_their_own_motors(tmp_path, broker):
    statuses = broker.subscribe("fluxwatch/motors/+/status")
    fleet = "firmware-sim", "--broker", broker.url, "--motors", 2, "--speed", 60, "--rate", 1000
    pumps, fans = ("--prefix", "north", "--name", "pump"), ("--prefix", "south", "--name", "fan")

    def agent(name):
        quick = "[defaults]\nlearn_seconds = 20"
        return Agent(tmp_path, broker, name, "--topic", f"{name}/motors/+/telemetry", config=quick)

    with agent("north") as north, agent("south") as south:
        with running(*fleet, *pumps), running(*fleet, *fans):
            north.wait_for(lambda status: status.state == "healthy", "pump-1")
            south.wait_for(lambda status: status.state == "healthy", "fan-2")
        with running(*fleet, *pumps, "--fault", "inter_turn_short", "--fault-at", 2):
            wait_until(north.alerts, 150)
    watched = {(status["agent"], status["motor"]) for status in statuses.json()}
    assert watched == {
        ("north", "pump-1"),
        ("north", "pump-2"),
        ("south", "fan-1"),
        ("south", "fan-2"),
    }
    assert {alert["motor"] for alert in north.alerts()} == {"pump-1"}
    assert south.alerts() == []


def test_the_mqtt_source_without_a_broker_says_so_and_exits_2():
    done = subprocess.run(
        [BIN / "agent", "run", "--source", "mqtt"], capture_output=True, text=True
    )
    assert (done.returncode, "--broker" in done.stderr) == (2, True)


def test_a_modbus_drive_with_only_magnitudes_at_5_hz_gives_an_overheating_alert(tmp_path, broker):
    fault = default_fault("overheating", PRESETS["demo"], onset_s=120)
    telemetry = Telemetry(5.0, "rms", theta=False, speed="rpm")
    simulation = Simulation(Scenario(telemetry=telemetry, faults=(fault,)))

    def registers():
        """Each poll takes the drive and its clock 0.2 s further, so the test need not wait."""
        block = simulation.advance(0.2)
        scales = {"i_rms": 100, "u_rms": 10, "rpm": 1}
        raw = [round(block.channels[name][0] * scale) for name, scale in scales.items()]
        return words("HHhI", *raw, round(1000 * block.t[0]))

    port = free_port()
    config = f"""
        [[sources]]
        type = "modbus"
        name = "sim"
        port = "tcp://127.0.0.1:{port}"
        rate = 400
        timeout_seconds = 5
        [sources.registers]
        i_rms = {{ address = 0, type = "uint16", scale = 0.01 }}
        u_rms = {{ address = 1, type = "uint16", scale = 0.1 }}
        rpm = {{ address = 2, type = "int16" }}
        t = {{ address = 3, type = "uint32", scale = 0.001 }}
    """
    with (
        serving([device(1, registers)], port),
        Agent(tmp_path, broker, "pc", config=config) as agent,
    ):
        [alert, *_] = wait_until(agent.alerts, 150)
        status = agent.wait_for(lambda status: status.faults)
    assert (alert["fault"], status.faults) == ("overheating", ["overheating"])
    assert alert["signal_time"] > 115
    assert (status.coverage, "inter_turn_short" in status.not_assessed) == ("partial", True)
