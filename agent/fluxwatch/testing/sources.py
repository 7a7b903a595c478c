"""The contract of a source."""

import copy
import threading
import time

import numpy as np

from fluxwatch.errors import InputError, unknown_name
from fluxwatch.names import check_name
from fluxwatch.signals import CHANNEL_UNITS, Block, Layout
from fluxwatch.source import LinkReport, Source
from fluxwatch.testing.rules import ContractError, require, trial
from fluxwatch.testing.signals import same_samples

_QUIET_S = 0.3
"""For how long a source that need give nothing is read."""


def check_source(
    source: Source, *, blocks: int = 5, timeout_s: float = 60.0, stop_s: float = 3.0
) -> list[Block]:
    """Read `blocks` blocks, or to the end, and stop; then once more. Returns the first reading.

    With `blocks=0` nothing need come, which tests a source whose device is silent or absent.
    `stop_s` is generous, for busy machines: a source should stop within half a second.
    """
    require(isinstance(source, Source), "a source must subclass Source")
    require(not isinstance(source.motors, str), 'motors must be a tuple, such as ("pump",)')
    with trial("motors"):
        for motor in source.motors:
            check_name("motor", motor)
    with trial("reading"):
        first = _Reading(source, blocks).run(timeout_s, stop_s)
    with trial("reading again, as after a failure"):
        _Reading(source, blocks).run(timeout_s, stop_s)
    return first


class _Reading:
    def __init__(self, source: Source, wanted: int) -> None:
        self._source, self._wanted = source, wanted
        self._blocks: list[Block] = []
        self._copies: list[Block] = []
        self._last_s: dict[str, float] = {}
        self._problem: str | None = None
        self._error: Exception | None = None
        self._stop, self._enough = threading.Event(), threading.Event()

    def run(self, timeout_s: float, stop_s: float) -> list[Block]:
        thread = threading.Thread(target=self._read, daemon=True)
        thread.start()
        if self._wanted:
            in_time = self._enough.wait(timeout_s)
        else:
            time.sleep(_QUIET_S)
            in_time = True
        self._stop.set()
        thread.join(stop_s)
        if self._error:
            raise self._error
        if self._wanted and not (in_time and self._blocks):
            why = f"; it reported: {self._problem}" if self._problem else ""
            raise ContractError(f"only {len(self._blocks)} of {self._wanted} blocks came{why}")
        require(not thread.is_alive(), f"read must end once stop is set; it took over {stop_s:g} s")
        require(
            all(map(same_samples, self._blocks, self._copies)),
            "a block changed after it was yielded; the agent queues blocks, so reuse no buffer",
        )
        return self._blocks

    def _read(self) -> None:
        try:
            for item in self._source.read(self._stop):
                if isinstance(item, LinkReport):
                    require(min(item.damaged, item.lost_samples) >= 0, "a count is negative")
                    self._problem = item.problem
                else:
                    self._take(item)
        except Exception as error:
            self._error = error
        finally:
            self._enough.set()

    def _take(self, block: Block) -> None:
        _check_block(block)
        if not len(block):
            return
        motors = self._source.motors
        require(not motors or block.motor in motors, f"{block.motor!r} is not among its motors")
        require(
            block.gap or block.t[0] > self._last_s.get(block.motor, -np.inf),
            "t must rise from block to block, unless the block is marked as a gap",
        )
        self._last_s[block.motor] = block.t[-1]
        # A source that ignores `stop` must not fill the memory meanwhile.
        if len(self._blocks) < max(self._wanted, 1):
            self._blocks.append(block)
            self._copies.append(copy.deepcopy(block))
        if len(self._blocks) >= self._wanted:
            self._enough.set()


def _check_block(block: Block) -> None:
    require(isinstance(block, Block), f"it gave a {type(block).__name__}, not a Block")
    for name, values in {"t": block.t, **block.channels}.items():
        require(
            isinstance(values, np.ndarray)
            and values.dtype == np.float64
            and values.shape == (len(block),),
            f"{name} must be an array of float64, as long as t",
        )
        if name != "t" and name not in CHANNEL_UNITS:
            raise ContractError(unknown_name("channel", name, CHANNEL_UNITS))
    require(np.isfinite(block.t).all() and (np.diff(block.t) > 0).all(), "t must rise")
    try:
        check_name("motor", block.motor)
        Layout.of(block.channels)
    except InputError as error:
        raise ContractError(str(error)) from None
