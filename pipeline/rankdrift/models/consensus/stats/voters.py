"""Bounds one voter's influence: ballots count for less once they crowd out others' on an item.

A table of bounded size counts each recent voter's verdicts on each item: for it, against it, or
neither. A count fades as others list that item, so a regular who takes turns with them keeps full
weight. The allowance grows with `usual_count`, that of a typical voter, so that a stream with one
judge or a few still learns.
"""

import math

import numpy as np

from rankdrift.models.compiling import routine
from rankdrift.models.consensus.stats.evidence import evidence_of
from rankdrift.models.consensus.stats.records import TOP_K, VOTER, VOTER_WAYS, StreamStats, flushed
from rankdrift.models.runs import Record, Records

FEWEST_SETS, MOST_SETS = 8, 4096
LONGEST_BY_ITEM = 32  # longer subsets, like complete ballots, have one count for the whole stream

_MEMORY = 64.0  # others' listings, over which a count fades by e
_OWN_SHARE = 1 / 2  # a voter's own listing fades their count half as much as another's
_USUAL_STEP = 1 / 256
_LONG_MEMORY = 8192.0  # ballots
_CROWDED_SHARE = 3 / 4  # LLMFAO's honest voters leave every item above 0.87.
_DOMINANT_SHARE = 1 / 8
_TOTAL = 1  # stands in for a verdict, in the entry that counts all of a voter's ballots
_CROWDED_OUT = 15 / 16
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_STAMP_MASK = 2**32 - 1


@routine
def needs_room(stats: StreamStats) -> bool:
    sets = len(stats.voters)
    return bool(sets < MOST_SETS and 2 * stats.counts[0].voter_entries >= sets * VOTER_WAYS)


@routine
def is_crowded(stats: StreamStats, row: int) -> bool:
    """Whether far less of an item's listings has counted than is usual, as in a campaign for it."""
    counts, item = stats.counts[0], stats.items[row]
    usual = 1 - counts.discounted / -math.expm1(-counts.events / _LONG_MEMORY)
    return bool(evidence_of(item) < _CROWDED_SHARE * usual * item.listed)


def new_table(entries: int) -> Records:
    return np.zeros((entries // VOTER_WAYS, VOTER_WAYS), VOTER)


def grown(table: Records) -> Records:
    """A table with twice the sets. Each set splits in two, so no entry is lost."""
    larger = new_table(max(2 * len(table), FEWEST_SETS) * VOTER_WAYS)
    sets, ways = np.nonzero(table["key"])
    larger[table["key"][sets, ways] % len(larger), ways] = table[sets, ways]
    return larger


@routine
def weigh(stats: StreamStats, voter: int, places: Records, kind: int) -> tuple[float, float]:
    """A ballot's influence and its novelty. A ballot without a voter is taken for a new voter's."""
    counts, count, turn = stats.counts[0], 1.0, math.inf
    by_item = kind != TOP_K and len(places) <= min(LONGEST_BY_ITEM, 0.75 * counts.live)
    for position in range((len(places) if by_item else 1) if voter else 0):
        place = places[position]
        middle = place.start + place.end - len(places)
        verdict = 3 * place.row + 3 + (middle > 0) - (middle < 0)
        listings = stats.items[place.row].listed if by_item else counts.events
        entry = _entry(stats, voter, verdict * by_item)
        others = ((listings - entry.at - 1) & _STAMP_MASK) + _OWN_SHARE if entry.count else math.inf
        entry.count = entry.count * math.exp(-others / _MEMORY) + 1
        entry.at = listings & _STAMP_MASK
        count, turn = max(count, entry.count), min(turn, others)

    usual = max(counts.usual_count, 1.0)
    # Where there are few voters, counts are high and vary widely, so the allowance grows faster.
    allowance = max(usual + 0.5, 3 * usual - 4)
    influence = min(allowance / count, 1.0) ** 3
    # The usual count is learned from the ballots that have influence, and from any voter who casts
    # a large share of them all. If nearly every ballot has been discounted for a long time, the
    # other voters have left, so it is learned from the discounted ballots too.
    counts.discounted = flushed(
        counts.discounted + (1 - influence - counts.discounted) / _LONG_MEMORY
    )
    counts.signed_weight = counts.signed_weight * (1 - 1 / _LONG_MEMORY) + influence
    is_dominant_voter = (
        voter != 0
        and _total_influence(stats, voter, influence) > _DOMINANT_SHARE * counts.signed_weight
    )
    update_weight = 1.0 if is_dominant_voter else max(influence, counts.discounted**8)
    step = min(max(1 / counts.signed_weight, _USUAL_STEP), 0.25)
    counts.usual_count = usual + update_weight * step * (count - usual)
    # A voter is novel again after others have voted. Where few voters cast all, everyone is.
    waited = 4 * (turn - _OWN_SHARE) * usual / _MEMORY + max(usual - 3, 0.0) / 5
    return influence, influence * min(waited, 1.0)


@routine
def _total_influence(stats: StreamStats, voter: int, influence: float) -> float:
    """A voter's part of `signed_weight` before this ballot."""
    entry, events = _entry(stats, voter, _TOTAL), stats.counts[0].events
    total = entry.count * math.exp(-((events - entry.at) & _STAMP_MASK) / _LONG_MEMORY)
    entry.count, entry.at = total + influence, events & _STAMP_MASK
    return float(total)


@routine
def _entry(stats: StreamStats, voter: int, verdict: int) -> Record:
    """Find or make an entry.

    A new one replaces the lowest count in its set. It also lowers the others a little, so that old
    counts cannot hold the set for ever.
    """
    mixed = (np.uint64(voter) << np.uint64(32) | np.uint64(verdict)) * _MIXER
    key = max(((mixed ^ mixed >> np.uint64(32)) * _MIXER) >> np.uint64(32), np.uint64(1))
    entries = stats.voters[key % np.uint64(len(stats.voters))]
    lowest = entries[0]
    for entry in entries:
        if entry.key == key:
            return entry
        if entry.count < lowest.count:
            lowest = entry
    if lowest.key:
        for entry in entries:
            entry.count *= _CROWDED_OUT
    stats.counts[0].voter_entries += 1
    lowest.key, lowest.count = key, 0
    return lowest
