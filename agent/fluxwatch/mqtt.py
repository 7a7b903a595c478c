"""The connection to the broker, for every source and sink that needs one."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal
from urllib.parse import unquote, urlsplit

from msgspec import Meta

from fluxwatch.errors import InputError
from fluxwatch.settings import Settings

if TYPE_CHECKING:
    import ssl

    from paho.mqtt.client import Client
    from paho.mqtt.reasoncodes import ReasonCode

__all__ = ["BrokerSettings", "explain_connection_failure", "make_client"]

PASSWORD_VARIABLE = "FLUXWATCH_MQTT_PASSWORD"
PASSWORD_CREDENTIAL = "mqtt-password"
_DEFAULT_PORTS = {"mqtt": 1883, "mqtts": 8883}
_UNSUPPORTED_PROTOCOL, _BAD_PASSWORD, _NOT_AUTHORIZED = 132, 134, 135  # MQTT 5 reason codes


class BrokerSettings(Settings, frozen=True):
    """The `[broker]` table. `url` may hold a password, so show `address` instead."""

    url: str
    prefix: str = "fluxwatch"
    protocol: Literal["5", "3.1.1"] = "5"
    username: str | None = None
    password_file: str | None = None
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    keepalive_seconds: Annotated[int, Meta(ge=5, le=3600)] = 15

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.url)
            valid = parts.scheme in _DEFAULT_PORTS and parts.port != 0
            valid = valid and bool((parts.hostname or "").encode("idna"))
        except ValueError:  # its text may quote a part of the password
            valid = False
        if not valid or parts.path.strip("/") or parts.query or parts.fragment:
            raise ValueError(
                "the address must be mqtt://HOST[:PORT], or mqtts://HOST[:PORT] for TLS"
            )
        if not self.prefix or not self.prefix.isprintable() or set(self.prefix) & set("+#"):
            raise ValueError("the prefix must be a topic without + or #")
        if not self.uses_tls and (self.ca_file or self.cert_file):
            raise ValueError("certificates are given, but mqtt:// is unencrypted: use mqtts://")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        if self.password_file and not (self.username or parts.username):
            raise ValueError("password_file needs username")

    def __repr__(self) -> str:
        return f"BrokerSettings({self.address})"

    @property
    def uses_tls(self) -> bool:
        return urlsplit(self.url).scheme == "mqtts"

    @property
    def endpoint(self) -> tuple[str, int]:
        parts = urlsplit(self.url)
        return parts.hostname or "", parts.port or _DEFAULT_PORTS[parts.scheme]

    @property
    def address(self) -> str:
        """The URL without credentials."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"

    def motor_topic(self, motor: str, leaf: str) -> str:
        return f"{self.prefix}/motors/{motor}/{leaf}"

    def agent_topic(self, agent: str, leaf: str) -> str:
        return f"{self.prefix}/agents/{agent}/{leaf}"


def make_client(settings: BrokerSettings, client_id: str) -> "Client":
    """A client that connects, and keeps reconnecting, once the caller starts its loop.

    Raises `InputError` if a password or certificate file cannot be read.
    """
    from paho.mqtt.client import Client, MQTTv5, MQTTv311
    from paho.mqtt.enums import CallbackAPIVersion

    protocol = MQTTv5 if settings.protocol == "5" else MQTTv311
    client = Client(CallbackAPIVersion.VERSION2, client_id, protocol=protocol)
    if username := settings.username or unquote(urlsplit(settings.url).username or ""):
        client.username_pw_set(username, _password(settings))
    if settings.uses_tls:
        client.tls_set_context(_tls_context(settings))
    client.reconnect_delay_set(1, 8)
    client.connect_async(*settings.endpoint, keepalive=settings.keepalive_seconds)
    return client


def explain_connection_failure(
    settings: BrokerSettings, cause: "ReasonCode | BaseException | None"
) -> str:
    """Word the reason code of `on_connect`, or `sys.exception()` in `on_connect_fail`."""
    import ssl

    broker = f"the broker at {settings.address}"
    if isinstance(cause, ssl.SSLCertVerificationError):
        return (
            f"the certificate of {broker} is not trusted ({cause.verify_message}); "
            "check the host name, and set ca_file to the CA that signed it"
        )
    if isinstance(cause, ssl.SSLError):
        return f"TLS with {broker} failed ({cause.reason}); check the port and cert_file"
    if isinstance(cause, ConnectionResetError) and settings.uses_tls:
        return f"{broker} hung up during the TLS handshake; check that this port speaks TLS"
    if cause is None or isinstance(cause, BaseException):
        return f"{broker} cannot be reached ({getattr(cause, 'strerror', None) or cause})"
    if cause.value in (_BAD_PASSWORD, _NOT_AUTHORIZED):
        return f"{broker} refused the login ({cause}); check the user name and password"
    if cause.value == _UNSUPPORTED_PROTOCOL:
        return f'{broker} refused MQTT {settings.protocol}; older ones need protocol = "3.1.1"'
    return f"{broker} refused the connection ({cause})"


def _password(settings: BrokerSettings) -> str | None:
    if in_url := urlsplit(settings.url).password:
        return unquote(in_url)
    if settings.password_file:
        return _read_password(Path(settings.password_file))
    credentials = os.environ.get("CREDENTIALS_DIRECTORY")
    if credentials and (path := Path(credentials, PASSWORD_CREDENTIAL)).exists():
        return _read_password(path)
    return os.environ.get(PASSWORD_VARIABLE)


def _read_password(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig").rstrip("\n")
    except OSError as error:
        raise InputError(f"{path}: cannot read the broker password: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"{path}: the broker password is not UTF-8; save it as UTF-8") from None


def _tls_context(settings: BrokerSettings) -> "ssl.SSLContext":
    import ssl

    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
    except OSError as error:
        raise InputError(f"{settings.ca_file}: not a readable PEM certificate: {error}") from None
    if settings.cert_file:
        try:
            # The empty passphrase keeps OpenSSL from prompting on a terminal that a service lacks.
            context.load_cert_chain(settings.cert_file, settings.key_file, password="")
        except OSError as error:
            raise InputError(
                f"{settings.cert_file}: cannot load the client certificate with its key ({error}); "
                "both must be readable PEM files, and the key unencrypted"
            ) from None
    return context
