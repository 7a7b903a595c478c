"""The HTTP server. It runs on threads of its own, and ends with the process."""

import errno
import logging
import os
import socket
import threading
from ipaddress import ip_address

from waitress.server import create_server

from fluxwatch.errors import InputError
from fluxwatch.service.view import View
from fluxwatch.web.access import Gate
from fluxwatch.web.address import HttpSettings
from fluxwatch.web.routes import create_app

_REMEDIES = {
    errno.EADDRINUSE: "stop the program that has it, or choose another port",
    errno.EACCES: "choose a port from 1024 up",
}

log = logging.getLogger(__name__)


class Server:
    """Takes the port at once, so that a bad address stops the agent before any work is done."""

    def __init__(self, settings: HttpSettings) -> None:
        host, port = settings.endpoint
        place = f"the status page cannot listen on {settings.listen}"
        try:
            found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError):
            raise InputError(f"{place}: no such host; give an address of this machine") from None
        family, *_, address = min(found, key=lambda each: each[0] != socket.AF_INET)
        self._gate = Gate(settings, loopback=ip_address(address[0]).is_loopback)
        try:
            self._socket = socket.create_server(address, family=family)
        except OSError as error:
            number = error.errno or 0
            remedy = _REMEDIES.get(number, "give an address of this machine")
            raise InputError(f"{place}: {os.strerror(number).lower()}; {remedy}") from None
        if ip_address(address[0]).is_unspecified:
            host = socket.gethostname()
        host = f"[{host}]" if ":" in host else host
        self.url = f"http://{host}:{self._socket.getsockname()[1]}/"

    def start(self, view: View) -> None:
        # Waitress reads whole requests and buffers whole answers, so a slow peer holds no thread.
        server = create_server(
            create_app(view, self._gate),
            sockets=[self._socket],
            threads=3,
            connection_limit=200,
            channel_timeout=15,
            cleanup_interval=5,
            max_request_header_size=32_768,
            max_request_body_size=1024,
            asyncore_use_poll=True,
            log_socket_errors=False,
            ident="fluxwatch",
        )
        logging.getLogger("waitress").setLevel(logging.WARNING)
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # browsers ask in bursts
        threading.Thread(target=server.run, name="http", daemon=True).start()
        log.info("the status page is at %s", self.url)
