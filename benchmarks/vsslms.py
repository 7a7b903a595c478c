"""VSSLMS beside padasip's LMS on the same regressors."""

from functools import partial

import numpy as np
from measure import Row, in_turns
from plain import TAPS, lms, volterra_regressors

from fluxwatch_plugins.extractors.vsslms.volterra import identify


def rows(_folder):
    for samples in (4096, 50_000):
        u = np.random.default_rng(0).standard_normal(samples)
        filtered = np.convolve(u, 0.7 ** np.arange(TAPS))[:samples]
        y = filtered + 0.3 * filtered**2
        # padasip gets its regressors ready-made; our time includes making them, and all checks.
        ours, peer = in_turns(
            (partial(identify, u, y, TAPS), 20), (partial(lms, volterra_regressors(u), y), 1)
        )
        case = f"VSSLMS, {TAPS} taps, {samples:,} samples"
        yield Row(case, f"{ours * 1e3:.2f} ms", f"{peer * 1e3:.1f} ms", f"{peer / ours:.0f}x")
