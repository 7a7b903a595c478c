"""VSSLMS against padasip's LMS on the same regressors: python benchmarks/vsslms.py"""

import statistics
import time

import numpy as np
import padasip
from numpy.lib.stride_tricks import sliding_window_view

from fluxwatch_plugins.extractors.vsslms.volterra import identify

ROUNDS = 15


def cpu_ms(work, repeats):
    start = time.process_time()
    for _ in range(repeats):
        work()
    return (time.process_time() - start) / repeats * 1e3


def compare(taps, samples):
    u = np.random.default_rng(0).standard_normal(samples)
    filtered = np.convolve(u, 0.7 ** np.arange(taps))[:samples]
    y = filtered + 0.3 * filtered**2
    # padasip gets its regressors ready-made; our time includes making them, and all checks.
    lags = sliding_window_view(np.pad(u, (taps - 1, 0)), taps)
    rows, columns = np.triu_indices(taps)
    regressors = np.column_stack([np.ones(samples), lags, lags[:, rows] * lags[:, columns]])
    regressors = np.ascontiguousarray(regressors)
    count = regressors.shape[1]

    def peer():
        padasip.filters.FilterLMS(count, mu=0.2 / count, w="zeros").run(y, regressors)

    identify(u, y, taps)
    rounds = [(cpu_ms(lambda: identify(u, y, taps), 20), cpu_ms(peer, 1)) for _ in range(ROUNDS)]
    ours, theirs = (statistics.median(times) for times in zip(*rounds, strict=True))
    print(f"{taps} taps x {samples}: {ours:.2f} ms, padasip {theirs:.1f} ms, {theirs / ours:.0f}x")


compare(28, 4096)
compare(28, 50_000)
