"""The dashboard's web server. Its routes serve only its own page, and are not a public API."""

import errno
import ipaddress
import json
import socket
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from werkzeug import Request, Response
from werkzeug.exceptions import BadRequest, Forbidden, HTTPException, NotFound
from werkzeug.routing import Map, Rule
from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server
from werkzeug.utils import send_file

from coach.dashboard.run_index import RunIndex
from coach.dashboard.run_metrics import AXES
from coach.errors import InputError
from coach.visualization import trace

DEFAULT_PORTS = range(8600, 8620)
MAX_REQUEST_BYTES = 2**20
MAX_READING_SECONDS = 2.0

_STATIC = Path(__file__).with_name("static")
_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
_ROUTES = Map(
    [
        Rule("/", endpoint="static", methods=["GET"]),
        Rule("/static/<name>", endpoint="static", methods=["GET"]),
        Rule("/api/runs", endpoint="runs", methods=["GET"]),
        Rule("/api/charts", endpoint="charts", methods=["POST"]),
        Rule("/api/parameters", endpoint="parameters", methods=["POST"]),
        Rule("/api/media", endpoint="media", methods=["POST"]),
        Rule("/media/<run>/<file>", endpoint="file", methods=["GET"]),
        Rule("/media/<run>/<file>/<int:step>", endpoint="file", methods=["GET"]),
    ]
)


class Dashboard:
    """A WSGI application for the runs in `folder`, served at `host`."""

    def __init__(self, folder: Path, host: str) -> None:
        self._index = RunIndex(folder)
        self._lock = threading.Lock()
        self._is_local = _is_loopback(host)
        self._host_names = {"localhost", host.lower()}
        if not self._is_local:
            self._host_names.add(socket.gethostname().lower())

    def __call__(self, environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        request = Request(environ)
        request.max_content_length = MAX_REQUEST_BYTES
        try:
            self._check_host(environ.get("HTTP_HOST", ""))
            endpoint, arguments = _ROUTES.bind_to_environ(environ).match()
            response = getattr(self, f"_{endpoint}")(request, **arguments)
        except HTTPException as error:
            response = Response(error.description, error.code)
        except InputError as error:
            response = Response(str(error).encode(errors="replace"), 422)
        if not isinstance(response, Response):
            response = Response(json.dumps(response), mimetype="application/json")
        response.headers.update(_HEADERS)
        return response(environ, start_response)

    def _check_host(self, header: str) -> None:
        """Refuse an unknown Host header, so that no site reads runs by DNS rebinding."""
        try:
            name = urlsplit(f"//{header}").hostname or ""
            if (
                name in self._host_names
                or ipaddress.ip_address(name).is_loopback
                or not self._is_local
            ):
                return
        except ValueError:
            pass
        raise Forbidden(
            "Open the address that `coach dashboard` printed, or name this one with --host."
        )

    def _static(self, request: Request, name: str = "index.html") -> Response:
        for file in _STATIC.iterdir():
            if file.name == name and file.suffix in _TYPES:
                return Response(file.read_bytes(), mimetype=_TYPES[file.suffix])
        raise NotFound

    def _runs(self, request: Request) -> object:
        with self._lock:
            return self._index.overview()

    def _charts(self, request: Request) -> object:
        match _body(request):
            case {
                "groups": list(groups),
                "signals": signals,
                "axis": str(axis),
                "smoothing": int(smoothing) | float(smoothing),
                "span": None | [int() | float(), int() | float()] as span,
                "seconds": int(seconds) | float(seconds),
            } if axis in AXES and 0 <= smoothing <= 1 and 0 <= seconds <= MAX_READING_SECONDS:
                if span is None or -1e300 < span[0] < span[1] < 1e300:
                    groups, signals = list(map(_texts, groups)), _texts(signals)
                    with self._lock:
                        return self._index.charts(groups, signals, axis, smoothing, span, seconds)
        raise BadRequest

    def _parameters(self, request: Request) -> object:
        keys = _texts(_body(request))
        with self._lock:
            return self._index.parameters(keys)

    def _media(self, request: Request) -> object:
        keys = _texts(_body(request))
        with self._lock:
            return self._index.media(keys)

    def _file(self, request: Request, run: str, file: str, step: int | None = None) -> object:
        """Serve a video, a trace's data, or the frame of one step of a trace."""
        with self._lock:
            found = self._index.file(run, file)
        if found is None:
            raise NotFound
        path, kind = found
        if kind == "trace":
            if step is None:
                return trace.read_trace(path)
            frame = trace.read_frame(path, step)
            return Response(frame, mimetype="image/png" if frame[1:4] == b"PNG" else "image/jpeg")
        if step is None:
            with suppress(OSError):
                name = f"video.{kind.partition('/')[2]}"  # a header cannot hold every file's name
                return send_file(path, request.environ, kind, download_name=name, etag=False)
        raise NotFound


def _body(request: Request) -> Any:
    try:
        return request.get_json()
    except RecursionError:
        raise BadRequest from None


def _texts(value: Any) -> list[str]:
    """Return `value` if it is a list of strings, and refuse the request if not."""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return value
    raise BadRequest


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class _QuietHandler(WSGIRequestHandler):
    def log(self, type: str, message: str, *args: Any) -> None:
        pass


def open_server(folder: Path, host: str = "127.0.0.1", port: int | None = None) -> BaseWSGIServer:
    """Open a listening server, which answers once `serve_forever` is called."""
    with _listen(host, port) as listener:
        address, chosen = listener.getsockname()[:2]
        application = Dashboard(folder, host)
        return make_server(
            address,
            chosen,
            application,
            threaded=True,
            request_handler=_QuietHandler,
            fd=listener.fileno(),
        )


def _listen(host: str, port: int | None) -> socket.socket:
    """Open a socket on `port`, or on the first free default port if that is None."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for candidate in DEFAULT_PORTS if port is None else [port]:
        try:
            return socket.create_server((host, candidate), family=family)
        except (OSError, TypeError) as error:  # the second for a name that cannot be encoded
            if getattr(error, "errno", None) != errno.EADDRINUSE:
                raise InputError(
                    f"Cannot listen on {host!r}, port {candidate}: {error}. Try another address."
                ) from None
    raise InputError(f"Port {candidate} is in use. Choose another with --port; 0 takes a free one.")
