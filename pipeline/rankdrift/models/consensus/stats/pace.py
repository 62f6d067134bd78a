"""A stream's own pace: how long an item usually waits between listings.

`gap_ballots` and `gap_ms` are that mean gap, in ballots and in time. `clock` adds up the steps
between timestamps. Each step is limited to a few gaps, so a wrong time does little harm and needs
no undoing, which is why `models.clock` is not used here. `now` is the last timestamp, unless the
two before it were both later.
"""

from itertools import chain

from rankdrift.models.compiling import routine
from rankdrift.models.consensus.stats.records import MARKS, StreamStats, flushed
from rankdrift.models.runs import NO_TIME, Record, Records

_MOST_GAPS = 32.0
_FIRST_STEP_MS = 1000.0
_GAPS_AVERAGED = 4096
_BY_BALLOTS = 0.1  # the share of ageing that goes by ballots, so that a rush of them still ages
_PRIOR_GAPS = 16
_LEVELS, _SLOTS = MARKS
_LEVEL_BITS = 2


@routine
def step_to(counts: Record, ts: int) -> tuple[float, float]:
    """The milliseconds, and the mean gaps, that pass with a ballot at this time."""
    by_ballots = 1 / max(counts.gap_ballots, 1.0)
    if ts == NO_TIME or counts.last_ts == NO_TIME:
        return counts.gap_ms * by_ballots, by_ballots
    longest = max(_MOST_GAPS * counts.gap_ms, _FIRST_STEP_MS)
    step = min(max(float(ts) - counts.last_ts, 0.0), longest)
    if counts.gap_ms < 1e-6:
        return step, by_ballots
    by_time = min(step / counts.gap_ms, _MOST_GAPS, counts.events)
    return step, by_time + _BY_BALLOTS * (by_ballots - by_time)


@routine
def advance(stats: StreamStats, ts: int) -> float:
    """Move to a ballot that has just been counted. Returns the mean gaps that passed."""
    counts = stats.counts[0]
    step, gaps = step_to(counts, ts)
    counts.clock += step
    if ts != NO_TIME:
        counts.now = max(ts, min(counts.earlier_ts, counts.last_ts))
        counts.earlier_ts, counts.last_ts = counts.last_ts, ts
        if counts.first_ts == NO_TIME:
            counts.first_ts = ts
    # Level j holds the times of the latest ballots whose numbers are multiples of 4ʲ.
    number = counts.events
    for level in range(_LEVELS):
        stats.marks[level, number % _SLOTS] = counts.last_ts
        if number % (1 << _LEVEL_BITS):
            break
        number >>= _LEVEL_BITS
    return gaps


@routine
def update_gaps(stats: StreamStats, places: Records, ts: int) -> None:
    """Average in the listed items' waits. Call this before their listings are counted."""
    counts = stats.counts[0]
    events, clock = counts.events, counts.clock
    latest = max(counts.now, counts.earlier_ts)  # an item's time beyond this was wrong
    gaps, ballots, milliseconds = 0, 0, 0.0
    for place in places:
        item = stats.items[place.row]
        if item.listed:
            gaps, ballots = gaps + 1, ballots + events - item.last_event
            milliseconds += clock - item.clock
        if not item.listed or (ts != NO_TIME and not ts < item.last_ts <= latest):
            item.last_ts = ts
        item.clock = clock
    if gaps:
        counts.gaps += gaps
        share = 1 / max(min(counts.gaps, _GAPS_AVERAGED), gaps)
        counts.gap_ballots += share * (ballots - gaps * counts.gap_ballots)
        counts.gap_ms = flushed(counts.gap_ms + share * (milliseconds - gaps * counts.gap_ms))


@routine
def count_burst(stats: StreamStats, places: Records) -> float:
    """The most listings of one item within about its own usual gap. Call before `update_gaps`."""
    counts, most = stats.counts[0], 1.0
    for place in places:
        item = stats.items[place.row]
        span = item.last_event - item.first_event + _PRIOR_GAPS * max(counts.gap_ballots, 1.0)
        waited = (counts.events - item.last_event) * (item.listed + _PRIOR_GAPS) / span
        item.burst = item.burst / (1 + waited * (1 + waited * (1 / 2 + waited / 6))) + 1  # ≈ e⁻ʷ
        most = max(most, item.burst)
    return most


def time_of(stats: StreamStats, number: int) -> int | None:
    """The time of a past ballot: exact for the last 16, and before them interpolated."""
    events = stats.counts["events"].item()
    later, later_ts = events, stats.counts["last_ts"].item()
    marks = (
        (count << _LEVEL_BITS * level, stats.marks.item(level, count % _SLOTS))
        for level in range(_LEVELS)
        for last in [events >> _LEVEL_BITS * level]
        for count in range(last, max(last - _SLOTS, 0), -1)
    )
    for earlier, ts in chain(marks, [(1, stats.counts["first_ts"].item())]):
        if ts == NO_TIME or earlier > later:
            continue
        if earlier <= number:
            return int(ts + (later_ts - ts) * (number - earlier) // max(later - earlier, 1))
        later, later_ts = earlier, ts
    return None if later_ts == NO_TIME else int(later_ts)
