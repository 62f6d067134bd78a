"""Examples whose rankings name only the best few labels."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import Any

import msgspec
from msgspec.structs import replace

from rankdrift.files.events import FileEvent
from rankdrift.files.sampling import take_sample
from rankdrift.messages.inputs import NO_LIMITS, WireRanking, flatten_ranking
from rankdrift.messages.rejections import BadRecordError


def with_unranked_below(events: Iterator[FileEvent], *, live: bool) -> Iterator[FileEvent]:
    """Put the labels that an example leaves out in a tie below the rest.

    A stream's labels are those seen so far, and those among the file's first events unless it is
    `live`, and so cannot be read ahead.
    """
    labels: defaultdict[bytes | None, set[str]] = defaultdict(set)
    head = [] if live else take_sample(events, lambda event: len(event.record.value or b""))
    for event in head:
        labels[event.record.key].update(_example(event)[1])
    for event in chain(head, events):
        fields, listed = _example(event)
        if listed:
            (known := labels[event.record.key]).update(listed)
            if rest := sorted(known.difference(listed)):
                fields["ranking"] = [*msgspec.json.decode(fields["ranking"]), rest]
                event.record = replace(event.record, value=msgspec.json.encode(fields))
        yield event


def _example(event: FileEvent) -> tuple[dict[str, Any], list[str]]:
    """Its fields, still encoded, and its labels. A query, a ballot or a bad record has none."""
    if event.kind == "examples":
        try:
            fields = msgspec.json.decode(event.record.value or b"", type=dict[str, msgspec.Raw])
            ranking = msgspec.json.decode(fields.get("ranking", b""), type=WireRanking)
            return fields, flatten_ranking(ranking, NO_LIMITS).ordering
        except (ValueError, RecursionError, BadRecordError):
            pass
    return {}, []
