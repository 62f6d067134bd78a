"""`--assign`: each ballot's camp, as CSV."""

import warnings
from collections import defaultdict
from itertools import groupby
from pathlib import Path
from typing import Any

from msgspec.structs import asdict

from rankdrift.cli.output_files import write_csv
from rankdrift.codecs.verdicts import check_ballot
from rankdrift.engine.ballots import BallotStream
from rankdrift.files import FileEvent
from rankdrift.messages.inputs import WireRanking, usable_id
from rankdrift.models.mixture import MixtureFit
from rankdrift.models.mixture.given import counted, ranking_of_items
from rankdrift.models.runs import voter_key
from rankdrift.settings.limits import Limits

_COLUMNS = "line", "stream", "id", "voter", "camp", "probability"


def write_assignments(
    path: Path,
    events: dict[tuple[str, int, int], FileEvent],
    fits: dict[BallotStream, MixtureFit],
    limits: Limits,
) -> None:
    """`events` are the accepted ones, by topic, partition and offset.

    Each ballot that counts gets a row, unless it has teams. One that was replaced has the line of
    its replacement.
    """
    by_stream: defaultdict[tuple[str, int, bytes | None], list[FileEvent]] = defaultdict(list)
    for (topic, partition, _), event in events.items():
        by_stream[topic, partition, event.record.key].append(event)
    rows: list[tuple[Any, ...]] = []
    for stream, fit in fits.items():
        place = stream.source.topic, stream.source.partition, stream.name.encode()
        with warnings.catch_warnings(action="ignore"):  # The engine has reported bad ids.
            ballots = _counting(stream, by_stream[place], limits)
        unnamed = [{**ballot, "replaces": None} for ballot in ballots]
        camps = fit.assign(unnamed, warn=False) if ballots else []
        for ballot, (camp, probability) in zip(ballots, camps, strict=True):
            ballot_id = ballot["id"] if ballot["replaces"] is None else ballot["replaces"]
            names = stream.name, ballot_id, ballot["voter"]
            rows.append((ballot["line"], *names, camp, f"{probability:.4f}"))
    write_csv(path, [_COLUMNS, *sorted(rows, key=lambda row: row[0])])


def _counting(
    stream: BallotStream, events: list[FileEvent], limits: Limits
) -> list[dict[str, Any]]:
    """The stream's ballots after its corrections, which in a dump include bans and renames."""
    journaled, ballots = stream.journaled, []
    for ballot in counted(
        asdict(check_ballot(event.record.value, limits)) | {"line": event.line}
        for event in events
        if event.record.offset >= stream.epoch
    ):
        voter, ranking = usable_id(ballot["voter"], limits), ranking_of_items(ballot)
        if ranking and not (voter and voter_key(voter) in journaled.banned):
            fields = {"ranking": _renamed(ranking, journaled.aliases), "teams": None}
            ballots.append({**ballot, **fields, "voter": voter and ballot["voter"]})
    return ballots


def _renamed(ranking: WireRanking, aliases: dict[str, str]) -> list[Any]:
    """An item that a merge lists twice keeps its first place."""
    if not aliases:
        return ranking
    places: dict[str, int] = {}
    for place, entry in enumerate(ranking):
        for item in map(str, entry if isinstance(entry, list) else [entry]):
            places.setdefault(aliases.get(item, item), place)
    return [list(tied) for _, tied in groupby(places, places.get)]
