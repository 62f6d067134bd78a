"""The routes that read the board."""

import asyncio
import re
from collections.abc import AsyncIterator, Iterable
from itertools import islice
from typing import Annotated

import msgspec
from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import StreamingResponse

from rankdrift.mapping.dates import to_time
from rankdrift.messages.outputs import Consensus, Drift, History, Mixture, Rejected, with_leaders
from rankdrift.messages.times import EARLIEST_MS, LATEST_MS
from rankdrift.web.api.feed import Feed
from rankdrift.web.api.replies import JSON, RefusalError, StreamName, answers, encode, reply
from rankdrift.web.board import Board, StreamPage
from rankdrift.web.freshness import Status
from rankdrift.web.streams import StreamPart, StreamResults

MOST_LISTED = 500
_MESSAGES_A_TURN = 25

_Time = Annotated[str | None, Query(description="RFC 3339, a date, or an epoch time. Inclusive.")]
_decode_consensus = msgspec.json.Decoder(Consensus).decode


async def _span(since: _Time = None, until: _Time = None) -> tuple[int, int]:
    def time(name: str, text: str | None, default: int) -> int:
        # An offset's unescaped + arrives as a space.
        found = to_time(re.sub(r"(?<=T)(\S+) ", r"\1+", text), None) if text else default
        if found is None:
            raise RefusalError(422, "bad_time", f"`{name}` must be such as 2025-03-01T12:00:00Z.")
        return found

    return time("since", since, EARLIEST_MS), time("until", until, LATEST_MS)


_Span = Annotated[tuple[int, int], Depends(_span)]


def read_routes(board: Board, feed: Feed) -> APIRouter:
    router = APIRouter()

    def find(name: str) -> StreamResults:
        if stream := board.find(name):
            return stream
        raise RefusalError(404, "unknown_stream", "No stream has this name.")

    def ballots_of(stream: StreamResults) -> StreamPart:
        if part := stream.shown():
            return part
        raise RefusalError(404, "no_consensus", "This stream has had no ballots.")

    @router.get("/status", responses=answers({200: Status}))
    async def status(
        stream: Annotated[str | None, Query(description="Default: all.")] = None,
    ) -> Response:
        """Whether the results are up to date, or votes are waiting."""
        return reply(feed.status(stream))

    @router.get("/streams", responses=answers({200: StreamPage}))
    async def streams(
        search: Annotated[str, Query(description="A part of the name, in any case.")] = "",
        offset: Annotated[int, Query(ge=0)] = 0,
        limit: Annotated[int, Query(ge=1, le=MOST_LISTED)] = 100,
    ) -> Response:
        """The streams, by name."""
        page = board.page(search, offset, limit)
        for listing in page.streams:
            listing.waiting_since = feed.status(listing.name).waiting_since
        return reply(page)

    @router.get("/streams/{name}", responses=answers({200: Consensus}))
    async def consensus(
        name: StreamName, top: Annotated[int | None, Query(ge=1)] = None
    ) -> Response:
        """Its consensus. A split stream gives that of its largest part, with `"split": true`.

        Unless it is live, the answer also has the stream's `status`.
        """
        stream = find(name)
        value = ballots_of(stream).served_consensus()
        if top is not None:
            value = encode(with_leaders(_decode_consensus(value), top))
        extra: dict[str, object] = {"split": True} if stream.split else {}
        if (status := feed.status(name)).state != "live":
            extra["status"] = status
        return reply(value.rstrip()[:-1] + b"," + encode(extra)[1:] if extra else value)

    @router.get("/streams/{name}/history", responses=answers({200: list[History]}))
    async def history(name: StreamName, span: _Span) -> Response:
        """Its leaders at the end of each period, oldest first. Old periods may be thinned."""
        return _array(ballots_of(find(name)).past(*span))

    @router.get("/streams/{name}/drift", responses=answers({200: list[Drift]}))
    async def drift(name: StreamName, span: _Span) -> Response:
        """Its drift alerts, oldest first."""
        return _array(ballots_of(find(name)).alerts(*span))

    @router.get("/streams/{name}/mixture", responses=answers({200: Mixture}))
    async def mixture(name: StreamName) -> Response:
        """Its camps."""
        if value := find(name).mixture():
            return reply(value)
        raise RefusalError(404, "no_mixture", "It has no mixture yet; is `rankdrift refit` on?")

    @router.get("/rejected", responses=answers({200: list[Rejected]}))
    async def rejected(stream: str | None = None) -> Response:
        """The latest rejections, oldest first."""
        return reply(board.rejections(stream))

    @router.get("/view", include_in_schema=False)
    async def view(stream: str) -> Response:
        """For the web page alone. It may change."""
        return reply(board.view(find(stream)))

    return router


def _array(messages: Iterable[object]) -> Response:
    """A few messages at a time, so that a long answer holds up no other."""

    async def pieces() -> AsyncIterator[bytes]:
        remaining, mark = iter(messages), b"["
        while some := list(islice(remaining, _MESSAGES_A_TURN)):
            yield mark + encode(some)[1:-1]
            mark = b","
            await asyncio.sleep(0)
        yield b"]" if mark == b"," else b"[]"

    return StreamingResponse(pieces(), media_type=JSON)
