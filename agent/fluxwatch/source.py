"""What a source plugin implements."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

from fluxwatch.signals import Block


@dataclass(frozen=True, slots=True)
class LinkReport:
    """News about a source's link. Counts are those since its previous report."""

    motor: str | None = None
    """None when the news concerns every motor of the source."""
    problem: str | None = None
    """Why no usable data flows now, such as "the port is absent"; None while it does."""
    damaged: int = 0
    """Frames, lines, rows or messages that were dropped as unreadable."""
    lost_samples: int = 0


class Source(ABC):
    """Delivers the samples of any number of motors, which may appear at any time."""

    motors: tuple[str, ...] = ()
    """The motors known before any data arrives, so that their silence is noticed."""
    live: bool = True
    """Data keeps coming whether or not it is read. The agent makes other sources wait."""
    simulated: bool = False
    warm: bool = False
    """The motors are known to start at their working temperature."""

    @abstractmethod
    def read(self, stop: threading.Event) -> Iterator[Block | LinkReport]:
        """Yield until the data ends or `stop` is set, looking at `stop` twice a second or more.

        Open the device here, not in the constructor: the agent calls this on a thread of its own,
        and again after a failure.
        """
