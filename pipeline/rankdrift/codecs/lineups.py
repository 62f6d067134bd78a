"""The ballots that have `teams` or `covariates`, which are checked one at a time.

Each is rewritten to list its items with no ties, so that it is numbered with the other ballots.
Its places, sides and values are then written into the columns.
"""

from itertools import chain
from typing import Any

import msgspec
import numpy as np

from rankdrift.messages.inputs import InputLimits, Lineup, WireRanking, flatten_ranking
from rankdrift.models.runs import VALUE, Records, Run

_decode_ranking = msgspec.json.Decoder(WireRanking).decode
_decode_truth = msgspec.json.Decoder(WireRanking | None).decode
_encode = msgspec.json.Encoder().encode


def read_lineups(messages: list[Any], limits: InputLimits, suspects: set[int]) -> dict[int, Lineup]:
    """By index. The messages have their rankings as text, and are changed."""
    lineups = {}
    for index, message in enumerate(messages):
        if not (message.teams or message.covariates) or message.retract is not None:
            continue
        truth = message.truth
        try:
            message.truth = truth and _decode_truth(truth)
            sides = flatten_ranking(_decode_ranking(message.ranking), limits)
            lineup = lineups[index] = message.lineup(sides, limits)
        except (ValueError, RecursionError):
            suspects.add(index)
        else:
            message.ranking = _encode(lineup.ordering)
            if message.home is not None:
                message.home = lineup.home or ""  # An empty id is counted as ignored.
        message.truth = truth
    return lineups


def write_lineups(lineups: dict[int, Lineup], headers: Records, runs: list[Run]) -> None:
    """The runs share their entries, and their headers are consecutive parts of `headers`."""
    entries = runs[0].entries
    if ties := {index: lineup.ties for index, lineup in lineups.items() if lineup.ties}:
        sizes, rows, positions = _groups(ties, headers)
        last = np.repeat(sizes.cumsum() - 1, sizes)
        entries["end"][rows] = positions[last] + 1
    if teams := {index: lineup.teams for index, lineup in lineups.items() if lineup.teams}:
        sizes, rows, _ = _groups(teams, headers)
        headers["teams"][[*teams]] = True
        entries["teammate"][: headers["truth_stop"].max()] = False
        entries["teammate"][np.delete(rows, sizes.cumsum() - sizes)] = True
    if valued := {i: lineup.covariates for i, lineup in lineups.items() if lineup.covariates}:
        _write_values(valued, headers, runs)


def _groups(by_ballot: dict[int, list[int]], headers: Records) -> tuple[Any, Any, Any]:
    """All the groups' sizes, and their entries' rows in the run and positions in their ballots."""
    sizes = np.fromiter(chain.from_iterable(by_ballot.values()), np.int64)
    starts, stops = (headers[edge][[*by_ballot]] for edge in ("start", "stop"))
    lengths = stops - starts
    positions = np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)
    return sizes, np.repeat(starts, lengths) + positions, positions


def _write_values(
    by_ballot: dict[int, list[tuple[str, int, float]]], headers: Records, runs: list[Run]
) -> None:
    counts = np.zeros(len(headers), np.int64)
    counts[[*by_ballot]] = [*map(len, by_ballot.values())]
    headers["values_start"], headers["values_stop"] = counts.cumsum() - counts, counts.cumsum()
    values = np.empty(counts.sum(), VALUE)
    names, values["position"], values["value"] = zip(*chain(*by_ballot.values()), strict=True)
    for run in runs:
        if len(run.headers):
            span = slice(run.headers["values_start"][0], run.headers["values_stop"][-1])
            codes = {name: code for code, name in enumerate(dict.fromkeys(names[span]))}
            values["covariate"][span] = [*map(codes.__getitem__, names[span])]
            run.covariates, run.values = [*codes], values
