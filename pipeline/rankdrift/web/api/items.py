"""The routes that read a stream's items."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse

from rankdrift.web.api.reads import ballots_of, find_stream
from rankdrift.web.api.replies import ItemName, RefusalError, StreamName, answers, reply
from rankdrift.web.api.spans import Span
from rankdrift.web.board import Board
from rankdrift.web.comparing import Comparison, NextPairs, compare, pairs_to_show
from rankdrift.web.item_history import ItemPoint
from rankdrift.web.items import ItemBoard, ItemPage, ItemRow
from rankdrift.web.parts import StreamPart

USUAL_ITEMS, MOST_ITEMS, MOST_PAIRS = 100, 1000, 100
STANDINGS_SECONDS = 10.0
_RECHECK_SECONDS = 0.1


def item_routes(board: Board) -> APIRouter:
    router = APIRouter()

    async def standings(name: str, *items: str) -> tuple[StreamPart, ItemBoard]:
        """Those that hold these items, or else all. A stream's first may follow its consensus."""
        for _ in range(round(STANDINGS_SECONDS / _RECHECK_SECONDS)):
            part = ballots_of(find_stream(board, name))
            if (found := part.standings(*items)) is not None:
                return part, found
            await asyncio.sleep(_RECHECK_SECONDS)
        raise RefusalError(503, "no_standings", "No worker has published all its items yet.")

    @router.get("/streams/{name}/items", responses=answers({200: ItemPage}))
    async def items(
        name: StreamName,
        search: Annotated[str, Query(description="A part of the name. Accents are ignored.")] = "",
        offset: Annotated[int, Query(ge=0)] = 0,
        limit: Annotated[int | None, Query(ge=1, description="Default: 100; in CSV, all.")] = None,
        form: Annotated[Literal["json", "csv"], Query(alias="format")] = "json",
    ) -> Response:
        """Its ranked, then its provisional and then its inactive items, each best first."""
        if form == "json" and (limit := limit or USUAL_ITEMS) > MOST_ITEMS:
            detail = f"`limit` is at most {MOST_ITEMS:,}. To get every item, use format=csv."
            raise RefusalError(422, "bad_parameter", detail)
        _, found = await standings(name)
        matches = found.search(search)
        shown = matches[offset:][:limit]
        if form == "csv":
            download = {"Content-Disposition": 'attachment; filename="standings.csv"'}
            return StreamingResponse(_in_turns(found.csv(shown)), 200, download, "text/csv")
        return reply(ItemPage(found.rows(shown), len(matches), found.events))

    @router.get("/streams/{name}/items/{item}", responses=answers({200: ItemRow}))
    async def item(name: StreamName, item: ItemName) -> Response:
        """One item's standing and record."""
        _, found = await standings(name, item)
        return reply(found.row(_position(found, item)))

    @router.get("/streams/{name}/items/{item}/history", responses=answers({200: list[ItemPoint]}))
    async def item_history(name: StreamName, item: ItemName, span: Span) -> Response:
        """Its score and rank after each period in which it played or was a leader, and now."""
        part, found = await standings(name, item)
        points = part.item_pasts([found.row(_position(found, item))])[item]
        return reply([point for point in points if span.holds_period(point.ts)])

    @router.get("/streams/{name}/compare", responses=answers({200: Comparison}))
    async def chances(name: StreamName, a: str, b: str) -> Response:
        """The chances of `a` against `b`, on neutral ground."""
        if a == b:
            raise RefusalError(422, "bad_parameter", "`a` and `b` must be different items.")
        part, found = await standings(name, a, b)
        first, second = _position(found, a, "`a`"), _position(found, b, "`b`")
        return reply(compare(found, first, second, part.tie_odds))

    @router.get("/streams/{name}/next", responses=answers({200: NextPairs}))
    async def next_pairs(
        name: StreamName, count: Annotated[int, Query(ge=1, le=MOST_PAIRS)] = 1
    ) -> Response:
        """The pairs whose votes would teach the most. Each call draws them afresh."""
        _, found = await standings(name)
        response = reply(pairs_to_show(found, count))
        response.headers["Cache-Control"] = "no-store"
        return response

    return router


def _position(found: ItemBoard, item: str, subject: str = "this name") -> int:
    if (position := found.position(item)) is None:
        raise RefusalError(404, "unknown_item", f"The stream has no item for {subject}.")
    return position


async def _in_turns(pieces: Iterable[str]) -> AsyncIterator[str]:
    """So that a long answer holds up no other."""
    for piece in pieces:
        yield piece
        await asyncio.sleep(0)
