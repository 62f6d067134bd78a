"""The HTTP listener of a long-running process: /metrics, /livez and /readyz."""

import logging
import socket
import threading
import time
from collections.abc import Iterable
from wsgiref.simple_server import WSGIRequestHandler
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import CollectorRegistry, ProcessCollector, make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer

from rankdrift.errors import UsageError
from rankdrift.settings.service import ServiceSettings

logger = logging.getLogger(__name__)


class Health:
    """Alive while `beat` keeps being called; ready when the process says so, and is alive."""

    def __init__(self, patience_seconds: float = 180.0) -> None:
        self.ready = False
        self._patience_seconds = patience_seconds
        self._last_beat = time.monotonic()

    def beat(self) -> None:
        """Call on progress, or when there is nothing to do. Never from a bare timer."""
        self._last_beat = time.monotonic()

    @property
    def alive(self) -> bool:
        return time.monotonic() - self._last_beat < self._patience_seconds


class _QuietHandler(WSGIRequestHandler):
    timeout = 30

    def log_message(self, format: str, *args: object) -> None:
        pass


def serve(registry: CollectorRegistry, health: Health, settings: ServiceSettings) -> int | None:
    """Listen in a background thread, if a port is set. Returns the port in use."""
    host, port = settings.metrics_host, settings.metrics_port
    if port is None:
        return None
    ProcessCollector(registry=registry)
    metrics = make_wsgi_app(registry)

    def application(environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        path = environ["PATH_INFO"]
        if path == "/metrics":
            body: Iterable[bytes] = metrics(environ, start)
            return body
        if path not in ("/livez", "/readyz"):
            status, text = "404 Not Found", "try /metrics, /livez or /readyz"
        elif not health.alive:
            status, text = "503 Service Unavailable", "no progress"
        elif path == "/readyz" and not health.ready:
            status, text = "503 Service Unavailable", "not ready"
        else:
            status, text = "200 OK", "ok"
        start(status, [("Content-Type", "text/plain")])
        return [f"{text}\n".encode()]

    class Server(ThreadingWSGIServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

    try:
        server = Server((host, port), _QuietHandler)
    except OSError as error:
        raise UsageError(
            f"cannot listen on {host}:{port} ({error.strerror}): change --metrics-port or "
            "metrics_host"
        ) from None
    server.set_app(application)
    threading.Thread(target=server.serve_forever, name="metrics", daemon=True).start()
    logger.info("metrics at http://%s:%d/metrics", host, server.server_port)
    return server.server_port
