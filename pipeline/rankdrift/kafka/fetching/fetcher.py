"""Fetches from given offsets with an aiokafka consumer, on that consumer's own event loop."""

import logging
import time
from typing import Any

from aiokafka.errors import (
    KafkaError,
    NoOffsetForPartitionError,
    OffsetOutOfRangeError,
    TopicAuthorizationFailedError,
)

from rankdrift.errors import RankdriftError
from rankdrift.kafka.fetching.cursors import (
    NO_EPOCH,
    Answer,
    Fetch,
    FetchRequest,
    Place,
    TruncatedError,
)
from rankdrift.kafka.fetching.epochs import end_of_epoch
from rankdrift.kafka.fetching.slices import Backlog

logger = logging.getLogger(__name__)


class Fetcher:
    def __init__(self, consumer: Any) -> None:
        self.heard_at = 0.0
        """The Unix time of the broker's last answer, or of the last call that needed none."""
        self._consumer = consumer

    def wait_for(self, fewest_bytes: int) -> None:
        """Have the broker hold the next fetches until they have this much, or their time is up."""
        self._consumer._fetcher._fetch_min_bytes = fewest_bytes

    def limit_partitions(self, most_bytes: int) -> None:
        """Have the next fetches bring up to this much of each partition."""
        self._consumer._fetcher._max_partition_fetch_bytes = most_bytes

    async def fetch(self, requests: dict[Place, FetchRequest], wait_ms: int) -> dict[Place, Answer]:
        """Read from exactly the requested offsets. Raises `TruncatedError`.

        A busy partition's next fetch is left in aiokafka's buffer.
        """
        consumer = self._consumer
        subscription = consumer._subscription
        assignment = subscription.subscription and subscription.subscription.assignment
        if assignment is None or subscription.reassignment_in_progress:
            return {}
        states = {tp: assignment.state_value(tp) for tp in assignment.tps if tp in requests}
        consumer.pause(*(assignment.tps - states.keys()))
        consumer.resume(*states)
        for tp, state in states.items():
            if not state.has_valid_position or state.position != requests[tp].position:
                consumer.seek(tp, requests[tp].position)
        states = {tp: state for tp, state in states.items() if not requests[tp].busy}
        if not states:
            if requests:
                self.heard_at = time.time()
            with subscription.fetch_context():  # Or aiokafka would think an idle worker is stuck.
                return {}
        try:
            fetched = await consumer.getmany(*states, timeout_ms=wait_ms)
        except NoOffsetForPartitionError:
            return {}  # Left over from before the seek.
        except TopicAuthorizationFailedError as error:
            raise RankdriftError(f"cannot read {error.args[0]}: not authorized") from None
        except OffsetOutOfRangeError as error:
            ((tp, offset),) = error.args[0].items()
            current = tp in requests and requests[tp].position == offset
            return await self._out_of_range(tp, requests[tp]) if current else {}
        if not assignment.active:
            return {}
        self.heard_at = max(self.heard_at, *((s.timestamp or 0) / 1000 for s in states.values()))
        answers = {}
        for tp, state in states.items():
            ((chunks, epochs),) = fetched.get(tp) or [((), [])]
            answers[tp] = Answer(Fetch(state.position, Backlog(chunks), epochs=epochs), state.lso)
        for tp, (fetch, _) in list(answers.items()):
            if fetch.epochs and fetch.epochs[0][1] != requests[tp].epoch:
                try:
                    await self._check_continuity(tp, requests[tp])
                except KafkaError as error:  # The same records are fetched, and checked, again.
                    logger.debug("cannot check the leader epoch of %s: %r", tp, error)
                    del answers[tp]
        return answers

    async def _check_continuity(self, tp: Any, request: FetchRequest) -> None:
        """A new leader may lack records that the old one served, and have reused their offsets."""
        if request.epoch != NO_EPOCH:
            end = await end_of_epoch(self._consumer._client, tp, request.epoch)
            if end is not None and end < request.position:
                raise TruncatedError(tp, request.position, end)

    async def _out_of_range(self, tp: Any, request: FetchRequest) -> dict[Place, Answer]:
        """Asks the leader why: retention has passed the position, or the log ends before it."""
        consumer, position = self._consumer, request.position
        try:
            first = (await consumer.beginning_offsets([tp]))[tp]
            if position < first:
                return {tp: Answer(Fetch(first, Backlog([]), deleted=True), None)}
            await self._check_continuity(tp, request)
            end = (await consumer.end_offsets([tp]))[tp]
        except KafkaError as error:  # The next fetch is out of range too, and asks again.
            logger.debug("cannot find the ends of %s: %r", tp, error)
            return {}
        if position <= end and consumer._client_rack:
            return {}  # A follower lags (KIP-392). aiokafka sends the next fetch to the leader.
        raise TruncatedError(tp, position, min(position, end))
