import gzip
import math
import subprocess
import sys
import threading

import numpy as np
import pytest

from fluxwatch.errors import InputError
from fluxwatch.hooks import Context
from fluxwatch.recording import ColumnMap, Recording, RecordingWriter
from fluxwatch.recording import content as file_content
from fluxwatch.registry import Registry
from fluxwatch.signals import Block
from fluxwatch.source import LinkReport
from fluxwatch_plugins.sources import file as file_plugin

NAMES = ["t", "i_d", "i_q", "u_d", "u_q", "speed"]
HEADER = ",".join(NAMES)
TABLE = np.column_stack([np.arange(100) / 1000, np.random.default_rng(0).normal(0, 9, (100, 5))])
TABLE = TABLE.round(4)
ROWS = [",".join(f"{value:.4f}" for value in row) for row in TABLE]
CLEAN = "\n".join([HEADER, *ROWS]) + "\n"


@pytest.fixture
def load(tmp_path):
    """Reads text or bytes as a recording, giving it and its columns."""

    def load(content, **options):
        path = tmp_path / "run.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        recording = Recording(path, **options)
        return recording, joined(list(recording))

    return load


def joined(blocks):
    columns = {n: np.concatenate([b.channels[n] for b in blocks]) for n in blocks[0].channels}
    gaps = [float(block.t[0]) for block in blocks if block.gap]
    return {"t": np.concatenate([block.t for block in blocks]), "gaps": gaps, **columns}


def with_row(number, text):
    return CLEAN.replace(ROWS[number], text)


SAME = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " "),
    "space after comma": CLEAN.replace(",", ", "),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN[:-1],
    "title rows": "Test 7, speed, t\n\n# 2 January\n" + CLEAN,
    "unit row": CLEAN.replace(HEADER, HEADER + "\n[s],A,A,V,V,rad/s"),
    "blank rows": with_row(9, f"\n  \n,,,,,\n{ROWS[9]}") + ",,,,,\n\n",
    "case and spacing": CLEAN.replace(HEADER, "T, Id ,IQ,U d,u-q,Speed (rad/s)"),
    "trailing separator below the header only": HEADER + "\n" + ",\n".join(ROWS) + ",\n",
    "quotes": "\n".join('"' + line.replace(",", '","') + '"' for line in CLEAN.split()),
    "other columns": "\n".join([f"ID,{HEADER},speed_ref", *(f"é,{row},on" for row in ROWS)]),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip in two members": gzip.compress(CLEAN[:999].encode())
    + gzip.compress(CLEAN[999:].encode()),
}


@pytest.mark.parametrize("piece_bytes", [300, file_content.PIECE_BYTES])
@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_files_as_people_save_them_equal_the_clean_one(load, monkeypatch, content, piece_bytes):
    monkeypatch.setattr(file_content, "PIECE_BYTES", piece_bytes)
    recording, data = load(content)
    np.testing.assert_array_equal(np.column_stack([data[name] for name in NAMES]), TABLE)
    assert (recording.damaged_rows, recording.notes, data["gaps"]) == (0, [], [])
    assert recording.fraction_read == 1


@pytest.mark.parametrize(
    ("header", "items"),
    [
        ("Time (ms),i_d [mA],i_q_mA,u_d/mV,u_q,speed in rpm", []),
        (HEADER + "\nms,mA,mA,mV,V,1/min", []),
        ("ms,mA,mA,mV,V,rpm\n" + HEADER, []),
        (
            "x,Id (A),cur_mA,Vd,u_q,n (rpm)",
            ["t=x/1000", "i_d=Id*1e-3", "i_q=cur_mA", "u_d=vd*.001", "speed=n"],
        ),
    ],
)
def test_stated_units_and_scales_are_applied(load, header, items):
    _, data = load(CLEAN.replace(HEADER, header), columns=ColumnMap.parse(items))
    expected = TABLE * [1e-3, 1e-3, 1e-3, 1e-3, 1, math.tau / 60]
    np.testing.assert_allclose(np.column_stack([data[name] for name in NAMES]), expected)


def test_degrees_and_fahrenheit(load):
    recording, data = load(f"{HEADER},theta (°),temperature (°F)\n0,1,1,1,1,1,180,212\n")
    assert (data["theta"][0], data["temperature"][0]) == pytest.approx((math.pi, 100))
    assert "theta was converted" in recording.notes[0]


def test_a_mapped_column_is_not_also_read_under_its_own_name(load):
    recording, _ = load(CLEAN, columns=ColumnMap.parse(["rpm=speed"]))
    assert "speed" not in recording.channels


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        (HEADER + "\n", "no rows"),
        ("\n".join(ROWS), "no header"),
        (CLEAN.replace("u_q", "volts"), "u_q is missing"),
        (CLEAN.replace("t,", "time,"), "--map t="),
        (CLEAN.replace("speed", "speed (km/h)"), "km/h"),
        (CLEAN.replace(HEADER, HEADER + "\ns,counts,A,V,V,rad/s"), "counts"),
        (CLEAN.replace("u_d", "i_d,u_d"), "both"),
        (HEADER + "\na,b,c,d,e,f\n" * 9, "no numbers"),
        (HEADER + '\n0,1,1,1,1,"1,234.5"' * 9, "thousands"),
        ("\n".join([HEADER, *reversed(ROWS)]), "backward"),
        (HEADER + "\n7,1,1,1,1,1" * 9, "stands still"),
        (HEADER + "\n1700000000000,1,1,1,1,1", "not in seconds"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (CLEAN + "1" * 3_000_000, "longer than 1 MB"),
        (gzip.compress(CLEAN.encode())[:-8] + bytes(8), "damaged gzip"),
    ],
    ids=lambda value: value if len(value) < 20 else "file",
)
def test_bad_files_are_refused_by_name_and_cause(load, content, cause):
    with pytest.raises(InputError, match=rf"run\.csv: .*{cause}"):
        load(content)


@pytest.mark.parametrize("item", ["i_q", "Iq_ref=i_q", "i_q=x*0", "i_q=*2"])
def test_bad_maps_are_refused(item):
    with pytest.raises(InputError, match="map"):
        ColumnMap.parse([item])


@pytest.mark.parametrize("cell", ["", "NaN", "inf", "#DIV/0!", "1.2.3"])
def test_a_bad_cell_is_nan_and_counted(load, cell):
    recording, data = load(with_row(5, f"0.005,1,{cell},1,1,1"))
    assert np.flatnonzero(np.isnan(data["i_q"])).tolist() == [5]
    assert recording.damaged_rows == 1
    assert "1 of 100 rows" in recording.notes[0]


@pytest.mark.parametrize(
    "row", ["0.005,1", "MOT: ready", ",1,1,1,1,1", "5005,1,1,1,1,1", '"0.005,1,1,1,1,1']
)
def test_a_row_without_a_usable_time_is_a_gap(load, row):
    recording, data = load(with_row(5, row))
    np.testing.assert_array_equal(data["t"], np.delete(TABLE[:, 0], 5))
    assert (data["gaps"], recording.damaged_rows) == ([0.006], 1)


def test_without_time_stamps_a_bad_row_keeps_its_place(load):
    text = with_row(5, "\n\nbroken").replace("t,", "x,")
    _, data = load(text, rate_hz=50)
    np.testing.assert_array_equal(data["t"], np.arange(100) / 50)
    np.testing.assert_array_equal(data["i_d"], np.where(np.arange(100) == 5, np.nan, TABLE[:, 1]))


@pytest.mark.parametrize("lost_bytes", [4, 12, 25])
def test_a_last_line_cut_short_is_no_sample(load, lost_bytes):
    recording, data = load(CLEAN[:-lost_bytes])
    assert recording.damaged_rows == 1
    np.testing.assert_array_equal(data["speed"][np.isfinite(data["speed"])], TABLE[:-1, 5])


def test_a_compressed_file_cut_short_is_read_up_to_there(load):
    recording, data = load(gzip.compress(CLEAN.encode())[:-300])
    assert 50 < len(data["t"]) < 100
    np.testing.assert_array_equal(data["speed"], TABLE[: len(data["t"]), 5])
    assert "cut short" in recording.notes[0]


def test_an_empty_optional_column_does_not_void_the_rows(load):
    recording, data = load(HEADER + ",theta\n" + ",\n".join(ROWS) + ",\n")
    assert "theta" not in data
    assert recording.damaged_rows == 0


def test_vesc_tool_log_across_midnight(load):
    header = "ms_today;temp_motor;d_axis_current;q_axis_current;erpm;encoder_position;"
    header += "d_axis_voltage;q_axis_voltage;ms_today_setup;"
    stamps = [86_399_800, 86_399_891, 86_399_975, 110, 195]
    _, data = load("\n".join([header, *(f"{ms};29.5;0.1;3;900;235;-0.3;7;0;" for ms in stamps)]))
    np.testing.assert_allclose(np.diff(data.pop("t")), [0.091, 0.084, 0.135, 0.085])
    assert data.pop("gaps") == []
    first = {name: values[0] for name, values in data.items()}
    assert first == {"i_d": 0.1, "i_q": 3, "u_d": -0.3, "u_q": 7, "erpm": 900, "temperature": 29.5}


def test_dates_as_time_stamps(load):
    _, data = load(
        f"{HEADER}\n1970-01-01 00:01:00.25,1,1,1,1,1\n1970-01-01T01:01:01+01:00,1,1,1,1,1"
    )
    assert data["t"].tolist() == [60.25, 61]


def test_columns_that_are_no_motor(load):
    _, data = load("U;y\n1,5;2\n3;4\n", channels=["u", "y"], rate_hz=10)
    assert [data[name].tolist() for name in "tuy"] == [[0, 0.1], [1.5, 3], [2, 4]]


def block(start_s, gap=False):
    return Block("m", start_s + TABLE[:, 0], dict(zip(NAMES[1:], TABLE.T[1:], strict=True)), gap)


@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz"])
def test_values_gaps_and_restarts_survive_a_write_and_a_read(tmp_path, name):
    holed = block(0.1)
    holed.channels["i_d"] = np.where(np.arange(100) == 3, np.nan, TABLE[:, 1])
    blocks = [block(0), holed, block(0.2, gap=True), block(0, gap=True)]
    with RecordingWriter(tmp_path / name) as writer:
        for each in blocks:
            writer.write(each)
    data = joined(list(Recording(tmp_path / name)))
    for channel in NAMES[1:]:
        np.testing.assert_array_equal(data[channel], joined(blocks)[channel])
    assert data["gaps"] == data["t"][[200, 300]].tolist()
    assert (np.diff(data["t"]) > 0).all()


def test_a_writer_that_was_never_closed_leaves_its_blocks(tmp_path):
    with RecordingWriter(tmp_path / "out.csv.gz") as writer:
        writer.write(block(0))
        assert len(joined(list(Recording(writer.path)))["t"]) == 100


def test_the_writer_keeps_an_existing_file(tmp_path):
    (tmp_path / "out.csv").write_text("precious")
    with pytest.raises(InputError, match="exists"):
        RecordingWriter(tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "precious"


def test_the_writer_does_without_pyarrow(tmp_path):
    script = (
        "import sys, numpy as np\nfrom fluxwatch.api import Block, RecordingWriter\n"
        "with RecordingWriter('a.csv') as w: w.write(Block('m', np.ones(1), {'rpm': np.ones(1)}))\n"
        "assert 'pyarrow' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_the_file_source_puts_a_gap_between_files_and_reports_damage(tmp_path):
    files = [tmp_path / "a.csv", tmp_path / "b.csv"]
    files[0].write_text(CLEAN)
    files[1].write_text(with_row(5, "0.005,1,,1,1,1"))
    registry = Registry()
    registry.add(file_plugin, "test")
    table = {"type": "file", "files": list(map(str, files)), "name": "pump"}
    items = list(registry.create("source", table, Context()).read(threading.Event()))
    blocks = [(item.motor, len(item), item.gap) for item in items if isinstance(item, Block)]
    assert blocks == [("pump", 100, False), ("pump", 100, True)]
    assert [item for item in items if isinstance(item, LinkReport)] == [
        LinkReport("pump", damaged=1)
    ]


@pytest.mark.parametrize("options", [{}, {"rate_hz": 10, "columns": ColumnMap.parse(["t="])}])
def test_the_caller_may_write_to_the_blocks(tmp_path, options):
    (tmp_path / "run.csv").write_text(CLEAN)
    for block in Recording(tmp_path / "run.csv", **options):
        assert all(values.flags.writeable for values in (block.t, *block.channels.values()))
