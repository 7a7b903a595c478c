"""What a sink plugin implements, and the ways to show its messages to people."""

from abc import ABC, abstractmethod
from concurrent.futures import Future

from fluxwatch.display import alert_table, alert_text, log_line, status_view
from fluxwatch.messages import Event, Status

__all__ = ["DeliveryError", "Sink", "alert_table", "alert_text", "log_line", "status_view"]


class DeliveryError(Exception):
    """The receiver refused one event, and the sink itself still works. Says why, for people."""


class Sink(ABC):
    """A place for alerts, health events and status.

    The agent calls every method on one thread that belongs to this sink, so a method may block.
    After any exception but `DeliveryError` it calls `close`, waits, calls `open` again, and
    repeats what was not confirmed.
    """

    durable: bool = True
    """Unconfirmed events wait in the outbox across restarts. False suits a display."""

    def open(self) -> None:  # noqa: B027
        """Connect here, not in the constructor."""

    @abstractmethod
    def send(self, event: Event) -> Future[None] | None:
        """Deliver `event` and return None, or return a future and confirm through it later.

        The next event of the same motor comes only after that. To have the event kept and offered
        again, raise `DeliveryError` or set it on the future.
        """

    def update(self, status: Status) -> None:  # noqa: B027
        """Take a motor's newest status. A slow sink skips the ones in between."""

    def poll(self) -> str | None:
        """Called about twice a second. Say why nothing can be delivered now, if that is so."""
        return None

    def close(self) -> None:  # noqa: B027
        """Let go of what `open` took, within a second."""
