"""Every bundled plugin keeps the contracts that third-party ones are held to."""

import contextlib
import threading

import msgspec
import numpy as np
import onnx
import onnx.parser
import pytest

from fluxwatch.api import Alert, BrokerSettings, Context, MotorFacts, RecordingWriter, make_client
from fluxwatch.registry import Registry
from fluxwatch.testing import (
    check_classifier,
    check_extractor,
    check_sink,
    check_source,
    make_plugin,
)
from fluxwatch.testing.sinks import sample_statuses
from fluxwatch_plugins.extractors.vae.signals import SIGNALS_CONTRACT
from fluxwatch_plugins.onnx_model import CARD_KEY, ModelCard
from fluxwatch_sim import DUTIES, PRESETS, Duty, Scenario, Simulation, Telemetry
from fluxwatch_sim.wire.formats import Encoder, Format
from fluxwatch_sim.wire.pty import Pty
from mosquitto import free_port, wait_until
from wire_modbus import device, serving, words
from wire_support import drive, parts

PATIENCE_S = 30  # a loaded machine must not fail a test; a source that never stops still does
REGISTERS = {
    name: {"address": address, "type": "uint16"}
    for address, name in enumerate(("i_rms", "u_rms", "rpm"))
}


def test_no_bundled_plugin_goes_unchecked():
    offers = Registry.installed().offers
    bundled = {(o.kind, o.factory.name) for o in offers if o.origin.startswith("fluxwatch_plugins")}
    missing = [
        (kind, name)
        for kind, name in bundled
        if not any(test.startswith("test_") and f"_{name}_{kind}" in test for test in globals())
    ]
    assert bundled
    assert not missing


def read(table, context=None, **options):
    return check_source(make_plugin("source", table, context), stop_s=PATIENCE_S, **options)


@contextlib.contextmanager
def sending(send, format):
    """A drive that calls `send` with 50 ms of signal at a time, ten times faster than real."""
    encoder, stop = Encoder(format, 1000.0), threading.Event()

    def work():
        for part in parts(drive(seconds=300), 50):
            if stop.wait(0.005):
                return
            for unit in encoder.encode(part):
                send(unit)

    thread = threading.Thread(target=work)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@pytest.mark.parametrize("fast", [True, False])
def test_sim_source(fast):
    assert len(read({"type": "sim", "fast": fast})) == 5


def test_file_source(tmp_path):
    path = tmp_path / "run.csv"
    with RecordingWriter(path) as writer:
        writer.write(drive())
    blocks = read({"type": "file", "files": [str(path)] * 2}, blocks=100)
    assert sum(map(len, blocks)) == 2000


@pytest.mark.parametrize("format", [Format.FRAME, Format.TEXT, Format.TELEPLOT])
def test_serial_source(format, tmp_path):
    table = {"type": "serial", "port": str(tmp_path / "port")}
    read(table, blocks=0)
    pty = Pty(tmp_path / "port")
    with contextlib.ExitStack() as stack:
        stack.callback(pty.unplug)
        stack.enter_context(sending(pty.write, format))
        assert len(read(table)) == 5


@pytest.mark.parametrize("format", [Format.FRAME, Format.JSON_BATCH])
def test_mqtt_source(format, broker):
    settings = BrokerSettings(url=broker.url)
    publisher = make_client(settings, "drive")
    publisher.loop_start()
    topic = settings.motor_topic("pump", "telemetry")
    with sending(lambda payload: publisher.publish(topic, payload), format):
        blocks = read({"type": "mqtt"}, Context("test", settings))
    publisher.disconnect()
    publisher.loop_stop()
    assert {block.motor for block in blocks} == {"pump"}
    broker.stop()
    read({"type": "mqtt"}, Context("test", settings), blocks=0)


def test_modbus_source():
    port = free_port()
    table = {"type": "modbus", "port": f"tcp://127.0.0.1:{port}", "registers": REGISTERS}
    read(table, blocks=0)
    with serving([device(1, lambda: words("3H", 4, 230, 1500))], port):
        assert read(table | {"rate": 100})[-1].channels["rpm"][-1] == 1500


@pytest.mark.parametrize(
    ("duty", "telemetry", "seconds", "warm"),
    [
        ("variable", Telemetry(2000, "dq"), 24, True),
        ("pump", Telemetry(2000, "abc", theta=False, temperature=True), 24, False),
        ("robot", Telemetry(50, "dq", theta=False), 60, False),
        ("variable", Telemetry(5, "rms", theta=False), 180, True),
    ],
    ids=["dq", "phases", "slow dq", "magnitudes"],
)
def test_gfrf_extractor_and_onnx_classifier(duty, telemetry, seconds, warm):
    healthy = Simulation(Scenario(duty=DUTIES[duty], telemetry=telemetry)).advance(seconds)
    gfrf = make_plugin("extractor", {"type": "gfrf"})
    windows = check_extractor(gfrf, healthy, MotorFacts(warm=warm))
    check_classifier(make_plugin("classifier", {"type": "onnx"}), windows)


def test_vsslms_extractor():
    probed = drive(seconds=12)
    probe = np.random.default_rng(0).standard_normal(len(probed))
    probed.channels.update(u_q=probe, i_q=probe + 0.5 * probe**2)
    table = {"input": "u_q", "output": "i_q", "taps": 3, "rate_hz": 1000, "window_seconds": 0.5}
    assert len(check_extractor(make_plugin("extractor", {"type": "vsslms", **table}), probed)) == 8


def test_vae_extractor(tmp_path):
    # The mean of each signal stands in for a trained encoder's latent features.
    encoder = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 13]>
        encoder (float[N, C, H, W] signals) => (float[N, C] latent) {
            latent = ReduceMean <axes = [2, 3], keepdims = 0> (signals)
        }""")
    trained = {"current_a": (0.1, 100), "speed_rad_s": (1, 200)}
    card = ModelCard(name="mean", labels=tuple("abcd"), contract=SIGNALS_CONTRACT, training=trained)
    onnx.helper.set_model_props(encoder, {CARD_KEY: msgspec.json.encode(card).decode()})
    onnx.save(encoder, tmp_path / "encoder.onnx")
    steady = Duty(speed=(0.95, 0.95), load=(0.6, 0.6))
    healthy = Simulation(Scenario(PRESETS["vae-12kw"], steady, Telemetry(4000, "abc"))).advance(6)
    vae = make_plugin("extractor", {"type": "vae", "encoder": str(tmp_path / "encoder.onnx")})
    assert len(check_extractor(vae, healthy)) == 10


@pytest.mark.parametrize("view", ["lines", "live"])
def test_terminal_sink(view, capfd):
    sink = make_plugin("sink", {"type": "terminal", "view": view})
    check_sink(sink, close_s=PATIENCE_S)
    assert "[red]" in capfd.readouterr().out  # a motor's name is shown as it is


def test_mqtt_sink(broker):
    alerts = broker.subscribe("fluxwatch/motors/+/alert")
    context = Context("agent", BrokerSettings(url=broker.url))
    sink = make_plugin("sink", {"type": "mqtt", "home_assistant": True}, context)
    sent = [event.id for event in check_sink(sink, close_s=PATIENCE_S) if isinstance(event, Alert)]
    wait_until(lambda: len(alerts.messages) >= len(sent))
    assert [alert["id"] for alert in alerts.json()] == sent


def test_log_lines_say_when_a_fault_comes_into_view_but_do_not_flicker(capfd):
    sink = make_plugin("sink", {"type": "terminal", "view": "lines"})
    healthy = next(status for status in sample_statuses() if status.state == "healthy")
    clear_view = msgspec.structs.replace(healthy, not_assessed={})
    for status in (healthy, healthy, clear_view, healthy, clear_view):
        sink.update(status)
    lines = [line.partition("pump: ")[2] for line in capfd.readouterr().out.splitlines()]
    assert lines == ["state healthy (not assessed: inter_turn_short)", "state healthy"]
