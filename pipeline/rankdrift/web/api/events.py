"""Server-sent events. Each client has a bounded queue of its own, so none holds up another."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import suppress
from itertools import count
from typing import Annotated, Literal

import msgspec
from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from rankdrift.kafka.follower import Arrival
from rankdrift.messages.outputs import Consensus, Mixture
from rankdrift.web.api.feed import Feed
from rankdrift.web.api.replies import RefusalError, answers, encode
from rankdrift.web.board import Board

MOST_QUEUED_BYTES = 2 << 20
BEAT_SECONDS = 2.0

EventType = Literal[
    "consensus",
    "history",
    "drift",
    "mixture",
    "expired",
    "rejected",
    "corrected",
    "prediction",
    "status",
]
_USUAL: list[EventType] = ["consensus", "history", "drift", "mixture", "expired"]
_EVENTS = "text/event-stream"


def _event(kind: str, value: bytes) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (kind.encode(), b" ".join(value.splitlines()))


class _Client:
    def __init__(self, stream: str | None, types: list[EventType]) -> None:
        self.stream, self.types = stream, set(types)
        self.woken, self.dropped = asyncio.Event(), asyncio.Event()
        self._queue: dict[object, bytes] = {}
        self._size, self._numbers = 0, count()

    def push(self, event: bytes, replaces: object = None) -> None:
        key = replaces or next(self._numbers)
        self._size += len(event) - len(self._queue.pop(key, b""))
        self._queue[key] = event
        self.woken.set()
        if self._size > MOST_QUEUED_BYTES:
            self.take()
            self.dropped.set()

    def take(self) -> bytes:
        events, self._queue, self._size = self._queue, {}, 0
        self.woken.clear()
        return b"".join(events.values())


class Hub:
    def __init__(self, board: Board, feed: Feed, most_clients: int) -> None:
        self.clients = 0
        self._board, self._feed, self._most = board, feed, most_clients
        self._by_stream: defaultdict[str | None, set[_Client]] = defaultdict(set)
        feed.listeners.append(self._publish)

    def close(self) -> None:
        for clients in self._by_stream.values():
            for client in clients:
                client.dropped.set()

    def routes(self) -> APIRouter:
        router = APIRouter()
        responses = answers({}) | {200: {"content": {_EVENTS: {"schema": {"type": "string"}}}}}

        @router.get("/events", responses=responses, response_class=Response)
        async def events(
            stream: Annotated[str | None, Query(description="Default: all.")] = None,
            types: Annotated[list[EventType], Query(alias="type")] = _USUAL,
        ) -> Response:
            """New messages, each an event named by its type. A stream's first is its consensus.

            A client that falls too far behind is disconnected.
            """
            if self.clients >= self._most:
                detail = f"{self._most:,} clients are connected; raise api_live_connections."
                raise RefusalError(429, "too_many_connections", detail)
            return _Events(self, _Client(stream, types))

        return router

    def join(self, client: _Client) -> None:
        self.clients += 1
        self._by_stream[client.stream].add(client)
        stream = self._board.find(client.stream or "")
        if stream and (part := stream.shown()) and "consensus" in client.types:
            client.push(_event("consensus", part.served_consensus()), ("consensus", stream.name))

    def leave(self, client: _Client) -> None:
        self.clients -= 1
        self._by_stream[client.stream].remove(client)
        if not self._by_stream[client.stream]:
            del self._by_stream[client.stream]

    async def events_of(self, client: _Client) -> AsyncIterator[bytes]:
        now = asyncio.get_running_loop().time
        yield b"retry: 2000\n\n"
        while True:
            yield client.take() + self._beat(client)
            with suppress(TimeoutError):
                due = now() + BEAT_SECONDS
                while True:
                    await asyncio.wait_for(client.woken.wait(), due - now())
                    yield client.take()
                    if now() >= due:
                        break

    def _beat(self, client: _Client) -> bytes:
        if "status" not in client.types:
            return b":\n\n"
        stream = self._board.find(client.stream or "")
        status = {
            "type": "status",
            **msgspec.structs.asdict(self._feed.status(client.stream)),
            "split": stream is not None and stream.split,
            "errors": stream and stream.errors and stream.errors.describe(),
        }
        return _event("status", encode(status))

    def _publish(self, arrival: Arrival, shown: bool) -> None:
        if not (shown and self.clients):
            return
        message = arrival.message
        kind, groups = message.type, self._by_stream
        clients = {*groups.get(message.stream, ()), *groups.get(None, ())}
        if wanting := [client for client in clients if kind in client.types]:
            event = _event(kind, self._board.served(arrival))
            latest_only = isinstance(message, Consensus | Mixture)
            for client in wanting:
                client.push(event, (kind, message.stream) if latest_only else None)


class _Events(StreamingResponse):
    """Ends when its client is dropped, even while a full socket blocks it."""

    def __init__(self, hub: Hub, client: _Client) -> None:
        super().__init__(hub.events_of(client), 200, {"X-Accel-Buffering": "no"}, _EVENTS)
        self._hub, self._client = hub, client

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._hub.join(self._client)
        jobs = (
            self.stream_response(send),
            self.listen_for_disconnect(receive),
            self._client.dropped.wait(),
        )
        tasks = [asyncio.ensure_future(job) for job in jobs]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._hub.leave(self._client)
            for task in tasks:
                task.cancel()
        with suppress(TimeoutError):
            await asyncio.wait_for(send({"type": "http.response.body", "body": b""}), 0.1)
