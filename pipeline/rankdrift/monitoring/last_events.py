"""When each stream last had an event, for `RankdriftStreamQuiet`."""

import time
from collections.abc import Mapping

from prometheus_client.core import GaugeMetricFamily

from rankdrift.engine.ballots import BallotStream
from rankdrift.engine.partition import AnyStream, Partition
from rankdrift.models.consensus import Summary


class LastEvents:
    """It goes by the worker's clock, so a stream that is being backfilled is not quiet.

    A restart is no event. So until its next record, a restored stream has the time of its latest
    ballot, or none if it holds examples.
    """

    def __init__(self) -> None:
        self._last_events: dict[AnyStream, tuple[int, float]] = {}
        """The offset of each stream's last record, and when that was first seen."""

    def family(
        self,
        partitions: list[Partition],
        streams: list[AnyStream],
        summaries: Mapping[BallotStream, Summary],
    ) -> GaugeMetricFamily:
        restored = {(p.source.topic, p.number): p.restored_position for p in partitions}
        now, earlier, self._last_events = time.time(), self._last_events, {}
        latest: dict[str, float] = {}
        for stream in streams:
            offset, at = earlier.get(stream, (None, now))
            if stream.last_offset >= restored[stream.source.topic, stream.source.partition]:
                at = at if offset == stream.last_offset else now
            elif offset is None:
                summary = summaries.get(stream) if isinstance(stream, BallotStream) else None
                if summary is None or summary.ts is None:
                    continue
                at = min(summary.ts / 1000, now)
            self._last_events[stream] = stream.last_offset, at
            latest[stream.name] = max(at, latest.get(stream.name, at))
        family = GaugeMetricFamily(
            "rankdrift_last_event_timestamp_seconds",
            "When the stream last had a valid record.",
            labels=["stream"],
        )
        for name, at in latest.items():
            family.add_metric([name], at)
        return family
