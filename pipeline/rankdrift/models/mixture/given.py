"""Rankings as a caller of the library gives them, checked and packed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from rankdrift.models.arguments import as_records, check_many
from rankdrift.models.mixture.ballots import BallotLog, Ballots
from rankdrift.models.mixture.errors import MixtureError
from rankdrift.models.rankings import Ranking
from rankdrift.models.runs import voter_key

Unranked = Literal["unknown", "below"]
Rankings = Iterable[Ranking] | Iterable[Mapping[str, Any]]
"""Or the records of `read_events`."""
Voters = Iterable[str | int | None]

_FIELDS = {"ranking", "unranked", "weight", "voter"}


def is_top_k(unranked: str) -> bool:
    if unranked not in ("unknown", "below"):
        raise MixtureError(f"unranked must be 'unknown' or 'below', not {unranked!r}")
    return unranked == "below"


def packed(
    rankings: Any,
    unranked: Unranked | Sequence[Unranked] | None,
    voters: Voters | None = None,
    weights: ArrayLike | None = None,
    counts: ArrayLike | None = None,
) -> tuple[Ballots, bool]:
    """Also returns whether anything said what unlisted items mean."""
    if not isinstance(rankings, np.ndarray):
        check_many(rankings)
        rest = iter(rankings)
        first = next(rest, None)
        rankings = chain([] if first is None else [first], rest)
        if isinstance(first, Mapping):
            records = list(as_records(rankings, _FIELDS))
            rankings = (record.get("ranking") for record in records)
            if any("unranked" in record for record in records):
                usual = unranked if isinstance(unranked, str) else "unknown"
                unranked = [record.get("unranked", usual) for record in records]
            weights = (
                [record.get("weight", 1) for record in records] if weights is None else weights
            )
            voters = [record.get("voter") for record in records] if voters is None else voters
    log = BallotLog()
    log.extend(rankings, isinstance(unranked, str) and is_top_k(unranked))
    ballots, columns = log.freeze(), dict[str, Any]()
    if unranked is not None and not isinstance(unranked, str):
        columns["below"] = np.array([*map(is_top_k, unranked)], np.bool_)
    if voters is not None:
        keys = (0 if voter is None or voter != voter else voter_key(str(voter)) for voter in voters)
        columns["voters"] = np.fromiter(keys, np.uint32)
    for name, values in ("weights", weights), ("counts", counts):
        if values is not None:
            columns[name] = np.array(values, np.float64)
    if any(column.shape != (len(log),) for column in columns.values()):
        raise MixtureError(
            f"weights, counts, voters and unranked need one value for each of {len(log)} rankings"
        )
    ballots = replace(ballots, **columns)
    _check_numbers(ballots)
    return ballots, unranked is not None


def _check_numbers(ballots: Ballots) -> None:
    if not np.all((ballots.weights >= 1e-6) & (ballots.weights <= 1e6)):
        raise MixtureError("weights must be from 1e-6 to 1e6")
    if (counts := ballots.counts) is None:
        return
    if not (np.all((counts >= 0) & (counts == counts.round())) and counts.sum() < 1e9):
        raise MixtureError("counts must be whole numbers from 0 up, and under 1e9 in all")
    if ballots.voters.any():
        raise MixtureError("counts stand for different people, so they do not go with voters")
