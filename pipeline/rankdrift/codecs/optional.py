"""A ballot's `voter` and `home`. An unusable one is ignored and counted, and rejects nothing."""

from itertools import count, islice
from types import NoneType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankdrift.codecs import columns
from rankdrift.messages.inputs import InputLimits, is_id
from rankdrift.models.compiling import short_kernel
from rankdrift.models.runs import NO_HOME, Records, voter_keys

IGNORED = {"ignored_voter": "voter", "ignored_home": "home", "ignored_candidates": "candidates"}
"""The name of each count of ignored values, and its field."""

Flags = NDArray[np.bool_]


def read_voters(values: list[Any], headers: Records, limits: InputLimits) -> Flags:
    """Write each header's `voter`. Returns where one was ignored."""
    voters, ignored = _ids(values, limits)
    headers["voter"] = voter_keys(voters)
    headers["voter"][ignored] = 0
    return ignored


def read_homes(
    values: list[Any],
    headers: Records,
    entries: Records,
    groups: list[tuple[int, list[str]]],
    limits: InputLimits,
) -> Flags:
    """As `read_voters`. Each group is its number of ballots, and the ids that they index."""
    homes, ignored = _ids(values, limits)
    remaining, codes = iter(homes), list[int]()
    for size, ids in groups:
        code_of: dict[str | None, int] = dict(zip(ids, count(), strict=False))
        codes += [code_of.get(home, NO_HOME) for home in islice(remaining, size)]
    headers["home"] = codes
    _drop_unlisted(headers, entries)
    given = np.array([home is not None for home in homes])
    return np.asarray(ignored | given & (headers["home"] == NO_HOME))


def _ids(values: list[Any], limits: InputLimits) -> tuple[list[Any], Flags]:
    """Each value as text, and which of them are unusable."""
    unusable: set[int] = set()
    typed = values
    if not {str, int, NoneType}.issuperset(map(type, values)):
        typed = [value if value is None or is_id(value) else "" for value in values]
    ids, ignored = columns.ids(typed, limits, unusable), np.zeros(len(values), np.bool_)
    ignored[list(unusable)] = True
    return ids, ignored


@short_kernel
def _drop_unlisted(headers: Records, entries: Records) -> None:
    for header in headers:
        listed = False
        for entry in entries[header.start : header.stop]:
            listed |= entry.item == header.home
        header.home = header.home if listed else NO_HOME
