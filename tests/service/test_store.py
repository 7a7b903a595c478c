"""The state directory under bad conditions."""

import sqlite3
import subprocess
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest

from fluxwatch.config import Limits
from fluxwatch.errors import InputError
from fluxwatch.service import ledger
from fluxwatch.store.history import PastAlert, read_alerts, read_undelivered
from fluxwatch.store.records import AlarmRecord
from fluxwatch.store.store import open_store
from fluxwatch.store.trends import Trend, TrendPoint
from fluxwatch.store.waveforms import WaveformWriter, saved_waveforms
from mosquitto import wait_until
from service import toy, trials
from service.rig import events


def drain(outbox):
    delivered = []
    while entry := outbox.head("pump"):
        delivered.append(int(entry.event.id))
        outbox.confirm(entry)
    return delivered


def test_commits_are_synced_to_a_write_ahead_log(tmp_path):
    with open_store(tmp_path, Limits()) as store:
        assert store.database.query("PRAGMA journal_mode") == [("wal",)]
        assert store.database.query("PRAGMA synchronous") == [(2,)]


def test_history_is_bounded_but_undelivered_alerts_are_not(tmp_path):
    with open_store(tmp_path, Limits(alert_history=3)) as store:
        store.history.attach("mqtt", durable=True)
        for number in range(10):
            store.history.commit([PastAlert(trials.alert(number))])
    assert [past.alert.id for past in read_alerts(tmp_path)] == ["7", "8", "9"]
    with open_store(tmp_path, Limits()) as store:
        assert drain(store.history.attach("mqtt", durable=True)) == list(range(10))
    assert read_undelivered(tmp_path) == {}


def test_what_a_full_database_refuses_is_delivered_and_written_later(tmp_path):
    with open_store(tmp_path, Limits()) as store:
        fast, slow = (store.history.attach(sink, durable=True) for sink in ("fast", "slow"))
        store.database.query("PRAGMA max_page_count = 1")
        for number in range(100):
            store.history.commit([PastAlert(trials.alert(number))])
        assert "disk is full" in store.database.problem
        assert drain(fast) == list(range(100))
        store.database.query("PRAGMA max_page_count = 1000000")
        assert store.database.commit()
        assert read_undelivered(tmp_path) == {"slow": 100}
        assert (drain(fast), drain(slow)) == ([], list(range(100)))
    assert len(read_alerts(tmp_path)) == 100


@pytest.fixture
def small_disk(rig):
    rig.state.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", rig.state]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("needs the right to mount a tmpfs")

    def fill():
        with pytest.raises(OSError, match="No space"):
            (rig.state / "filler").write_bytes(bytes(3_000_000))

    yield fill
    subprocess.run(["umount", "--lazy", rig.state], check=True)


@pytest.mark.parametrize("filled", ["before the first start", "between runs", "while running"])
def test_alerts_go_on_with_a_full_disk(rig, broker, small_disk, filled):
    rig.configure(broker=broker)
    alerts = broker.subscribe("fluxwatch/motors/pump/alert")
    if filled != "before the first start":
        rig.start().wait_for("healthy")
    if filled == "between runs":
        rig.stop()
    small_disk()
    if filled != "while running":
        rig.start().wait_for("healthy")
    rig.order("hot")
    alerts.wait_for()
    wait_until(lambda: "held in memory" in "".join(rig.status().problems))
    (rig.state / "filler").unlink()
    assert rig.stop() == 0
    assert events(rig.alerts()) == ["raised"]
    assert rig.log.count("learned its baseline") == 1


@pytest.mark.parametrize("offset", [0, 8192])
def test_a_damaged_database_is_set_aside_and_the_baseline_survives(rig, offset):
    rig.start().wait_for("healthy")
    rig.stop()
    with (rig.state / "state.db").open("r+b") as file:
        file.seek(offset)
        file.write(b"\xa5" * 4096)
    damaged = (rig.state / "state.db").read_bytes()

    assert "set aside" in rig.start().wait_for_problem("damaged_database")
    assert "set aside" in rig.wait_for("healthy").problems[0]
    assert [path.read_bytes() for path in rig.state.glob("damaged-*/state.db")] == [damaged]
    assert rig.log.count("learned its baseline") == 1


def test_a_newer_format_is_refused_and_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "state.db")) as connection:
        connection.execute("PRAGMA user_version = 99")
    before = (tmp_path / "state.db").read_bytes()
    with pytest.raises(InputError, match="format 99"), open_store(tmp_path, Limits()):
        pass
    assert (tmp_path / "state.db").read_bytes() == before


def test_trends_thin_out_with_age(tmp_path):
    start, count = datetime(2030, 1, 1, tzinfo=UTC), 3 * 8640
    with open_store(tmp_path, Limits()) as store:
        trend = Trend(store.database, "pump")
        for number in range(1, count + 1):
            trend.add(TrendPoint(start + timedelta(seconds=10 * number), {}, {}, {}))
        store.database.commit()
        times = [point.time for point in trend.read(tmp_path)]
    steps_s = [(later - earlier).total_seconds() for earlier, later in pairwise(times)]
    assert (steps_s[0], steps_s[300], steps_s[-1]) == (3600, 300, 10)
    assert len(times) == 24 + 47 * 12 + 360


def test_the_oldest_waveforms_make_room(tmp_path):
    writer = WaveformWriter(tmp_path, max_megabytes=0.025)
    for name in "abcd":
        writer.save(name, [toy.block("pump", 0)], bytes(10_000))
    writer.close(30)
    assert list(saved_waveforms(tmp_path)) == ["c", "d"]


def test_a_clock_step_does_not_end_a_shelf(monkeypatch):
    class NextYear(datetime):
        @classmethod
        def now(cls, tz):
            return datetime.now(tz) + timedelta(days=365)

    book, now = ledger.Ledger(AlarmRecord()), datetime.now(UTC)
    book.shelve({"overheating": now + timedelta(hours=1)}, now)
    monkeypatch.setattr(ledger, "datetime", NextYear)
    assert not list(book.overdue())
    assert (
        timedelta(minutes=59) < book.shelved["overheating"] - NextYear.now(UTC) < timedelta(hours=1)
    )
