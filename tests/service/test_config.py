import re
import subprocess
import tomllib
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from fluxwatch.cli.options import SourceOptions
from fluxwatch.config import Config, Limits, MotorTable, load_config
from fluxwatch.errors import InputError
from fluxwatch.mqtt import BrokerSettings
from fluxwatch.registry import Registry
from fluxwatch.settings import parse_settings
from service.rig import AGENT

ROOT = Path(__file__).parents[2]
EXAMPLE = (ROOT / "config.toml").read_text()
EVERYTHING_ON = re.sub(r"^##?(?=[\w\[])", "", EXAMPLE, flags=re.MULTILINE)


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "config.toml").write_text(text)
        return load_config(tmp_path / "config.toml")

    return load


def test_the_example_shows_the_true_defaults(load):
    examples_on = load(re.sub(r"^##", "", EXAMPLE, flags=re.MULTILINE))
    assert load(EVERYTHING_ON) == examples_on
    assert load(EXAMPLE) == replace(Config(), sources=[{"type": "sim"}])


def test_the_plugins_accept_the_examples_tables(load):
    config, registry = load(EVERYTHING_ON), Registry.installed()
    for kind, tables in (("source", config.sources), ("sink", config.sinks)):
        for table in tables:
            parse_settings(table, registry.find(kind, table.pop("type")).settings, kind)


@pytest.mark.parametrize("table", [Config, BrokerSettings, MotorTable, Limits])
def test_the_example_and_the_manual_have_every_key(table):
    manual = (ROOT / "docs/configuration.md").read_text()
    assert tomllib.loads(EVERYTHING_ON)
    for field in msgspec.structs.fields(table):
        assert re.search(rf"^\[*{field.name}\b", EVERYTHING_ON, re.MULTILINE)
        assert re.search(rf"`\[*{field.name}\b", manual)


def test_a_motor_inherits_what_it_leaves_out(load, tmp_path):
    config = load(
        "[defaults]\nwarm = true\nlevels.overheating = {warning = 20, critical = 50}\n"
        "[motors.pump]\nbaseline = 'p.json'\nlevels.overheating.critical = 70"
    )
    pump = config.motor("pump")
    assert pump.warm
    assert (pump.levels["overheating"].warning, pump.levels["overheating"].critical) == (20, 70)
    assert pump.baseline == str(tmp_path / "p.json")
    assert config.motor("fan").levels["overheating"].critical == 50


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[brocker]", "did you mean 'broker'"),
        ("[motors.pump]\npolepairs = 4", "did you mean 'pole_pairs'"),
        ("[defaults]\nlearn_seconds = 0", "learn_seconds"),
        ("[motors.'a/b']", "without /"),
        ("agent = ", "not valid TOML"),
        ("a = " + "[" * 5000, "nested too deeply"),
        ("#" * 2_000_000, "larger than"),
        ("[broker]\nurl = 'localhost'", "mqtt://HOST"),
        ("[broker]\nurl = 'mqtt://h'\nca_file = 'ca.pem'", "use mqtts://"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_named(load, text, message):
    with pytest.raises(InputError, match=f"config.toml.*{message}"):
        load(text)


@pytest.mark.parametrize(
    ("command", "table", "message"),
    [
        ("run", "[motors.pmup]\nwarm = true", "did you mean 'pump'"),
        ("check", "[motors.pmup]\nwarm = true", "did you mean 'pump'"),
        ("check", "[http]\nlisten = '0'\ntoken_file = 'absent'", "cannot read the token"),
        ("run", "[defaults.levels.overheat]\ncritical = 20", "did you mean 'overheating'"),
        ("check", "[motors.pump.levels.anomalie]\nwarning = 5", "did you mean 'anomaly'"),
    ],
)
def test_settings_that_could_not_apply_are_refused(command, table, message, tmp_path):
    path = tmp_path / "config.toml"
    source = f"[[sources]]\ntype = 'serial'\nname = 'pump'\nport = '{tmp_path}/absent'"
    path.write_text(f"state_dir = 'state'\n{source}\n{table}")
    done = subprocess.run([AGENT, command, "--config", path], capture_output=True, text=True)
    assert done.returncode == 2
    assert message in done.stderr


def test_a_windows_editor_changes_nothing(load):
    assert load("\ufeff" + EXAMPLE.replace("\n", "\r\n")) == load(EXAMPLE)


def test_a_password_in_the_address_is_never_shown():
    assert "hunter2" not in repr(SourceOptions(broker="mqtt://me:hunter2@host").load())
    with pytest.raises(InputError) as refusal:
        SourceOptions(broker="mqtt://me:hunter2/x@host").load()
    assert "hunter2" not in str(refusal.value)


def test_options_are_laid_over_the_configs_source(tmp_path):
    path = tmp_path / "config.toml"
    path.write_text("sources = [{type='serial', port='A', baud=9600}, {type='sim'}]")
    assert SourceOptions(config=path, port="B", columns=["i_q=Iq*2"]).load().sources == [
        {"type": "serial", "port": "B", "baud": 9600, "columns": {"i_q": "Iq*2"}}
    ]
    with pytest.raises(InputError, match="2 sources"):
        SourceOptions(config=path, name="pump").load()
