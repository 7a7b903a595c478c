"""Tunes the allocator and the garbage collector for the long run that follows start-up."""

import gc

import numpy as np


def settle_memory() -> None:
    # Once glibc has freed a block this large, it keeps twice as much for reuse (see mallopt(3)).
    # Otherwise each slow window takes fresh pages from the kernel: a tenth of a fleet's time.
    np.empty(4 << 20, np.uint8)
    gc.freeze()  # a full collection would walk every imported module while alerts wait
