"""Whether votes are waiting for a worker, and since when. Times are epoch seconds."""

import math
from bisect import bisect_right
from collections.abc import Collection
from datetime import datetime
from operator import attrgetter
from typing import Literal, NamedTuple

from msgspec import Struct

from rankdrift.kafka.fetching.cursors import Place
from rankdrift.kafka.progress import InputProgress
from rankdrift.messages.times import to_datetime

# Twice the longest pause of a healthy worker, which is a checkpoint that takes about 5 s.
PATIENCE_SECONDS = 10.0
_MOST_SIGHTINGS = 2000  # At one a second, they are thinned only after half an hour's wait.

State = Literal["live", "behind", "no_worker", "kafka_away", "catching_up"]


class Status(Struct):
    """Whether the results are up to date. They count every vote sent before `as_of`, `age` s ago.

    Unless the `state` is `live`, `waiting_since` is when the oldest uncounted record came.
    `waiting_records` counts offsets, in all the partitions concerned.
    """

    state: State
    as_of: datetime
    age: int
    waiting_since: datetime | None
    waiting_records: int


class _Sighting(NamedTuple):
    """The offsets below `end` were there at `time`."""

    end: int
    time: float


class _InputPartition:
    """Dates records by when they were first seen, as a backfill's own timestamps are old."""

    def __init__(self) -> None:
        self.progress = InputProgress(0, None, 0)
        self.sightings: list[_Sighting] = []
        self.worker_heard_at = -math.inf
        self.has_worker = False
        self.undated_end = 0
        """Records below this offset came before anyone looked, so they may be of any age."""

    @property
    def position(self) -> int:
        """What a dead worker did not store may be unpublished, and must be learned again."""
        saved, heartbeat, _ = self.progress
        return heartbeat.applied if heartbeat and self.has_worker else saved

    @property
    def waiting_since(self) -> float | None:
        passed = self._passed(self.position)
        return self.sightings[passed].time if passed < len(self.sightings) else None

    def update(self, progress: InputProgress, now: float, *, watched: bool) -> None:
        """`watched` is false if the last look was long ago, or there was none."""
        saved, heartbeat, end = progress
        if not watched:
            self.worker_heard_at = min(heartbeat.at, now) if heartbeat else -math.inf
            self.undated_end = end
        elif (saved, heartbeat) != (self.progress.saved, self.progress.heartbeat):
            self.worker_heard_at = now
        if end < self.progress.end:  # The topic was created again.
            self.sightings, self.undated_end = [], 0
        self.progress, self.has_worker = progress, now - self.worker_heard_at < PATIENCE_SECONDS
        del self.sightings[: self._passed(saved)]
        if end > (self.sightings[-1].end if self.sightings else saved):
            self.sightings.append(_Sighting(end, now))
        if len(self.sightings) > _MOST_SIGHTINGS:
            del self.sightings[1:-1:2]

    def backdate(self, timestamp: float) -> None:
        """Not to before the worker's last heartbeat, as a backfill's timestamps are older."""
        end, seen_at = self.sightings[0]
        self.sightings[0] = _Sighting(end, min(seen_at, max(timestamp, self.worker_heard_at)))

    def _passed(self, position: int) -> int:
        return bisect_right(self.sightings, position, key=attrgetter("end"))


class Freshness:
    """Compares the workers' progress with the inputs' ends, one look after another."""

    def __init__(self) -> None:
        self._partitions: dict[Place, _InputPartition] = {}
        self._looked_at: float | None = None

    def update(self, progress: dict[Place, InputProgress], now: float) -> dict[Place, int]:
        """Returns where unseen records wait for a dead worker, for the caller to `backdate`."""
        watched = self._looked_at is not None and now - self._looked_at < PATIENCE_SECONDS
        known, self._looked_at = self._partitions, now
        self._partitions = {place: known.get(place) or _InputPartition() for place in progress}
        for place, partition in self._partitions.items():
            partition.update(progress[place], now, watched=watched)
        return {
            place: partition.position
            for place, partition in self._partitions.items()
            if not (watched or partition.has_worker)
            and partition.progress.heartbeat
            and partition.sightings
        }

    def backdate(self, timestamps: dict[Place, float]) -> None:
        """Takes the Kafka time of the first record that waits in each of those partitions."""
        for place, timestamp in timestamps.items():
            self._partitions[place].backdate(timestamp)

    def position(self, place: Place) -> int:
        """The offset of the next record that a worker will learn there."""
        return self._partitions[place].position if place in self._partitions else 0

    def status(
        self, places: Collection[Place], now: float, *, read_at: float, kafka_away: bool
    ) -> Status:
        """For these input partitions, or else all. The outputs are known up to `read_at`."""
        chosen = [self._partitions[place] for place in places if place in self._partitions]
        partitions = chosen or self._partitions.values()
        times = (partition.waiting_since for partition in partitions)
        since = min((time for time in times if time is not None), default=None)
        looked_at = read_at if self._looked_at is None else self._looked_at
        as_of = min(now, read_at, looked_at, now if since is None else since)

        state: State = "live"
        if kafka_away or now - looked_at >= PATIENCE_SECONDS:
            state = "kafka_away"
        elif not all(partition.has_worker for partition in partitions):
            state = "no_worker"
        elif since is not None and now - since >= PATIENCE_SECONDS:
            state = "behind"
        elif (
            not partitions
            or now - read_at >= PATIENCE_SECONDS
            or any(partition.position < partition.undated_end for partition in partitions)
        ):
            state = "catching_up"
        return Status(
            state,
            to_datetime(int(as_of * 1000)),
            int(now - as_of),
            None if state == "live" or since is None else to_datetime(int(since * 1000)),
            sum(max(partition.progress.end - partition.position, 0) for partition in partitions),
        )
