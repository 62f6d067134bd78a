"""Rankings as a caller of the library gives them, checked and packed."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, compress, islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rankdrift.messages.event_list import EventList
from rankdrift.messages.inputs import BallotMessage, Unranked, check_unranked, check_weight
from rankdrift.messages.rejections import BadRecordError
from rankdrift.models.arguments import as_records, check_many
from rankdrift.models.mixture.ballots import BallotLog, Ballots, short_voter_keys
from rankdrift.models.mixture.errors import MixtureError
from rankdrift.models.rankings import Ranking, wire_ranking, wire_teams
from rankdrift.models.runs import voter_key

Rankings = Iterable[Ranking] | Iterable[Mapping[str, Any]]
"""Or the records of `read_events`."""
Voters = Iterable[str | int | None]

_CONTENT = "ranking", "unranked", "weight", "voter", "teams", "covariates"
_FIELDS = {*_CONTENT, "id", "retract", "replaces"}


def _check(rule: Callable[[Any], None], value: object) -> None:
    try:
        rule(value)
    except BadRecordError as error:
        raise MixtureError(error.detail) from None


def _is_top_k(unranked: str) -> bool:
    _check(check_unranked, unranked)
    return unranked == "below"


def _key_of(voter: object) -> int:
    """0 for a missing or empty voter, who is nobody in particular."""
    missing = type(voter).__name__ == "NAType" or voter in (None, "") or voter != voter
    return 0 if missing else voter_key(str(voter))


def counted(records: Iterable[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    """The ballots that count once repeats are dropped and corrections are made, as in a stream.

    A record that a stream would reject for its id gets a warning, and changes nothing.
    """
    ballots: dict[object, Mapping[str, Any] | None] = {}
    versions: dict[object, list[object]] = {}
    for number, record in enumerate(records):
        field = next((f for f in ("retract", "replaces", "id") if record.get(f) is not None), None)
        key = number if field is None else str(record[field])
        content = [record.get(name) for name in _CONTENT]
        if field in (None, "id") and key not in ballots:
            ballots[key], versions[key] = record, [content]
        elif key not in ballots:
            warnings.warn(f"`{field}` names no earlier ballot: {key!r}", stacklevel=4)
        elif field == "retract":
            ballots[key] = None
        elif field == "replaces":
            # A late copy of a replacement does not bring back a ballot that was retracted since.
            if ballots[key] is not None or content not in versions[key][1:]:
                ballots[key] = record
                versions[key].append(content)
        elif content not in versions[key]:
            warnings.warn(f"an earlier ballot has the id {key!r} and other content", stacklevel=4)
    return [record for record in ballots.values() if record is not None]


def ranking_of_items(record: Mapping[str, Any]) -> Any:
    """A record's ranking, with its member in place of each team of one. None if one is larger."""
    if not (teams := wire_teams(record.get("teams"))):
        return record.get("ranking")
    lineup = BallotMessage(wire_ranking(record["ranking"]), teams=teams).check()
    items, sizes = iter(lineup.ordering), lineup.ties or [1] * len(lineup.ordering)
    return None if lineup.teams else [list(islice(items, size)) for size in sizes]


def corrects(records: Iterable[Mapping[str, Any]]) -> bool:
    return any(record.keys() & {"retract", "replaces"} for record in records)


def check_order(rankings: object, *columns: object) -> None:
    """A column beside mixed events could follow their order or the table's, so it is refused."""
    beside = not all(isinstance(column, str | None) for column in columns)
    if beside and isinstance(rankings, EventList) and rankings.is_mixed:
        raise MixtureError(
            "these events are not in the order of their table's rows, so no column can go beside "
            "them. Give read_events voter_column, weight_column or count_column, or in_order=True"
        )


def packed(
    rankings: Any,
    unranked: Unranked | Sequence[Unranked] | None,
    voters: Voters | None = None,
    weights: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    *,
    drop_repeats: bool = False,
) -> tuple[Ballots, bool]:
    """Also returns whether anything said what unlisted items mean.

    Records lose their repeats if any is a correction, or if asked and no column is given beside.
    """
    teams: list[bool] = []
    if not isinstance(rankings, np.ndarray):
        check_many(rankings)
        rest = iter(rankings)
        first = next(rest, None)
        rankings = chain([] if first is None else [first], rest)
        if isinstance(first, Mapping):
            records = list(as_records(rankings, _FIELDS))
            beside = any(column is not None for column in (voters, weights, counts))
            alone = not beside and isinstance(unranked, str | None)
            if corrects(records) or (drop_repeats and alone):
                records = counted(records)
            rankings = [*map(ranking_of_items, records)]
            teams = [r is None and "teams" in old for r, old in zip(rankings, records, strict=True)]
            rankings = compress(rankings, np.logical_not(teams))
            if any("unranked" in record for record in records):
                usual = unranked if isinstance(unranked, str) else "unknown"
                unranked = [record.get("unranked", usual) for record in records]
            if weights is None:
                weights = [record.get("weight", 1) for record in records]
            if voters is None:
                voters = [record.get("voter") for record in records]
    log = BallotLog()
    log.extend(rankings, isinstance(unranked, str) and _is_top_k(unranked))
    ballots, columns = log.freeze(), dict[str, Any]()
    if any(teams):
        ballots = _with_gaps(ballots, np.array(teams))
    count = len(ballots.lengths)
    if unranked is not None and not isinstance(unranked, str):
        columns["below"] = np.array([*map(_is_top_k, unranked)], np.bool_)
    if voters is not None:
        columns["voters"] = short_voter_keys(np.fromiter(map(_key_of, voters), np.uint64))
    for name, values in ("weights", weights), ("counts", counts):
        if values is not None:
            columns[name] = np.array(values, np.float64)
    if any(column.shape != (count,) for column in columns.values()):
        raise MixtureError(
            f"weights, counts, voters and unranked need one value for each of {count} rankings"
        )
    ballots = replace(ballots, **columns)
    _check_numbers(ballots)
    return ballots, unranked is not None


def _with_gaps(ballots: Ballots, teams: NDArray[np.bool_]) -> Ballots:
    """Adds an empty ballot for each with teams, so that columns and answers keep their places."""
    lengths, below = np.zeros(len(teams), np.int32), np.zeros(len(teams), np.bool_)
    lengths[~teams], below[~teams] = ballots.lengths, ballots.below
    weights, voters = np.ones(len(teams)), np.zeros(len(teams), np.uint32)
    return Ballots(ballots.names, ballots.entries, lengths, below, weights, voters, teams)


def _check_numbers(ballots: Ballots) -> None:
    for extreme in ballots.weights.min(initial=1), ballots.weights.max(initial=1):
        _check(check_weight, extreme)
    if (counts := ballots.counts) is None:
        return
    if not (np.all((counts >= 0) & (counts == counts.round())) and counts.sum() < 1e9):
        raise MixtureError("counts must be whole numbers from 0 up, and under 1e9 in all")
    if ballots.voters.any():
        raise MixtureError("counts stand for different people, so they do not go with voters")
