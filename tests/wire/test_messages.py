"""What the mqtt source makes of payloads, without a broker."""

import json

import numpy as np
import pytest

from fluxwatch.api import InputError
from fluxwatch_plugins.sources.mqtt.topics import Topics
from fluxwatch_sim.wire.formats import MQTT_FORMATS, Encoder, Format
from wire_support import BROKER, drive, parts, receive

SENT = drive()
SAMPLE = {"i_d": 0.1, "i_q": 2.0, "u_d": -1.0, "u_q": 12.0, "rpm": 900}


def encoded(format, block=SENT):
    encoder = Encoder(format, 1000.0)
    return [unit for part in parts(block, 50) for unit in encoder.encode(part)]


def assert_true_and_contiguous(received):
    at = np.rint(received["t"] * 1000).astype(int)
    np.testing.assert_allclose(received["u_q"], SENT.channels["u_q"][at], atol=1e-3)
    assert (np.diff(at) > 0).all()
    assert received.gaps >= np.count_nonzero(np.diff(at) > 1)


@pytest.mark.parametrize("format", MQTT_FORMATS)
def test_duplicates_and_a_replay_change_nothing(format):
    messages = encoded(format)
    received = receive(messages[:5] + messages[4:15] + messages[3:])
    assert (received.samples, received.gaps, received.damaged) == (1000, 0, 0)
    assert_true_and_contiguous(received)


@pytest.mark.parametrize("format", MQTT_FORMATS)
def test_a_late_message_is_dropped_and_leaves_a_gap(format):
    messages = encoded(format)
    messages.insert(12, messages.pop(10))
    received = receive(messages)
    assert received.samples == 1000 - 1000 // len(messages)
    assert received.gaps
    assert_true_and_contiguous(received)


@pytest.mark.parametrize("format", MQTT_FORMATS)
def test_a_clock_that_restarts_is_followed_after_a_gap(format):
    messages = encoded(format)
    received = receive(messages + encoded(format, drive(seed=1)))
    assert (received.samples, received.gaps) == (2000 - 2000 // len(messages), 1)


def test_batches_that_overlap_give_each_sample_once():
    encoder = Encoder(Format.JSON_BATCH, 1000.0)
    received = receive(encoder.encode(SENT.part(at, at + 80))[0] for at in range(0, 1000, 50))
    assert (received.samples, received.gaps) == (1000, 0)
    assert_true_and_contiguous(received)


ROWS = [{"t": 10.0, **SAMPLE}, {"t": 10.5, **SAMPLE}]
LISTS = {name: [value] * 2 for name, value in SAMPLE.items()}


@pytest.mark.parametrize(
    ("messages", "columns"),
    [
        (ROWS, []),
        ([ROWS], []),
        ([{"device": "pump", "samples": ROWS}], []),
        ([{"t": [10, 10.5], **LISTS, "temperature": 40}], []),
        ([{"t": 10, "rate": 2, **LISTS}], []),
        ([{name: str(value) for name, value in row.items()} for row in ROWS], []),
        ([{"t": ["1970-01-01T01:00:10+01:00", "1970-01-01T00:00:10.5"], **LISTS}], []),
        (
            [{**LISTS, "ts": [10_000, 10_500], "i_q": None, "drive": {"Iq": [2000, 2000]}}],
            ["t=ts/1000", "i_q=drive.Iq*0.001"],
        ),
    ],
)
def test_the_shapes_in_which_gateways_send_json(messages, columns):
    received = receive(messages, columns)
    assert received["t"].tolist() == [10.0, 10.5]
    assert (received["i_q"].tolist(), received.damaged) == ([2.0, 2.0], 0)


def test_json_without_stamps_gets_the_rate_at_which_it_comes():
    received = receive([SAMPLE] * 100)
    assert received.samples > 50
    np.testing.assert_allclose(np.diff(received["t"]), 0.05)


def test_other_messages_on_the_topic_do_not_keep_the_rate_from_being_measured():
    assert receive(([SAMPLE] * 19 + [{"state": "running"}]) * 5).samples > 50


def test_a_repeated_batch_without_stamps_is_dropped():
    batches = [{**LISTS, "i_d": [0, n]} for n in (1, 2, 1, 3)]
    assert receive(batches, rate=40.0)["i_d"].tolist() == [0, 1, 0, 2, 0, 3]


def test_a_temperature_that_comes_now_and_then_is_missing_in_between():
    received = receive([{**ROWS[0], "temperature": 40}, ROWS[1]])
    np.testing.assert_equal(received["temperature"], [40, np.nan])
    assert received.gaps == 0


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        (b"{not json", "neither a frame nor JSON"),
        (b"\x1b[2J", "neither a frame nor JSON"),
        (b"[" * 100_000, "nested deeper"),
        (b'{"a":' * 9 + b"1" + b"}" * 9, "nested deeper"),
        (b" " * (2**20 + 1), "limit of 1 MiB"),
        ({str(n): n for n in range(300)}, "limit of 256 fields"),
        ({"t": 2, **SAMPLE, "i_q": True}, "'i_q' is not a number"),
        ({"t": 2, **SAMPLE, "i_q": "n/a"}, "'i_q' is not a number"),
        ({"t": 2, **SAMPLE, "i_q": [[1]]}, "'i_q' is not a number"),
        ({"t": [2, 3], **LISTS, "i_q": [1, 2, 3]}, "differ in length"),
        ({"t": 2, **LISTS}, "one time stamp"),
        ([{**SAMPLE, **dict.fromkeys(range(200))}, *[{}] * 1000], "differ in their fields"),
        ({"t": 2, "amps": 1}, "The drive sends 't', 'amps'"),
        (encoded(Format.FRAME)[0][:-1], "CRC-32"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_is_counted_and_explained_while_other_motors_go_on(payload, reason):
    good = [("fan", {"t": n, **SAMPLE}) for n in range(25)]
    received = receive(message for fan in good for message in (payload, fan))
    pump = received.of("pump")
    assert (pump.samples, pump.damaged, received.of("fan").samples) == (0, 25, 25)
    assert reason in pump.problem
    assert pump.problem.isprintable()


@pytest.mark.parametrize("value", [None, "nan", 1e300])
def test_a_value_that_is_no_reading_never_becomes_a_sample(value):
    received = receive({"t": n, **SAMPLE, "i_q": value if n == 2 else 2} for n in range(5))
    assert (received["t"].tolist(), received.gaps, received.damaged) == ([0, 1, 3, 4], 1, 1)


@pytest.mark.parametrize("field", ["t", "u_q"])
def test_a_flipped_digit_inside_a_batch_is_dropped(field):
    batches = [json.loads(message) for message in encoded(Format.JSON_BATCH)]
    batches[5][field][20] += 40
    received = receive(batches)
    assert (received.samples, received.gaps, received.damaged) == (999, 1, 1)
    assert_true_and_contiguous(received)


def test_stamps_in_milliseconds_without_a_scale_are_explained():
    received = receive({"t": 1.8e12 + n, **SAMPLE} for n in range(60))
    assert "t=FIELD/1000" in received.problem


def test_motors_past_the_limit_are_refused_and_the_others_go_on(caplog):
    received = receive([(name, row) for row in ROWS for name in "abc"], max_topics=2)
    assert [received.of(name).samples for name in "abc"] == [2, 2, 0]
    assert received.damaged == 2
    assert caplog.text.count("raise limits.motors") == 1


def test_two_topics_never_feed_one_motor(caplog):
    messages = [("north/pump", ROWS[0]), ("south/pump", ROWS[1])]
    assert receive(messages, topic=["north/+", "south/+"]).samples == 1
    assert "fed by 'north/pump' already" in caplog.text


@pytest.mark.parametrize(
    ("topic_filter", "name", "topic", "motor"),
    [
        (None, None, "fluxwatch/motors/pump/telemetry", "pump"),
        (None, "pump", "fluxwatch/motors/pump/telemetry", "pump"),
        (["fluxwatch/motors/a/telemetry", "b/c"], None, "fluxwatch/motors/a/telemetry", "a"),
        ("plant/+/+/data", None, "plant/north/pump/data", "north-pump"),
        ("plant/#", None, "plant/north/pump", "north-pump"),
        ("gateway/7", "pump", "gateway/7", "pump"),
        ("gateway/7", None, "gateway/7", "gateway-7"),
    ],
)
def test_the_topic_names_the_motor(topic_filter, name, topic, motor):
    assert Topics(topic_filter, name, BROKER).motor(topic) == motor


@pytest.mark.parametrize("topic_filter", ["", "a/#/b", "pump+", "a\0", "$share/agents/+"])
def test_a_bad_filter_is_refused(topic_filter):
    with pytest.raises(InputError, match=r"topic filter|shared subscription"):
        Topics(topic_filter, None, BROKER)
