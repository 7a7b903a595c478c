"""Who is answered: the Host header is checked on every address, and the token if there is one."""

import hmac
import socket
from ipaddress import ip_address

from flask import Response, request

from fluxwatch.errors import InputError
from fluxwatch.web.address import TOKEN_VARIABLE, HttpSettings, host_name


class Gate:
    def __init__(self, settings: HttpSettings, *, loopback: bool) -> None:
        self._loopback = loopback
        self._token = settings.read_token()
        if not loopback and self._token is None:
            raise InputError(
                f"the status page on {settings.listen} could be read from other machines, so it "
                f"needs a token: set {TOKEN_VARIABLE}, or token_file under [http]. "
                "`openssl rand -hex 16` makes one"
            )
        names = ["localhost", settings.endpoint[0], *settings.hosts]
        if not loopback:
            names += [socket.gethostname(), f"{socket.gethostname()}.local"]
        self._names = {name.lower() for name in names}

    def refusal(self) -> Response | None:
        """For the request at hand; None lets it through."""
        if not self._is_ours(host_name(request.headers.get("Host", "")) or ""):
            why = "this host name is not the agent's; add it to hosts under [http]\n"
            return Response(why, 400, mimetype="text/plain")
        if self._token and not hmac.compare_digest(_offered_token().encode(), self._token.encode()):
            why = "give the token: as the password, with any user name, or as a bearer token\n"
            prompt = {"WWW-Authenticate": 'Basic realm="fluxwatch"'}
            return Response(why, 401, prompt, mimetype="text/plain")
        return None

    def _is_ours(self, host: str) -> bool:
        """Another site can point its own name at this machine, but it cannot own an address."""
        if host in self._names:
            return True
        try:
            return ip_address(host).is_loopback or not self._loopback
        except ValueError:
            return False


def _offered_token() -> str:
    login = request.authorization
    return (login and (login.token or login.password)) or ""
