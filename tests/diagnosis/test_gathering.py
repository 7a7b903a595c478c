"""Short blocks are joined before they are diagnosed, and nobody may notice."""

import pytest

from diagnosis_support import DEMO, later, monitor_for
from fluxwatch_sim import short_adding


@pytest.mark.parametrize("samples", [14, 100])
@pytest.mark.parametrize("onset_s", [1.30, 1.34, 1.38, 1.42])
def test_an_alarm_comes_with_the_block_that_decides_it(samples, onset_s):
    signal = later(DEMO, short_adding(DEMO.drive, 0.2, onset_s=onset_s)).advance(1.8)
    (expected,) = monitor_for(DEMO).feed(signal)
    monitor = monitor_for(DEMO)
    blocks = (signal.part(start, start + samples) for start in range(0, len(signal), samples))
    ((block, change),) = ((block, change) for block in blocks for change in monitor.feed(block))
    assert change.signal_time == expected.signal_time
    assert block.t[0] <= change.signal_time <= block.t[-1]


def test_samples_wait_a_tenth_of_a_second_at_most_and_none_is_left_at_the_end():
    signal, monitor, waits_s = later(DEMO).advance(1.5), monitor_for(DEMO), []
    for start in range(0, len(signal), 20):
        monitor.feed(block := signal.part(start, start + 20))
        waits_s.append(block.t[-1] - monitor.waveform()[-1].t[-1])
    assert 0 < max(waits_s) < 0.1
    monitor.finish()
    assert sum(map(len, monitor.waveform())) == len(signal)
