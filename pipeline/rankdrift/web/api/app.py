"""The application: its routes, health, and what every answer has in common."""

from importlib.metadata import version
from urllib.parse import quote, unquote

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import HTMLResponse, PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, ProcessCollector, generate_latest
from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rankdrift.monitoring.api_metrics import ApiMetrics
from rankdrift.settings.api import ApiSettings
from rankdrift.web.api.events import Hub
from rankdrift.web.api.feed import Feed
from rankdrift.web.api.items import item_routes
from rankdrift.web.api.reads import read_routes
from rankdrift.web.api.replies import RefusalError, schemas
from rankdrift.web.api.writes import Writes
from rankdrift.web.board import Board
from rankdrift.web.page import document

PREFIX = "/api/v1"


def new_app(settings: ApiSettings, board: Board, feed: Feed, hub: Hub, writes: Writes) -> ASGIApp:
    app = FastAPI(
        title="rankdrift",
        version=version("rankdrift"),
        summary="Consensus, history, drift alerts, camps and predictions, by stream.",
        docs_url=None,  # Both load scripts from the internet.
        redoc_url=None,
        redirect_slashes=False,
    )

    async def caught_up() -> None:
        if not feed.ready:
            raise RefusalError(503, "catching_up", "It is still reading the output topics.")

    for router in read_routes(board, feed), item_routes(board), hub.routes(), writes.routes():
        app.include_router(router, prefix=PREFIX, dependencies=[Depends(caught_up)])
    metrics = _new_metrics(board, feed, hub)
    _add_page_and_health(app, feed, metrics)
    for kind in RefusalError, RequestValidationError, HTTPException:
        app.add_exception_handler(kind, _refuse)
    app.openapi().setdefault("components", {})["schemas"] = schemas()
    app.add_middleware(
        CORSMiddleware,
        allow_origins=settings.origins,
        allow_methods=["GET", "POST", "PUT", "DELETE"],
        allow_headers=["Authorization"],
        expose_headers=["Age"],
    )
    return _with_common_parts(app, feed, metrics)


def _new_metrics(board: Board, feed: Feed, hub: Hub) -> ApiMetrics:
    metrics = ApiMetrics()
    ProcessCollector(registry=metrics.registry)
    metrics.age.set_function(lambda: feed.age)
    metrics.results_age.set_function(lambda: feed.status().age)
    metrics.waiting.set_function(lambda: feed.status().waiting_records)
    metrics.streams.set_function(lambda: len(board.streams))
    metrics.history.set_function(lambda: board.size + board.item_size)
    metrics.live.set_function(lambda: hub.clients)
    return metrics


def _add_page_and_health(app: FastAPI, feed: Feed, metrics: ApiMetrics) -> None:
    html = document().encode()

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return HTMLResponse(html)

    @app.get("/livez", response_class=PlainTextResponse)
    async def livez() -> str:
        return "ok\n"

    @app.get("/readyz", response_class=PlainTextResponse)
    async def readyz() -> Response:
        """200 once it has caught up. It stays so with Kafka away, as reads go on."""
        return PlainTextResponse(*(("ok\n", 200) if feed.ready else ("catching up\n", 503)))

    @app.get("/metrics", response_class=PlainTextResponse)
    async def prometheus() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)


async def _refuse(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        error = RefusalError(422, "bad_parameter", f"`{first['loc'][1]}`: {first['msg']}.")
    elif isinstance(error, HTTPException):
        error = RefusalError(error.status_code, "no_route", f"{error.detail}; see /openapi.json.")
    assert isinstance(error, RefusalError)
    return error.response()


def _stream_of(scope: Scope) -> str | None:
    """The stream that a request is about, if any."""
    if (name := scope.get("path_params", {}).get("name", "-")) != "-":
        return unquote(name)
    return QueryParams(scope["query_string"]).get("stream")


def _with_common_parts(app: ASGIApp, feed: Feed, metrics: ApiMetrics) -> ASGIApp:
    async def wrapped(scope: Scope, receive: Receive, send: Send) -> None:
        # Routed as it was sent, or a / in a stream's name would end the name.
        scope["path"] = quote(scope["raw_path"], safe="/%")

        async def send_on(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [
                    *message["headers"],
                    (b"age", b"%d" % feed.status(_stream_of(scope)).age),
                    (b"cache-control", b"no-cache"),
                    (b"x-content-type-options", b"nosniff"),
                ]
                route = getattr(scope.get("endpoint"), "__name__", "none")
                metrics.requests.labels(route, message["status"]).inc()
            await send(message)

        await app(scope, receive, send_on)

    return wrapped
