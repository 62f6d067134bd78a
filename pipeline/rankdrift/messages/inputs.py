"""Input messages, and the one statement of their rules.

The worker, ingest, the API, the file readers and the library all take their verdicts from here.
To add a field, declare it in its message and put its rule in that message's `check`.
"""

import math
import sys
from collections import Counter
from collections.abc import Collection
from itertools import chain, islice
from numbers import Integral, Real
from typing import Annotated, Any, Literal, NamedTuple, NoReturn, get_args

from msgspec import Meta, Struct

from rankdrift.messages.rejections import BadRecordError, Reason
from rankdrift.messages.times import LATEST_MS, parse_time

MIN_WEIGHT = 1e-6
MAX_WEIGHT = 1e6
MAX_FEATURE = 1e30
MAX_COVARIATES = 16
_MAX_COVARIATE = 1e100  # Larger values count as this, so that no difference or square overflows.
_MAX_BYTES_PER_CHARACTER = 4

ItemId = str | int
WireRanking = Annotated[
    list[ItemId | list[ItemId]],
    Meta(description="Item ids, best first. An inner list is a tie. An integer is its text."),
]
WireTime = Annotated[str | int | float, Meta(description="RFC 3339, or epoch milliseconds.")]
WireRecorded = Annotated[
    int,
    Meta(
        ge=0,
        le=LATEST_MS,
        description="Epoch milliseconds, which stand in for the Kafka record's timestamp.",
    ),
]
WireTeams = Annotated[
    dict[str, list[ItemId]],
    Meta(description="The members of sides that `ranking` names. The members are the items."),
]
WireCovariates = Annotated[
    dict[str, dict[str, float | bool | None] | None],
    Meta(description="By name, each side's value of something that sways the vote."),
]
WireFeatures = list[float] | dict[str, float | bool | str | None]
Unranked = Literal["unknown", "below"]


class InputLimits(Struct, frozen=True, kw_only=True):
    """The sizes that a message may have. The library sets no limits, but the settings do."""

    max_ballot_items: int = sys.maxsize
    max_labels: int = sys.maxsize
    max_features: int = sys.maxsize
    max_id_bytes: int = sys.maxsize


NO_LIMITS = InputLimits()


class FlatRanking(NamedTuple):
    """Distinct items, best first, and the sizes of the groups of equals (None if none are tied)."""

    ordering: list[str]
    ties: list[int] | None


class Lineup(NamedTuple):
    """Who a valid ballot ranks: its items, best first, with each team's members side by side.

    Members are in the order of their ids, and tied sides in that of their first members, so that
    their order on the ballot cannot matter.
    """

    ordering: list[str]
    ties: list[int] | None
    """The sizes of the groups of items that share a place, as teammates do, if any do."""
    home: str | None
    """The first item of the side at home."""
    teams: list[int] | None = None
    """The size of each side, if any has several items."""
    covariates: list[tuple[str, int, float]] | None = None
    """Sorted: a covariate's name, the position of a side's first item, and that side's value."""


class Example(Struct, gc=False):
    """A valid example. A query has no `ordering`; a late label has no `features`.

    It is `dated` if its message has a `ts`.
    """

    features: WireFeatures | None
    ordering: list[str] | None
    ties: list[int] | None
    ts: int | None
    id: str | None
    truth: list[str] | None
    candidates: list[str] | None = None
    dated: bool = False


class BallotMessage(Struct, omit_defaults=True, gc=False):
    """One ranking of items, on the rankings topic."""

    ranking: WireRanking
    unranked: Unranked | None = None
    ts: WireTime | None = None
    weight: float | None = None
    id: ItemId | None = None
    truth: WireRanking | None = None
    # These two take any value, as one that `usable_id` refuses is ignored.
    voter: Any = None
    home: Any = None
    replaces: ItemId | None = None
    upsert: bool | None = None
    recorded: WireRecorded | None = None
    teams: WireTeams | None = None
    covariates: WireCovariates | None = None

    def check(self, limits: InputLimits = NO_LIMITS) -> Lineup:
        """Return who is ranked, or raise `BadRecordError` for the first rule that is broken."""
        ranking = flatten_ranking(self.ranking, limits)
        check_unranked(self.unranked)
        check_weight(self.weight)
        _event_time(self.ts)
        _event_id(self.id, limits)
        _event_id(self.replaces, limits, "replaces")
        if self.upsert and self.id is None and self.replaces is None:
            raise BadRecordError(Reason.BAD_FIELD, "`upsert` needs `id` or `replaces`.", "upsert")
        if self.truth is not None:
            flatten_ranking(self.truth, limits, "truth")
        return self.lineup(ranking, limits)

    def lineup(self, sides: FlatRanking, limits: InputLimits) -> Lineup:
        """The part of `check` that applies `teams`, `covariates` and `home` to a valid ranking."""
        home = None if self.home is None else usable_id(self.home, limits)
        if not (self.teams or self.covariates):
            return Lineup(*sides, home if home in sides.ordering else None)
        if self.teams:
            (ordering, ties), teams, positions = _members(sides, self.teams, limits)
            self._check_beside_teams(self.teams.keys() - ordering, teams is not None, limits)
        else:
            (ordering, ties), teams = sides, None
            positions = {side: position for position, side in enumerate(ordering)}
        covariates = None
        if self.covariates:
            if self.home is not None and "home" in self.covariates:
                detail = "`home` and a covariate called home are one effect. Give only one of them."
                raise BadRecordError(Reason.BAD_FIELD, detail, "covariates")
            covariates = _covariate_values(self.covariates, positions, limits) or None
        home = ordering[positions[home]] if home in positions else None
        return Lineup(ordering, ties, home, teams, covariates)

    def _check_beside_teams(self, names: set[str], several: bool, limits: InputLimits) -> None:
        if several and self.unranked == "below":
            detail = "A ballot with `teams` is no top-k list, as the unlisted items have no teams."
            raise BadRecordError(Reason.BAD_FIELD, detail, "unranked")
        if self.truth and names.intersection(flatten_ranking(self.truth, limits, "truth").ordering):
            detail = "`truth` lists a team. It ranks items, which are the teams' members."
            raise BadRecordError(Reason.BAD_FIELD, detail, "truth")


class RetractionMessage(Struct, omit_defaults=True, gc=False):
    """On the rankings topic: takes back the ballot whose id is `retract`. It is no ballot."""

    retract: ItemId
    ranking: Any = None

    def check(self, limits: InputLimits = NO_LIMITS) -> None:
        """Raise `BadRecordError` for the first rule that is broken."""
        _event_id(self.retract, limits, "retract")
        if self.ranking is not None:
            detail = (
                "A record with `retract` has no `ranking`. To correct a ballot, use `replaces`."
            )
            raise BadRecordError(Reason.BAD_FIELD, detail, "retract")


class ExampleMessage(Struct, omit_defaults=True):
    """On the examples topic: features and their label ranking, a query, or a late label."""

    id: ItemId | None = None
    features: WireFeatures | None = None
    ranking: WireRanking | None = None
    ts: WireTime | None = None
    truth: WireRanking | None = None
    # This takes any value, as one that is no list of ids is ignored.
    candidates: Any = None
    recorded: WireRecorded | None = None

    def check(self, limits: InputLimits = NO_LIMITS) -> Example:
        """Return the example, or raise `BadRecordError` for the first rule that is broken."""
        if self.features is not None:
            _check_features(self.features, limits)
        elif self.ranking is None or self.id is None:
            detail = "An example needs `features`, or `id` and `ranking` as a label."
            raise BadRecordError(Reason.BAD_FIELD, detail)
        ordering = ties = truth = candidates = None
        if self.ranking is not None:
            ordering, ties = flatten_ranking(self.ranking, limits, labels=True)
        ts, event_id = _event_time(self.ts), _event_id(self.id, limits)
        if self.truth is not None:
            truth, truth_ties = flatten_ranking(self.truth, limits, "truth", labels=True)
            truth = None if truth_ties else truth
        if isinstance(self.candidates, list) and all(map(is_id, self.candidates)):
            candidates = [*map(str, self.candidates)]
        dated, ts = ts is not None, self.recorded if ts is None else ts
        return Example(self.features, ordering, ties, ts, event_id, truth, candidates, dated)


def flatten_ranking(
    ranking: WireRanking, limits: InputLimits, field: str = "ranking", *, labels: bool = False
) -> FlatRanking:
    """Tied items are put in the order of their ids, so that their order here cannot matter."""
    if list in map(type, ranking):
        groups = [sorted(map(str, tie)) if isinstance(tie, list) else [str(tie)] for tie in ranking]
        ordering, sizes = [*chain.from_iterable(groups)], [*map(len, groups)]
    else:
        ordering, sizes = [*map(str, ranking)], []
    if not ordering or 0 in sizes:
        detail = f"`{field}` is empty, or holds an empty tie."
        raise BadRecordError(Reason.EMPTY_RANKING, detail, field)
    if len(ordering) > (limit := limits.max_labels if labels else limits.max_ballot_items):
        reason = Reason.TOO_MANY_LABELS if labels else Reason.TOO_MANY_ITEMS
        detail = f"`{field}` lists {len(ordering):,} ids; the limit is {limit:,}."
        raise BadRecordError(reason, detail, field)
    _check_items(ordering, limits, field)
    return FlatRanking(ordering, sizes if 0 < len(sizes) < len(ordering) else None)


def is_id(value: object) -> bool:
    """Whether it has the type of an id. NumPy's integers do."""
    return isinstance(value, (str, Integral)) and not isinstance(value, bool)


def usable_id(value: object, limits: InputLimits = NO_LIMITS) -> str | None:
    """The text of a `voter` or `home`, or None if it is no valid id."""
    try:
        return _event_id(str(value), limits) if is_id(value) else None
    except BadRecordError:
        return None


def check_ids(
    ids: Collection[str], limits: InputLimits, subject: str = "`id`", field: str = "id"
) -> None:
    """An id is not empty, and is within `max_id_bytes`."""
    if not all(ids):
        raise BadRecordError(Reason.BAD_FIELD, f"{subject} is empty.", field)
    _check_lengths(ids, limits, subject, field)


def check_unranked(unranked: object) -> None:
    if unranked is not None and unranked not in get_args(Unranked):
        raise BadRecordError(Reason.BAD_FIELD, "`unranked` must be unknown or below.", "unranked")


def check_weight(weight: Any) -> None:
    if weight is None:
        return
    is_number = isinstance(weight, (float, Real))  # Testing for `float` first is much quicker.
    if not (is_number and MIN_WEIGHT <= weight <= MAX_WEIGHT):
        raise BadRecordError(Reason.BAD_WEIGHT, "`weight` must be from 1e-6 to 1e6.", "weight")


def _check_items(items: list[str], limits: InputLimits, field: str) -> None:
    check_ids(items, limits, "An item id", field)
    if len(set(items)) < len(items):
        item = min(item for item, count in Counter(items).items() if count > 1)
        subject = "The ballot" if field == "teams" else f"`{field}`"
        detail = f"{subject} lists {item!r} more than once."
        raise BadRecordError(Reason.REPEATED_ITEM, detail, field)


def _members(
    sides: FlatRanking, teams: WireTeams, limits: InputLimits
) -> tuple[FlatRanking, list[int] | None, dict[str, int]]:
    """The ranking of the sides' members, `Lineup.teams`, and each side's first position."""
    if teams.keys() - sides.ordering:
        _refuse_side("teams")
    if not all(teams.values()):
        raise BadRecordError(Reason.EMPTY_RANKING, "`teams` holds an empty team.", "teams")
    count = len(sides.ordering) - len(teams) + sum(map(len, teams.values()))
    if count > (limit := limits.max_ballot_items):
        detail = f"With its teams' members, the ballot lists {count:,} ids; the limit is {limit:,}."
        raise BadRecordError(Reason.TOO_MANY_ITEMS, detail, "teams")
    ordering: list[str] = []
    ties, sizes, positions = [], [], {}
    rosters = iter([(sorted(map(str, teams.get(side, (side,)))), side) for side in sides.ordering])
    for tied in sides.ties or [1] * len(sides.ordering):
        start = len(ordering)
        for members, side in sorted(islice(rosters, tied)):
            positions[side] = len(ordering)
            ordering += members
            sizes.append(len(members))
        ties.append(len(ordering) - start)
    _check_items(ordering, limits, "teams")
    ranking = FlatRanking(ordering, ties if len(ties) < count else None)
    return ranking, sizes if len(sizes) < count else None, positions


def _covariate_values(
    covariates: WireCovariates, positions: dict[str, int], limits: InputLimits
) -> list[tuple[str, int, float]]:
    if len(covariates) > MAX_COVARIATES:
        detail = f"`covariates` has {len(covariates):,} names; the limit is {MAX_COVARIATES}."
        raise BadRecordError(Reason.TOO_MANY_COVARIATES, detail, "covariates")
    check_ids(covariates, limits, "A covariate's name", "covariates")
    rows = []
    for name, values in covariates.items():
        for side, value in values.items() if values else ():
            if side not in positions:
                _refuse_side("covariates")
            if value is None:
                continue
            number = value + 0.0  # This makes -0.0 and False 0.0.
            if not abs(number) <= _MAX_COVARIATE:
                if not math.isfinite(number):
                    detail = "A covariate's value must be finite."
                    raise BadRecordError(Reason.BAD_FIELD, detail, "covariates")
                number = math.copysign(_MAX_COVARIATE, number)
            rows.append((name, positions[side], number))
    return sorted(rows)


def _refuse_side(field: str) -> NoReturn:
    """Ignoring a misspelt side would rank a team's name, or leave a covariate uncontrolled."""
    detail = f"`{field}` has a side that `ranking` does not name. Check the spelling of both."
    raise BadRecordError(Reason.BAD_FIELD, detail, field)


def _event_time(ts: str | float | None) -> int | None:
    try:
        return None if ts is None else parse_time(ts)
    except ValueError as error:
        raise BadRecordError(Reason.BAD_TIME, f"`ts` {error}.", "ts") from None


def _event_id(value: ItemId | None, limits: InputLimits, field: str = "id") -> str | None:
    if value is None:
        return None
    check_ids([text := str(value)], limits, f"`{field}`", field)
    return text


def _check_features(features: WireFeatures, limits: InputLimits) -> None:
    if len(features) > (limit := limits.max_features):
        detail = f"`features` holds {len(features):,} values; the limit is {limit:,}."
        raise BadRecordError(Reason.TOO_MANY_FEATURES, detail, "features")
    if features == []:
        raise BadRecordError(Reason.BAD_FEATURE, "`features` is empty.", "features")
    if isinstance(features, dict):
        _check_lengths(features, limits, "A feature's name", "features")
        features = [value for value in features.values() if isinstance(value, float)]
    # The first test is five times as quick, and passes nearly every example.
    if not math.hypot(*features) <= MAX_FEATURE and max(map(abs, features)) > MAX_FEATURE:
        detail = f"A feature is beyond ±{MAX_FEATURE:g}."
        raise BadRecordError(Reason.BAD_FEATURE, detail, "features")


def _check_lengths(names: Collection[str], limits: InputLimits, subject: str, field: str) -> None:
    limit = limits.max_id_bytes
    for name in names:
        if len(name) * _MAX_BYTES_PER_CHARACTER > limit and (size := len(name.encode())) > limit:
            detail = f"{subject} takes {size:,} bytes; the limit is {limit:,}."
            raise BadRecordError(Reason.ID_TOO_LONG, detail, field)
