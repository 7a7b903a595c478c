import re
import struct
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from fluxwatch.api import CHANNEL_UNITS, FrameError, FrameReader, decode_frames, encode_frame
from fluxwatch.frame import CHANNEL_CODES
from wire_damage import damage_frames
from wire_support import decode, drive, parts

ROOT = Path(__file__).parents[2]
SENDER = ROOT / "firmware_sim/sender"
quick = settings(derandomize=True, deadline=None, max_examples=60, database=None)


def frames_of(block, size=50, first=0):
    return [
        encode_frame(part.channels, first + number * size, 1000.0)
        for number, part in enumerate(parts(block, size))
    ]


def sealed(version=1, channels=1, rate=1000.0, samples=1, rest=b"\x01\0\0\x80\x3f\x05\0"):
    """A frame with right checksums around any content."""
    fields = struct.pack("<2sBBIfH", b"\xf9\x57", version, channels, 0, rate, samples)
    body = fields + struct.pack("<H", zlib.crc32(fields) & 0xFFFF) + rest
    return body + struct.pack("<I", zlib.crc32(body))


def test_the_worked_example_in_the_manual():
    example = (ROOT / "docs/frame.md").read_text().partition("## A worked example")[2]
    documented = bytes.fromhex("".join(re.findall(r"^\| `([0-9a-f ]+)`", example, re.MULTILINE)))
    channels = {"i_d": np.array([-0.25, 0.5]), "i_q": np.array([3.0, np.nan])}
    assert encode_frame(channels, 1000, 2000.0, dict.fromkeys(channels, 32767 / 1024)) == documented
    [frame] = decode_frames(documented)
    assert (frame.counter, frame.rate_hz) == (1000, 2000.0)
    np.testing.assert_equal(dict(frame.channels), channels)


def test_manual_sender_and_codec_agree_on_every_channel_code():
    header = (SENDER / "fluxwatch_sender.h").read_text()
    manual = (ROOT / "docs/frame.md").read_text()
    in_c = {name.lower(): int(code, 16) for name, code in re.findall(r"FW_(\w+) = (0x\w+)", header)}
    in_manual = {name: int(code, 16) for name, code in re.findall(r"`(\w+)` (0x\w+)", manual)}
    assert in_c == in_manual == CHANNEL_CODES
    assert CHANNEL_CODES.keys() == CHANNEL_UNITS.keys()


@quick
@given(
    st.lists(st.sampled_from(sorted(CHANNEL_CODES.keys() - {"theta"})), min_size=1, unique=True),
    st.integers(0, 2**32 - 1),
    st.data(),
)
def test_values_come_back_within_half_a_count(names, counter, data):
    shape = len(names), data.draw(st.integers(1, 20))
    elements = st.floats(-1e9, 1e9) | st.just(np.nan)
    values = data.draw(arrays(float, shape, elements=elements))
    [frame] = decode_frames(encode_frame(dict(zip(names, values, strict=True)), counter, 5000.0))
    assert (frame.counter, list(frame.channels)) == (counter, names)
    for name, sent in zip(names, values, strict=True):
        half_count = np.abs(np.nan_to_num(sent)).max() / 65533 + 1e-30
        np.testing.assert_allclose(frame.channels[name], sent, rtol=0, atol=half_count)


@quick
@given(
    st.lists(st.binary(max_size=40) | st.sampled_from([b"\xf9", b"\xf9\x57"])), st.integers(1, 99)
)
def test_every_frame_is_found_between_any_junk_and_across_any_split(junk, size):
    frames = frames_of(drive(0.002 * (len(junk) + 1)), 2)
    stream = b"".join(a + b for a, b in zip([*junk, b""], frames, strict=True))
    reader = FrameReader()
    found = [f for at in range(0, len(stream), size) for f in reader.feed(stream[at : at + size])]
    assert [frame.counter for frame in found] == list(range(0, 2 * len(frames), 2))


def test_each_flipped_bit_costs_its_own_frame_and_no_other():
    before, victim, after = frames_of(drive(0.006), 2)
    for bit in range(8 * len(victim)):
        damaged = bytearray(victim)
        damaged[bit // 8] ^= 1 << bit % 8
        reader = FrameReader()
        assert [frame.counter for frame in reader.feed(before + damaged + after)] == [0, 4]
        assert reader.damaged == 1


def test_damaged_frames_yield_no_wrong_sample():
    outcome = damage_frames(10_000)
    assert outcome.wrong_samples == 0
    assert outcome.intact_found == outcome.intact_sent == 10_000


def test_an_angle_of_many_turns_keeps_its_resolution():
    theta = np.linspace(1e6, 1e6 + 50, 100)
    [frame] = decode_frames(encode_frame({"theta": theta}, 0, 1000.0))
    assert np.abs(np.angle(np.exp(1j * (frame.channels["theta"] - theta)))).max() < 5e-5


def test_a_value_beyond_full_scale_is_missing_and_not_clipped():
    channels = {"i_q": np.array([10.0, 10.1, -np.inf])}
    [frame] = decode_frames(encode_frame(channels, 0, 1000.0, {"i_q": 10.0}))
    np.testing.assert_allclose(frame.channels["i_q"], [10.0, np.nan, np.nan])


@pytest.mark.parametrize(
    ("frame", "reason"),
    [
        (sealed(version=2), "upgrade the agent"),
        (sealed(samples=0), "at least one"),
        (sealed(channels=255, samples=65535), "over the limit"),
        (sealed(rate=0.0), "rate must be"),
        (sealed(rate=float("nan")), "rate must be"),
        (sealed(rest=b"\x01\0\0\xc0\x7f\x05\0"), "not finite"),
        (sealed(channels=2, rest=b"\x01\0\0\x80\x3f" * 2 + bytes(4)), "twice"),
        (sealed()[:-1], "CRC-32"),
        (sealed() + b"\n", "header"),
    ],
)
def test_a_frame_outside_the_format_is_refused_with_the_reason(frame, reason):
    with pytest.raises(FrameError, match=reason):
        decode_frames(frame)


def test_an_unknown_channel_code_is_passed_over():
    table = struct.pack("<BfBf", 0xC8, 1.0, CHANNEL_CODES["i_q"], 0.5)
    [frame] = decode_frames(sealed(channels=2, rest=table + struct.pack("<hh", 9, 4)))
    assert frame.channels == {"i_q": [2.0]}


def test_log_lines_between_frames_are_no_damage():
    received = decode(b"WARN: fan is slow\r\n".join(frames_of(drive())))
    assert (received.samples, received.gaps, received.damaged) == (1000, 0, 0)


def test_a_lost_frame_is_a_counted_gap():
    frames = frames_of(drive())
    received = decode(b"".join(frames[:3] + frames[5:]))
    assert (received.gaps, received.lost) == (1, 100)
    np.testing.assert_allclose(received["t"], np.delete(drive().t, slice(150, 250)))


def test_time_runs_on_where_the_counter_wraps():
    received = decode(b"".join(frames_of(drive(), first=2**32 - 525)))
    assert received.gaps == 0
    np.testing.assert_allclose(np.diff(received["t"]), 0.001, atol=1e-8)


@pytest.mark.parametrize("uptime_frames", [1, 2, 20])
@pytest.mark.parametrize("first", [0, 2**32 - 10**7])
def test_a_reboot_is_a_gap_and_no_loss(uptime_frames, first):
    before = frames_of(drive(), first=first)[:uptime_frames]
    received = decode(b"".join(before + frames_of(drive(seed=1))))
    assert (received.gaps, received.lost) == (1, 0)
    assert received.blocks[uptime_frames].gap
    assert received["t"][-1] == pytest.approx(0.999)


def test_the_map_mends_a_sign():
    received = decode(b"".join(frames_of(drive())), columns=["i_q=i_q*-1", "theta="])
    assert "theta" not in received.blocks[0].channels
    np.testing.assert_allclose(received["i_q"], -drive().channels["i_q"], atol=1e-4)


@pytest.fixture(scope="module")
def c_sender(tmp_path_factory):
    program = tmp_path_factory.mktemp("sender") / "sender"
    sources = SENDER / "fluxwatch_sender.c", Path(__file__).with_name("sender_main.c")
    strict = "-std=c11", "-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror"
    subprocess.run(["cc", *strict, f"-I{SENDER}", *sources, "-o", program], check=True)
    return lambda samples, bytes_per_sample: subprocess.check_output(
        [program, str(samples), str(bytes_per_sample)]
    )


def assert_is_the_ramp(received):
    ramp = np.rint(received["t"] * 5000) % 1000 / 1000
    np.testing.assert_allclose(received["i_d"], -20 * ramp, atol=20 / 65000)
    np.testing.assert_allclose(received["speed"], 300 * ramp, atol=600 / 65000)
    np.testing.assert_allclose(received["u_q"], 48.0, atol=48 / 65000)


def test_the_c_sender_fits_seven_channels_at_5_khz_into_921600_baud(c_sender):
    received = decode(c_sender(5000, 921_600 // 10 // 5000))
    assert (received.samples, received.gaps, received.damaged) == (5000, 0, 0)
    assert len(received.blocks[0].channels) == 7
    assert np.flatnonzero(np.isnan(received["i_q"])).tolist() == [7]
    assert_is_the_ramp(received)


def test_the_c_sender_drops_and_counts_what_a_slow_link_cannot_carry(c_sender):
    received = decode(c_sender(5000, 5))
    assert received.gaps > 10
    assert received.damaged == 0
    assert received.samples + received.lost == round(received["t"][-1] * 5000) + 1
    assert_is_the_ramp(received)
