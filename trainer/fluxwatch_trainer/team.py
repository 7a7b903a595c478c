"""The processes that torchrun starts for one run. Without torchrun, the team is this process."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

import torch

# Imported after joining, its default arguments would keep the team's threads alive until the
# interpreter ends, and they may then abort the process.
import torch.distributed.nn
from torch import distributed

ValueT = TypeVar("ValueT")

_PATIENCE = timedelta(hours=6)
"""One process may wait this long for another, which simulates or reads recordings."""


@contextmanager
def joined() -> Iterator[None]:
    """Take part in torchrun's team, if there is one, on this process's own GPU."""
    if not distributed.is_torchelastic_launched():
        yield
        return
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    backend = "cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo"
    distributed.init_process_group(backend, timeout=_PATIENCE)
    try:
        yield
    finally:
        distributed.destroy_process_group()


def size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def leads() -> bool:
    """The leader alone writes models and speaks."""
    return rank() == 0


def gather(own: ValueT) -> list[ValueT]:
    """Every process's value, by rank."""
    values: list[Any] = [own] * size()
    if size() > 1:
        distributed.all_gather_object(values, own)
    return values


def wait() -> None:
    """Until every process has come this far."""
    gather(None)


def from_leader(make: Callable[[], ValueT]) -> ValueT:
    """What `make` gives in the leader, so that machines need no common disk."""
    box = [make() if leads() else None]
    if size() > 1:
        distributed.broadcast_object_list(box)
    return box[0]  # type: ignore[return-value]
