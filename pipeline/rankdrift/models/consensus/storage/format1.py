"""Opens a snapshot of format 1.

FBorda's sums and the tests of pairs carry over exactly. The pairwise model of that format kept
results rather than filters, and hands over each item's score and its information.
"""

from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from rankdrift.model_names import ModelName
from rankdrift.models.clock import Clock
from rankdrift.models.consensus import tuner
from rankdrift.models.consensus.drift.alert_log import AlertLog, PastOrder
from rankdrift.models.consensus.drift.pair_tests import BLOCK, WATCHED, blocks_for
from rankdrift.models.consensus.model import Strengths
from rankdrift.models.consensus.options import ConsensusOptions
from rankdrift.models.consensus.state import State
from rankdrift.models.consensus.stats import groups, kinds
from rankdrift.models.consensus.stats.catalogue import Catalogue
from rankdrift.models.consensus.stats.records import TALLY, integers, reals
from rankdrift.models.forgetting import Forgetting
from rankdrift.models.runs import NO_TIME, Ballot, Record, Records

_EXPERTS, _OPPONENTS = 10, 8
_HEAD = np.dtype(
    [
        *integers("events", "live"),
        *[("alerts", "?"), ("timed", "?"), ("watching", "<i2"), ("sweep", "<i4")],
        *reals("age", "overdue", "usual_weight"),
        *tuner.per_expert(_EXPERTS, "rho", "trust", "weight", "weight_squares"),
        *[("point_ballots", "<i8"), ("middle_points", "<f8")],
        *tuner.per_expert(_EXPERTS, "point_weight", "complete_weight"),
        ("regulars", "<i8"),
        *reals("recent_ballots", "recent_subsets", "recent_complete", "top_k_weight"),
        *[("spread_items", "<i8"), ("spread_sum", "<f8"), ("spread_weight", "<f8")],
        *[("error", TALLY), ("truth_error", TALLY), ("watched", "<i4", (WATCHED,))],
    ]
)
_ITEM = np.dtype(
    [
        *integers("listed", "first_event", "last_event"),
        *[("age", "<f8"), ("priority", "<f8"), ("top_k_listings", "<i4"), ("slot", "<i4")],
    ]
)
_LINKS = np.dtype(
    [
        *[("component", "<i8"), ("top_k_weight", "<f8")],
        *[(name, "<i8", (_OPPONENTS,)) for name in ("met", "opponent")],
    ]
)
# The fields of an item's memory under the pairwise model. After its games against each opponent
# come those against the cut that top-k lists implied.
_STRENGTH, _PRECISION, _GAMES, _PAIRWISE_FIELDS = 0, 3, slice(14, 23), 23


class _Stored(Struct, array_like=True, gc=False):
    format: int
    model: ModelName
    experts: int
    head: bytes
    items: bytes
    memory: bytes
    links: bytes
    tests: bytes
    ids: list[str]
    ts: int | None
    clock: Clock | None
    held: Ballot | None
    notes: list[tuple[int, list[int]]]
    next_note: int
    alert_count: int
    last_alert_events: int


def migrate(data: bytes) -> tuple[State, ConsensusOptions]:
    saved = msgspec.msgpack.decode(data, type=_Stored)
    live, experts = len(saved.ids), saved.experts
    head = np.frombuffer(saved.head, _HEAD).reshape(1)
    items = np.frombuffer(saved.items, _ITEM).reshape(live)
    if experts not in (1, _EXPERTS):
        raise ValueError("its parts do not fit together")
    forgetting = Forgetting()
    if experts == 1:  # the half-life's length is a setting, and no part of the state
        timed, rho = head["timed"][0], float(head["rho"][0, 0])
        forgetting = Forgetting(half_life_ms=1.0) if timed else Forgetting(rho)

    state = State.blank(saved.model, forgetting, bool(head["alerts"][0]), live)
    state.catalogue = Catalogue(saved.ids)
    state.ts, state.clock, state.held = saved.ts, saved.clock, [*filter(None, [saved.held])]
    notes = [PastOrder.of(events, rows) for events, rows in saved.notes]
    state.alerts = AlertLog(saved.alert_count, saved.last_alert_events, notes, next_save=0)
    _migrate_stats(state, head, items)
    if state.pair_tests.on:
        _migrate_pair_tests(state, head, items, saved.tests)

    memory = np.frombuffer(saved.memory, "<f8")
    if saved.model == "fborda":
        _migrate_fborda(state, head, items, memory.reshape(live, 3, experts))
    else:
        old_tuner = np.zeros(1, tuner.layout(experts))
        _copy(head, old_tuner)
        links = np.frombuffer(saved.links, _LINKS).reshape(live)
        memory = memory.reshape(live, _PAIRWISE_FIELDS, experts)
        exported = Strengths(*_ratings(head[0], items, links, memory), old_tuner)
        groups.regroup(state.stats, links["component"])
        state.model = type(state.model).from_strengths(state.stats, exported, forgetting)
    return state, implied_options(Forgetting(forgetting.rho), state.pair_tests.on, live)


def implied_options(forgetting: Forgetting, alerts: bool, items: int) -> ConsensusOptions:
    """For a snapshot that holds no options: those under which nothing of it is lost."""
    most = max(ConsensusOptions().max_items, items)
    return ConsensusOptions(forgetting.spelled(), "auto", alerts, most)


def _copy(old: Records, new: Records) -> None:
    """The fields of equal names, for as many experts as the new have."""
    for name in {*(old.dtype.names or ())} & {*(new.dtype.names or ())}:
        lanes = new.dtype[name].shape
        new[name] = old[name][:, : lanes[0]] if lanes else old[name]


def _migrate_stats(state: State, head: Records, old: Records) -> None:
    """Rounds and habits come from the listings. No item is inactive until the next ballot."""
    counts, items, *_ = state.stats
    _copy(head, counts)
    _copy(old, items)
    listings, spans = int(old["listed"].sum()), old["last_event"] - old["first_event"]
    gaps = max(listings - len(old), 1)
    counts["gaps"], counts["gap_ballots"] = 0, max(int(spans.sum()) / gaps, 1)
    counts["longest"] = min(round(listings / max(state.events, 1)), len(old))
    counts["recent_top_k"] = (
        counts["recent_ballots"] - counts["recent_subsets"] - counts["recent_complete"]
    )
    counts[["first_ts", "earlier_ts", "last_ts", "now"]] = NO_TIME if state.ts is None else state.ts
    rounds = [
        (old[end] - state.events) // counts["gap_ballots"] - 1
        for end in ("first_event", "last_event")
    ]
    items["last_ts"], (items["first_round"], items["last_round"]) = NO_TIME, rounds
    items["mass"] = np.minimum(old["listed"] / (rounds[1] - rounds[0] + 1), 1) * 16
    counts["mass"] = (items["mass"] * (15 / 16) ** -rounds[1]).sum()
    items["credit"] = (old["listed"] - (spans - old["listed"] + 1) / 8).clip(1, kinds.MOST_CREDIT)
    items["regular"] = items["credit"] >= kinds.regular_credit(counts.view(np.recarray)[0])
    counts["regulars"] = items["regular"].sum()


def _migrate_pair_tests(state: State, head: Records, items: Records, data: bytes) -> None:
    new, watching = state.pair_tests, head["watching"][0]
    tests = np.frombuffer(data, "<i4").reshape(20, blocks_for(len(items)), BLOCK).swapaxes(0, 1)
    new.watched[:watching] = head["watched"][0, :watching]
    _copy(items, new.items)
    new.tests["ratio"], new.tests["run"] = tests[:, :6].view("<f4"), tests[:, 6:12]
    new.tests["onset"], new.pairs["seen"], new.pairs["wins"] = (
        tests[:, 12:18],
        tests[:, 18],
        tests[:, 19],
    )


def _migrate_fborda(state: State, head: Records, items: Records, memory: Records) -> None:
    totals, sums = state.model
    _copy(head, totals)
    _copy(head, totals["tuner"])
    sums["age"] = items["age"]
    sums["points"], sums["squares"], sums["attended"] = memory.swapaxes(0, 1)
    # Exact if the item always had one place on top-k lists, and otherwise a little low.
    listed = sums["points"] ** 2 / sums["squares"].clip(min=1e-300)
    sums["listed"] = (listed - sums["attended"]).clip(min=0)
    longest = state.stats.counts["longest"]
    totals["longest"], totals["places"] = longest, min(len(items), longest[0] + 1)


def _ratings(head: Record, items: Records, links: Records, memory: Records) -> tuple[Any, Any]:
    """Each item's blended strength, and the information behind it."""
    strengths, trust = memory[:, _STRENGTH], head["trust"][: memory.shape[2]]
    opponents = strengths[links["opponent"].clip(0, max(len(items) - 1, 0))]
    against = np.concatenate([opponents, np.zeros_like(strengths)[:, None]], axis=1)
    chances = 1 / (1 + np.exp(against - strengths[:, None]))
    information = memory[:, _PRECISION] + (memory[:, _GAMES] * chances * (1 - chances)).sum(axis=1)
    left = 0.5 ** (head["age"] - items["age"])
    blended = (information * trust).sum(axis=1) * left / (head["usual_weight"] or 1)
    return (strengths * trust).sum(axis=1), blended
