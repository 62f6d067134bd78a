"""The compiled calls: one per ballot, and one per question.

A call from Python costs as much as a short ballot's arithmetic, so each does a whole job, and lists
arrive as bytes, which Python builds faster than arrays. Each model has its own calls, so a stream
of complete ballots never waits for the pairwise model to compile.
"""

import math

import numpy as np

from rankdrift.models._compile import kernel
from rankdrift.models.consensus import ballots, drift, fborda, pairwise, tuner
from rankdrift.models.consensus.ballots import COMPLETE, SUBSET, TOP_K
from rankdrift.models.consensus.layout import (
    NO_ROW,
    WATCHED,
    Bytes,
    Floats,
    Record,
    Records,
    Rows,
    Tests,
    routine,
)
from rankdrift.models.mallows import theta_for_distance

# What learning a ballot can signal, as bits
ALARM, SUBSETS_ARE_COMMON = 1, 2


@kernel
def learn_fborda(
    heads: Records,
    items: Records,
    memory: Floats,
    links: Records,
    tests: Tests,
    ordering: Bytes,
    ties: Bytes,
    truth: Bytes,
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
    rows, true_rows = np.frombuffer(ordering, np.int64), np.frombuffer(truth, np.int64)
    length = max(len(rows), len(true_rows))
    integers, scores = np.empty(length, np.int64), np.empty(length)
    room = np.empty(WATCHED + tests.shape[1], np.int32)
    table = np.empty((len(rows) + 2, experts))
    ends, fades, losses, means = integers[: len(rows)], table[0], table[1], table[2:]
    _begin(head, items, rows, weight, elapsed, recount)
    weight *= discount

    for position in range(len(true_rows)):
        row = true_rows[position]
        scores[position] = math.nan
        if row != NO_ROW and items[row].listed:
            scores[position] = fborda.fill_means(head, items, memory, row, fades, losses)
    _score_truth(head, scores, integers[: len(true_rows)])
    for position in range(len(rows)):
        row = rows[position]
        score = fborda.fill_means(head, items, memory, row, fades, means[position])
        scores[position] = score if items[row].listed else math.nan
    ballots.fill_ends(np.frombuffer(ties, np.int64), ends)
    kind = ballots.kind_of(head, items, rows, below)

    if experts > 1:
        if below and len(rows) == 1:
            fborda.fill_winner_losses(means, losses)
        else:
            fborda.fill_losses(means, ends, losses)
        tuner.reweigh(head, losses, weight)
    tuner.remember(head, experts, weight, elapsed, 1.0)
    head.overdue += elapsed
    if kind == SUBSET:
        fborda.nudge(head, items, memory, rows, ends, means, weight, fades)
    else:
        fborda.advance(head, len(rows), kind == COMPLETE, weight, fades)
        fborda.add_points(head, items, memory, rows, ends, kind == COMPLETE, weight, fades)
        if kind == COMPLETE and fborda.has_newcomer(items, rows):
            fborda.discount_newcomers(head, memory, rows, ends, weight)
    if recount:
        return 0
    alarm = _observe(head, items, tests, rows, ends, scores, experts, kind, weight, room)
    return alarm * ALARM + ballots.subsets_are_common(head) * SUBSETS_ARE_COMMON


@kernel
def learn_pairwise(
    heads: Records,
    items: Records,
    memory: Floats,
    links: Records,
    tests: Tests,
    ordering: Bytes,
    ties: Bytes,
    truth: Bytes,
    below: bool,
    weight: float,
    discount: float,
    elapsed: float,
    recount: bool,
) -> int:
    """As `learn_fborda`."""
    head, experts = heads[0], memory.shape[2]
    rows, true_rows = np.frombuffer(ordering, np.int64), np.frombuffer(truth, np.int64)
    length = max(len(rows), len(true_rows))
    integers, scores = np.empty(length, np.int64), np.empty(length)
    room = np.empty(WATCHED + tests.shape[1], np.int32)
    table = np.empty((2 * len(rows) + 3, experts))
    ends, odds, scratch = integers[: len(rows)], table[: len(rows)], table[len(rows) :]
    _begin(head, items, rows, weight, elapsed, recount)
    weight *= discount

    for position in range(len(true_rows)):
        row = true_rows[position]
        scores[position] = math.nan
        if row != NO_ROW and items[row].listed:
            scores[position] = pairwise.fill_strengths(head, memory, row, scratch[0])
    _score_truth(head, scores, integers[: len(true_rows)])
    for position in range(len(rows)):
        row = rows[position]
        if not items[row].listed:
            pairwise.admit(head, memory, links, row)
        score = pairwise.fill_strengths(head, memory, row, odds[position])
        scores[position] = score if items[row].listed else math.nan
    ballots.fill_ends(np.frombuffer(ties, np.int64), ends)
    kind = ballots.kind_of(head, items, rows, below)

    if experts > 1:
        pairwise.fill_losses(odds, ends, scratch[0])
        tuner.reweigh(head, scratch[0], weight)
    tuner.remember(head, experts, weight, elapsed, 1.0 if below else len(rows) / head.live)
    head.age += elapsed
    pairwise.learn(head, items, memory, links, rows, ends, odds, below, weight, scratch)
    if recount:
        return 0
    alarm = _observe(head, items, tests, rows, ends, scores, experts, kind, weight, room)
    if kind == TOP_K:
        pairwise.sweep(head, items, memory, links, scratch)
    return alarm * ALARM


@routine
def _begin(
    head: Record, items: Records, rows: Rows, weight: float, elapsed: float, recount: bool
) -> None:
    if not recount:
        head.events += 1
        tuner.note_weight(head, weight)
    if elapsed:
        ballots.fade_spread(head, 0.5**elapsed)
    for position in range(len(rows)):
        row = rows[position]
        if not items[row].listed:
            items[row].first_event = head.events
            head.live = max(head.live, row + 1)


@routine
def _score_truth(head: Record, scores: Floats, ends: Rows) -> None:
    if len(ends):
        ballots.fill_ends(ends[:0], ends)
        ballots.tally(head.truth_error, ballots.distance(scores, ends))


@routine
def _observe(
    head: Record,
    items: Records,
    tests: Tests,
    rows: Rows,
    ends: Rows,
    scores: Floats,
    experts: int,
    kind: int,
    weight: float,
    room: Tests,
) -> bool:
    """All that is the same under both models. True on an alarm."""
    length = len(rows)
    untied = ballots.untied_pairs(ends)
    if untied:
        error = ballots.distance(scores, ends) / untied
        ballots.tally(head.error, error)
        complete = kind == COMPLETE or length == head.live
        if complete and head.events > 1 and untied == drift.pair_count(length):
            ballots.note_spread(head, experts, length, error, weight)
    ballots.note_kind(head, kind, length)
    alarm = False
    if head.alerts:
        drift.choose_watched(head, items, tests, rows, kind)
        alarm = drift.observe(head, items, tests, rows, ends, kind, room)
    ballots.note_listed(head, items, rows)
    return alarm


@kernel
def score_fborda(heads: Records, items: Records, memory: Floats, scores: Floats) -> None:
    """Write every live item's score."""
    table = np.empty((2, memory.shape[2]))
    fades, means = table[0], table[1]
    for row in range(len(scores)):
        scores[row] = fborda.fill_means(heads[0], items, memory, row, fades, means)


@kernel
def score_pairwise(heads: Records, items: Records, memory: Floats, scores: Floats) -> None:
    """As `score_fborda`."""
    odds = np.empty(memory.shape[2])
    for row in range(len(scores)):
        scores[row] = pairwise.fill_strengths(heads[0], memory, row, odds)


@kernel
def confide_fborda(
    heads: Records, items: Records, memory: Floats, links: Records, ordering: Bytes, scores: Floats
) -> None:
    """Replace the scores of an ordering with the confidence in each item against the next."""
    rows, fades = np.frombuffer(ordering, np.int64), np.empty(memory.shape[2])
    lower = fborda.uncertainty(heads[0], items, memory, rows[0], fades)
    for position in range(len(rows) - 1):
        higher, lower = (
            lower,
            fborda.uncertainty(heads[0], items, memory, rows[position + 1], fades),
        )
        gap = scores[position] - scores[position + 1]
        scores[position] = _confidence(gap, fborda.gap_variance(gap, higher, lower))


@kernel
def confide_pairwise(
    heads: Records, items: Records, memory: Floats, links: Records, ordering: Bytes, scores: Floats
) -> None:
    """As `confide_fborda`."""
    rows, scratch = np.frombuffer(ordering, np.int64), np.empty((3, memory.shape[2]))
    lower = pairwise.variance(heads[0], items, memory, links, rows[0], scratch)
    for position in range(len(rows) - 1):
        first, second = rows[position], rows[position + 1]
        higher, lower = lower, pairwise.variance(heads[0], items, memory, links, second, scratch)
        linked = links[first].league == links[second].league
        gap = scores[position] - scores[position + 1] if linked else 0.0
        scores[position] = _confidence(gap, higher + lower)


@routine
def _confidence(gap: float, variance: float) -> float:
    return 0.5 + 0.5 * math.erf(gap / math.sqrt(2 * variance))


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
