"""For extractors that look at raw samples a fixed time at once."""

import numpy as np

from fluxwatch.api import Block


class Spans:
    """Regroups blocks into unbroken ones of `span_s` seconds. A gap drops the unfinished one."""

    def __init__(self, span_s: float) -> None:
        self._span_s = span_s
        self._pending: list[Block] = []
        self._last_s = -np.inf

    def feed(self, block: Block) -> list[Block]:
        if block.gap:
            self._pending, self._last_s = [], -np.inf
        if not len(block):
            return []
        self._pending.append(block)
        if block.t[-1] < self._last_s:
            return []
        spans = []
        rest = Block.joined(self._pending)
        while len(rest) > 1:
            # The last sample of a span lies one period before its end; half a period is slack.
            self._last_s = rest.t[0] + self._span_s - 1.5 * (rest.t[1] - rest.t[0])
            stop = int(np.searchsorted(rest.t, self._last_s)) + 1
            if stop > len(rest):
                break
            spans.append(rest.part(0, stop))
            rest = rest.part(stop)
        self._pending = [rest] if len(rest) else []
        return spans
