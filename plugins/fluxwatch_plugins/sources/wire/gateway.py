"""JSON as gateways publish it: one sample, a list of samples, or a list for each field."""

import bisect
import math
from datetime import UTC, datetime
from typing import Any

import msgspec
import numpy as np

from fluxwatch.api import Block, Column, ColumnMap, InputError
from fluxwatch_plugins.sources.wire.channels import MAX_FIELDS, Resolver
from fluxwatch_plugins.sources.wire.order import Behind, MessageOrder
from fluxwatch_plugins.sources.wire.tally import Tally, excerpt
from fluxwatch_plugins.sources.wire.timeline import Timeline

MAX_DEPTH = 8
_TOO_DEEP = f"the JSON is nested deeper than the limit of {MAX_DEPTH} levels"
_Values = list[float | None]


class JsonDecoder:
    """Gathers one motor's messages. `flush` gives their samples, so that small ones are cheap."""

    def __init__(self, motor: str, columns: ColumnMap, tally: Tally, rate_hz: float | None) -> None:
        self._motor = motor
        self._resolver = Resolver(columns)
        self._tally = tally
        self._rate_hz = rate_hz
        self._order = MessageOrder()
        self._timeline: Timeline | None = None
        self._timeline_rate_hz: float | None = None
        self._gathered: dict[str, list[float]] = {}
        self._latest_s = -math.inf
        self._blocks: list[Block] = []

    def add(self, message: bytes, now: float) -> None:
        try:
            samples, rate_hz = self._read(message)
        except InputError as error:
            self.drop(str(error), now)
            return
        if not self._put_in_order(samples, hash(message), now):
            return
        count = len(next(iter(samples.values())))
        if "temperature" in self._gathered:
            samples.setdefault("temperature", [math.nan] * count)
        if samples.keys() != self._gathered.keys() or rate_hz != self._timeline_rate_hz:
            self._start_timeline(samples, rate_hz, now)
        for name, values in samples.items():
            self._gathered[name] += values

    def flush(self, now: float) -> list[Block]:
        self._settle(now)
        blocks, self._blocks = self._blocks, []
        return blocks

    def drop(self, reason: str, now: float) -> None:
        """Count a message as damaged."""
        self._mark_gap(now)
        self._tally.drop(reason)

    def interrupt(self, now: float) -> None:
        """The link was down."""
        self._settle(now)
        if self._timeline:
            self._timeline.interrupt()

    def _mark_gap(self, now: float) -> None:
        self._settle(now)
        if self._timeline:
            self._timeline.mark_gap()

    def _settle(self, now: float) -> None:
        if self._timeline and any(self._gathered.values()):
            samples = {name: np.array(values) for name, values in self._gathered.items()}
            self._gathered = {name: [] for name in samples}
            self._blocks += self._timeline.add(samples, now)

    def _start_timeline(
        self, samples: dict[str, list[float]], rate_hz: float | None, now: float
    ) -> None:
        self._settle(now)
        self._timeline = Timeline(
            self._motor,
            samples,
            self._tally,
            rate_hz=rate_hz,
            hold_back=False,
            after_gap=self._timeline is not None,
        )
        self._timeline_rate_hz = rate_hz
        self._gathered = {name: [] for name in samples}

    def _put_in_order(self, samples: dict[str, list[float]], fingerprint: int, now: float) -> bool:
        """Trim what has been seen before. False if nothing is left."""
        stamps = samples.get("t")
        if stamps is None:
            # Two single samples may well be equal; two batches of a running motor never are.
            is_batch = len(next(iter(samples.values()))) > 1
            if is_batch and self._order.has_seen(fingerprint):
                return False
        elif stamps[-1] <= self._latest_s:
            if stamps[-1] == self._latest_s:
                return False
            behind = self._order.classify(fingerprint)
            if behind is not Behind.REPEAT:
                self._mark_gap(now)
            if behind is not Behind.RESTART:
                return False
        elif stamps[0] <= self._latest_s:
            seen = bisect.bisect(stamps, self._latest_s)
            for values in samples.values():
                del values[: min(seen, len(values) - 1)]
        if stamps and math.isfinite(stamps[-1]):
            self._latest_s = stamps[-1]
        self._order.accept(fingerprint)
        return True

    def _read(self, message: bytes) -> tuple[dict[str, list[float]], float | None]:
        """Equally long lists by channel, and the rate if they have no time."""
        fields = _fields(message)
        names = tuple(fields)
        samples = {}
        for channel, column in self._resolver.resolve(names).items():
            name = names[column.index]
            samples[channel] = _numbers(name, fields[name], column, is_time=channel == "t")
        rate_hz = _rate(fields.get("rate")) or self._rate_hz
        count = max(map(len, samples.values()))
        if count > 1 and len(samples.get("t", ())) == 1:
            if rate_hz is None:
                raise InputError('a batch has one time stamp; add "rate" in Hz, or give --rate')
            samples["t"] = (samples["t"][0] + np.arange(count) / rate_hz).tolist()
        if len(samples.get("temperature", ())) == 1:
            samples["temperature"] *= count
        if not count or any(len(values) != count for values in samples.values()):
            raise InputError("the lists of a batch are empty or differ in length")
        return samples, None if "t" in samples else rate_hz


def _fields(message: bytes) -> dict[str, Any]:
    """The message's values by their dotted path, with a list of samples turned into lists."""
    try:
        document = msgspec.json.decode(message)
    except RecursionError:
        raise InputError(_TOO_DEEP) from None
    except (msgspec.DecodeError, UnicodeError):
        raise InputError(f"a message is neither a frame nor JSON: {excerpt(message)}") from None
    fields = _flatten(document if isinstance(document, dict) else {"samples": document})
    for name, value in list(fields.items()):
        if isinstance(value, list) and value and isinstance(value[0], dict):
            del fields[name]
            if len(value) * len(_flatten(value[0], depth=2)) > len(message):
                raise InputError("the samples of a batch differ in their fields")
            rows = [_flatten(row, depth=2) if isinstance(row, dict) else {} for row in value]
            fields |= {key: [row.get(key) for row in rows] for key in rows[0]}
            break
    return fields


def _flatten(node: dict[str, Any], prefix: str = "", depth: int = 1) -> dict[str, Any]:
    if depth > MAX_DEPTH:
        raise InputError(_TOO_DEEP)
    fields: dict[str, Any] = {}
    for key, value in node.items():
        path = (prefix + key)[:200]
        if isinstance(value, dict):
            fields |= _flatten(value, f"{path}.", depth + 1)
        else:
            fields[path] = value
        if len(fields) > MAX_FIELDS:
            raise InputError(f"a message has more than the limit of {MAX_FIELDS} fields")
    return fields


def _numbers(name: str, value: Any, column: Column, is_time: bool) -> list[float]:
    """`value`, a number or a list, in the channel's unit. Null is NaN."""
    values = value if isinstance(value, list) else [value]
    try:
        if is_time and values and isinstance(values[0], str) and ":" in values[0]:
            times = msgspec.convert(values, list[datetime])
            return [time.replace(tzinfo=time.tzinfo or UTC).timestamp() for time in times]
        numbers = msgspec.convert(values, _Values, strict=False)
    except msgspec.ValidationError:
        kinds = "a number or an RFC 3339 time" if is_time else "a number"
        raise InputError(f"the field {excerpt(name)} is not {kinds}") from None
    scale, offset = column.scale, column.offset
    if (scale, offset) == (1, 0) and None not in numbers:
        return numbers  # type: ignore[return-value]
    return [math.nan if number is None else number * scale + offset for number in numbers]


def _rate(value: Any) -> float | None:
    return float(value) if type(value) in (int, float) and 0.01 <= value <= 1e6 else None
