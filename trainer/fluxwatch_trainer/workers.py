"""Runs one function over many seeds, on every core, with a progress bar."""

import multiprocessing
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

from rich.console import Console
from rich.progress import track

ResultT = TypeVar("ResultT")


def map_seeds(
    work: Callable[[int], ResultT], seeds: Sequence[int], description: str
) -> list[ResultT]:
    """Results in the order of `seeds`, whatever the number of cores."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    console = Console(stderr=True)
    count = max(1, min(len(os.sched_getaffinity(0)), len(seeds)))
    with ProcessPoolExecutor(count, multiprocessing.get_context("spawn")) as pool:
        try:
            results = pool.map(work, seeds)
            return list(
                track(results, description, total=len(seeds), console=console, refresh_per_second=1)
            )
        finally:
            pool.shutdown(cancel_futures=True)
