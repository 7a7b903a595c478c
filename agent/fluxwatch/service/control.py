"""The Unix socket in the state directory, over which the operator's commands reach the agent.

Whoever may write to that directory may use it. One request goes in and one reply comes out.
"""

import contextlib
import logging
import os
import socket
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from fluxwatch.errors import InputError
from fluxwatch.store.directory import SOCKET_NAME
from fluxwatch.store.records import Command, Overview

_MAX_PATH_BYTES = 100
_MAX_REQUEST_BYTES = 4096
_TIMEOUT_S = 15.0

log = logging.getLogger(__name__)


class _Reply(msgspec.Struct):
    answer: Overview | str
    refused: bool = False


@contextlib.contextmanager
def serve(directory: Path, answer: Callable[[Command | None], Overview | str]) -> Iterator[None]:
    """The caller holds the directory, so a socket that is there belongs to a dead agent."""
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            (directory / SOCKET_NAME).unlink(missing_ok=True)
            with _address(directory) as address:
                listener.bind(address)
            listener.listen()
        except OSError as error:
            log.warning("%s: `agent status` cannot reach this agent: %s", directory, error)
            yield
            return
        threading.Thread(
            target=_accept, args=(listener, answer), name="control", daemon=True
        ).start()
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                (directory / SOCKET_NAME).unlink()
                listener.shutdown(socket.SHUT_RDWR)


def ask(directory: Path, command: Command | None = None) -> Overview | str | None:
    """The outcome of `command`, or the overview without one. None if no agent runs there."""
    try:
        with socket.socket(socket.AF_UNIX) as connection, _address(directory) as address:
            connection.settimeout(_TIMEOUT_S)
            connection.connect(address)
            connection.sendall(msgspec.msgpack.encode(command))
            connection.shutdown(socket.SHUT_WR)
            with connection.makefile("rb") as stream:
                reply = msgspec.msgpack.decode(stream.read(), type=_Reply)
    except (FileNotFoundError, ConnectionRefusedError, NotADirectoryError):
        return None
    except PermissionError:
        raise InputError(
            f"{directory}: permission denied; the service's state needs sudo"
        ) from None
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(f"{directory}: the agent does not answer ({error}); see its log") from None
    if reply.refused:
        raise InputError(reply.answer)
    return reply.answer


def _accept(listener: socket.socket, answer: Callable[[Command | None], Overview | str]) -> None:
    while listener.fileno() >= 0:
        try:
            connection, _ = listener.accept()
        except OSError:
            return
        with contextlib.suppress(OSError), connection, connection.makefile("rb") as stream:
            connection.settimeout(2)
            request = stream.read(_MAX_REQUEST_BYTES)
            try:
                reply = _Reply(answer(msgspec.msgpack.decode(request, type=Command | None)))
            except Exception as error:
                reply = _Reply(str(error) or "the agent is too busy to answer", refused=True)
            connection.sendall(msgspec.msgpack.encode(reply))


@contextlib.contextmanager
def _address(directory: Path) -> Iterator[str]:
    """A socket's path has a length limit, which a descriptor of the directory gets around."""
    if len(os.fsencode(directory / SOCKET_NAME)) <= _MAX_PATH_BYTES:
        yield str(directory / SOCKET_NAME)
        return
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{descriptor}/{SOCKET_NAME}"
    finally:
        os.close(descriptor)
