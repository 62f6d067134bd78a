"""Gives a run's items the names that they have after renames and merges."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from rankdrift.models.arrays import Flags
from rankdrift.models.compiling import short_kernel
from rankdrift.models.runs import NO_HOME, Records, Run


def relabelled(run: Run, aliases: Mapping[str, str]) -> tuple[Run, Flags]:
    """The run as if it had been sent with those names, and which of its ballots still count.

    An item that a merge lists twice keeps its better place. A ballot that only compared the two
    then says nothing, and is left out.
    """
    names = [aliases.get(name, name) for name in run.ids]
    # With the ids sorted, putting tied items in the order of their ids is sorting their indices.
    ids = sorted(set(names))
    index_of = {name: index for index, name in enumerate(ids)}
    indices = np.array([index_of[name] for name in names], np.int32)
    headers = run.headers.copy()
    entries = np.empty((headers["truth_stop"] - headers["start"]).sum(), run.entries.dtype)
    _relabel(headers, run.entries, entries, indices, np.zeros(len(ids), np.bool_))
    before, after = (columns["stop"] - columns["start"] for columns in (run.headers, headers))
    kept = (after > 1) | (after == before) | headers["below"]
    return Run(ids, headers[kept], entries, run.longest), kept


@short_kernel
def _relabel(
    headers: Records, old: Records, new: Records, indices: NDArray[np.int32], seen: Flags
) -> None:
    used = 0
    for header in headers:
        ranking, truth = old[header.start : header.stop], old[header.stop : header.truth_stop]
        header.start = used
        header.stop = used + _copy_ranking(ranking, new[used:], indices, seen)
        used = header.stop + _copy_ranking(truth, new[header.stop :], indices, seen)
        header.truth_stop = used
        if header.home != NO_HOME:
            header.home = indices[header.home]


@short_kernel
def _copy_ranking(old: Records, new: Records, indices: NDArray[np.int32], seen: Flags) -> int:
    """Returns its length without repeats. `seen` is all false before and after."""
    length = tie_start = 0
    for position, entry in enumerate(old):
        item = indices[entry.item]
        if not seen[item]:
            seen[item], place = True, length
            while place > tie_start and new[place - 1].item > item:
                new[place].item, place = new[place - 1].item, place - 1
            new[place].item, length = item, length + 1
        if entry.end == position + 1:
            for tied in new[tie_start:length]:
                tied.end = length
            tie_start = length
    for entry in new[:length]:
        seen[entry.item] = False
    return length
