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
from rankdrift.kafka.fetching.cursors import NO_EPOCH, Answer, Fetch, Place, TruncatedError, Wish
from rankdrift.kafka.fetching.epochs import end_of_epoch
from rankdrift.kafka.fetching.slices import Backlog

logger = logging.getLogger(__name__)


class Fetcher:
    def __init__(self, consumer: Any) -> None:
        self.heard_at = 0.0
        """The Unix time of the last answer, or of when none was due."""
        self._consumer = consumer

    async def fetch(self, wishes: dict[Place, Wish], wait_ms: int) -> dict[Place, Answer]:
        """Read from exactly the wished offsets. Raises `TruncatedError`.

        A busy partition's next fetch is left in aiokafka's buffer.
        """
        consumer = self._consumer
        subscription = consumer._subscription
        assignment = subscription.subscription and subscription.subscription.assignment
        if assignment is None or subscription.reassignment_in_progress:
            return {}
        states = {tp: assignment.state_value(tp) for tp in assignment.tps if tp in wishes}
        consumer.pause(*(assignment.tps - states.keys()))
        consumer.resume(*states)
        for tp, state in states.items():
            if not state.has_valid_position or state.position != wishes[tp].position:
                consumer.seek(tp, wishes[tp].position)
        states = {tp: state for tp, state in states.items() if not wishes[tp].busy}
        if not states:
            if wishes:
                self.heard_at = time.time()
            with subscription.fetch_context():  # or aiokafka takes a spare worker for a stuck one
                return {}
        try:
            fetched = await consumer.getmany(*states, timeout_ms=wait_ms)
        except NoOffsetForPartitionError:
            return {}  # Left over from before the seek.
        except TopicAuthorizationFailedError as error:
            raise RankdriftError(f"cannot read {error.args[0]}: not authorized") from None
        except OffsetOutOfRangeError as error:
            ((tp, offset),) = error.args[0].items()
            current = tp in wishes and wishes[tp].position == offset
            return await self._out_of_range(tp, wishes[tp]) if current else {}
        if not assignment.active:
            return {}
        self.heard_at = max(self.heard_at, *((s.timestamp or 0) / 1000 for s in states.values()))
        answers = {}
        for tp, state in states.items():
            ((chunks, epochs),) = fetched.get(tp) or [((), [])]
            answers[tp] = Answer(Fetch(state.position, Backlog(chunks), epochs=epochs), state.lso)
        for tp, (fetch, _) in list(answers.items()):
            if fetch.epochs and fetch.epochs[0][1] != wishes[tp].epoch:
                try:
                    await self._check_continuity(tp, wishes[tp])
                except KafkaError as error:  # The same records are fetched, and checked, again.
                    logger.debug("cannot check the leader epoch of %s: %r", tp, error)
                    del answers[tp]
        return answers

    async def _check_continuity(self, tp: Any, wish: Wish) -> None:
        """A new leader may lack records that the old one served, and have reused their offsets."""
        if wish.epoch != NO_EPOCH:
            end = await end_of_epoch(self._consumer._client, tp, wish.epoch)
            if end is not None and end < wish.position:
                raise TruncatedError(tp, wish.position, end)

    async def _out_of_range(self, tp: Any, wish: Wish) -> dict[Place, Answer]:
        try:
            first = (await self._consumer.beginning_offsets([tp]))[tp]
            if first <= wish.position:
                await self._check_continuity(tp, wish)
                raise TruncatedError(tp, wish.position, first)
        except KafkaError as error:  # The next fetch is out of range too, and asks again.
            logger.debug("cannot find the start of %s: %r", tp, error)
            return {}
        return {tp: Answer(Fetch(first, Backlog([]), deleted=True), None)}
