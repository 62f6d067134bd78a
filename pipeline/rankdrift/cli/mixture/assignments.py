"""`--assign`: each ballot's camp, as CSV."""

import csv
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import asdict

from rankdrift.codecs.verdicts import check_ballot
from rankdrift.errors import UsageError
from rankdrift.files import FileEvent
from rankdrift.messages.inputs import BallotMessage, usable_id
from rankdrift.messages.rejections import BadRecordError
from rankdrift.models.mixture import MixtureFit
from rankdrift.settings.limits import Limits

_COLUMNS = "line", "stream", "id", "voter", "camp", "probability"


def write_assignments(
    path: Path, events: list[FileEvent], fits: dict[tuple[int, str], MixtureFit], limits: Limits
) -> None:
    """`fits` are by partition and stream. Rejected ballots get no row."""
    streams: defaultdict[tuple[int, str], list[tuple[int, BallotMessage]]] = defaultdict(list)
    for event in events:
        place = event.partition, (event.record.key or b"").decode(errors="replace")
        if place in fits:
            with suppress(BadRecordError):
                ballot = check_ballot(event.record.value, limits)
                if not isinstance(ballot, BallotMessage):
                    continue
                ballot.voter = ballot.voter if usable_id(ballot.voter, limits) else None
                streams[place].append((event.line, ballot))
    rows: list[tuple[Any, ...]] = []
    for place, ballots in streams.items():
        camps = fits[place].assign([asdict(ballot) for _, ballot in ballots], warn=False)
        for (line, ballot), (camp, probability) in zip(ballots, camps, strict=True):
            names = map(_as_text, (place[1], ballot.id, ballot.voter))
            rows.append((line, *names, camp, f"{probability:.4f}"))
    try:
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([_COLUMNS, *sorted(rows, key=lambda row: row[0])])
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def _as_text(name: object) -> str:
    """Quote a name that a spreadsheet would run as a formula."""
    text = "" if name is None else str(name)
    return f"'{text}" if isinstance(name, str) and text[:1] in tuple("=+-@\t\r") else text
