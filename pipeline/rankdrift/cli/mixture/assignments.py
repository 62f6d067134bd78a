"""`--assign`: each ballot's camp, as CSV."""

import csv
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from rankdrift.codecs.verdicts import check_ballot
from rankdrift.errors import UsageError
from rankdrift.files import FileEvent
from rankdrift.messages.rejections import BadRecordError
from rankdrift.models.mixture import MixtureFit
from rankdrift.settings.limits import Limits

_COLUMNS = "line", "stream", "id", "voter", "camp", "probability"


def write_assignments(
    path: Path, events: list[FileEvent], fits: dict[tuple[int, str], MixtureFit], limits: Limits
) -> None:
    """`fits` are by partition and stream. Rejected ballots get no row."""
    streams: defaultdict[tuple[int, str], list[tuple[int, Any]]] = defaultdict(list)
    for event in events:
        key, value = (event.record.key or b"").decode(errors="replace"), event.record.value or b""
        if (event.partition, key) in fits:
            with suppress(BadRecordError):
                check_ballot(value, limits)
                streams[event.partition, key].append((event.line, msgspec.json.decode(value)))
    rows: list[tuple[Any, ...]] = []
    for place, ballots in streams.items():
        for _, own in ballots:
            own["voter"] = own.get("voter") if type(own.get("voter")) in (str, int) else None
        found = fits[place].assign([own for _, own in ballots], warn=False)
        for (line, own), (camp, chance) in zip(ballots, found, strict=True):
            names = map(_as_text, (place[1], own.get("id"), own["voter"]))
            rows.append((line, *names, camp, f"{chance:.4f}"))
    try:
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([_COLUMNS, *sorted(rows, key=lambda row: row[0])])
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def _as_text(name: object) -> str:
    """A spreadsheet must not run it as a formula."""
    text = "" if name is None else str(name)
    return f"'{text}" if isinstance(name, str) and text[:1] in tuple("=+-@\t\r") else text
