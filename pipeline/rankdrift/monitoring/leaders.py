"""Each stream's leader and whether its lead is clear, for `RankdriftNewLeader`.

Prometheus remembers the last clear leader, as that must outlast any one worker. It remembers a
checksum, so that it does not keep repeating a name that has since been hidden or replaced.
"""

import zlib
from collections.abc import Mapping

from prometheus_client.core import GaugeMetricFamily

from rankdrift.engine.ballots import BallotStream
from rankdrift.models.consensus import Summary


class Leaders:
    def __init__(self) -> None:
        self._known_as: dict[BallotStream, str] = {}
        """The name that each stream's last clear leader, or else its first leader, had then."""

    def family(self, summaries: Mapping[BallotStream, Summary]) -> GaugeMetricFamily:
        family = GaugeMetricFamily(
            "rankdrift_leader",
            "A checksum of the name of the item in first place.",
            labels=["stream", "partition", "item", "lead"],
        )
        self._known_as = {s: name for s, name in self._known_as.items() if s in summaries}
        for stream, summary in summaries.items():
            if not summary.ordering or not shows(stream, item := summary.ordering[0]):
                continue
            known_as = self._known_as.setdefault(stream, item)
            if not is_clear(summary):
                lead = "unclear"
            elif stream.journaled.aliases.get(known_as) == item:
                lead = "renamed"
            else:
                lead, self._known_as[stream] = "clear", item
            labels = [stream.name, str(stream.source.partition), item, lead]
            family.add_metric(labels, zlib.crc32(item.encode()))
        return family


def is_clear(summary: Summary) -> bool:
    """Whether the first item is surely the best, and has a rival."""
    return len(summary.standings) > 1 and summary.standings[0].worst_rank == 1


def shows(stream: BallotStream, item: str) -> bool:
    """False for an item that has been hidden or renamed."""
    return item not in stream.journaled.hidden and item not in stream.journaled.aliases
