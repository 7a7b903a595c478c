import numpy as np

from fluxwatch.service.inbox import Channel
from fluxwatch.service.stagger import Stagger
from fluxwatch.signals import Block


def starts_s(arrivals):
    """From when each motor is watched, and that nothing is left out after that."""
    stagger, starts = Stagger(), []
    for number, arrival in enumerate(arrivals):
        channel, kept = Channel(f"m{number}", "mqtt", taken_arrival=arrival), []
        for t in np.arange(2000).reshape(-1, 50) / 1000:
            channel.meter.count(block := Block(channel.motor, t, {}))
            kept.extend(stagger.trim(channel, block).t)
        assert np.allclose(np.diff(kept), 0.001) and kept[-1] == 1.999
        starts.append(kept[0])
    return starts


def test_motors_that_start_together_are_spread_over_a_second():
    starts = starts_s([50.0] * 100)
    assert starts[:5] == [0] * 5
    assert np.allclose(np.diff(starts[5:]), 0.01, atol=0.0015)
    assert max(starts_s([50.0] * 300)) <= 1


def test_motors_that_start_apart_lose_nothing():
    assert starts_s(50 + 0.02 * np.arange(100)) == [0] * 100
