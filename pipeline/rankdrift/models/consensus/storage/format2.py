"""Opens a snapshot of format 2, which held its arrays without their names. These are the names."""

from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from rankdrift.model_names import ModelName
from rankdrift.models.clock import Clock
from rankdrift.models.consensus import tuner as tuning
from rankdrift.models.consensus.drift.alert_log import AlertLog
from rankdrift.models.consensus.model import Strengths
from rankdrift.models.consensus.options import ConsensusOptions
from rankdrift.models.consensus.pairwise import Pairwise
from rankdrift.models.consensus.pairwise.filters import faded
from rankdrift.models.consensus.pairwise.scales import FIRST_DIFFERENCES
from rankdrift.models.consensus.state import State
from rankdrift.models.consensus.stats import groups
from rankdrift.models.consensus.storage.fields import ConsensusSnapshot
from rankdrift.models.consensus.storage.format1 import implied_options
from rankdrift.models.forgetting import Forgetting
from rankdrift.models.runs import Ballot, Records
from rankdrift.models.storage import PackedArray

# In a model's layouts, N stands for its number of experts.
_TUNER = "{0}.rho:Nf8 {0}.trust:Nf8 {0}.weight:Nf8 {0}.weight_squares:Nf8 {0}.timed:i8 "
_MODELS = {
    "fborda": (
        _TUNER.format("tuner") + "point_weight:Nf8 complete_weight:Nf8 floor:Nf8 floor_squares:Nf8 "
        "longest:i8 places:i8 point_ballots:i8 middle_points:f8 age:f8 overdue:f8",
        "model.sums",
        "points:Nf8 squares:Nf8 attended:Nf8 listed:Nf8 age:f8",
    ),
    "pairwise": (
        _TUNER.format("bank.tuner") + "bank.level_prior:Nf8 bank.form_prior:Nf8 bank.speed:Nf8 "
        "bank.follow:2f8 bank.pool:Nf8 bank.pool_variance:Nf8 bank.newcomer_offset:Nf8 "
        "bank.weight:f8 bank.weight_squares:f8 bank.age:f8 bank.kept:f8 conditions.ties:f8 "
        "conditions.tie_exposure:f8 conditions.side:f8 conditions.side_variance:f8 "
        "conditions.slope:f8 conditions.slope_variance:f8 sweep:i8",
        "model.ratings",
        "level:Nf8 form:Nf8 level_variance:Nf8 covariance:Nf8 form_variance:Nf8 movement:2f8 "
        "followed:2f8 age:f8 ties:f8 tie_information:f8 component:i8",
    ),
}
_COUNTS = (
    "events:i8 live:i8 usual_weight:f8 error.total:f8 error.scored:f8 error.recent:f8 "
    "truth_error.total:f8 truth_error.scored:f8 truth_error.recent:f8 spread_items:i8 "
    "spread_sum:f8 spread_weight:f8 spread_rho:f8 regulars:i8 longest:i8 recent_ballots:f8 "
    "recent_subsets:f8 recent_complete:f8 recent_top_k:f8 first_ts:i8 earlier_ts:i8 last_ts:i8 "
    "now:i8 gaps:i8 clock:f8 gap_ballots:f8 gap_ms:f8 round:i8 mass:f8 met_mass:f8 met_items:f8 "
    "round_listings:f8 round_start:f8 voter_entries:i8 usual_count:f8 signed_weight:f8 "
    "discounted:f8"
)
_ITEMS = (
    "listed:i8 first_event:i8 last_event:i8 credit:f8 regular:i8 last_ts:i8 clock:f8 burst:f8 "
    "first_round:i8 last_round:i8 mass:f8"
)
_WHOLE_TESTS = (
    "dissolved:f8 reversed:f8 dissolved_onset:i8 reversed_onset:i8 top_k_lists:i8 tie_share:f8 "
    "stretch:f8 information:f8 threshold:f8 kind:i8"
)
_ITEM_TESTS = (
    "evidence:6f8 onset:6i8 before:6f8 strength:f8 variance:f8 subsets:f8 wins:f8 ballots:f8 "
    "top_k_lists:i8 squares:f8 expected_squares:f8"
)


class _Format2(Struct, array_like=True, gc=False):
    format: int
    model: ModelName
    forgetting: Forgetting
    ids: list[str]
    voter_sets: int
    items_tested: bool
    arrays: list[memoryview]
    alerts_on: bool
    alerts: AlertLog
    ts: int | None
    clock: Clock | None
    held: list[Ballot]
    options: list[Any] | None = None


def migrate(data: bytes) -> tuple[ConsensusSnapshot, list[Records]]:
    """Also returns the arrays of its pairwise model, if it has one, for `take_up_experts`."""
    old = msgspec.msgpack.decode(data, type=_Format2)
    totals, by_item_name, by_item = _MODELS[old.model]
    experts = "24" if old.model == "pairwise" else "10" if old.forgetting.auto else "1"
    layouts = {
        "stats.counts": _COUNTS,
        "stats.voters": "key:u4 count:f4 at:u4",
        "stats.marks": ":i8",
        "model.totals": totals.replace("N", experts),
        "pair_tests.watched": ":i4",
        "item_tests.whole": _WHOLE_TESTS,
        "stats.items": _ITEMS,
        "pair_tests.items": "priority:f8 last_event:i8 top_k_listings:i4 slot:i4",
        "item_tests.items": _ITEM_TESTS,
        by_item_name: by_item.replace("N", experts),
        "pair_tests.pairs": "seen:8i4 wins:8i4",
        "pair_tests.tests": "ratio:8f4 run:8i4 onset:8i4",
    }
    named = zip(layouts.items(), old.arrays, strict=True)
    options = implied_options(old.forgetting, old.alerts_on, len(old.ids))
    if old.options:
        names = "forgetting", "model", "alerts", "max_items", "inactive_after"
        options = msgspec.convert(dict(zip(names, old.options, strict=True)), ConsensusOptions)
    arrays = {name: PackedArray(layout, array) for (name, layout), array in named if array}
    replaced = ["model.totals", by_item_name] * (old.model == "pairwise" and bool(old.ids))
    experts_arrays = [arrays.pop(name).records() for name in replaced if name in arrays]
    saved = ConsensusSnapshot(
        format=old.format,
        options=options,
        model=old.model,
        ids=old.ids,
        arrays=arrays,
        alerts=old.alerts,
        ts=old.ts,
        clock=old.clock,
        held=old.held,
    )
    return saved, experts_arrays


def take_up_experts(state: State, arrays: list[Records], forgetting: Forgetting) -> None:
    """Start the pairwise model from the scores and variances that format 2's 24 experts gave.

    To each expert a strength was a level that wandered, plus a form that faded.
    """
    (old,), ratings = arrays
    if len(ratings) != len(state.catalogue.ids):
        raise ValueError("its parts do not fit together")
    trust, gaps = old["bank.tuner.trust"], old["bank.age"] - ratings["age"][:, None]
    left, form_prior = 1 / (1 + gaps * old["bank.speed"]), old["bank.form_prior"]
    rated = ratings["level_variance"][:, :1] > 0
    means = ratings["level"] + ratings["form"] * left
    means = np.where(rated, means, old["bank.pool"] + old["bank.newcomer_offset"])
    levels = ratings["level_variance"] + gaps / 16 * old["bank.speed"] * form_prior
    if old["bank.tuner.timed"]:
        levels = faded(levels.clip(min=1e-18), 0.5**gaps, old["bank.level_prior"])
    variances = levels.clip(max=12) + 2 * ratings["covariance"] * left + form_prior
    variances += (ratings["form_variance"] - form_prior) * left * left
    variances = np.where(rated, variances, old["bank.pool_variance"]).clip(min=1e-18)
    strengths = (trust * means).sum(axis=1)
    variance = np.exp((trust * np.log(variances)).sum(axis=1))

    tuner = np.zeros(1, tuning.layout(len(trust)))
    for name in "rho", "trust", "weight", "weight_squares":
        tuner[name] = old[f"bank.tuner.{name}"]
    exported = Strengths(strengths, 1 / variance, tuner)
    model = Pairwise.from_strengths(state.stats, exported, forgetting)
    model.items["variances"] = variance[:, None]
    for name in "weight", "weight_squares":
        model.totals[name] = old[f"bank.{name}"]
    for name in "ties", "tie_exposure", "slope":
        model.totals[name] = old[f"conditions.{name}"]
    if old["conditions.side"]:
        model.covariates["means"] = old["conditions.side"]
        model.covariates["variances"] = old["conditions.side_variance"]
        model.scales[["unit", "largest", "differences"]] = 1, 1, FIRST_DIFFERENCES
    state.model = model
    groups.regroup(state.stats, ratings["component"])
