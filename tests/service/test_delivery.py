"""Nothing is lost on the way to a real broker, and each refusal names its cause."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from fluxwatch.mqtt import BrokerSettings
from fluxwatch_plugins.sinks.mqtt.connection import Connection
from mosquitto import free_port, wait_until
from service import trials
from service.rig import toml_table

PASSWORD = "correct-horse"


def test_kills_and_outages_lose_no_alert_and_invent_none(rig, broker):
    committed, _ = trials.kill_repeatedly(rig, broker, rounds=5, seed=1)
    assert committed >= 2 * len(trials.MOTORS)


def test_alerts_of_an_outage_arrive_in_order(rig, broker):
    count, _ = trials.outlast_an_outage(rig, broker, count=200)
    assert count >= 200


def test_status_is_published_again_to_a_broker_that_lost_it(rig, broker):
    rig.configure(broker=broker)
    rig.start().wait_for("healthy")
    broker.stop()
    (broker.folder / "mosquitto.db").unlink()
    broker.start()
    assert broker.subscribe("fluxwatch/motors/pump/status").wait_for()["state"] == "healthy"


@pytest.fixture
def plant(broker):
    """Adds a listener with a private CA, client certificates, a password and an access list."""
    folder = broker.folder

    def certify(name, *options):
        key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes")
        files = ("-keyout", f"{name}.key", "-out", f"{name}.pem", "-subj", f"/CN={name}")
        command = ["openssl", "req", "-x509", *key, *files, *options]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    certify("ca", "-addext", "keyUsage=keyCertSign")
    for name in ("server", "client"):
        signed = ("-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE")
        certify(name, *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    (folder / "users").write_text(f"monitor:{PASSWORD}\n")
    subprocess.run(["mosquitto_passwd", "-U", folder / "users"], check=True, capture_output=True)
    (folder / "acl").write_text("user monitor\ntopic readwrite fluxwatch/#\n")
    (folder / "password").write_text(f"{PASSWORD}\n")
    (folder / "wrong").write_text("battery-staple\n")
    port = free_port()
    broker.extra_config = (
        f"listener {port} 127.0.0.1\ncafile {folder}/ca.pem\ncertfile {folder}/server.pem\n"
        f"keyfile {folder}/server.key\nrequire_certificate true\n"
        f"password_file {folder}/users\nacl_file {folder}/acl\n"
    )
    broker.stop()
    broker.start()
    files = {"password_file": "password", "ca_file": "ca.pem"}
    files |= {"cert_file": "client.pem", "key_file": "client.key"}
    paths = {key: str(folder / name) for key, name in files.items()}
    return {"url": f"mqtts://127.0.0.1:{port}", "username": "monitor", **paths}


def test_each_refusal_names_its_cause_and_loses_nothing(rig, broker, plant):
    def use(**changes):
        keys = {key: value for key, value in (plant | changes).items() if value}
        rig.configure(toml_table("[broker]", **keys))

    received = broker.subscribe("+/motors/pump/alert")
    trials.queue_alerts(rig, 3)
    for changes, cause in [
        ({"password_file": str(broker.folder / "wrong")}, "check the user name and password"),
        ({"ca_file": None}, "is not trusted"),
        ({"cert_file": None, "key_file": None}, "cert_file"),
        ({"prefix": "denied"}, "refused denied/motors/pump/alert (Not authorized)"),
    ]:
        use(**changes)
        rig.start()
        wait_until(lambda cause=cause: cause in rig.log)
        assert rig.stop() == 0
    assert not received.messages

    use()
    rig.start()
    wait_until(lambda: len(received.messages) == 3)
    assert [alert["id"] for alert in received.json()] == ["0", "1", "2"]
    shown = rig.log + rig.command("status", "--json") + rig.command("alerts", "--health")
    assert not re.search(f"{PASSWORD}|battery-staple", shown)


@pytest.mark.parametrize("origin", ["environment", "credential", "url", "3.1.1"])
def test_other_ways_to_log_in(broker, plant, monkeypatch, origin):
    if origin == "environment":
        monkeypatch.setenv("FLUXWATCH_MQTT_PASSWORD", PASSWORD)
    elif origin == "credential":
        shutil.copy(plant["password_file"], broker.folder / "mqtt-password")
        monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(broker.folder))
    elif origin == "url":
        plant["url"] = plant["url"].replace("//", f"//monitor:{PASSWORD}@")
    plant |= {"protocol": origin} if origin == "3.1.1" else {"password_file": None}
    connection = Connection(BrokerSettings(**plant), "fluxwatch/availability")
    connection.start()
    try:
        assert connection.publish("fluxwatch/hello", "1").result(30) is None
    finally:
        connection.close()


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_dead_network_thread_is_noticed(broker):
    connection = Connection(BrokerSettings(url=broker.url), "availability")
    connection._client.on_publish = lambda *_: 1 / 0
    connection.start()
    connection.publish("hello", "1")
    with pytest.raises(ConnectionError, match="thread died"):
        wait_until(lambda: connection.supervise() and False)
    connection.close()


def test_a_broker_that_keeps_hanging_up_is_reported(broker):
    broker.extra_config = "max_packet_size 500"
    broker.stop()
    broker.start()
    connection = Connection(BrokerSettings(url=broker.url, protocol="3.1.1"), "availability")
    connection.start()
    unconfirmed = connection.publish("hello", bytes(1000))
    with pytest.raises(ConnectionError, match="keeps dropping"):
        wait_until(lambda: connection.supervise() and False)
    connection.close()
    assert not unconfirmed.done()


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_the_agent_connects_to_its_broker_alone(rig, broker):
    rig.configure(sources=[rig.source("pump", speed=0)], broker=broker)
    assert trials.peers_of(rig, "--duration", "5") == {("127.0.0.1", broker.port)}


def test_a_long_fast_run_leaks_no_threads_or_descriptors(rig, broker):
    def held():
        return [len([*Path(f"/proc/{rig.process.pid}", kind).iterdir()]) for kind in ("task", "fd")]

    rig.configure(sources=[rig.source("pump", speed=0)], broker=broker)
    alerts = broker.subscribe("fluxwatch/motors/pump/alert")
    rig.start().wait_for("healthy")
    rig.order("toggle")
    alerts.wait_for()
    before = held()
    broker.stop()
    broker.start()
    wait_until(lambda: len(alerts.messages) > 300)
    wait_until(lambda: all(now <= then for now, then in zip(held(), before, strict=True)), 10)
