"""From ballots to a `MixtureFit`."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from rankdrift.messages.event_list import EventList
from rankdrift.messages.inputs import Unranked
from rankdrift.models.mixture.ballots import Ballots
from rankdrift.models.mixture.em import expect
from rankdrift.models.mixture.errors import MixtureError, TooFewBallotsError
from rankdrift.models.mixture.given import Rankings, Voters, check_order, packed
from rankdrift.models.mixture.identity import assign_ids, warm_start
from rankdrift.models.mixture.information import find_mode
from rankdrift.models.mixture.interval_em import Dominance, interval_region
from rankdrift.models.mixture.priors import Prior
from rankdrift.models.mixture.result import Camp, Method, MixtureFit, check_supported, describe_camp
from rankdrift.models.mixture.robust import robust_region
from rankdrift.models.mixture.search import Gain, Search
from rankdrift.models.mixture.table import MAX_ITEMS, BallotTable, tabulate

MAX_COMPONENTS = 16


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    """See `fit_mixture`."""

    components: int | Literal["auto"]
    max_components: int
    method: Method
    prior: Prior = field(default_factory=Prior)
    confidence: float
    simultaneous: bool
    dominance: Dominance
    max_items: int
    held_out: bool
    seed: int = 0

    def __post_init__(self) -> None:
        counts, fixed = range(1, MAX_COMPONENTS + 1), self.prior.components
        if self.components != "auto" and self.components not in counts:
            raise MixtureError(f"components must be auto, or from 1 to {MAX_COMPONENTS}")
        if self.max_components not in counts:
            raise MixtureError(f"max_components must be from 1 to {MAX_COMPONENTS}")
        if fixed and self.components not in ("auto", fixed):
            raise MixtureError(f"the prior has boxes for {fixed} camps, not {self.components}")
        if self.method not in ("robust", "interval-em"):
            raise MixtureError(f"method must be robust or interval-em, not {self.method!r}")
        if self.dominance not in ("interval", "endpoints"):
            raise MixtureError(f"dominance must be interval or endpoints, not {self.dominance!r}")
        if not 0.5 <= self.confidence <= 0.999999:
            raise MixtureError("confidence must be from 0.5 to 0.999999")
        if self.max_items not in range(2, MAX_ITEMS + 1):
            raise MixtureError(f"max_items must be from 2 to {MAX_ITEMS}")
        self.prior.weight_boxes(self.given_components or self.max_components)

    @property
    def given_components(self) -> int | None:
        return self.prior.components if self.components == "auto" else int(self.components)


def fit_mixture(
    rankings: Rankings,
    components: int | Literal["auto"] = "auto",
    *,
    method: Method = "robust",
    unranked: Unranked | Sequence[Unranked] | None = None,
    weights: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    voters: Voters | None = None,
    prior: Prior | None = None,
    confidence: float = 0.95,
    simultaneous: bool = True,
    dominance: Dominance = "interval",
    previous: MixtureFit | None = None,
    max_components: int = 8,
    max_items: int = 50,
    held_out: bool = False,
    seed: int = 0,
) -> MixtureFit:
    """Find the camps among rankings, and the preferences that each camp surely holds.

    After Basu, Destercke and Quost, "An Imprecise Label Ranking Method for Heterogeneous Data"
    (SMPS 2022), whose gain iteration is `method="interval-em"`.

    A ranking lists item ids, best first; an inner list is a tie. `unranked="below"` reads them as
    top-k lists, and may be given for each ranking. `weights` are importance, and `counts` how many
    people cast each. With `voters`, one voter's rankings share a camp, and count as one witness.
    `confidence` and `simultaneous` (over all pairs and camps) apply to `robust`, and `dominance`
    to `interval-em`. A `previous` fit lends its camps as a start, and their ids. `held_out` also
    measures the log-likelihood of unseen ballots. Records with `teams` are left out, with a note.
    Raises `MixtureError`, a ValueError.

    >>> fit = fit_mixture([list("abcd")] * 300 + [list("dcba")] * 200)
    >>> [(round(camp.weight.estimate, 1), camp.ranking) for camp in fit.components]
    [(0.6, ['a', 'b', 'c', 'd']), (0.4, ['d', 'c', 'b', 'a'])]
    >>> fit.components[0].preferred
    [('a', 'b'), ('b', 'c'), ('c', 'd')]
    >>> fit.membership(["d", "c", "b", "a"])[2].lower > 0.99
    True
    """
    options = FitOptions(
        components=components,
        max_components=max_components,
        method=method,
        prior=prior or Prior(),
        confidence=confidence,
        simultaneous=simultaneous,
        dominance=dominance,
        max_items=max_items,
        held_out=held_out,
        seed=seed,
    )
    if previous is not None and not isinstance(previous, MixtureFit):
        raise MixtureError(f"previous must be an earlier fit, not {type(previous).__name__}")
    check_order(rankings, unranked, voters, weights, counts)
    ballots, meaning_given = packed(rankings, unranked, voters, weights, counts, drop_repeats=True)
    lengths = ballots.lengths[~ballots.teams]
    if not meaning_given and lengths.max(initial=0) > 2 and lengths.min() < len(ballots.names):
        warnings.warn(
            "the rankings are incomplete, and are read as saying nothing of the items they leave "
            'out. Pass unranked="below" if they are top-k lists, or unranked="unknown" to confirm',
            stacklevel=2,
        )
    fit = fit_ballots(ballots, options, previous.components if previous else ())
    return replace(fit, _read=rankings.read) if isinstance(rankings, EventList) else fit


def fit_ballots(
    ballots: Ballots, options: FitOptions, previous: Sequence[Camp] = (), first_new_id: int = 1
) -> MixtureFit:
    items, notes = _most_ranked(ballots, options.max_items)
    table = tabulate(ballots, items, by_voter=options.method == "robust")
    voters = None if table.firsts is None else table.units
    if options.method != "robust" and ballots.voters.any():
        notes.append(f"{options.method} takes no notice of voters.")
    if teams := ballots.cast(ballots.teams):
        notes.append(f"Left out {teams:,} ballots with teams, as camps compare single items.")
        if not table.ballots:
            raise TooFewBallotsError(
                f"camps compare single items, and {teams:,} ballots have teams"
            )
    _check_enough(table, options)
    check_supported(table, options.method)
    if unused := ballots.cast() - teams - table.ballots:
        notes.append(f"Left out {unused:,} ballots that put none of these items above another.")

    search = Search(items, options.prior, np.random.default_rng(options.seed))
    hint = warm_start(previous, items)
    camps, gains = options.given_components, list[Gain]()
    if voters is None and table.lengths.max() == 2 < len(items):
        notes.append("Pairs cannot tell camps apart unless each has a `voter` who casts several.")
        camps = camps or 1
    if not camps:
        camps, gains = search.choose_camps(table, options.max_components, hint)
        notes += _describe_count(camps, gains, options.max_components)
    prior = options.prior.pseudo_counts(camps, items)
    mode = find_mode(table, prior, search.start(table, camps, hint))
    point = mode.point

    if options.method == "robust":
        region = robust_region(mode, prior, options.confidence, options.simultaneous, voters)
    else:
        region = interval_region(table, mode, prior, options.dominance)
    # Between items that no ballots connect, any order would come from the prior alone.
    evidence = table.evidence()
    region = replace(region, preferred=region.preferred & evidence)
    if region.note:
        notes.append(region.note)
    if unlinked := int(np.triu(~(evidence | evidence.T), 1).sum()):
        notes.append(
            f"No chain of ballots compares {unlinked:,} of the pairs, so their order is left open."
        )

    # New ids go by weight, unless the prior numbers the camps itself.
    by_weight = np.argsort(-point.weights, kind="stable")
    order = np.arange(camps) if options.prior.components else by_weight
    ordered_ids = assign_ids(previous, items, point.take(order), first_new_id)
    ids = [ordered_ids[place] for place in np.argsort(order)]
    mean = np.average(expect(table, point).log_likelihoods, weights=table.weights)
    return MixtureFit(
        components=[describe_camp(camp, ids[camp], items, point, region) for camp in by_weight],
        items=items,
        rankings=table.ballots,
        method=options.method,
        converged=region.converged,
        vacuous=not region.preferred.any(),
        log_likelihood=float(mean) * table.units,
        held_out_log_likelihood=search.held_out(table, point) if options.held_out else None,
        notes=notes,
        voters=voters,
        evidence=gains,
        _names=frozenset(ballots.names),
        _ids=ids,
        _point=point,
        _region=region,
    )


def _describe_count(camps: int, gains: list[Gain], most: int) -> list[str]:
    notes = []
    if camps == most > 1:
        notes.append(f"Stopped at max_components = {camps}; more camps may fit better.")
    close = {gain.camps for gain in gains if abs(gain.margin) < gain.error}
    fewest, largest = camps - (camps in close), camps + (camps + 1 in close)
    if fewest < largest:
        notes.append(f"The number of camps is uncertain: {fewest} to {largest} fit about as well.")
    return notes


def _most_ranked(ballots: Ballots, limit: int) -> tuple[list[str], list[str]]:
    mentions = zip(ballots.mentions().tolist(), ballots.names, strict=True)
    ranked = [name for _, name in sorted((-count, name) for count, name in mentions if count)]
    notes = [f"Fitted the {limit} most ranked of {len(ranked):,} items."]
    return sorted(ranked[:limit]), notes if len(ranked) > limit else []


def _check_enough(table: BallotTable, options: FitOptions) -> None:
    if not table.ballots:
        raise TooFewBallotsError(
            "no ballot puts one item above another, so there is nothing to fit"
        )
    if table.units < (options.given_components or 1):
        raise TooFewBallotsError(
            f"{options.given_components} camps need at least as many ballots that state a "
            f"preference, from different voters, not {table.units}"
        )
