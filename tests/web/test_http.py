import base64
import gzip
import re
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
import pytest
from flask import Flask
from prometheus_client.parser import text_string_to_metric_families

from fluxwatch.errors import InputError
from fluxwatch.settings import parse_settings
from fluxwatch.signals import Block
from fluxwatch.web.access import Gate
from fluxwatch.web.address import TOKEN_VARIABLE, HttpSettings
from fluxwatch.web.documents import WAVEFORM_SAMPLES, waveform
from fluxwatch.web.metrics import METRICS
from mosquitto import wait_until
from service.rig import AGENT, toml_table
from web.served import HOSTILE, Served

DOCS = Path(__file__).parents[2] / "docs"
TOKEN = "0123456789abcdef"
PATHS = ("/", "/static/page.js", "/api/fleet", "/metrics", "/healthz", "/waveforms/a/b")


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    """Three motors: ".." is healthy, "pump" overheats, and one with a hostile name has a short."""
    with Served(tmp_path_factory.mktemp("plant")) as agent:
        agent.serve("..", "pump", HOSTILE)
        for motor, order in (("pump", "hot"), (HOSTILE, "short")):
            agent.order(order, motor)
            agent.wait_for("fault", motor)
        wait_until(lambda: agent.get("/api/fleet").body.count(b'"state":"fault"') == 2)
        yield agent


def test_the_fleet_has_the_worst_motor_first(plant):
    motors = plant.get("/api/fleet").json()["motors"]
    assert [status["motor"] for status in motors] == [HOSTILE, "pump", ".."]


def test_a_motor_has_its_alarm_levels_images_and_waveform(plant):
    motor = plant.get("/api/motor?motor=pump").json()
    assert "cooling" in motor["alarms"]["overheating"]["advice"]
    assert motor["faults"][0] == {"name": "overheating", "warning": None, "critical": 35}
    assert motor["images"][0]["values"] == [[1, 0], [0, 1]]
    assert motor["waveform"]["channels"]["i_d"]["values"][-1] == 1
    trends = wait_until(lambda: (now := plant.get("/api/trends?motor=pump").json())["time"] and now)
    assert len(trends["scores"]["overheating"]) == len(trends["time"])


@pytest.mark.parametrize("name", ["..", HOSTILE])
def test_any_name_can_be_asked_for(plant, name):
    answer = plant.get(f"/api/motor?{urlencode({'motor': name})}")
    assert answer.json()["status"]["motor"] == name


def test_the_saved_waveform_downloads_as_it_is_stored(plant):
    files = wait_until(lambda: plant.get("/api/alerts?motor=pump").json()["alerts"][0]["files"])
    answer = plant.get(f"/{files['recording']}", **{"Accept-Encoding": "gzip"})
    assert "Content-Encoding" not in answer.headers
    assert gzip.decompress(answer.body).startswith(b"t,i_d")
    assert plant.get(f"/{files['baseline']}").json()["channels"]


@pytest.mark.parametrize(
    ("path", "status", "message"),
    [
        ("/api/motor?motor=pomp", 404, "did you mean 'pump'"),
        ("/api/trends", 400, "name the motor"),
        ("/api/alerts?limit=many", 400, "1 to 1000"),
        ("/api/alerts?limit=0", 400, "1 to 1000"),
        ("/waveforms/../baseline.json", 404, "no such waveform"),
        ("/static/..%2fassets.py", 404, "not found"),
    ],
)
def test_a_bad_request_is_told_why(plant, path, status, message):
    answer = plant.get(path)
    assert answer.status == status
    assert message in answer.json()["error"]


def test_nothing_can_be_written(plant):
    answers = [plant.get(path, method) for path in PATHS for method in ("POST", "PUT", "DELETE")]
    assert {answer.status for answer in answers} == {405}


def test_a_foreign_host_name_is_refused_on_every_path(plant):
    assert {plant.get(path, Host="rebound.example").status for path in PATHS} == {400}
    assert plant.get("/", Host=f"LOCALHOST:{plant.port}").status == 200


def test_the_metrics_pass_promtool_and_tell_the_truth(plant):
    body = plant.get("/metrics").body
    subprocess.run(["promtool", "check", "metrics"], input=body, check=True)
    samples = [s for each in text_string_to_metric_families(body.decode()) for s in each.samples]
    alarms = {
        (s.labels["motor"], s.labels["fault"], s.labels["severity"])
        for s in samples
        if s.name == "fluxwatch_alarm" and s.value
    }
    assert alarms == {("pump", "overheating", "warning"), (HOSTILE, "inter_turn_short", "critical")}


def test_the_example_rules_fire_as_meant_on_documented_metrics():
    rules = DOCS / "prometheus-rules.yml"
    subprocess.run(["promtool", "check", "rules", rules], check=True)
    cases = Path(__file__).with_name("rules-test.yml")
    subprocess.run(["promtool", "test", "rules", cases], check=True)
    assert set(re.findall(r"fluxwatch_(\w+)", rules.read_text())) <= METRICS.keys()
    manual = (DOCS / "status-page.md").read_text()
    assert [name for name in METRICS if f"`{name}`" not in manual] == []


def test_hung_browsers_hold_up_neither_diagnosis_nor_others_nor_the_stop(agent):
    agent.serve()
    request = b"GET /static/plotly.min.js HTTP/1.1\r\nHost: localhost\r\n"
    with ExitStack() as browsers:
        for ending in (b"", b"\r\n") * 6:  # half never finish asking, and half never read
            browser = browsers.enter_context(socket.create_connection(("127.0.0.1", agent.port)))
            browser.sendall(request + ending)
        agent.order("hot")
        agent.wait_for("fault")
        assert agent.get("/healthz").json() == {"status": "ok", "problems": []}
        assert agent.stop() == 0


def test_a_silent_motor_degrades_health_and_has_no_score(agent):
    agent.serve().order("unplugged")
    wait_until(lambda: b'fluxwatch_link_up{motor="pump"} 0' in agent.get("/metrics").body)
    assert b"fluxwatch_fault_score{" not in agent.get("/metrics").body
    health = wait_until(lambda: (now := agent.get("/healthz").json())["problems"] and now)
    assert health["status"] == "degraded"


def test_a_stalled_pipeline_is_not_passed_off_as_live(agent):
    table = toml_table("[http]", listen="0")
    agent.serve(tables=[table], listen=None)
    agent.configure(table, delay=3600)
    agent.process.send_signal(signal.SIGHUP)
    wait_until(lambda: agent.get("/healthz").status == 503)
    for path in ("/metrics", "/api/fleet", "/api/motor?motor=pump"):
        assert agent.get(path).json() == {"error": "diagnosis has stalled"}


def test_a_token_guards_every_path(agent):
    (agent.folder / "token").write_text(f"\ufeff{TOKEN}\r\n")
    table = toml_table("[http]", listen="0", token_file="token", hosts=["Monitor.example"])
    agent.serve(tables=[table], listen=None)
    for wrong in ("", "Bearer é", f"Bearer {TOKEN}0", "Basic !"):
        assert {agent.get(path, Authorization=wrong).status for path in PATHS} == {401}
    login = base64.b64encode(f"anyone:{TOKEN}".encode()).decode()
    for right in (f"Bearer {TOKEN}", f"Basic {login}"):
        assert agent.get("/metrics", Authorization=right, Host="monitor.example").status == 200
    assert TOKEN not in agent.log


@pytest.mark.parametrize(
    ("host", "on_loopback", "elsewhere"),
    [
        ("[::1]:80", True, True),
        ("192.0.2.7:80", False, True),
        (f"{socket.gethostname()}.local", False, True),
        ("localhost.example", False, False),
        ("example@localhost", False, False),
        ("[", False, False),
    ],
)
def test_which_host_headers_are_ours(host, on_loopback, elsewhere, monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, TOKEN)
    environ = {"HTTP_HOST": host, "HTTP_AUTHORIZATION": f"Bearer {TOKEN}"}
    with Flask(__name__).test_request_context(environ_overrides=environ):
        for loopback, expected in ((True, on_loopback), (False, elsewhere)):
            assert (Gate(HttpSettings("0"), loopback=loopback).refusal() is None) == expected


def test_an_unfit_token_is_refused_without_being_shown(monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, "hunter2")
    with pytest.raises(InputError, match="16 to 256") as refusal:
        HttpSettings("0").read_token()
    assert "hunter2" not in str(refusal.value)


def test_the_token_can_be_a_systemd_credential(monkeypatch, tmp_path):
    (tmp_path / "http-token").write_text(TOKEN)
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    assert HttpSettings("0").read_token() == TOKEN


def test_a_port_in_use_or_an_open_address_without_a_token_stops_the_start(agent):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        cases = {str(taken.getsockname()[1]): "already in use", "0.0.0.0:0": "needs a token"}
        for listen, message in cases.items():
            done = agent.execute(AGENT, "run", "--config", agent.config, "--http", listen)
            assert (done.returncode, done.stderr.count("\n")) == (2, 1)
            assert message in done.stderr
    assert not agent.state.exists()


def test_an_address_without_a_host_is_loopback():
    endpoints = [HttpSettings(listen).endpoint for listen in ("80", ":80", "[::1]:80")]
    assert endpoints == [("127.0.0.1", 80), ("127.0.0.1", 80), ("::1", 80)]


@pytest.mark.parametrize("listen", ["", "localhost", ":65536", "::1:80", "http://pc:80", "pc:-1"])
def test_a_bad_address_is_refused(listen):
    with pytest.raises(InputError, match="is not HOST:PORT"):
        parse_settings({"listen": listen}, HttpSettings, "--http")


def test_without_http_no_web_library_is_loaded(agent):
    command = [sys.executable, "-X", "importtime", AGENT, "run", "--config", agent.config]
    done = agent.execute(*command, "--duration", "0.5")
    loaded = set(re.findall(r"\| +([\w.]+)$", done.stderr, re.MULTILINE))
    assert done.returncode == 0
    assert "fluxwatch.service.daemon" in loaded
    assert not loaded & {"flask", "jinja2", "plotly", "prometheus_client", "waitress", "werkzeug"}


def test_a_waveform_is_the_newest_samples_and_never_spans_a_gap():
    def block(start, length, gap=False):
        t = start + np.arange(float(length))
        return Block("pump", t, {"i_d": t}, gap)

    whole = waveform([block(0, 400), block(400, 400)])["channels"]["i_d"]["values"]
    assert whole.tolist() == list(range(800 - WAVEFORM_SAMPLES, 800))
    assert waveform([block(0, 9), block(20, 2, True), block(22, 1)])["t"].tolist() == [-2, -1, 0]
