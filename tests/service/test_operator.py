"""The operator's commands, beside a running agent and without one."""

import csv
import io
import json
import shutil
import subprocess

import pytest
from typer.testing import CliRunner

from fluxwatch.cli.main import app
from fluxwatch.config import load_config
from fluxwatch.errors import InputError
from mosquitto import wait_until
from service.rig import AGENT, events


def test_a_short_stays_until_it_is_acknowledged(rig):
    rig.start().wait_for("healthy")
    with pytest.raises(InputError, match="no standing alarm"):
        rig.command("acknowledge", "pump")
    rig.order("short")
    rig.wait_for("fault")
    rig.order("healthy")
    wait_until(lambda: rig.status().assessed["inter_turn_short"].score == 0)
    assert "FAULT" in rig.command("status")
    with pytest.raises(InputError, match="did you mean 'pump'"):
        rig.command("acknowledge", "pomp")
    rig.command("acknowledge", "pump", "inter_turn_short")
    rig.wait_for("healthy")
    assert events(rig.alerts()) == ["raised", "cleared"]


def test_a_shelf_outlasts_a_restart_and_its_end_brings_the_alert(rig, broker):
    rig.configure(broker=broker)
    alerts = broker.subscribe("fluxwatch/motors/pump/alert")
    rig.start().wait_for("healthy")
    rig.command("shelve", "pump", "overheating", "--for", "1h")
    rig.order("hot")
    rig.wait_for("fault")
    rig.stop()
    assert list(rig.start().status().shelved) == ["overheating"]
    assert [alert["shelved"] for alert in rig.alerts()] == [True]

    rig.command("shelve", "pump", "overheating", "--for", "0.3s")
    assert alerts.wait_for()["id"] == rig.alerts()[1]["id"]
    assert events(alerts.json()) == ["raised"]


def test_relearning_clears_alarms_and_keeps_the_old_baseline(rig):
    rig.start().wait_for("healthy")
    current = rig.state / "baselines/pump.json"
    first = current.read_bytes()
    rig.order("short")
    rig.wait_for("fault")
    rig.stop()
    assert "not running" in rig.command("relearn", "pump")

    rig.order("healthy")
    rig.start().wait_for("healthy")
    assert "learned again" in rig.alerts()[-1]["evidence"]["summary"]
    assert [path.read_bytes() for path in current.parent.glob("pump.until-*")] == [first]
    assert current.read_bytes() != first
    assert "the old baseline is kept in" in rig.command("relearn", "pump")


def test_names_stay_text_in_files_tables_and_spreadsheets(rig):
    name = "=..[red]'; DROP--é"
    rig.configure(sources=[rig.source(name)])
    rig.start().wait_for("healthy", name)
    rig.order("hot", name)
    rig.wait_for("fault", name)
    assert name in rig.command("status")
    assert len(list((rig.state / "baselines").iterdir())) == 1
    exported = rig.command("alerts", "--motor", name, "--since", "1h", "--csv")
    (row,) = csv.DictReader(io.StringIO(exported))
    assert (row["motor"], row["evidence"]) == (f"'{name}", "'=hot [red]")
    for unmatched in (("--fault", "anomaly"), ("--since", "2999-01-01"), ("--motor", "pump")):
        export = rig.execute(AGENT, "alerts", *unmatched, "--json", "--state-dir", rig.state)
        assert json.loads(export.stdout) == []


def test_an_empty_list_of_alerts_points_out_a_misspelt_name(rig):
    rig.start().wait_for("healthy")
    rig.stop()
    assert "did you mean 'pump'" in rig.command("alerts", "--motor", "pmup")
    assert "did you mean 'overheating'" in rig.command("alerts", "--fault", "overheat")
    assert "note" not in rig.command("alerts", "--motor", "pump", "--fault", "overheating")
    assert "No problems" in rig.command("alerts", "--health", "--since", "2999-01-01")


def test_install_writes_a_unit_and_spares_an_edited_config(tmp_path):
    install = ["service", "--install", "--root", str(tmp_path)]
    assert CliRunner().invoke(app, install).exit_code == 0
    config = tmp_path / "etc/fluxwatch/config.toml"
    assert load_config(config).sources == []
    config.write_text("# mine")
    assert CliRunner().invoke(app, install).exit_code == 0
    assert config.read_text() == "# mine"
    assert "Type=notify" in (tmp_path / "etc/systemd/system/fluxwatch.service").read_text()


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_the_unit_is_valid_and_hardened(tmp_path):
    unit = tmp_path / "fluxwatch.service"
    unit.write_text(CliRunner().invoke(app, ["service"]).output)
    for check in (["verify"], ["security", "--offline=true", "--threshold=20"]):
        result = subprocess.run(["systemd-analyze", *check, unit], capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        assert "fluxwatch" not in result.stderr
