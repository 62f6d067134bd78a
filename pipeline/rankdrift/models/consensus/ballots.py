"""What kind of ballot this is, how wrong the prediction was, and the running records of both.

Kernels take a ballot as `rows`, its items' rows best first, and `ends`: for each position, the
first position that is ranked strictly lower.
"""

from rankdrift.models.consensus.layout import Floats, Record, Records, Rows, routine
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
def untied_pairs(ends: Rows) -> int:
    pairs = 0
    for position in range(len(ends)):
        pairs += len(ends) - ends[position]
    return pairs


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
    """Untied pairs that the scores put the wrong way round. Equal or NaN scores count half."""
    balance = 0
    for position in range(len(ends)):
        score, lower = scores[position], scores[ends[position] : len(ends)]
        for other in range(len(lower)):
            balance += 1 + (score < lower[other]) - (score > lower[other])
    return balance / 2


@routine
def tally(record: Floats, error: float) -> None:
    record[0] += error
    record[1] += 1
    record[2] += max(RECENT_WEIGHT, 1 / record[1]) * (error - record[2])


@routine
def note_kind(head: Record, kind: int, length: int) -> None:
    complete = kind == COMPLETE or length == head.live
    head.recent_ballots = head.recent_ballots * _RECENT + 1
    head.recent_subsets = _aged(head.recent_subsets) + (kind == SUBSET and length > 1)
    head.recent_complete = _aged(head.recent_complete) + complete


@routine
def _aged(count: float) -> float:
    return count * _RECENT if count > 1e-9 else 0.0


@routine
def subsets_are_common(head: Record) -> bool:
    return bool(head.recent_subsets >= _SUBSET_SHARE * head.recent_ballots + _STRAY_SUBSETS)


@routine
def fade_spread(head: Record, fade: float) -> None:
    keep = fade if head.spread_weight * fade > 1e-100 else 0.0
    head.spread_sum = head.spread_sum * keep if head.spread_sum > 1e-100 else 0.0
    head.spread_weight *= keep


@routine
def note_spread(head: Record, experts: int, length: int, error: float, weight: float) -> None:
    """Add a complete ballot's share of discordant pairs to the mean that θ is solved from."""
    if not head.timed:
        # Trust follows the order alone, so a change of spread needs a memory of its own.
        fade_spread(head, head.rho[0] if experts == 1 else _RECENT)
    head.spread_items = length
    head.spread_sum += weight * error
    head.spread_weight += weight


@routine
def note_listed(head: Record, items: Records, rows: Rows) -> None:
    for position in range(len(rows)):
        item = items[rows[position]]
        item.listed += 1
        item.last_event = head.events
        head.regulars += item.listed == REGULAR_LISTINGS
