"""The `[http]` table: where the status page listens, and who may read it."""

import os
from pathlib import Path
from urllib.parse import urlsplit

from fluxwatch.errors import InputError
from fluxwatch.settings import Settings

TOKEN_VARIABLE = "FLUXWATCH_HTTP_TOKEN"
TOKEN_CREDENTIAL = "http-token"
_TOKEN_LENGTHS = range(16, 257)


class HttpSettings(Settings, frozen=True):
    listen: str
    """`HOST:PORT`. Without the host it is loopback, and with port 0 any free port."""
    token_file: str | None = None
    hosts: tuple[str, ...] = ()
    """Further names by which browsers reach the agent."""

    def __post_init__(self) -> None:
        _split(self.listen)
        for name in self.hosts:
            if host_name(name) != name.lower():
                raise ValueError(f"hosts: give {name!r} as a bare name, such as monitor.example")

    @property
    def endpoint(self) -> tuple[str, int]:
        return _split(self.listen)

    def read_token(self) -> str | None:
        path, credentials = self.token_file, os.environ.get("CREDENTIALS_DIRECTORY")
        if not path and credentials and Path(credentials, TOKEN_CREDENTIAL).exists():
            path = str(Path(credentials, TOKEN_CREDENTIAL))
        if not path and TOKEN_VARIABLE not in os.environ:
            return None
        token = (_read_start(path) if path else os.environ[TOKEN_VARIABLE]).strip()
        if len(token) not in _TOKEN_LENGTHS or not all("!" <= char <= "~" for char in token):
            raise InputError(
                f"{path or TOKEN_VARIABLE}: the token must be 16 to 256 ASCII characters, without "
                "spaces; `openssl rand -hex 16` makes one"
            )
        return token


def host_name(authority: str) -> str | None:
    """The lower-case host of `HOST[:PORT]`, or None if it is no such thing."""
    try:
        parts = urlsplit(f"//{authority}")
    except ValueError:
        return None
    return parts.hostname if parts.netloc == authority and "@" not in authority else None


def _split(address: str) -> tuple[str, int]:
    authority, _, port = address.strip().rpartition(":")
    host = host_name(authority or "127.0.0.1")
    bare = authority.startswith("[") or ":" not in authority
    if not (host and bare and port.isascii() and port.isdecimal() and int(port) < 2**16):
        raise ValueError(f"{address!r} is not HOST:PORT; try 127.0.0.1:8750, or [::1]:8750")
    return host, int(port)


def _read_start(path: str) -> str:
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            return file.read(4096)
    except OSError as error:
        raise InputError(f"{path}: cannot read the token: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"{path}: the token is not UTF-8; save it as UTF-8") from None
