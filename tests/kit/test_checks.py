"""The checks find the mistakes that plugin authors make, and name them."""

import itertools
import threading
from concurrent.futures import Future
from dataclasses import replace

import numpy as np
import pytest

from fluxwatch import api
from fluxwatch.testing import (
    ContractError,
    check_classifier,
    check_extractor,
    check_sink,
    check_source,
)
from wire_support import drive, parts

HEALTHY = drive(seconds=3)
BLOCKS = parts(HEALTHY, 100)
CONTRACT = api.Contract("current", 1, (1,))


def plugin(base, **members):
    return type("Plugin", (base,), members)()


def source(blocks, **members):
    return plugin(api.Source, read=lambda _self, _stop: iter(blocks), **members)


def with_channels(**channels):
    return [replace(BLOCKS[0], channels=BLOCKS[0].channels | channels)]


def test_a_sound_source_may_restart_its_clock_at_a_gap():
    blocks = [BLOCKS[1], api.LinkReport(damaged=1), replace(BLOCKS[0], gap=True)]
    assert len(check_source(source(blocks))) == 2


@pytest.mark.parametrize(
    ("faulty", "message"),
    [
        (source(BLOCKS, motors="pump"), "must be a tuple"),
        (source(BLOCKS, motors=("pump",)), "not among its motors"),
        (source([replace(BLOCKS[0], motor="a/b")]), "motor"),
        (source([HEALTHY.channels]), "gave a dict"),
        (source(BLOCKS[::-1]), "from block to block"),
        (source([replace(BLOCKS[0], t=np.zeros(100))]), "t must rise"),
        (source(with_channels(temp=np.zeros(100))), "did you mean 'temperature'"),
        (source(with_channels(i_q=[0.0] * 100)), "i_q must be an array"),
        (source([replace(BLOCKS[0], channels={})]), "no current"),
        (source([api.LinkReport(problem="unplugged")]), "0 of 5 blocks came.*unplugged"),
    ],
)
def test_a_source_that_gives_the_wrong_thing(faulty, message):
    with pytest.raises(ContractError, match=message):
        check_source(faulty)


def test_a_source_that_cannot_be_read_again():
    with pytest.raises(ContractError, match="reading again"):
        check_source(source(iter(BLOCKS)))


def test_a_source_that_reuses_its_buffer():
    def read(_self, _stop):
        t = np.zeros(100)
        for block in BLOCKS:
            t[:] = block.t
            yield replace(block, t=t)

    with pytest.raises(ContractError, match="reuse no buffer"):
        check_source(plugin(api.Source, read=read))


def test_a_source_that_does_not_stop():
    over = threading.Event()
    deaf = plugin(api.Source, read=lambda _self, _stop: iter(over.wait, True))
    with pytest.raises(ContractError, match="must end once stop is set"):
        check_source(deaf, blocks=0, stop_s=0.05)
    over.set()


class Learner(api.Learner):
    running_s = 0.0

    def feed(self, block):
        self.running_s += len(block) / 1000

    def finish(self):
        if not self.running_s:
            raise api.InputError("nothing to learn from")
        return api.LaneBaseline({})


class Watcher(api.Watcher):
    """Every hundredth sample's current is a window."""

    def __init__(self):
        self.count = itertools.count(1)

    def feed(self, block):
        samples = zip(block.t, block.channels["i_q"], self.count, strict=False)
        return [self.window(t, current) for t, current, number in samples if not number % 100]

    def window(self, t, current, **fields):
        return api.Window(t, 0.1, 0.1, np.array([current], np.float32), **fields)


def extractor(learner=(), **watcher):
    return plugin(
        api.Extractor,
        contract=CONTRACT,
        learner=lambda *_: plugin(Learner, **dict(learner)),
        watcher=lambda *_: plugin(Watcher, **watcher),
    )


def windows_with(**fields):
    return extractor(window=lambda *sample: replace(Watcher.window(*sample), **fields))


def one_window_a_block(self, block):
    return [self.window(block.t[-1], 1.0)]


def scaling_in_place(self, block):
    block.channels["u_q"][:] *= 2
    return Watcher.feed(self, block)


def sharing_a_count(self, count=itertools.count(1)):  # noqa: B008
    self.count = count


def test_a_sound_extractor():
    assert len(check_extractor(extractor(), HEALTHY)) == 10


@pytest.mark.parametrize(
    ("faulty", "message"),
    [
        (extractor(feed=one_window_a_block), "watching other blocks.*differs in time"),
        (extractor(feed=scaling_in_place), "changed a block"),
        (extractor(feed=lambda *_: []), "no window has features"),
        (extractor(__init__=sharing_a_count), "differs in time"),
        (extractor(save=lambda _: {"seen": object()}), "what save gives must survive"),
        (extractor(restore=lambda _, saved: saved["sum"]), "restoring.*KeyError"),
        (
            extractor(window=lambda self, t, i: Watcher.window(self, t, 1 / float(i))),
            "standstill: it raised ZeroDivisionError",
        ),
        (windows_with(features=np.zeros(1)), "float32 of shape"),
        (windows_with(features=np.full(1, np.nan, np.float32)), "must be finite"),
        (windows_with(time=0.0), "time of its last sample"),
        (windows_with(hop_s=0.0), "hop_s"),
        (windows_with(leaning_windows={"wear": 2.5}), "leaning_windows must be counts"),
        (windows_with(checks={"anomaly": 2.0}), "from 0 to 1"),
        (windows_with(estimates={"flux_ratio": np.nan}), "flux_ratio must be finite"),
        (windows_with(evidence={"x": api.Evidence("", details={"a": np.nan})}), "evidence of x"),
        (extractor({"finish": lambda _: api.LaneBaseline({})}), "from nothing: it must raise"),
        (extractor({"feed": lambda *_: None, "running_s": 2000}), "running_s"),
    ],
)
def test_a_faulty_extractor(faulty, message):
    with pytest.raises(ContractError, match=message):
        check_extractor(faulty, HEALTHY)


def classifier(classify, labels=("wear",)):
    members = {"contract": CONTRACT, "labels": labels, "model": "test"}
    return plugin(api.Classifier, classify=staticmethod(classify), **members)


@pytest.mark.parametrize(
    ("faulty", "message"),
    [
        (classifier(np.zeros_like, labels="wear"), "labels must be a tuple"),
        (classifier(lambda features: features[:, 0]), "must have the shape"),
        (classifier(np.abs), "noise: scores must lie from 0 to 1"),
        (classifier(lambda features: (features > features.mean()) * 1.0), "the other windows"),
    ],
)
def test_a_faulty_classifier(faulty, message):
    with pytest.raises(ContractError, match=message):
        check_classifier(faulty)


def sink(**members):
    return plugin(api.Sink, **{"send": lambda *_: None} | members)


@pytest.mark.parametrize(
    ("faulty", "message"),
    [
        (sink(send=lambda _, event: event.motor and None), "AttributeError.*motor"),
        (sink(send=lambda *_: True), "None or a concurrent.futures.Future"),
        (sink(send=lambda *_: Future(), poll=lambda _: "offline"), r"never confirmed \(offline\)"),
        (sink(update=lambda _, status: [*map(round, status.estimates.values())]), "TypeError"),
        (sink(close=lambda self: self.file.close()), "after a failed open"),
        (sink(poll=lambda _: False), "None or a reason"),
    ],
)
def test_a_faulty_sink(faulty, message):
    with pytest.raises(ContractError, match=message):
        check_sink(faulty, timeout_s=0.05)
