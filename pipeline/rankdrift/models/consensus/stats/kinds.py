"""Tells complete ballots from subsets, in a way that write-ins, typos and junk cannot upset.

An item earns credit by being listed and loses a little by being left out. With enough it is a
regular, and a ballot that leaves out a regular is a subset.
"""

from rankdrift.models.compiling import routine
from rankdrift.models.consensus.stats.records import (
    COMPLETE,
    RECENT,
    SUBSET,
    TOP_K,
    StreamStats,
    flushed,
)
from rankdrift.models.runs import Record, Records

MOST_CREDIT = 50.0
YOUNG_EVENTS = 32

_REGULAR_CREDIT = 20.0
_CREDIT_LOST = 1 / 8  # for each ballot missed, so an item on under a ninth of them never has much
_COMPLETE_SHARE = 0.75
_SUBSET_SHARE = 0.2
_STRAY_SUBSETS = 2.0
_GUEST_SHARE = 0.1  # of a stream's ballots. An item on fewer would be provisional anyway.
_FLOOD = 16
_SETTLED_EVENTS = 10
_ROWS_REVIEWED = 256  # for each ballot, on average


@routine
def credit(counts: Record, item: Record) -> float:
    return float(max(item.credit - _loss(counts) * (counts.events - item.last_event), 0.0))


@routine
def _loss(counts: Record) -> float:
    """A young stream knows its regulars less well, and gives them up sooner."""
    return _CREDIT_LOST if counts.events >= YOUNG_EVENTS else float(min(4 / counts.events, 1.0))


@routine
def regular_credit(counts: Record) -> float:
    return float(min(max(counts.events / 10, 2.0), _REGULAR_CREDIT))


@routine
def is_young_league(counts: Record) -> bool:
    """True among a stream's first duels, where a third item is a player and not a write-in."""
    return bool(counts.events < YOUNG_EVENTS and counts.longest == 2 and counts.live > 2)


@routine
def is_flood(stats: StreamStats, places: Records) -> bool:
    """Whether a ballot brings far more new items than any before it has listed."""
    counts = stats.counts[0]
    most, new_items = max(_FLOOD, 2 * counts.longest), 0
    if counts.events >= _SETTLED_EVENTS and len(places) > most:
        for place in places:
            new_items += not stats.items[place.row].listed
    return new_items > most


@routine
def update_credit(stats: StreamStats, places: Records) -> None:
    """Give credit to the listed items. Call this before their listings are counted."""
    counts = stats.counts[0]
    previous, loss, needed, promoted = counts.events - 1, _loss(counts), regular_credit(counts), 0
    for place in places:
        item = stats.items[place.row]
        left = max(item.credit - loss * (previous - item.last_event), 0.0)
        item.credit = min(left + 1, MOST_CREDIT)
        promoted += _set_regular(item, item.credit >= needed)
    counts.regulars += promoted


@routine
def _set_regular(item: Record, regular: bool) -> int:
    """Returns the change in the number of regulars."""
    change, item.regular = regular - item.regular, regular
    return int(change)


@routine
def _count_regulars(stats: StreamStats, places: Records) -> int:
    regulars = 0
    for place in places:
        regulars += stats.items[place.row].regular
    return regulars


@routine
def classify(stats: StreamStats, places: Records, below: bool) -> int:
    """The kind of a ballot whose listings have been counted."""
    if below:
        return TOP_K
    counts, regulars = stats.counts[0], _count_regulars(stats, places)
    if len(places) == 2 and counts.live == 3 and is_young_league(counts):  # it looks complete
        return SUBSET
    if 2 * regulars <= len(places) < _COMPLETE_SHARE * counts.live:
        return SUBSET
    due = counts.events % (1 + counts.live // _ROWS_REVIEWED) == 0
    if due and regulars < counts.regulars <= 2 * len(places):
        for item in stats.items[: counts.live]:
            counts.regulars += _set_regular(item, credit(counts, item) >= regular_credit(counts))
    return COMPLETE if regulars == counts.regulars else SUBSET


@routine
def count_kind(stats: StreamStats, places: Records, kind: int) -> None:
    counts, length, subset = stats.counts[0], len(places), kind == SUBSET and len(places) > 1
    if subset and length >= max(counts.regulars, 3):
        # With a new item for each regular that it lacks, it is a complete ballot with typos.
        subset = 2 * _count_regulars(stats, places) <= length
    counts.longest = max(counts.longest, length)
    counts.recent_ballots = counts.recent_ballots * RECENT + 1
    counts.recent_subsets = flushed(counts.recent_subsets * RECENT) + subset
    counts.recent_top_k = flushed(counts.recent_top_k * RECENT) + (kind == TOP_K)
    complete = kind == COMPLETE or length == counts.live
    counts.recent_complete = flushed(counts.recent_complete * RECENT) + complete


@routine
def lists_part_timer(stats: StreamStats, places: Records) -> bool:
    """Whether an item keeps coming back to ballots that are complete without it, as a guest does.

    Points would count each absence against it. A write-in is rarer, or comes in one run.
    """
    counts, found = stats.counts[0], False
    for place in places[: len(places) * (counts.recent_top_k < 0.5)]:
        item = stats.items[place.row]
        missed = item.last_event - item.first_event + 1 - item.listed
        found |= missed >= max(item.listed, 3) and item.listed - 1 >= _GUEST_SHARE * counts.events
    return found


@routine
def subsets_are_common(counts: Record) -> bool:
    return bool(counts.recent_subsets >= _SUBSET_SHARE * counts.recent_ballots + _STRAY_SUBSETS)
