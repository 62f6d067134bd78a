"""The compiled calls: one per ballot, and one per question.

A call from Python costs as much as a short ballot's arithmetic, so each does a whole job. Each
model has its own calls, so a stream of complete ballots never waits for the pairwise model to
compile.
"""

import math

import numpy as np

from rankdrift.models._compile import inlined, kernel, routine, short_kernel
from rankdrift.models.consensus import ballots, confidence, drift, fborda, pairwise, tuner
from rankdrift.models.consensus.ballots import COMPLETE, SUBSET, TOP_K
from rankdrift.models.consensus.layout import (
    EXPERTS,
    NO_ROW,
    WATCHED,
    Floats,
    Record,
    Records,
    Rows,
    Tests,
)
from rankdrift.models.mallows import theta_for_distance

# What learning a ballot can signal, as bits
ALARM, SUBSETS_ARE_COMMON = 1, 2

_DRIFT_ROOM = (WATCHED + drift.columns(WATCHED) + 1) // 2  # in floats, for int32s


@short_kernel
def learn_fborda(
    heads: Records,
    items: Records,
    memory: Floats,
    links: Records,
    tests: Tests,
    work: Floats,
    rows: Rows,
    ties: Rows,
    true_rows: Rows,
    below: bool,
    weight: float,
    discount: float,
    elapsed: float,
    recount: bool,
) -> int:
    """Score the prediction for a ballot, then learn it at `weight` times `discount`.

    `elapsed` is in half-lives. A `recount` adds weight to a ballot that was already observed.
    """
    head, experts = heads[0], memory.shape[2]
    ends, scores, room, table, spare = _share_out(work, tests, rows, true_rows, experts)
    losses, means = table[0], table[1 : len(rows) + 1]
    _begin(head, items, rows, weight, elapsed, recount)
    weight *= discount

    for position in range(len(true_rows)):
        row = true_rows[position]
        scores[position] = math.nan
        if row != NO_ROW and items[row].listed:
            scores[position] = fborda.fill_means(head, items, memory, row, losses)
    if len(true_rows):
        ballots.tally(head.truth_error, ballots.distance(scores[: len(true_rows)], ends[:0]))
    for position in range(len(rows)):
        row = rows[position]
        score = fborda.fill_means(head, items, memory, row, means[position])
        scores[position] = score if items[row].listed else math.nan
    ballots.fill_ends(ties, ends)
    kind, wrong = (
        ballots.kind_of(head, items, rows, below),
        ballots.distance(scores[: len(rows)], ends),
    )

    if experts > 1:
        if below and len(rows) == 1:
            fborda.fill_winner_losses(means, losses)
        else:
            tuner.fill_discord(means.reshape(-1), ends, spare, losses)
        tuner.reweigh(head, losses, weight)
    tuner.remember(head, experts, weight, elapsed, 1.0)
    head.overdue += elapsed
    if kind == SUBSET:
        fborda.nudge(head, items, memory, rows, ends, means, weight)
    else:
        fborda.add_points(head, items, memory, rows, ends, kind == COMPLETE, weight)
        if kind == COMPLETE and fborda.has_newcomer(items, rows):
            fborda.discount_newcomers(head, memory, rows, ends, weight)
    if recount:
        return 0
    alarm = False
    if head.alerts:
        levels, outcomes = room[:WATCHED], room[WATCHED:]
        drift.choose_watched(head, items, tests, rows, kind)
        span = drift.compare(head, items, rows, ends, kind, levels, outcomes)
        alarm = drift.test(head, tests, outcomes, span)
    ballots.note(head, items, rows, ends, kind, wrong, experts, weight)
    return alarm * ALARM + ballots.subsets_are_common(head) * SUBSETS_ARE_COMMON


@short_kernel
def learn_pairwise(
    heads: Records,
    items: Records,
    memory: Floats,
    links: Records,
    tests: Tests,
    work: Floats,
    rows: Rows,
    ties: Rows,
    true_rows: Rows,
    below: bool,
    weight: float,
    discount: float,
    elapsed: float,
    recount: bool,
) -> int:
    """As `learn_fborda`."""
    head, experts = heads[0], memory.shape[2]
    ends, scores, room, table, spare = _share_out(work, tests, rows, true_rows, experts)
    odds, scratch = table[: len(rows)], table[len(rows) :]
    _begin(head, items, rows, weight, elapsed, recount)
    weight *= discount

    for position in range(len(true_rows)):
        row = true_rows[position]
        scores[position] = math.nan
        if row != NO_ROW and items[row].listed:
            scores[position] = pairwise.fill_strengths(head, memory, row, scratch[0])
    if len(true_rows):
        ballots.tally(head.truth_error, ballots.distance(scores[: len(true_rows)], ends[:0]))
    for position in range(len(rows)):
        row = rows[position]
        if not items[row].listed:
            pairwise.admit(head, memory, links, row)
        score = pairwise.fill_strengths(head, memory, row, odds[position])
        scores[position] = score if items[row].listed else math.nan
    ballots.fill_ends(ties, ends)
    kind, wrong = (
        ballots.kind_of(head, items, rows, below),
        ballots.distance(scores[: len(rows)], ends),
    )

    if experts > 1:
        if len(rows) == 2 and ends[0] == 1:
            pairwise.fill_pair_losses(odds, scratch[0])
        else:
            tuner.fill_discord(odds.reshape(-1), ends, spare, scratch[0])
        tuner.reweigh(head, scratch[0], weight)
    tuner.remember(head, experts, weight, elapsed, 1.0 if below else len(rows) / head.live)
    head.age += elapsed
    pairwise.learn(head, items, memory, links, rows, ends, odds, below, weight, scratch)
    if recount:
        return 0
    alarm = False
    if head.alerts:
        levels, outcomes = room[:WATCHED], room[WATCHED:]
        drift.choose_watched(head, items, tests, rows, kind)
        span = drift.compare(head, items, rows, ends, kind, levels, outcomes)
        alarm = drift.test(head, tests, outcomes, span)
    ballots.note(head, items, rows, ends, kind, wrong, experts, weight)
    if kind == TOP_K:
        pairwise.sweep(head, items, memory, links, scratch)
    return alarm * ALARM


def work_space(length: int) -> Floats:
    """Room for learning a ballot, and its truth, of up to this length."""
    return np.empty(_DRIFT_ROOM + 2 * length + (3 * length + 3) * EXPERTS)


@inlined
def _share_out(
    work: Floats, tests: Tests, rows: Rows, true_rows: Rows, experts: int
) -> tuple[Rows, Floats, Tests, Floats, Floats]:
    length = len(rows)
    room = work[:_DRIFT_ROOM].view(np.int32)[: WATCHED + tests.shape[1]]
    start = _DRIFT_ROOM + length + max(length, len(true_rows))
    ends, scores = work[_DRIFT_ROOM:][:length].view(np.int64), work[_DRIFT_ROOM + length : start]
    stop = start + (2 * length + 3) * experts
    table = work[start:stop].reshape(2 * length + 3, experts)
    return ends, scores, room, table, work[stop : stop + length * experts]


@routine
def _begin(
    head: Record, items: Records, rows: Rows, weight: float, elapsed: float, recount: bool
) -> None:
    if not recount:
        head.events += 1
        tuner.note_weight(head, weight)
    if elapsed:
        head.spread_sum = tuner.flushed(head.spread_sum * 0.5**elapsed)
        head.spread_weight = tuner.flushed(head.spread_weight * 0.5**elapsed)
    for position in range(len(rows)):
        row = rows[position]
        if not items[row].listed:
            items[row].first_event = head.events
            head.live = max(head.live, row + 1)


@kernel
def score_fborda(heads: Records, items: Records, memory: Floats, scores: Floats) -> None:
    """Write every live item's score."""
    means = np.empty(memory.shape[2])
    for row in range(len(scores)):
        scores[row] = fborda.fill_means(heads[0], items, memory, row, means)


@kernel
def score_pairwise(heads: Records, items: Records, memory: Floats, scores: Floats) -> None:
    """As `score_fborda`."""
    odds = np.empty(memory.shape[2])
    for row in range(len(scores)):
        scores[row] = pairwise.fill_strengths(heads[0], memory, row, odds)


@kernel
def confide_fborda(
    heads: Records, items: Records, memory: Floats, links: Records, rows: Rows, scores: Floats
) -> None:
    """Replace the scores of an ordering with the confidence in each item against the next."""
    lower = confidence.fborda_uncertainty(heads[0], items, memory, rows[0])
    for position in range(len(rows) - 1):
        higher = lower
        lower = confidence.fborda_uncertainty(heads[0], items, memory, rows[position + 1])
        gap = scores[position] - scores[position + 1]
        variance = confidence.fborda_gap_variance(gap, higher, lower)
        scores[position] = confidence.normal_cdf(gap / math.sqrt(variance))


@kernel
def confide_pairwise(
    heads: Records, items: Records, memory: Floats, links: Records, rows: Rows, scores: Floats
) -> None:
    """As `confide_fborda`."""
    scratch = np.empty((2, memory.shape[2]))
    lower = confidence.pairwise_variance(heads[0], items, memory, links, rows[0], scratch)
    for position in range(len(rows) - 1):
        first, second = rows[position], rows[position + 1]
        higher = lower
        lower = confidence.pairwise_variance(heads[0], items, memory, links, second, scratch)
        gap = scores[position] - scores[position + 1]
        direct = confidence.head_to_head(heads[0], items, memory, links, first, second)
        linked = gap > 0 and links[first].league == links[second].league
        lead = max(gap / math.sqrt(higher + lower), direct) if linked else 0.0
        scores[position] = confidence.normal_cdf(lead)


@kernel
def describe(heads: Records, experts: int) -> tuple[float, float, float]:
    """The effective events, the blended ρ, and θ (-1 where recent ballots do not define it)."""
    head = heads[0]
    rho = 0.0
    for expert in range(experts):
        rho += head.trust[expert] * head.rho[expert]
    theta = -1.0
    if head.spread_weight > 0 and head.recent_complete > head.recent_ballots / 2:
        distance = head.spread_sum / head.spread_weight * drift.pair_count(head.spread_items)
        theta = theta_for_distance(head.spread_items, distance)
    return tuner.effective_events(head, experts) if head.events else 0.0, min(rho, 1.0), theta
