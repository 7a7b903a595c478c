"""What other software relies on: the schemas, Home Assistant's discovery, and the terminal."""

import json
import os
import pty
import subprocess
from datetime import datetime

import jinja2
import jsonschema
import pytest
from typer.testing import CliRunner

from fluxwatch.cli.main import app
from fluxwatch_sim.wire.formats import Encoder, Format
from service import toy
from service.rig import AGENT, toml_table


def validator(message):
    schema = json.loads(CliRunner().invoke(app, ["schema", message]).output)
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


def test_published_messages_fit_their_schemas_and_home_assistant_can_read_them(rig, broker):
    rig.configure(toml_table("[[sinks]]", type="mqtt", home_assistant=True), broker=broker)
    heard = {
        leaf: broker.subscribe(f"fluxwatch/+/+/{leaf}") for leaf in ("alert", "status", "health")
    }
    rig.start().wait_for("healthy")
    rig.order("hot")
    faulty = heard["status"].wait_for(lambda status: status["faults"])
    rig.order("poison")
    heard["health"].wait_for()
    blind = heard["status"].wait_for(lambda status: status["problems"])
    for message, subscription in heard.items():
        assert subscription.messages
        for payload in subscription.json():
            validator(message).validate(payload)
            assert datetime.fromisoformat(payload["time"]).tzname() == "UTC"
    assert not validator("alert").is_valid(heard["alert"].json()[0] | {"severity": "mild"})

    device = broker.subscribe("homeassistant/device/+/config").wait_for()
    assert device["state_topic"] == heard["status"].messages[0].topic

    def shown(status):
        return {
            key: jinja2.Template(component["value_template"]).render(value_json=status)
            for key, component in device["components"].items()
        }

    expected = {"state": "fault", "fault_overheating": "ON", "fault_inter_turn_short": "OFF"}
    assert shown(faulty) == expected
    assert shown(blind) == expected | {"fault_inter_turn_short": "None"}


@pytest.mark.parametrize("format", [Format.JSON, Format.JSON_BATCH])
def test_the_simulated_drives_json_fits_the_telemetry_schema(format):
    (message, *_) = Encoder(format, toy.RATE_HZ).encode(toy.block("pump", 0))
    assert validator("telemetry").is_valid(json.loads(message))
    assert not validator("telemetry").is_valid(json.loads(message) | {"i_q": "high"})


def test_a_terminal_gets_the_live_view(rig):
    screen, terminal = pty.openpty()
    environment = os.environ | rig.environment | {"TERM": "xterm", "COLUMNS": "100"}
    command = [AGENT, "run", "--config", rig.config]
    rig.process = subprocess.Popen(command, stdout=terminal, stderr=terminal, env=environment)
    os.close(terminal)
    with os.fdopen(screen, "rb", buffering=0) as output:
        for order, expected in (("healthy", b"healthy\r"), ("hot", b"Check the cooling")):
            rig.order(order)
            text = b""
            while expected not in text:
                text += output.read(4096)
    assert b"FAULT" in text
    assert b"=hot [red]" in text
