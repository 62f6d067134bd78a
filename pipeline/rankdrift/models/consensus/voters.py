"""Bounds one voter's influence: ballots count for less once they crowd out others' on an item.

A table of bounded size counts each recent voter's verdicts on each item: for it, against it, or
neither. A count fades as others list that item, so a regular who takes turns with them keeps full
weight. The allowance grows with `usual_count`, that of a typical voter, so that a stream with one
judge or a few still learns.
"""

import math

import numpy as np

from rankdrift.models.compiling import routine
from rankdrift.models.consensus.ledger import TOP_K, VOTER, VOTER_WAYS, Ledger, flushed
from rankdrift.models.runs import Record, Records

FEWEST_SETS, MOST_SETS = 8, 4096
LONGEST_BY_ITEM = 32  # longer subsets, like complete ballots, have one count for the whole stream

_MEMORY = 64.0  # others' listings, over which a count fades by e
_OWN_SHARE = 1 / 2  # of a listing, that the voter's own counts as
_USUAL_STEP = 1 / 256
_LONG_MEMORY = 8192.0  # ballots
_PILLAR_SHARE = 1 / 8
_STANDING = 1  # in place of a verdict
_CROWDED_OUT = 15 / 16
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_STAMP_MASK = 2**32 - 1


@routine
def needs_room(ledger: Ledger) -> bool:
    sets = len(ledger.voters)
    return bool(sets < MOST_SETS and 2 * ledger.counts[0].voter_entries >= sets * VOTER_WAYS)


def grown(table: Records) -> Records:
    """Twice the sets. Each entry keeps its way, in one of the two sets that its own becomes."""
    larger = np.zeros((max(2 * len(table), FEWEST_SETS), VOTER_WAYS), VOTER)
    sets, ways = np.nonzero(table["key"])
    larger[table["key"][sets, ways] % len(larger), ways] = table[sets, ways]
    return larger


@routine
def weigh(ledger: Ledger, voter: int, places: Records, kind: int) -> tuple[float, float]:
    """A counted ballot's influence and its novelty. One without a voter is as a newcomer's."""
    counts, count, turn = ledger.counts[0], 1.0, math.inf
    by_item = kind != TOP_K and len(places) <= min(LONGEST_BY_ITEM, 0.75 * counts.live)
    for position in range((len(places) if by_item else 1) if voter else 0):
        place = places[position]
        middle = place.start + place.end - len(places)
        verdict = 3 * place.row + 3 + (middle > 0) - (middle < 0)
        listings = ledger.items[place.row].listed if by_item else counts.events
        entry = _entry(ledger, voter, verdict * by_item)
        others = ((listings - entry.at - 1) & _STAMP_MASK) + _OWN_SHARE if entry.count else math.inf
        entry.count = entry.count * math.exp(-others / _MEMORY) + 1
        entry.at = listings & _STAMP_MASK
        count, turn = max(count, entry.count), min(turn, others)

    usual = max(counts.usual_count, 1.0)
    # A few voters have high counts that vary widely.
    allowance = max(usual + 0.5, 3 * usual - 4)
    influence = min(allowance / count, 1.0) ** 3
    # What is usual is learned from the ballots that count, and from the stream's pillars. If nearly
    # all are discounted for long, the crowd has gone and those are the usual ones.
    counts.discounted = flushed(
        counts.discounted + (1 - influence - counts.discounted) / _LONG_MEMORY
    )
    counts.signed_weight = counts.signed_weight * (1 - 1 / _LONG_MEMORY) + influence
    pillar = (
        voter != 0 and _standing(ledger, voter, influence) > _PILLAR_SHARE * counts.signed_weight
    )
    say = 1.0 if pillar else max(influence, counts.discounted**8)
    step = min(max(1 / counts.signed_weight, _USUAL_STEP), 0.25)
    counts.usual_count = usual + say * step * (count - usual)
    # Where a few cast all the ballots, nobody waits for a turn.
    waited = 4 * (turn - _OWN_SHARE) * usual / _MEMORY + max(usual - 3, 0.0) / 5
    return influence, influence * min(waited, 1.0)


@routine
def _standing(ledger: Ledger, voter: int, influence: float) -> float:
    """A voter's part of `signed_weight` before this ballot."""
    entry, events = _entry(ledger, voter, _STANDING), ledger.counts[0].events
    standing = entry.count * math.exp(-((events - entry.at) & _STAMP_MASK) / _LONG_MEMORY)
    entry.count, entry.at = standing + influence, events & _STAMP_MASK
    return float(standing)


@routine
def _entry(ledger: Ledger, voter: int, verdict: int) -> Record:
    """A new entry takes the place of the lowest count in its set, and wears the others down."""
    mixed = (np.uint64(voter) << np.uint64(32) | np.uint64(verdict)) * _MIXER
    key = max(((mixed ^ mixed >> np.uint64(32)) * _MIXER) >> np.uint64(32), np.uint64(1))
    entries = ledger.voters[key % np.uint64(len(ledger.voters))]
    lowest = entries[0]
    for entry in entries:
        if entry.key == key:
            return entry
        if entry.count < lowest.count:
            lowest = entry
    if lowest.key:
        for entry in entries:
            entry.count *= _CROWDED_OUT
    ledger.counts[0].voter_entries += 1
    lowest.key, lowest.count = key, 0
    return lowest
