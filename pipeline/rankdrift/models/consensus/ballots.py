"""What kind of ballot this is, how wrong the prediction was, and the running records of both.

Kernels take a ballot as `rows`, its items' rows best first, and `ends`: for each position, the
first position that is ranked strictly lower.
"""

from rankdrift.models._compile import routine
from rankdrift.models.consensus.layout import Floats, Record, Records, Rows
from rankdrift.models.consensus.tuner import flushed
from rankdrift.models.tally import RECENT_WEIGHT

COMPLETE, TOP_K, SUBSET = range(3)

REGULAR_LISTINGS = 3
"""An item listed fewer times may be a write-in, which a complete ballot need not list."""

_COMPLETE_SHARE = 0.75
_SUBSET_SHARE = 0.2
_STRAY_SUBSETS = 2.0
_RECENT = 1 - RECENT_WEIGHT


@routine
def fill_ends(ties: Rows, ends: Rows) -> None:
    """Turn the sizes of the groups of equals (none: no ties) into `ends`."""
    for position in range(len(ends)):
        ends[position] = position + 1
    end = 0
    for group in range(len(ties)):
        start, end = end, end + ties[group]
        for position in range(start, end):
            ends[position] = end


@routine
def kind_of(head: Record, items: Records, rows: Rows, below: bool) -> int:
    if below:
        return TOP_K
    regulars = 0
    for position in range(len(rows)):
        regulars += items[rows[position]].listed >= REGULAR_LISTINGS
    if regulars == head.regulars and len(rows) >= _COMPLETE_SHARE * head.live:
        return COMPLETE
    return SUBSET


@routine
def distance(scores: Floats, ends: Rows) -> float:
    """Untied pairs that the scores put the wrong way round. Equal or NaN scores count half.

    Empty `ends` mean that nothing is tied.
    """
    halves = 0
    for position in range(len(scores)):
        score, lower = scores[position], scores[ends[position] if len(ends) else position + 1 :]
        for other in range(len(lower)):
            halves += 1 + (score < lower[other]) - (score > lower[other])
    return halves / 2


@routine
def tally(record: Floats, error: float) -> None:
    record[0] += error
    record[1] += 1
    record[2] += max(RECENT_WEIGHT, 1 / record[1]) * (error - record[2])


@routine
def note(
    head: Record,
    items: Records,
    rows: Rows,
    ends: Rows,
    kind: int,
    wrong: float,
    experts: int,
    weight: float,
) -> None:
    """Count a ballot, `wrong` of whose pairs were mispredicted."""
    length, untied = len(rows), 0
    for position in range(length):
        untied += length - ends[position]
        item = items[rows[position]]
        item.listed += 1
        item.last_event = head.events
        head.regulars += item.listed == REGULAR_LISTINGS
    complete = kind == COMPLETE or length == head.live
    head.recent_ballots = head.recent_ballots * _RECENT + 1
    head.recent_subsets = flushed(head.recent_subsets * _RECENT) + (kind == SUBSET and length > 1)
    head.recent_complete = flushed(head.recent_complete * _RECENT) + complete
    if not untied:
        return
    tally(head.error, wrong / untied)
    if complete and head.events > 1 and 2 * untied == length * (length - 1):
        # Trust follows the order alone, so under the tuner the spread has a memory of its own.
        fade = 1.0 if head.timed else head.rho[0] if experts == 1 else _RECENT
        head.spread_items = length
        head.spread_sum = flushed(head.spread_sum * fade) + weight * wrong / untied
        head.spread_weight = head.spread_weight * fade + weight


@routine
def subsets_are_common(head: Record) -> bool:
    return bool(head.recent_subsets >= _SUBSET_SHARE * head.recent_ballots + _STRAY_SUBSETS)
