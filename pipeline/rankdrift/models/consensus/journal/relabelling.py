"""Gives a run's items the names that they have after renames and merges."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankdrift.models.arrays import Flags
from rankdrift.models.compiling import routine, short_kernel
from rankdrift.models.runs import NO_HOME, Record, Records, Run

_NONE = -1


class _Work(NamedTuple):
    """A side goes by the new index of its first item."""

    indices: NDArray[np.int32]
    """The new index of each old item."""
    side_of: NDArray[np.int32]
    """By new index, for the ranking being copied. It is all _NONE between rankings."""
    position_of: NDArray[np.int32]
    """By new index, in the ranking that was last copied."""
    side_from: NDArray[np.int32]
    """By the old position of a side's first item: that side, or _NONE if no item of it is left."""


def relabelled(run: Run, aliases: Mapping[str, str]) -> tuple[Run, Flags]:
    """The run as if it had been sent with those names, and which of its ballots still count.

    An item that a merge lists twice keeps its better place, and leaves its other side. A side with
    no item left goes, with its covariates. A ballot that then compares nothing is left out.
    """
    names = [aliases.get(name, name) for name in run.ids]
    # With the ids sorted, putting tied items in the order of their ids is sorting their indices.
    ids = sorted(set(names))
    index_of = {name: index for index, name in enumerate(ids)}
    indices = np.array([index_of[name] for name in names], np.int32)
    side_of, position_of = np.full((2, len(ids)), _NONE, np.int32)
    work = _Work(indices, side_of, position_of, np.empty(run.longest, np.int32))
    headers, kept = run.headers.copy(), np.empty(len(run.headers), np.bool_)
    entries = np.empty((headers["truth_stop"] - headers["start"]).sum(), run.entries.dtype)
    values = np.empty((headers["values_stop"] - headers["values_start"]).sum(), run.values.dtype)
    _relabel(headers, (run.entries, run.values), (entries, values), work, kept)
    return Run(ids, headers[kept], entries, run.longest, {}, run.covariates, values), kept


@short_kernel
def _relabel(
    headers: Records,
    old: tuple[Records, Records],
    new: tuple[Records, Records],
    work: _Work,
    kept: Flags,
) -> None:
    """`old` and `new` are each a run's entries and values."""
    (old_entries, old_values), (entries, values) = old, new
    used = valued = 0
    for number, header in enumerate(headers):
        ranking = old_entries[header.start : header.stop]
        truth = old_entries[header.stop : header.truth_stop]
        length, sides, lost_side = _copy_ranking(ranking, entries[used:], header.teams, work)
        kept[number] = sides > 1 or not lost_side or header.below
        if header.home != NO_HOME:
            header.home = _home(header, ranking, work)
        count = _copy_values(
            old_values[header.values_start : header.values_stop], values[valued:], work
        )
        header.values_start, header.values_stop, valued = valued, valued + count, valued + count
        header.start, header.stop, header.teams = used, used + length, sides < length
        used = header.stop + _copy_ranking(truth, entries[header.stop :], False, work)[0]
        header.truth_stop = used


@routine
def _copy_ranking(old: Records, new: Records, teams: bool, work: _Work) -> tuple[int, int, bool]:
    """Returns the numbers of items and of sides that are left, and whether a side was lost."""
    length = sides = tie_start = start = 0
    lost_side = False
    while start < len(old):
        stop, side = start + 1, _NONE
        while teams and stop < len(old) and old[stop].teammate:
            stop += 1
        for entry in old[start:stop]:
            item = work.indices[entry.item]
            if work.side_of[item] == _NONE and (side == _NONE or item < side):
                side = item
        for entry in old[start:stop]:
            item = work.indices[entry.item]
            if work.side_of[item] == _NONE:
                work.side_of[item], length = side, length + 1
                _insert_last(new[tie_start:length], item, work)
        work.side_from[start] = side
        sides, lost_side = sides + (side != _NONE), lost_side or side == _NONE
        if old[start].end == stop:
            for tied in new[tie_start:length]:
                tied.end = length
            tie_start = length
        start = stop
    for position, entry in enumerate(new[:length]):
        entry.teammate = work.side_of[entry.item] != entry.item
        work.side_of[entry.item], work.position_of[entry.item] = _NONE, position
    return length, sides, lost_side


@routine
def _insert_last(tie: Records, item: int, work: _Work) -> None:
    """Add an item to a tie whose last entry is free, keeping it sorted by side and then by item."""
    place, side = len(tie) - 1, work.side_of[item]
    while place and (work.side_of[tie[place - 1].item], tie[place - 1].item) > (side, item):
        tie[place].item, place = tie[place - 1].item, place - 1
    tie[place].item = item


@routine
def _home(header: Record, ranking: Records, work: _Work) -> int:
    """Without teams, an item is at home if either of its old names was."""
    for position, entry in enumerate(ranking):
        if header.teams and entry.item == header.home and not entry.teammate:
            return NO_HOME if work.side_from[position] == _NONE else int(work.side_from[position])
    return int(work.indices[header.home])


@routine
def _copy_values(old: Records, new: Records, work: _Work) -> int:
    """Those of the sides that the ranking last copied still has. Returns their number."""
    count = 0
    for value in old:
        side = work.side_from[value.position]
        if side == _NONE:
            continue
        at, position, count = count, work.position_of[side], count + 1
        while at and new[at - 1].covariate == value.covariate and new[at - 1].position > position:
            new[at], at = new[at - 1], at - 1
        new[at] = value
        new[at].position = position
    return count
