"""Says where the pipeline hangs. Python cannot take a thread out of a call that never returns."""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import accumulate
from traceback import walk_stack
from types import FrameType

from fluxwatch.diagnosis.lanes import Lane
from fluxwatch.service.watch import Watch

_PATIENCE_S = 8.0
"""Well short of systemd's watchdog, and longer than a plugin takes to compile."""
_LOOK_EVERY_S = 1.0

log = logging.getLogger(__name__)


class StallCheck:
    """Made on the pipeline's thread, which calls `progress` in every round."""

    def __init__(self, stopping: Callable[[], bool]) -> None:
        self.problem: str | None = None
        self._stopping = stopping
        self._pipeline = threading.get_ident()
        self._progress_at = time.monotonic()

    def progress(self) -> None:
        self._progress_at = time.monotonic()
        if self.problem:
            self.problem = None
            log.info("diagnosis goes on")

    @contextmanager
    def looking(self) -> Iterator[None]:
        done = threading.Event()
        threading.Thread(target=self._look, args=(done,), name="stall", daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def _look(self, done: threading.Event) -> None:
        overdue_at = None
        while not done.wait(_LOOK_EVERY_S):
            progress_at = self._progress_at
            if time.monotonic() - progress_at < _PATIENCE_S:
                continue
            if overdue_at != progress_at:
                overdue_at = progress_at  # look twice: the whole process may have been suspended
            elif not self.problem:
                place = _place(sys._current_frames()[self._pipeline])
                self.problem = f"{place}; no motor is diagnosed until it returns"
                log.critical("%s", self.problem)
            elif self._stopping():
                os._exit(1)  # only the pipeline could shut down; alarms are already on disk


def _place(innermost: FrameType) -> str:
    frames = [frame for frame, _ in walk_stack(innermost)][::-1]
    line = f"{_module(innermost)}:{innermost.f_lineno}"
    owners = list(map(_owner, frames))
    watch = next((owner for owner in owners if isinstance(owner, Watch)), None)
    scoring = next((owner for owner in owners if isinstance(owner, Lane)), None)
    if not (watch or scoring):
        return f"the agent hangs in {line}"
    motor = watch.motor if watch else "several motors"
    inside = frames[owners.index(watch or scoring) :]
    call = next((frame for frame in inside if not _module(frame).startswith("fluxwatch.")), None)
    if call is None:
        return f"{motor}: the diagnosis hangs in {line}"
    lanes = [scoring.name] if scoring else _lanes_of(call, watch.plan.lanes if watch else [])
    return f"{motor}: the lane {' or '.join(lanes)} hangs in {call.f_code.co_qualname} ({line})"


def _lanes_of(call: FrameType, lanes: list[Lane]) -> list[str]:
    """A learner or watcher does not know its lane, but it lives near its extractor."""
    module = type(owner).__module__ if (owner := _owner(call)) is not None else _module(call)
    own = _packages(module)
    nearness = {lane.name: len(own & _packages(type(lane.extractor).__module__)) for lane in lanes}
    return [name for name, near in nearness.items() if near == max(nearness.values())]


def _packages(module: str) -> set[str]:
    return set(accumulate(module.split("."), "{}.{}".format))


def _owner(frame: FrameType) -> object:
    return frame.f_locals.get("self")


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))
