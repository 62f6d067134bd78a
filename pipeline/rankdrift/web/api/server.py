"""Runs the application and its feed until a signal."""

import asyncio
import logging
import socket
from contextlib import closing
from types import FrameType

import uvicorn

from rankdrift.errors import UsageError
from rankdrift.settings.api import ApiSettings
from rankdrift.settings.load import Settings
from rankdrift.web.api.app import new_app
from rankdrift.web.api.events import Hub
from rankdrift.web.api.feed import Feed
from rankdrift.web.api.sender import Sender
from rankdrift.web.api.writes import Writes
from rankdrift.web.board import Board

logger = logging.getLogger(__name__)

_GRACE_SECONDS = 5


class _Server(uvicorn.Server):
    hub: Hub

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self.should_exit = True  # and not raised again afterwards: a stop is no failure

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.hub.close()
        await super().shutdown(sockets)


async def run_server(settings: Settings) -> None:
    api = settings.api
    board = Board(api.api_history_megabytes * 1e6)
    with (
        _listen(api) as listener,
        closing(Feed(settings, board)) as feed,
        closing(Sender(settings.connection)) as sender,
    ):
        hub = Hub(board, feed, api.api_live_connections)
        config = uvicorn.Config(
            new_app(api, board, feed, hub, Writes(settings, board, feed, sender)),
            interface="asgi3",
            http="h11",  # which bounds a request's head
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,  # An address may hold a ballot's id.
            server_header=False,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        server = _Server(config)
        server.hub = hub
        host = f"[{api.api_host}]" if ":" in api.api_host else api.api_host
        writes = "need the token" if api.api_token else "are off"
        logger.info("serving http://%s:%d/ (writes %s)", host, listener.getsockname()[1], writes)
        tasks = [asyncio.create_task(job) for job in (server.serve([listener]), feed.run())]
        done, rest = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in rest:
            task.cancel()
        await asyncio.wait(tasks)
        for task in done:
            task.result()


def _listen(api: ApiSettings) -> socket.socket:
    host, port = api.api_host, api.api_port
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise UsageError(
            f"cannot listen on {host}:{port} ({error.strerror}): change --port or --host"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
