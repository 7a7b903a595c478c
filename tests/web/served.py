"""The agent on the toy plugins, with its status page on."""

import json
import re
from http.client import HTTPConnection
from typing import NamedTuple

from mosquitto import wait_until
from service.rig import Rig

HOSTILE = '<img src=x onerror=alert(1)> "é\\ &?%'


class Answer(NamedTuple):
    status: int
    headers: object
    body: bytes

    def json(self):
        return json.loads(self.body)


class Served(Rig):
    def serve(self, *motors, tables=(), listen="127.0.0.1:0"):
        self.configure(*tables, sources=[self.source(name) for name in motors or ["pump"]])
        self.start(*(("--http", listen) if listen else ()))
        found = wait_until(lambda: re.findall(r"status page is at http://\S+:(\d+)/", self.log))
        self.port = int(found[-1])
        self.url = f"http://127.0.0.1:{self.port}/"
        for name in motors or ["pump"]:
            self.wait_for("healthy", name)
        return self

    def get(self, path, method="GET", **headers):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=30)
        try:
            connection.request(method, path, headers=headers)
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())
        finally:
            connection.close()
