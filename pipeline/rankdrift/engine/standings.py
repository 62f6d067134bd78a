"""Every item's standing in a stream of ballots, as pages of columns."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from rankdrift.engine.ballots import BallotStream
from rankdrift.messages.outputs import ITEM_STATUSES, ItemColumns, Standings
from rankdrift.messages.standings import page_slices
from rankdrift.models.consensus.results import RANKED
from rankdrift.models.runs import NO_TIME, Records

_AS_THEY_ARE = "score", "lower", "upper", "ballots", "wins", "ties", "losses", "group", "error"


def standings_pages(stream: BallotStream, most_bytes: int) -> Iterator[Standings]:
    """Only this call reads the stream, so it may go on learning while the pages are made."""
    model = stream.model
    ids, lines = model.table()
    ids, ranked = ids.copy(), int(np.sum(lines["status"] == RANKED))
    slices = page_slices(len(lines), ids, most_bytes)
    new_page = partial(
        Standings,
        stream=stream.name,
        topic=stream.source.topic,
        partition=stream.source.partition,
        offset=stream.last_offset,
        model=model.model,
        events=model.events,
        pages=len(slices),
    )
    return (
        new_page(page=page, columns=_columns(ids, lines[rows], rows.start, ranked))
        for page, rows in enumerate(slices)
    )


def _columns(ids: list[str], lines: Records, first: int, ranked: int) -> ItemColumns:
    """These are the rows from `first` on, of a table that begins with so many `ranked` items."""
    ranks = np.arange(first + 1, first + len(lines) + 1)

    def unless(absent: Records, values: Records) -> list[Any]:
        present: list[Any] = values.tolist()
        for index in np.flatnonzero(absent).tolist():
            present[index] = None
        return present

    return ItemColumns(
        item=[ids[row] for row in lines["row"].tolist()],
        status=[ITEM_STATUSES[status] for status in lines["status"].tolist()],
        rank=unless(ranks > ranked, ranks),
        best_rank=unless(ranks > ranked, lines["best_rank"]),
        worst_rank=unless(ranks > ranked, lines["worst_rank"]),
        last_seen_ms=unless(lines["last_ts"] == NO_TIME, lines["last_ts"]),
        confidence=unless(ranks >= ranked, lines["confidence"]),
        **{name: lines[name].tolist() for name in _AS_THEY_ARE},
    )
