"""The queues, the silence rule, the log, and the read-only view, inside one process."""

import logging
import threading
from types import SimpleNamespace

import numpy as np
import pytest

from fluxwatch.config import Limits, load_config
from fluxwatch.errors import InputError
from fluxwatch.registry import Registry
from fluxwatch.service import link
from fluxwatch.service.daemon import Daemon
from fluxwatch.service.inbox import Inbox
from fluxwatch.service.logs import logging_to_stderr
from fluxwatch.service.plan import build_plan
from fluxwatch.signals import Block
from fluxwatch.store.store import open_store
from mosquitto import wait_until
from service import toy


def take_all(inbox, channel):
    return list(iter(lambda: inbox.take(channel), None))


def test_blocks_are_joined_into_turns_but_never_across_a_gap():
    inbox = Inbox(Limits())
    channel = inbox.channel("pump", "toy")
    for start in range(0, 150, 10):
        inbox.put(channel, toy.block("pump", start))
    long = toy.block("pump", 150, 250)
    inbox.put(channel, Block("pump", long.t, long.channels, gap=True))
    turns = take_all(inbox, channel)
    assert [turn.gap for turn in turns] == [False, False, True, False, False]
    assert np.array_equal(np.concatenate([turn.t for turn in turns]), np.arange(400) / toy.RATE_HZ)
    assert channel.size_bytes == 0


def test_a_flood_costs_the_flooding_motor_its_backlog():
    inbox = Inbox(Limits(backlog_megabytes=1))
    calm, flood = inbox.channel("calm", "toy"), inbox.channel("flood", "toy")
    inbox.put(calm, toy.block("calm", 0))
    for start in range(0, 100_000, 1000):
        inbox.put(flood, toy.block("flood", start, 1000))
        assert flood.size_bytes < 1.1e6
    kept = take_all(inbox, flood)
    assert kept[0].gap
    assert sum(map(len, kept)) + flood.meter.dropped_samples == 100_000
    assert len(inbox.take(calm)) == toy.HOP


def test_two_sources_cannot_feed_one_motor():
    inbox = Inbox(Limits())
    inbox.channel("pump", "serial")
    with pytest.raises(InputError, match="already comes from"):
        inbox.channel("pump", "mqtt")


@pytest.mark.parametrize(
    ("period_s", "samples", "quiet_s", "silent_s"),
    [(0.001, 50, 3, 4), (10, 1, 25, 35), (0.01, 1000, 12, 16)],
    ids=["a fast drive", "a slow drive", "a gateway with long batches"],
)
def test_silence_is_judged_by_the_sources_own_pace(
    monkeypatch, period_s, samples, quiet_s, silent_s
):
    meter, clock = link.Meter(), SimpleNamespace(now=0.0)
    monkeypatch.setattr(link, "time", SimpleNamespace(monotonic=lambda: clock.now))
    for batch in range(3):
        clock.now = batch * samples * period_s
        meter.count(Block("pump", clock.now + period_s * np.arange(samples), {}))
    heard = clock.now
    clock.now = heard + quiet_s
    assert not meter.silent
    clock.now = heard + silent_s
    assert meter.silent


def test_the_log_limits_repeats_and_keeps_text_on_its_line(capsys):
    with logging_to_stderr(verbose=False):
        for _ in range(100):
            logging.getLogger("plugin").warning("again")
        logging.getLogger("plugin").warning("%s", "two\nlines\x1b[2J")
        text = []
        wait_until(lambda: text.append(capsys.readouterr().err) or "two" in text[-1])
    assert "".join(text).count("again") == 3
    assert "".join(text).endswith("two\\nlines\\x1b[2J\n")


def test_the_view_answers_on_another_thread(rig):
    registry = Registry.installed()
    registry.add(toy, "the tests")
    rig.configure(sources=[rig.source("pump", speed=50)])
    plan = build_plan(load_config(rig.config), registry)
    with open_store(rig.state, Limits()) as store:
        daemon = Daemon(plan, store, lambda: plan)
        view, pipeline = daemon.view, threading.Thread(target=daemon.run)
        pipeline.start()
        try:
            wait_until(lambda: [each.state for each in view.overview().motors] == ["healthy"])
            rig.order("hot")
            wait_until(lambda: any(p.scores["overheating"] == 1 for p in view.trends("pump")))
            assert view.status("pump").link.rate_hz == toy.RATE_HZ
            assert [image.title for image in view.images("pump")] == ["toy"]
            assert sum(map(len, view.waveform("pump"))) >= 2 * toy.RATE_HZ
            assert view.baseline("pump").running_s >= 1
            assert list(wait_until(view.saved_waveforms)) == [view.alerts("pump")[0].alert.id]
            with pytest.raises(InputError, match="unknown motor"):
                view.images("fan")
        finally:
            daemon.stop()
            pipeline.join()
