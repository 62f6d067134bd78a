"""A ballot's `voter` and `home`. An unusable one is ignored and counted, and rejects nothing."""

from itertools import count, islice
from typing import Any

import msgspec
import numpy as np
from msgspec import Raw
from numpy.typing import NDArray

from rankdrift.codecs import columns
from rankdrift.codecs.names import NULL
from rankdrift.messages.inputs import ItemId
from rankdrift.models.compiling import short_kernel
from rankdrift.models.runs import NO_HOME, Records, voter_key

IGNORED = {"ignored_voter": "voter", "ignored_home": "home", "ignored_candidates": "candidates"}
"""The names of their counts."""

Flags = NDArray[np.bool_]

_decode = msgspec.json.Decoder(ItemId | None).decode


def read_voters(texts: list[Raw], headers: Records, most_bytes: int) -> Flags:
    """Write each header's `voter`. Returns where one was ignored."""
    voters, ignored = _ids(texts, most_bytes)
    headers["voter"] = [voter_key(voter) if voter else 0 for voter in voters]
    headers["voter"][ignored] = 0
    return ignored


def read_homes(
    texts: list[Raw],
    headers: Records,
    entries: Records,
    groups: list[tuple[int, list[str]]],
    most_bytes: int,
) -> Flags:
    """As `read_voters`. Each group is its number of ballots, and the ids that they index."""
    homes, ignored = _ids(texts, most_bytes)
    remaining, codes = iter(homes), list[int]()
    for size, ids in groups:
        code_of: dict[str | None, int] = dict(zip(ids, count(), strict=False))
        codes += [code_of.get(home, NO_HOME) for home in islice(remaining, size)]
    headers["home"] = codes
    _drop_unlisted(headers, entries)
    given = np.array([home is not None for home in homes])
    return np.asarray(ignored | given & (headers["home"] == NO_HOME))


def _ids(texts: list[Raw], most_bytes: int) -> tuple[list[Any], Flags]:
    unusable: set[int] = set()
    values = columns.each(_decode, [text or NULL for text in texts], None, unusable)
    ids, ignored = columns.ids(values, most_bytes, unusable), np.zeros(len(texts), np.bool_)
    ignored[list(unusable)] = True
    return ids, ignored


@short_kernel
def _drop_unlisted(headers: Records, entries: Records) -> None:
    for header in headers:
        listed = False
        for entry in entries[header.start : header.stop]:
            listed |= entry.item == header.home
        header.home = header.home if listed else NO_HOME
