"""What each path answers. Nothing here changes the agent."""

import functools
import gzip
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from flask import Flask, Response, abort, request, send_file
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from werkzeug.exceptions import HTTPException

from fluxwatch.diagnosis.baseline import encode_json
from fluxwatch.errors import InputError
from fluxwatch.service.view import View
from fluxwatch.store.records import Overview
from fluxwatch.web import assets, documents
from fluxwatch.web.access import Gate
from fluxwatch.web.metrics import exposition

STALLED_AFTER_S = 5.0
_REUSE_S = 0.5
"""For this long an answer is reused, so that many readers cost about as much as one."""
_MAX_ALERTS = 1000
_STALLED = "diagnosis has stalled"
_HEADERS = {
    "Content-Security-Policy": (
        f"{assets.POLICY}; script-src 'self'; connect-src 'self'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Vary": "Accept-Encoding",
}


def create_app(view: View, gate: Gate) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.before_request(gate.refusal)

    @functools.lru_cache(maxsize=16)
    def packed(_period: float, make: Callable[..., Any], *arguments: object) -> bytes:
        made = make(view, *arguments)
        return gzip.compress(made if isinstance(made, bytes) else encode_json(made), 1)

    def live(make: Callable[..., Any], *arguments: object, kind: str = "application/json") -> Any:
        return _gzipped(packed(time.monotonic() // _REUSE_S, make, *arguments), kind)

    def require_progress() -> None:
        if _stalled(view.overview()):
            abort(503, _STALLED)

    @app.get("/", defaults={"name": "index.html"})
    @app.get("/static/<name>")
    def static_file(name: str) -> Any:
        if name not in assets.SERVED:
            abort(404)
        content, kind = assets.served(name)
        response = _gzipped(content, kind)
        response.add_etag()
        response.cache_control.no_cache = True
        return response.make_conditional(request)

    @app.get("/api/fleet")
    def fleet() -> Any:
        require_progress()
        return live(documents.fleet)

    @app.get("/api/motor")
    def motor() -> Any:
        require_progress()
        return live(documents.motor, _motor_name())

    @app.get("/api/trends")
    def trends() -> Any:
        return live(documents.trends, _motor_name())

    @app.get("/api/alerts")
    def alerts() -> Any:
        limit = request.args.get("limit", type=int) if "limit" in request.args else 100
        if limit is None or not 1 <= limit <= _MAX_ALERTS:
            abort(400, f"limit must be from 1 to {_MAX_ALERTS}; `agent alerts` exports more")
        return live(documents.alerts, request.args.get("motor"), limit)

    @app.get("/waveforms/<alert_id>/<name>")
    def waveform(alert_id: str, name: str) -> Any:
        for path in view.saved_waveforms().get(alert_id, ()):
            if path.name == name:
                # Named as bytes: a browser must not unpack the recording on the way.
                return send_file(
                    path.absolute(),
                    "application/octet-stream",
                    as_attachment=True,
                    download_name=f"{alert_id[:8]}-{name}",
                )
        abort(404, "no such waveform is kept")

    @app.get("/metrics")
    def metrics() -> Any:
        require_progress()
        return live(exposition, kind=CONTENT_TYPE_PLAIN_0_0_4)

    @app.get("/healthz")
    def health() -> Any:
        require_progress()
        problems = view.overview().problems
        return _json({"status": "degraded" if problems else "ok", "problems": problems})

    @app.errorhandler(HTTPException)
    def refused(error: HTTPException) -> Response:
        response = _json({"error": error.description}, error.code or 500)
        response.allow.update(getattr(error, "valid_methods", None) or ())
        return response

    @app.errorhandler(InputError)
    def unknown_motor(error: InputError) -> Response:
        return _json({"error": str(error)}, 404)

    @app.errorhandler(TimeoutError)
    def no_answer(_: TimeoutError) -> Response:
        return _json({"error": _STALLED}, 503)

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    return app


def _stalled(overview: Overview) -> bool:
    return abs((datetime.now(UTC) - overview.time).total_seconds()) > STALLED_AFTER_S


def _motor_name() -> str:
    """In the query, since a name may be `..` or hold a backslash, which a path would not keep."""
    name = request.args.get("motor", "")
    return name[:100] or abort(400, "name the motor: add ?motor=NAME")


def _json(value: object, status: int = 200) -> Response:
    return Response(encode_json(value), status, mimetype="application/json")


def _gzipped(content: bytes, kind: str) -> Response:
    if request.accept_encodings["gzip"]:
        return Response(content, headers={"Content-Encoding": "gzip"}, content_type=kind)
    return Response(gzip.decompress(content), content_type=kind)
