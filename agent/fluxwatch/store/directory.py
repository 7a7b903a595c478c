"""Where the state lives, and who may use it."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fluxwatch.errors import InputError

SERVICE_DIRECTORY = Path("/var/lib/fluxwatch")
SOCKET_NAME = "control.sock"


def default_directory() -> Path:
    if from_systemd := os.environ.get("STATE_DIRECTORY"):
        return Path(from_systemd.partition(":")[0])
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "fluxwatch")


def likeliest_directory() -> Path:
    """The user's own while an agent runs on it or no service has any; otherwise the service's."""
    own = default_directory()
    return (
        own if (own / SOCKET_NAME).exists() or not SERVICE_DIRECTORY.exists() else SERVICE_DIRECTORY
    )


@contextmanager
def exclusive(directory: Path) -> Iterator[None]:
    """Create `directory` and hold it. The kernel lets go when the process dies."""
    try:
        directory.mkdir(mode=0o750, parents=True, exist_ok=True)
        descriptor = os.open(directory, os.O_RDONLY)
    except OSError as error:
        raise InputError(
            f"{directory}: cannot keep state there: {error.strerror}; use another --state-dir"
        ) from None
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"{directory}: another agent is running on this state directory; "
                "stop it, or give this one its own --state-dir"
            ) from None
        yield
    finally:
        os.close(descriptor)
