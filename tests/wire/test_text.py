import numpy as np
import pytest

from fluxwatch.api import Block
from fluxwatch_plugins.sources.wire.clock import ArrivalClock
from fluxwatch_sim.wire.formats import Encoder, Format
from fluxwatch_sim.wire.link import Link, LinkFaults
from wire_support import decode, drive

SENT = drive()
JUDGED = slice(2, -2)  # the outermost samples lack the neighbours that would vouch for them


def lines(format=Format.TEXT, block=SENT):
    return Encoder(format, 1000.0).encode(block)


def assert_true_samples(received, sent=SENT, atol=1e-4):
    at = np.rint(received["t"] * 1000).astype(int)
    for name, values in sent.channels.items():
        np.testing.assert_allclose(received[name], values[at], rtol=0, atol=atol, err_msg=name)


def assert_whole(received):
    assert (received.samples, received.gaps, received.damaged) == (996, 0, 0)
    assert_true_samples(received)


@pytest.mark.parametrize(
    "retype",
    [
        lambda text: text,
        lambda text: text.replace(b"\r\n", b"\n"),
        lambda text: text.replace(b"\r\n", b"\r"),
        lambda text: text.replace(b",", b"\t"),
        lambda text: text.replace(b",", b"  "),
        lambda text: text.replace(b",", b", "),
        lambda text: text.replace(b",", b";").replace(b"\r", b";\r"),
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: b"\xff\x00boot, v1.2, ready\n# " + text.replace(b"i_q", b"Iq (A)"),
        lambda text: text.replace(b"\r", b",RUN\r").replace(b"theta,RUN", b"theta,state"),
        lambda text: text.replace(b"\n0.5", b"\nWARN-MOT: bus at 47.5 V\n[12] ok fine\n0.5"),
    ],
)
@pytest.mark.parametrize("chunk", [97, 100_000])
def test_lines_as_firmware_prints_them_give_the_same_samples(retype, chunk):
    assert_whole(decode(retype(b"".join(lines())), chunk=chunk, chunk_s=0.001))


def test_columns_without_a_header_are_mapped_by_number():
    names = ["t", *SENT.channels]
    columns = [f"{name}={number}" for number, name in enumerate(names, 1)]
    assert_whole(decode(b"2.5,1\n" + b"".join(lines()[1:]), columns=columns))


def test_other_names_and_scales_are_mapped():
    text = b"".join(lines()).replace(b"i_q", b"torque_current")
    received = decode(text, columns=["i_q=torque_current*0.5"])
    np.testing.assert_allclose(received["i_q"], SENT.channels["i_q"][JUDGED] / 2, atol=1e-4)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda line: line[:20] + b"\n",
        lambda line: line.replace(b",", b",,", 1),
        lambda line: line.replace(b",", b",x", 1),
        lambda line: line.replace(b",24.", b",84."),
        lambda line: line.replace(b",24.", b",24"),
        lambda line: line.replace(b",-2.", b",2."),
        lambda line: line.replace(b"0.500000", b"0.700000"),
        lambda line: line.rpartition(b",")[0] + b",nan\n",
        lambda line: line.rpartition(b",")[0] + b",1e999\n",
        lambda line: line.rpartition(b",")[0] + b",%.4f\n" % (SENT.channels["theta"][500] + 3),
        lambda line: b"9" * 10_000 + line,
    ],
)
def test_a_spoiled_line_is_dropped_counted_and_marks_a_gap(spoil):
    text = lines()
    text[501] = spoil(text[501])
    received = decode(b"".join(text))
    assert (received.samples, received.gaps, received.damaged) == (995, 1, 1)
    assert_true_samples(received)


def test_flipped_bits_and_lost_bytes_leave_only_small_errors():
    sent = drive(20)
    link = Link(LinkFaults(lose=0.01, corrupt=0.01), np.random.default_rng(1))
    header, *data = lines(block=sent)
    received = decode(header + b"".join(link.carry(data, 0, 20)))
    assert received.samples > 0.97 * len(sent)
    for name in ("i_q", "u_q", "speed"):
        values = sent.channels[name]
        error = received[name] - np.interp(received["t"], sent.t, values)
        assert np.abs(error).max() < 0.12 * values.mean(), name


def test_real_steps_and_a_coarse_sensor_are_no_damage():
    t = SENT.t
    flicker = 104.0 + 8 * (np.arange(len(t)) % 37 == 0)
    steps = {"i_q": np.interp(t, [0.3, 0.303], [1, 9]), "u_q": np.where(t < 0.6, 5.0, 40.0)}
    received = decode(
        b"".join(lines(block=Block("m", t, {**SENT.channels, **steps, "speed": flicker})))
    )
    assert (received.samples, received.damaged) == (996, 0)


def test_a_missing_line_shows_in_the_stamps():
    text = lines()
    received = decode(b"".join(text[:400] + text[401:]))
    assert (received.gaps, received.lost, received.damaged) == (1, 1, 0)


def test_a_reboot_with_the_columns_in_another_order():
    swapped = Block("m", SENT.t, dict(reversed(SENT.channels.items())))
    received = decode(b"".join(lines() + lines(block=swapped)))
    assert (received.samples, received.gaps) == (2 * 996, 1)
    assert_true_samples(received)


def test_lines_before_the_first_header_are_no_damage():
    early = b"0.5,0.1,2.0,-1.0,12.0,90.0,0.3\r\n" * 5
    assert_whole(decode(early + b"".join(lines())))


def test_a_repeated_header_with_a_damaged_name_changes_nothing():
    text = lines()
    text[500:500] = [text[0], text[0].replace(b"theta", b"thuta")]
    assert_whole(decode(b"".join(text)))


def test_a_column_that_new_firmware_uses_for_something_else_is_given_up():
    text = b"".join(lines())
    received = decode(text + text.replace(b"theta", b"v_bus"))
    assert ["theta" in block.channels for block in (received.blocks[0], received.blocks[-1])] == [
        True,
        False,
    ]


def test_stamps_coarser_than_the_rate_still_give_a_rising_time():
    coarse = Block("m", np.floor(SENT.t * 500 + 1e-6) / 500, SENT.channels)
    received = decode(b"".join(lines(block=coarse)))
    assert received.gaps == 0
    np.testing.assert_allclose(np.diff(received["t"]), 0.002)


def test_simplefoc_is_in_milliamperes_with_q_first_and_its_angle_is_not_theta():
    line = b"50.0000\t6.0000\t-1.0000\t1500.0000\t20.0000\t49.5000\t3.0000\r\n"
    text = b"MOT: Monitor enabled!\r\n" + line * 100
    [block] = decode(text, "simplefoc", rate=200.0, chunk=10_000).blocks
    first = {name: values[0] for name, values in block.channels.items()}
    assert first == {"u_q": 6.0, "u_d": -1.0, "i_q": 1.5, "i_d": 0.02, "speed": 49.5}
    np.testing.assert_allclose(np.diff(block.t), 0.005)
    assert decode(text, "simplefoc", ["theta=shaft_angle*7"], 200.0)["theta"][0] == 21.0


def test_lines_without_stamps_get_the_rate_at_which_they_come():
    text = b"".join(lines(Format.SIMPLEFOC, drive(8)))
    received = decode(text, "simplefoc", chunk=len(text) // 80, chunk_s=0.1)
    assert received.samples > 5500
    np.testing.assert_allclose(np.diff(received["t"]), 0.001, rtol=0.03)


@pytest.mark.parametrize("rate", [2.0, 50.0, 1837.0])
def test_the_clock_finds_the_rate_through_bursts_stalls_and_pauses(rate):
    rng = np.random.default_rng(0)
    clock, delivered, now, errors, pauses = ArrivalClock(), 0, 0.0, [], 0
    while now < 90:
        now += rng.choice([0.02, 0.1, 0.3], p=[0.5, 0.45, 0.05])
        if 40 < now < 50:
            continue
        # The adapter holds bytes back for up to 16 ms, and the drive is silent for 10 s.
        printed = int((now - rng.uniform(0, 0.016) - 10 * (now > 40)) * rate)
        if printed > delivered:
            pauses += clock.arrive(printed - delivered, now) and now > 5
            delivered = printed
        if now > 20:
            errors.append(abs(clock.period_s * rate - 1))
    assert pauses == 1
    assert max(errors) < (0.02 if rate < 10 else 0.002)


@pytest.mark.parametrize("joined_at", [0, 3, 45])
def test_teleplot_rows_are_assembled_wherever_the_stream_is_joined(joined_at):
    backwards = Block("m", SENT.t, dict(reversed(SENT.channels.items())))
    text = b"".join(lines(Format.TELEPLOT, backwards)).replace(
        b"\n>u_d", b"\nlog\n>mode:RUN|t\n>u_d"
    )
    received = decode(text[joined_at:])
    assert (received.gaps, received.damaged) == (0, 0)
    assert received.samples > 980
    assert_true_samples(received)


def test_teleplot_without_stamps_with_units_flags_and_a_slow_temperature():
    one_round = ">i_d:0\n>Iq:1500§mA\n>u_d:-1|np\n>u_q:6§V|g\n>rpm:900\n".encode()
    received = decode((one_round * 50 + b">temperature:61.5\n") * 8, rate=100.0, chunk=10**5)
    assert set(received["i_q"]) == {1.5}
    assert np.nanmax(received.blocks[-1].channels["temperature"]) == 61.5
    np.testing.assert_allclose(np.diff(received.blocks[-1].t), 0.01)


def test_teleplot_batches():
    text = "".join(
        f">{name}:" + ";".join(f"{n}:{values[n]:.4f}" for n in range(start, start + 10)) + "\n"
        for start in range(0, 1000, 10)
        for name, values in SENT.channels.items()
    )
    received = decode(text.encode())
    assert (received.samples > 880, received.gaps) == (True, 0)
    assert_true_samples(received)


@pytest.mark.parametrize("lost", [slice(3000, 3001), slice(3002, 3003), slice(3002, 3008)])
def test_a_teleplot_round_with_lines_missing_is_a_gap(lost):
    text = lines(Format.TELEPLOT)
    del text[lost]
    received = decode(b"".join(text))
    assert received.gaps == 1
    assert_true_samples(received)


@pytest.mark.parametrize("line", [0, 3], ids=["first line", "later line"])
@pytest.mark.parametrize("value", [b"--1.5", b"1.5.", b"1e", b"", b"1\xc25"])
def test_a_spoiled_number_among_flawless_teleplot_rounds_is_a_gap(line, value):
    text = [b">i_d:0", b">i_q:1.5", b">u_d:-1", b">u_q:6", b">rpm:900"] * 600
    text[1500 + line] = text[line].partition(b":")[0] + b":" + value
    received = decode(b"\n".join(text), rate=100.0)
    assert received.gaps == 1
    assert (set(received["i_d"]), set(received["u_q"])) == ({0}, {6})


@pytest.mark.parametrize(
    ("data", "format", "reason"),
    [
        (b"".join(lines()[1:]), "auto", "without a header"),
        (b"".join(lines()).replace(b"u_q", b"vq"), "auto", "u_q is missing beside u_d"),
        (b"".join(lines()).replace(b",", b";").replace(b".", b","), "text", "do not fit"),
        (b"".join(lines()), "frame", "check --baud and --format"),
        (b"1.0\t2.0\t3.0\t4.0\r\n" * 3000, "simplefoc", "monitor_variables"),
        (b">Ia:1\n>volts:2\n" * 3000, "auto", "i_b is missing beside i_a. The drive sends"),
        (np.random.default_rng(0).bytes(50_000), "auto", "check --baud"),
        (b"7" * 100_000, "auto", "limit of 4096 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_stream_without_samples_is_explained(data, format, reason):
    received = decode(data, format, chunk=1024)
    assert received.samples == 0
    assert reason in received.problem
    assert received.problem.isprintable()
