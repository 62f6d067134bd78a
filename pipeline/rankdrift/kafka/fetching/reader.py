"""Fetches for code that has no event loop, and no group to ask where to start."""

import asyncio
import logging
import threading
import time
from collections.abc import Collection, Coroutine, Iterator, Mapping
from contextlib import suppress
from typing import Any, Self, TypeVar

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError, TopicAuthorizationFailedError

from rankdrift.errors import BrokerAwayError, RankdriftError
from rankdrift.kafka.fetching.batches import fetch_in_chunks
from rankdrift.kafka.fetching.cursors import Answer, Cursor, FetchRequest, Place
from rankdrift.kafka.fetching.fetcher import Fetcher
from rankdrift.kafka.fetching.options import consumer_options
from rankdrift.messages.records import Record
from rankdrift.settings.load import Settings

T = TypeVar("T")

_CLOSE_SECONDS = 2.0


class Reader:
    """Its consumer runs on a thread of its own. One other thread at a time may use it."""

    def __init__(self, settings: Settings) -> None:
        self._connection = settings.connection
        self._timeout = 3 * settings.connection.connect_timeout
        self._loop = asyncio.new_event_loop()
        self._consumer: Any = None
        self._assigned: set[Place] = set()
        fetch_in_chunks(settings.limits.record_bytes)
        threading.Thread(target=self._loop.run_forever, name="reader", daemon=True).start()
        try:
            self._run(self._connect())
        except BaseException:
            self.close()
            raise
        self._fetcher = Fetcher(self._consumer)

    def fill(self, cursors: Mapping[Place, Cursor], seconds: float) -> None:
        """Gives each cursor without a fetch one, if it comes in time. Raises `TruncatedError`."""
        requests = {place: cursor.request for place, cursor in cursors.items()}
        for place, answer in self._run(self._fetch(requests, seconds)).items():
            cursors[place].receive(answer)

    def read(self, place: Place, cursor: Cursor, end: int) -> Iterator[Record]:
        """The records from the cursor up to `end`."""
        moved_at = time.monotonic()
        while cursor.position < end:
            self.fill({place: cursor}, 0.2)
            if (fetch := cursor.fetch) is not None:
                yield from (record for record in fetch.records if record.offset < end)
                cursor.move_to(fetch.end)
                moved_at = time.monotonic()
            elif time.monotonic() - moved_at > self._timeout:
                raise BrokerAwayError(f"cannot read {place[0]}[{place[1]}]: no answer")

    def read_topic(self, topic: str, partitions: int) -> Iterator[tuple[int, Record]]:
        """Every record that the topic holds now, as (partition, record)."""
        for place, (first, end) in self.spans([(topic, n) for n in range(partitions)]).items():
            yield from ((place[1], record) for record in self.read(place, Cursor(first), end))

    def spans(self, places: Collection[Place]) -> dict[Place, tuple[int, int]]:
        """Each partition's first offset, and the end of its committed records."""
        partitions = [TopicPartition(*place) for place in places]
        return self._run(self._spans(partitions)) if places else {}

    def close(self) -> None:
        if self._consumer is not None:
            with suppress(Exception):  # It cannot finish while a broker is away.
                self._run(self._consumer.stop(), _CLOSE_SECONDS)
        self._loop.call_soon_threadsafe(self._loop.stop)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self, job: Coroutine[Any, Any, T], seconds: float | None = None) -> T:
        return asyncio.run_coroutine_threadsafe(job, self._loop).result(seconds)

    async def _connect(self) -> None:
        """aiokafka only logs why it failed, so its log is captured for the error's message."""
        self._consumer = AIOKafkaConsumer(**consumer_options(self._connection, "rankdrift"))
        causes, log, thread = ["no answer"], logging.getLogger("aiokafka"), threading.get_ident()

        def capture(record: logging.LogRecord) -> bool:
            if ours := record.thread == thread and record.levelno >= logging.WARNING:
                causes.append(record.getMessage())
            return not ours

        log.addFilter(capture)
        try:
            await asyncio.wait_for(self._consumer.start(), self._timeout)
        except (KafkaError, TimeoutError):
            raise BrokerAwayError(
                f"cannot reach Kafka at {self._connection.brokers}: check that it runs, and check "
                f"the tls and sasl settings ({causes[-1]})"
            ) from None
        finally:
            log.removeFilter(capture)

    async def _fetch(
        self, requests: dict[Place, FetchRequest], seconds: float
    ) -> dict[Place, Answer]:
        self._assign(requests)
        return await self._fetcher.fetch(requests, round(seconds * 1000))

    async def _spans(self, places: list[Any]) -> dict[Place, tuple[int, int]]:
        try:
            async with asyncio.timeout(self._timeout):
                firsts = await self._consumer.beginning_offsets(places)
                ends = await self._consumer.end_offsets(places)
        except TopicAuthorizationFailedError:
            raise RankdriftError(f"cannot read {places[0].topic}: not authorized") from None
        except (KafkaError, TimeoutError) as error:
            cause = str(error) or "no answer"
            raise BrokerAwayError(f"cannot find the ends of {places[0].topic}: {cause}") from None
        self._assign(places)  # Done early, as a new assignment drops the fetches under way.
        return {place: (firsts[place], ends[place]) for place in places}

    def _assign(self, places: Collection[Place]) -> None:
        if not self._assigned.issuperset(places):
            self._assigned.update(places)
            self._consumer.assign([TopicPartition(*place) for place in self._assigned])
