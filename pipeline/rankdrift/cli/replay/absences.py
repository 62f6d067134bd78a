"""Finds the items that seem to have left a stream, though the consensus still ranks them."""

from statistics import median

from rankdrift.models.consensus import ConsensusRanker

# An item that is listed at random stays away for ten of its mean gaps once in 22,000 times.
GAPS = 10
FEWEST_OWN_GAPS = 5


def long_absences(model: ConsensusRanker, items: list[str]) -> dict[str, int]:
    """The ballots since each was last listed, for those where that is far above its usual gap."""
    if model.model != "pairwise":
        return {}  # FBorda counts an absence against the item
    listings = {item: model.listings(item) for item in items}
    gaps = {
        item: (last - first) / (listed - 1)
        for item, (listed, first, last) in listings.items()
        if listed > 1
    }
    if not gaps:
        return {}
    typical = median(gaps.values())
    absences = {}
    for item, (listed, _, last) in listings.items():
        # A few gaps can all be short by chance, so the other items' speak too.
        gap = gaps[item] if listed > FEWEST_OWN_GAPS else max(gaps.get(item, 0), typical)
        if model.events - last > GAPS * gap:
            absences[item] = model.events - last
    return absences
