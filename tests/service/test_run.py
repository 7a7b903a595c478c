"""`agent run` from end to end, with a real broker."""

import json
import signal
import socket
import subprocess

import pytest
from paho.mqtt.publish import multiple

from fluxwatch.recording import Recording, RecordingWriter
from mosquitto import wait_until
from service import toy
from service.rig import AGENT, events, install_plugin, toml_table


def test_an_episode_reaches_the_broker_the_log_and_the_history(rig, broker):
    rig.configure(broker=broker)
    alerts = broker.subscribe("fluxwatch/motors/pump/alert")
    availability = broker.subscribe("fluxwatch/agents/pc/availability")
    rig.start().wait_for("healthy")
    rig.order("hot")
    raised = alerts.wait_for()
    assert (raised["motor"], raised["fault"], raised["model"]) == ("pump", "overheating", "toy-1")
    late = broker.subscribe("fluxwatch/motors/pump/status")
    assert late.wait_for(lambda status: status["state"] == "fault")["faults"] == ["overheating"]
    assert late.messages[0].retain
    rig.order("healthy")
    alerts.wait_for(lambda alert: alert["event"] == "cleared")
    waveform = wait_until(lambda: rig.alerts()[0]["waveform"])

    assert rig.stop() == 0
    assert events(alerts.json()) == events(rig.alerts()) == ["raised", "cleared"]
    assert "pump: overheating raised" in rig.log
    wait_until(lambda: [m.payload for m in availability.messages] == [b"online", b"offline"])
    times = [t for block in Recording(waveform) for t in block.t]
    assert times[0] < raised["signal_time"] < times[-1]
    replay = [AGENT, "diagnose", waveform, "--baseline", rig.alerts()[0]["baseline"]]
    verdict = rig.execute(*replay, "--config", rig.config)
    assert "fault: overheating" in verdict.stdout


def test_a_restart_keeps_the_baseline_and_the_alarm(rig, broker):
    rig.configure(broker=broker)
    availability = broker.subscribe("fluxwatch/agents/pc/availability")
    rig.start().wait_for("healthy")
    baseline = (rig.state / "baselines/pump.json").read_bytes()
    rig.order("hot")
    rig.wait_for("fault")
    wait_until(lambda: availability.messages)
    rig.stop(signal.SIGKILL)
    wait_until(lambda: availability.messages[-1].payload == b"offline")
    stopped = json.loads(rig.command("status", "--json"))
    assert (stopped["running"], stopped["motors"][0]["state"]) == (False, "fault")

    assert rig.start().status().faults == ["overheating"]
    wait_until(lambda: rig.status().link.samples > 200)
    rig.order("healthy")
    rig.wait_for("healthy")
    assert events(rig.alerts()) == ["raised", "cleared"]
    assert (rig.state / "baselines/pump.json").read_bytes() == baseline


def test_each_broken_part_costs_only_itself(rig, broker):
    breakages = ("raise", "nonsense", "hang", "unplugged", "nan", "poison")
    (rig.folder / "unimportable.py").write_text("import no_such_library")
    install_plugin(rig.folder, "unimportable")
    rig.configure(
        toml_table("[[sinks]]", type="toy", path=str(rig.folder / "later/events")),
        toml_table("[[sinks]]", type="from_unimportable"),
        sources=[rig.source(name) for name in ("pump", *breakages)],
        broker=broker,
    )
    alerts = broker.subscribe("fluxwatch/motors/+/alert")
    health = broker.subscribe("fluxwatch/agents/pc/health")
    rig.start()
    for name in breakages:
        rig.wait_for("healthy", name)
        rig.order(name, name)
    rig.wait_for("healthy")
    rig.order("hot")
    assert alerts.wait_for()["motor"] == "pump"

    reasons = ("toy broke", "not a Block", "stopped sending", "cable is out", "lacks", "poisoned")
    for name, reason in zip(breakages, reasons, strict=True):
        assert reason in rig.wait_for("unknown", name).not_assessed["overheating"]
    assert "FileNotFoundError" in rig.wait_for_problem("sink", "toy")
    assert "no_such_library" in rig.wait_for_problem("sink", "from_unimportable")

    (rig.folder / "later").mkdir()
    for name in set(breakages) - {"hang"}:
        rig.order("healthy", name)
    for name in set(breakages) - {"hang"}:
        rig.wait_for("healthy", name)
    health.wait_for(lambda event: (event["subject"], event["event"]) == ("unplugged", "ended"))
    caught_up = rig.folder / "later/events"
    wait_until(lambda: caught_up.exists() and alerts.json()[0]["id"] in caught_up.read_text())
    assert len(rig.alerts()) == 1
    assert rig.stop() == 0


@pytest.mark.parametrize(
    ("part", "culprit"),
    [
        ("extractor", "fan: the lane toy hangs in ToyWatcher.feed"),
        ("classifier", ": the lane toy hangs in ToyClassifier.classify"),
    ],
)
def test_a_plugin_that_hangs_is_named_and_the_agent_can_still_be_stopped(rig, part, culprit):
    rig.configure(sources=[rig.source("pump"), rig.source("fan")])
    rig.start().wait_for("healthy", "fan")
    rig.order(f"hang {part}", "fan")
    wait_until(lambda: culprit in rig.log)
    assert culprit in rig.execute(AGENT, "status", "--state-dir", rig.state).stderr
    assert rig.stop() == 1


def test_the_limit_on_motors_also_governs_the_mqtt_source(rig, broker):
    def publish_until(motor, condition, text='{"i_d":0,"i_q":1,"u_d":0,"u_q":5,"rpm":50}'):
        messages = [(f"fluxwatch/motors/{motor}/telemetry", text)] * 3
        wait_until(lambda: multiple(messages, "127.0.0.1", broker.port) or condition())

    def samples(motor):
        return (status := rig.status(motor)) and status.link.samples

    source = toml_table("[[sources]]", type="mqtt", rate=10)
    rig.configure(toml_table("[limits]", motors=1), sources=[source], broker=broker)
    rig.start()
    publish_until("pump", lambda: samples("pump"))
    publish_until("fan", lambda: "no_data" in {p.kind for p in rig.overview().problems}, "garbage")
    assert "'fan' is not watched" in rig.wait_for_problem("motor_refused")
    assert (rig.status().link.problem, rig.status().link.damaged) == (
        "the drive has stopped sending",
        0,
    )
    rig.command("forget", "pump")
    publish_until("fan", lambda: samples("fan"))


def test_motors_past_the_limit_or_with_bad_names_are_refused(rig):
    rig.configure(toml_table("[limits]", motors=3), sources=[rig.source("pump", wildcard=True)])
    rig.order("crowd")
    rig.start().wait_for("healthy", "2")
    assert rig.wait_for_problem("motor_refused")
    assert [status.motor for status in rig.overview().motors] == ["0", "1", "2"]
    rig.stop()

    rig.order("unplugged")
    assert [status.state for status in rig.start().overview().motors] == ["unknown"] * 3
    assert "forgotten" in rig.command("forget", "1")
    assert [status.motor for status in rig.overview().motors] == ["0", "2"]


def test_an_agent_that_is_behind_skips_live_data_only(rig):
    sources = [rig.source("pump", speed=100), rig.source("patient", speed=0)]
    rig.configure(toml_table("[limits]", backlog_seconds=0.5), sources=sources, delay=0.2)
    assert "cannot keep up" in rig.start().wait_for_problem("overload", "pump")
    assert rig.status().link.dropped_samples > 0
    assert rig.wait_for("healthy", "patient").link.dropped_samples == 0


def test_a_suspect_baseline_is_reported(rig):
    rig.order("hot")
    assert "it ran hot" in rig.start().wait_for_problem("suspect_baseline", "pump")


def test_a_second_agent_on_the_same_state_is_refused(rig):
    assert rig.start().launch().wait(30) == 2
    assert "another agent is running" in rig.log
    rig.wait_for("healthy")


def test_reload_takes_a_good_config_and_survives_a_bad_one(rig):
    rig.start().wait_for("healthy")
    rig.order("hot")
    rig.wait_for("fault")
    rig.configure("[brocker]", model="toy-2")
    rig.process.send_signal(signal.SIGHUP)
    assert "did you mean 'broker'" in rig.wait_for_problem("config")

    rig.configure(sources=[rig.source("pump"), rig.source("fan")], model="toy-2")
    rig.process.send_signal(signal.SIGHUP)
    rig.wait_for("healthy", "fan")
    rig.order("hot", "fan")
    rig.wait_for("fault", "fan")
    assert [(a["motor"], a["model"]) for a in rig.alerts()] == [("pump", "toy-1"), ("fan", "toy-2")]


def test_systemd_hears_of_start_progress_reload_and_stop(rig):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("")  # an abstract address that the kernel picks
        manager.settimeout(30)
        address = "@" + manager.getsockname()[1:].decode()
        rig.environment |= {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "400000"}

        def expect(start):
            while not (message := manager.recv(1000).decode()).startswith(start):
                pass
            return message

        rig.process = rig.launch()
        expect("READY=1")
        expect("WATCHDOG=1\nSTATUS=motors: 1 healthy")
        rig.process.send_signal(signal.SIGHUP)
        assert "MONOTONIC_USEC=" in expect("RELOADING=1")
        expect("READY=1")
        rig.process.terminate()
        expect("STOPPING=1")
    assert rig.process.wait(30) == 0


@pytest.fixture
def recording(rig):
    """Ten seconds, hot from the sixth."""
    with RecordingWriter(rig.folder / "run.csv") as writer:
        writer.write(toy.block("motor", 0, 500))
        writer.write(toy.block("motor", 500, 500, (1, 0)))
    return writer.path


@pytest.mark.parametrize(("duration", "expected"), [("5.05", []), ("60", ["raised"])])
def test_a_recording_runs_to_its_end_or_for_the_duration(
    rig, broker, recording, duration, expected
):
    rig.configure(broker=broker)
    alerts, statuses = (
        broker.subscribe(f"fluxwatch/motors/+/{leaf}") for leaf in ("alert", "status")
    )
    assert rig.launch("--file", recording, "--duration", duration).wait(30) == 0
    statuses.wait_for(lambda status: status["state"] == ("fault" if expected else "healthy"))
    assert events(alerts.json()) == events(rig.alerts()) == expected


def test_a_run_without_data_ends_and_says_why(rig):
    rig.order("unplugged")
    assert rig.launch("--duration", "1").wait(30) == 0
    assert "pump: the cable is out" in rig.log


def test_a_new_baseline_file_replaces_the_stored_one_and_clears_its_alarms(rig, recording):
    assert rig.launch("--file", recording).wait(30) == 0
    stored = rig.state / "baselines/motor.json"
    other = json.loads(stored.read_text()) | {"running_s": 77.0}
    (rig.folder / "other.json").write_text(json.dumps(other))
    options = ("--file", recording, "--baseline", rig.folder / "other.json", "--duration", "1")
    assert rig.launch(*options).wait(30) == 0
    assert json.loads(stored.read_text()) == other
    assert len(list(stored.parent.glob("motor.until-*.json"))) == 1
    assert events(rig.alerts()) == ["raised", "cleared"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "try --source sim"),
        (("--source", "serail"), "did you mean 'serial'"),
        (("--source", "sim", "--port", "x"), "--port"),
    ],
)
def test_a_bad_command_line_exits_with_one_message(options, message):
    result = subprocess.run([AGENT, "run", *options], capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert message in result.stderr
