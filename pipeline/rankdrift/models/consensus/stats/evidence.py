"""Decides which items are provisional: those with far less evidence than is usual in the stream.

An item's evidence is the ballots that listed it, each counted only as far as its voter may count.
"""

from rankdrift.models.compiling import routine
from rankdrift.models.consensus.stats.records import StreamStats
from rankdrift.models.runs import Record

AUTO = -1
"""For `min_ballots`, to have it follow from the usual evidence."""

_NEEDS = (20.0, 10.0, 5.0, 3.0, 2.0)  # Steps keep the rule from wavering.
_MOST_GAMES = 22.0  # After about so many, a score is known to within a logit.
_YOUNG = 25.0  # A stream needs so many ballots for each that it asks of an item, beyond two.
_FAR_LESS = 8.0
# The usual evidence is that below which lie the items of this share of all listings. So neither a
# crowd of write-ins nor one baseline that is in every duel decides it.
_USUAL_SHARE = 0.25


@routine
def evidence_of(item: Record) -> float:
    return float(item.listed - item.discounted)


@routine
def needed(stats: StreamStats, min_ballots: int, by_points: bool) -> float:
    """The evidence that an item needs to be ranked, under a model that goes `by_points` or not."""
    counts, items = stats.counts[0], stats.items[: stats.counts[0].live]
    if min_ballots != AUTO:
        return float(min_ballots)
    if by_points and 2 * counts.recent_top_k > counts.recent_ballots:
        return 0.0  # A top-k list gives points to the items that it leaves out, too.
    listings = opponents = 0
    for item in items:
        listings, opponents = (
            listings + item.listed,
            opponents + item.wins + item.ties + item.losses,
        )
    games = max(3 * opponents / (opponents + 2 * listings + 1), 1.0)  # that a listing is worth
    for need in _NEEDS:
        if need * games > _MOST_GAMES or need > max(counts.events / _YOUNG, _NEEDS[-1]):
            continue
        everyone = scarce = 0.0
        for item in items:
            evidence = evidence_of(item)
            everyone, scarce = (
                everyone + evidence,
                scarce + evidence * (evidence < _FAR_LESS * need),
            )
        if scarce < _USUAL_SHARE * everyone:
            return need
    return 0.0
