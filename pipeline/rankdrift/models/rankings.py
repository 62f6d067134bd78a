"""The library's form of a ranking: item ids, best first, where an inner list is a tie."""

from collections.abc import Iterable, KeysView, Mapping, Sequence, Set
from itertools import groupby
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankdrift.messages.inputs import (
    NO_LIMITS,
    FlatRanking,
    WireCovariates,
    WireRanking,
    WireTeams,
    flatten_ranking,
    is_id,
)

Ranking = Sequence[str | int | Sequence[str | int]] | NDArray[Any]
Teams = Mapping[Any, Iterable[str | int]]
"""The members of each side."""
Covariates = Mapping[str, Mapping[Any, float | None]]
"""By name, each side's value. None and NaN are missing values."""

_ADVICE = "a ranking is a list of item ids, best first"


def ranking_from_ranks(ranks: Mapping[Any, float | None]) -> list[str | list[str]]:
    """From each item's rank, in a dict or a Series. The lowest is best, and equal ones are a tie.

    An item whose rank is None or NaN is left out.

    >>> ranking_from_ranks({"ada": 3, "bo": 1, "cy": 3, "di": None})
    ['bo', ['ada', 'cy']]
    """
    if not hasattr(ranks, "items"):
        raise TypeError("ranks are a dict or a Series from item to rank")
    known: list[tuple[Any, str]] = []
    for item, rank in ranks.items():
        if _is_missing(rank):
            continue
        if not isinstance(rank, Real):
            raise TypeError(f"the rank of {item!r} must be a number, not {rank!r}")
        known.append((rank, _item_id(item)))
    ties = [[item for _, item in tie] for _, tie in groupby(sorted(known), lambda pair: pair[0])]
    return [tie if len(tie) > 1 else tie[0] for tie in ties]


def item_ids(items: Iterable[object]) -> list[str]:
    if isinstance(items, str | bytes) or not isinstance(items, Iterable):
        raise TypeError(f"expected a list of item ids, not {items!r}")
    return [*map(_item_id, items)]


def flatten(ranking: Ranking) -> FlatRanking:
    """Return the ordering, and the sizes of its groups of equals (None if nothing is tied).

    >>> flatten(["ada", ["cy", "bo"], 7])
    FlatRanking(ordering=['ada', 'bo', 'cy', '7'], ties=[1, 2, 1])
    """
    return flatten_ranking(wire_ranking(ranking), NO_LIMITS)


def wire_ranking(ranking: Ranking) -> WireRanking:
    """The ranking in plain lists and strings, as a message holds it. Checks only the types."""
    if type(ranking) is not list:
        _check_ordered(ranking)
    return [
        [*map(_item_id, entry)]
        if isinstance(entry, Iterable) and not isinstance(entry, str)
        else _item_id(entry)
        for entry in ranking
    ]


def wire_teams(teams: Teams | None) -> WireTeams | None:
    """As `wire_ranking`, for a ballot's teams."""
    if teams is None:
        return None
    return {side: [*item_ids(team)] for side, team in _by_name(teams, "teams", "a side's members")}


def wire_covariates(covariates: Covariates | None) -> WireCovariates | None:
    """As `wire_ranking`, for a ballot's covariates."""
    if covariates is None:
        return None
    return {
        name: {
            side: _covariate_value(value, name)
            for side, value in _by_name(values, f"the covariate {name!r}", "a side's value")
        }
        for name, values in _by_name(covariates, "covariates", "a covariate's values")
        if values is not None
    }


def _by_name(mapping: Any, subject: str, content: str) -> list[tuple[str, Any]]:
    if not hasattr(mapping, "items"):
        raise TypeError(f"{subject} must be a dict of {content} by name, not {mapping!r:.60}")
    return [(_item_id(name), value) for name, value in mapping.items()]


def _covariate_value(value: Any, name: str) -> float | None:
    if _is_missing(value):
        return None
    if not isinstance(value, (float, int, Real, np.bool_)):
        raise TypeError(f"the covariate {name!r} takes numbers or booleans, not {value!r:.60}")
    return float(value)


def _is_missing(value: Any) -> bool:
    """True for None, NaN and the NA of pandas."""
    is_nan = isinstance(value, (float, np.floating)) and value != value
    return bool(is_nan) or value is None or type(value).__name__ == "NAType"


def _check_ordered(ranking: Any) -> None:
    if isinstance(ranking, str | bytes):
        raise TypeError("a ranking is a list of item ids, not one string")
    if isinstance(ranking, Set) and not isinstance(ranking, KeysView):
        raise TypeError(f"{_ADVICE}; a set has no order")
    if not isinstance(ranking, Iterable) or hasattr(ranking, "columns"):
        raise TypeError(f"{_ADVICE}, not {type(ranking).__name__} {ranking!r:.60}")
    if isinstance(ranking, Mapping) or (hasattr(ranking, "items") and _holds_ranks(ranking)):
        raise TypeError(f"{_ADVICE}. For a rank by item, pass ranking_from_ranks(ranks)")


def _holds_ranks(series: Any) -> bool:
    """True for numbers indexed by name. Integers indexed by integers are a column of ids."""
    entries = list(series.items())
    return all(isinstance(value, Real) for _, value in entries) and not all(
        isinstance(name, Integral) and isinstance(value, Integral) for name, value in entries
    )


def _item_id(item: object) -> str:
    if not is_id(item):
        raise TypeError(f"an item id is a string or an integer, not {item!r}")
    return str(item)
