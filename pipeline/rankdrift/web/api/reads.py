"""The routes that read the board."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from functools import partial
from itertools import islice
from typing import Annotated

import msgspec
from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse

from rankdrift.messages.outputs import Consensus, Drift, History, Mixture, Rejected, with_leaders
from rankdrift.web.api.feed import Feed
from rankdrift.web.api.replies import JSON, RefusalError, StreamName, answers, encode, reply
from rankdrift.web.api.spans import Span, Time, TimeSpan
from rankdrift.web.board import Board, StreamPage
from rankdrift.web.freshness import Status
from rankdrift.web.parts import StreamPart
from rankdrift.web.streams import StreamResults

MOST_LISTED = 500
_MESSAGES_A_TURN = 25

_decode_consensus = msgspec.json.Decoder(Consensus).decode


def find_stream(board: Board, name: str) -> StreamResults:
    if stream := board.find(name):
        return stream
    raise RefusalError(404, "unknown_stream", "No stream has this name.")


def ballots_of(stream: StreamResults) -> StreamPart:
    if part := stream.shown():
        return part
    raise RefusalError(404, "no_consensus", "This stream has had no ballots.")


def read_routes(board: Board, feed: Feed) -> APIRouter:
    router, find = APIRouter(), partial(find_stream, board)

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

    @router.get("/streams/{name}", responses=answers({200: Consensus | History}))
    async def consensus(
        name: StreamName,
        top: Annotated[int | None, Query(ge=1)] = None,
        at: Time = None,
        until: Time = None,
    ) -> Response:
        """Its consensus. A split stream gives that of its largest part, with `"split": true`.

        Unless it is live, the answer also has the stream's `status`. With `at`, or `until`, a
        time before its last ballot gives the `history` message of the last period to end by then.
        """
        stream = find(name)
        part = ballots_of(stream)
        if at or until:
            span = TimeSpan.of(None, at or until, "at" if at else "until")
            if not part.is_current_at(span.until, span.last_period_end):
                return reply(_leaders_at(part, span.last_period_end, top))
        value = part.served_consensus()
        if top is not None:
            value = encode(with_leaders(_decode_consensus(value), top))
        extra: dict[str, object] = {"split": True} if stream.split else {}
        if (status := feed.status(name)).state != "live":
            extra["status"] = status
        return reply(value.rstrip()[:-1] + b"," + encode(extra)[1:] if extra else value)

    @router.get("/streams/{name}/history", responses=answers({200: list[History]}))
    async def history(name: StreamName, span: Span) -> Response:
        """Its leaders at the end of each period, oldest first. Old periods may be thinned."""
        return _array(ballots_of(find(name)).past(span.since, span.last_period_end))

    @router.get("/streams/{name}/drift", responses=answers({200: list[Drift]}))
    async def drift(name: StreamName, span: Span) -> Response:
        """Its drift alerts, oldest first."""
        return _array(ballots_of(find(name)).alerts(span.since, span.until))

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


def _leaders_at(part: StreamPart, time: int, top: int | None) -> History:
    if (past := part.last_period(time)) is None:
        raise RefusalError(404, "no_history", "No period of this stream had ended by then.")
    ranking = past.ranking[:top]
    return msgspec.structs.replace(
        past, ranking=ranking, scores={i: past.scores[i] for i in ranking}
    )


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
