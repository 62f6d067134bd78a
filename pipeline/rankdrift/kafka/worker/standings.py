"""Publishes the standings of the streams whose consensus cannot hold them all, as pages."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from queue import SimpleQueue
from weakref import WeakKeyDictionary

from rankdrift.engine.ballots import BallotStream
from rankdrift.engine.standings import standings_pages
from rankdrift.errors import RankdriftError
from rankdrift.kafka.clients import Publisher
from rankdrift.kafka.fetching.cursors import Cursor
from rankdrift.kafka.fetching.reader import Reader
from rankdrift.kafka.topics import SOURCE_HEADER, Topic
from rankdrift.kafka.worker.owned import OwnedPartition
from rankdrift.messages.outputs import Standings, encode_output
from rankdrift.messages.standings import page_key, parse_page_key
from rankdrift.monitoring.worker_metrics import WorkerMetrics
from rankdrift.settings.load import Settings

logger = logging.getLogger(__name__)

ROUND_SECONDS = 1.0
# A change waits for the next round, and then for its pages. With 100,000 items, the first of these
# makes a round last about 4 s, and the second spreads its pages over 2 s.
_SHARE_OF_TIME = 1 / 14
_BYTES_A_SECOND = 8e6
_SAVED_SECONDS = 2.0  # Time that a checkpoint took away is made up for, as far as this.
_BURST_SECONDS = 0.25
_TURN_SECONDS = 0.02  # This is enough for its share when a backlog takes turns of 0.2 s.
_RETRY_SECONDS = 60.0


@dataclass(slots=True)
class _Ledger:
    """What the topic should hold for one input partition, and what it does hold."""

    wanted: set[str] = field(default_factory=set)
    pages: dict[str, int] = field(default_factory=dict)
    offsets: dict[str, int] = field(default_factory=dict)
    """Those of the standings that need not be published again."""
    missed: set[str] = field(default_factory=set)
    """The streams that were rewinding at their turn. Under steady corrections they always are."""
    caught: dict[str, Iterator[Standings]] = field(default_factory=dict)
    """So their pages are taken at the moment when a rewind ends."""
    surveyed: bool = False


class StandingsOutbox:
    """Each round publishes the streams that changed, and deletes the pages that are not wanted.

    An earlier owner may have left any pages, such as those of a stream that it was about to delete.
    So the keys on the topic are read once for each partition, in the background.
    """

    def __init__(
        self,
        settings: Settings,
        topic: Topic,
        most_bytes: int,
        publisher: Publisher,
        metrics: WorkerMetrics,
        refresh_consensus: Callable[[OwnedPartition, BallotStream], None],
    ) -> None:
        self._settings = settings
        self._topic, self._most_bytes = topic, most_bytes
        self._publisher = publisher
        self._metrics = metrics
        self._refresh_consensus = refresh_consensus
        self._ledgers = WeakKeyDictionary[OwnedPartition, _Ledger]()
        self._found = SimpleQueue[tuple[_Ledger, str, int]]()
        self._round: Iterator[int] = iter(())
        self._next_round_at = self._rested_at = self._sent_at = time.monotonic()
        self._between_streams = True

    def note(self, owned: OwnedPartition, stream: BallotStream, *, complete: bool) -> None:
        """Call with each consensus that is published."""
        ledger, name = self._ledger(owned), stream.name
        (ledger.wanted.discard if complete else ledger.wanted.add)(name)
        if name in ledger.missed:
            ledger.missed.remove(name)
            busy_since = time.thread_time()
            ledger.caught[name] = (
                iter(()) if complete else standings_pages(stream, self._most_bytes)
            )
            self._charge(busy_since, 0)

    def repeat(self, owned: OwnedPartition) -> None:
        """Have this partition's standings published again, even if they have not changed."""
        self._ledger(owned).offsets.clear()

    def send_due(self, partitions: list[OwnedPartition]) -> None:
        """Take a short turn, if the bytes so far have had their time.

        The rest that pays for a stream's work comes after its last page, so that none gets old.
        """
        started = time.monotonic()
        self._rested_at = max(self._rested_at, started - _SAVED_SECONDS)
        self._sent_at = max(self._sent_at, started - _BURST_SECONDS)
        while self._sent_at <= (now := time.monotonic()) < started + _TURN_SECONDS:
            if self._between_streams and now < self._rested_at:
                return
            busy_since = time.thread_time()
            size = next(self._round, None)
            self._charge(busy_since, size or 0)
            self._between_streams = not size
            if size is None:
                if now < self._next_round_at:
                    return
                self._survey_new(partitions)
                self._round, self._next_round_at = self._steps(partitions), now + ROUND_SECONDS

    def finish(self, partitions: list[OwnedPartition]) -> bool:
        """Send all that is owed, before the partitions are given up. True if there was any."""
        self._round = iter(())
        return sum(self._steps(partitions)) > 0

    def _charge(self, busy_since: float, size: int) -> None:
        busy = time.thread_time() - busy_since
        self._metrics.standings_seconds.inc(busy)
        self._rested_at += busy / _SHARE_OF_TIME
        self._sent_at += size / _BYTES_A_SECOND

    def _ledger(self, owned: OwnedPartition) -> _Ledger:
        return self._ledgers.get(owned) or self._ledgers.setdefault(owned, _Ledger())

    def _steps(self, partitions: list[OwnedPartition]) -> Iterator[int]:
        """One round. Each step yields the size of the message that it sent, or 0 after a stream."""
        while not self._found.empty():
            ledger, name, page = self._found.get()
            if page >= ledger.pages.get(name, 0):
                ledger.pages[name] = page + 1
                ledger.offsets.pop(name, None)
        for owned in partitions:
            if owned.announced:
                ledger = self._ledger(owned)
                for name in sorted(ledger.wanted | ledger.pages.keys()):
                    yield from self._update(owned, ledger, name)
                    yield 0

    def _update(self, owned: OwnedPartition, ledger: _Ledger, name: str) -> Iterator[int]:
        stream, pages = owned.engine.streams.get(name), ledger.caught.pop(name, None)
        if not isinstance(stream, BallotStream):
            ledger.wanted.discard(name)
            ledger.missed.discard(name)
            pages = None
        elif stream.rewinding:
            ledger.missed.add(name)
            if pages is None:
                return
        elif ledger.offsets.get(name) == stream.last_offset and name in ledger.wanted:
            return
        else:
            wanted = name in ledger.wanted
            pages = standings_pages(stream, self._most_bytes) if wanted else None
        ledger.offsets.pop(name, None)
        count = offset = 0
        for page in pages or ():
            count, offset = page.page + 1, page.offset
            ledger.pages[name] = max(count, ledger.pages.get(name, 0))
            self._metrics.count_outputs(owned.kind, [page])
            yield self._send(owned, name, page.page, encode_output(page))
            # Its consensus may be waiting for a checkpoint, and must not be the older of the two.
            # Both are slow to make, so they are made in different steps.
            if page.page == 0 and isinstance(now := owned.engine.streams.get(name), BallotStream):
                self._refresh_consensus(owned, now)
        for number in range(count, ledger.pages.get(name, 0)):
            yield self._send(owned, name, number, None)
        # Only now, so that `finish` begins again on a stream whose turn it cut short.
        if count:
            ledger.pages[name], ledger.offsets[name] = count, offset
        else:
            ledger.pages.pop(name, None)

    def _send(self, owned: OwnedPartition, name: str, page: int, value: bytes | None) -> int:
        key, headers = page_key(name, owned.number, page), [(SOURCE_HEADER, owned.source)]
        topic, partition = self._place(owned.number)
        self._publisher.send(topic, key, value, partition, headers)
        return len(key) + len(value or b"")

    def _place(self, input_partition: int) -> tuple[str, int]:
        """A stream's pages share a partition, so that they stay in order."""
        return self._topic.name, input_partition % self._topic.partitions

    def _survey_new(self, partitions: list[OwnedPartition]) -> None:
        ledgers = {
            owned.number: ledger
            for owned in partitions
            if owned.kind == "rankings" and not (ledger := self._ledger(owned)).surveyed
        }
        for ledger in ledgers.values():
            ledger.surveyed = True
        if ledgers:
            threading.Thread(target=self._survey, args=[ledgers], daemon=True).start()

    def _survey(self, ledgers: dict[int, _Ledger]) -> None:
        """Finds the pages that the topic holds for these input partitions."""
        while True:
            try:
                with Reader(self._settings) as reader:
                    held = {
                        record.key: record.value is not None
                        for place, (first, end) in reader.spans(
                            {*map(self._place, ledgers)}
                        ).items()
                        for record in reader.read(place, Cursor(first), end)
                    }
                break
            except RankdriftError as error:
                logger.info("old standings are not yet deleted: %s", error)
                time.sleep(_RETRY_SECONDS)
        for name, number, page in filter(None, (parse_page_key(key) for key in held if held[key])):
            if number in ledgers:
                self._found.put((ledgers[number], name, page))
