import numpy as np
import pytest
from typer.testing import CliRunner

from fluxwatch.api import BrokerSettings, Context, InputError, Recording
from fluxwatch.registry import Registry
from fluxwatch_sim.cli import app
from fluxwatch_sim.wire.link import Link, LinkFaults
from mosquitto import free_port, wait_until
from wire_support import Received, reading


def firmware_sim(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def source(kind, broker=None, **settings):
    context = Context("test", broker and BrokerSettings(url=broker.url))
    return Registry.installed().create("source", {"type": kind, **settings}, context)


@pytest.fixture(scope="module")
def truth(tmp_path_factory):
    path = tmp_path_factory.mktemp("truth") / "drive.csv.gz"
    firmware_sim("--out", path, "--duration", 4, "--rate", 1000)
    recorded = Received(Recording(path))
    assert recorded.samples == 4000
    return recorded


def over_a_pty(folder, *arguments, **settings):
    with reading(source("serial", port=str(folder / "drive"), **settings)) as received:
        result = firmware_sim(
            "--pty", folder / "drive", "--fast", "--duration", 4, "--rate", 1000, *arguments
        )
        wait_until(lambda: received.samples and "is absent" in received.problem)
    assert not (folder / "drive").is_symlink()
    return received, result.stderr


def assert_true_samples(received, truth, offset_s=0.0):
    at = np.rint((received["t"] + offset_s) * 1000).astype(int)
    for name in ("i_d", "i_q", "u_d", "u_q", "speed"):
        np.testing.assert_allclose(received[name], truth[name][at], atol=0.01, err_msg=name)


@pytest.mark.parametrize("format", ["frame", "text", "teleplot"])
def test_each_format_on_a_pty_is_recognised_and_equals_the_recording(tmp_path, truth, format):
    received, _ = over_a_pty(tmp_path, "--format", format, "--split")
    assert (received.samples > 3950, received.damaged) == (True, 0)
    assert_true_samples(received, truth)


def test_simplefoc_on_a_pty_equals_the_recording(tmp_path, truth):
    received, _ = over_a_pty(tmp_path, "--format", "simplefoc", format="simplefoc", rate=1000)
    assert received.samples == 3996
    assert_true_samples(received, truth, offset_s=0.002)


def test_damage_a_stall_and_an_unplug_cost_samples_but_spoil_none(tmp_path, truth):
    faults = "--lose", 0.05, "--corrupt", 0.05, "--stall-at", 1, "--unplug-at", 2, "--outage", 0.5
    received, _ = over_a_pty(tmp_path, *faults)
    assert 2500 < received.samples < 3500
    assert received.damaged > 2
    assert not ((received["t"] > 2) & (received["t"] < 2.5)).any()
    assert_true_samples(received, truth)


def test_a_reboot_resets_the_counter(tmp_path):
    received, _ = over_a_pty(tmp_path, "--reboot-at", 2, "--outage", 0.5)
    assert (received.gaps, np.count_nonzero(np.diff(received["t"]) < 0)) == (1, 1)


def test_a_low_baud_rate_drops_frames_and_says_so(tmp_path):
    received, said = over_a_pty(tmp_path, "--baud", 65_000)
    assert received.samples == pytest.approx(2000, abs=100)  # frames of 650 bytes, 20 a second
    assert "had no room" in said


def test_a_stall_holds_data_back_and_loses_none():
    link = Link(LinkFaults(stall_at_s=(1.0,), outage_s=1.5), np.random.default_rng(0))
    carried = [link.carry([bytes([second])], second, 1.0) for second in range(4)]
    assert carried == [[b"\0"], [], [], [b"\1", b"\2", b"\3"]]


@pytest.mark.parametrize("format", ["frame", "json", "json-batch"])
def test_a_fleet_over_mqtt_equals_the_recording(broker, truth, format):
    options = "--broker", broker.url, "--fast", "--rate", 1000, "--format", format
    with reading(source("mqtt", broker)) as received:
        wait_until(lambda: firmware_sim(*options, "--duration", 0.01) and received.samples)
        firmware_sim(*options, "--duration", 1, "--motors", 2, "--duplicate", 0.2)
        wait_until(lambda: received.of("sim-1").samples == received.of("sim-2").samples == 1000)
    assert_true_samples(received.of("sim-1"), truth)
    assert not np.allclose(received.of("sim-1")["i_q"], received.of("sim-2")["i_q"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "give one of"),
        ("--pty {0}/a --out {0}/b", "give one of"),
        ("--pty {0}/a --format json", "does not carry json"),
        ("--pty {0}/a --fault overheat", "did you mean 'overheating'"),
        ("--pty {0}/a --name a/b", "without /"),
        ("--pty {0}/mine.csv", "File exists"),
        ("--out {0}/mine.csv", "exists"),
        ("--out {0}/a.csv --corrupt 0.1", "need --pty or --broker"),
        ("--broker mqtt://127.0.0.1:{1}", "cannot be reached"),
    ],
)
def test_bad_options_are_explained_and_harm_no_file(tmp_path, arguments, message):
    (tmp_path / "mine.csv").write_text("kept")
    with pytest.raises(InputError, match=message):
        firmware_sim(*arguments.format(tmp_path, free_port()).split())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]
