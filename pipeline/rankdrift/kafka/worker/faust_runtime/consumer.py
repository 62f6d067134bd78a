"""Faust's consumer, made to follow the worker's cursors and to give partitions turns."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import faust
from faust.transport.drivers import aiokafka as driver
from faust.types.tuples import TP, ConsumerMessage

from rankdrift.errors import RankdriftError
from rankdrift.kafka.fetching.cursors import Cursor, Place, TruncatedError
from rankdrift.kafka.topics import lost_records_advice
from rankdrift.kafka.worker.faust_runtime.fetching import FAUST_LOGGER, FetchThread
from rankdrift.kafka.worker.owned import OwnedPartition
from rankdrift.kafka.worker.shutdown import Shutdown
from rankdrift.kafka.worker.turns import plan_round

# A round with nothing to read may return at once, as in a rebalance, and must not spin.
IDLE_ROUND_SECONDS = 0.03


@dataclass
class Turn:
    """The value of a Faust message: permission to work on a partition for this long."""

    owned: OwnedPartition
    cursor: Cursor
    seconds: float
    done: asyncio.Event = field(default_factory=asyncio.Event)

    def is_current(self, owned: OwnedPartition | None) -> bool:
        """False once a rebalance, the end of recovery or another turn has overtaken it."""
        return owned is self.owned and owned.cursor is self.cursor and owned.has_work


class TurnSchema(faust.Schema[None, Turn]):
    """Hands a `Turn` through as it is. Bad JSON must reach the engine, not end in Faust's log."""

    def loads_key(self, app: Any, message: Any, **_: Any) -> Any:
        return message.key

    def loads_value(self, app: Any, message: Any, **_: Any) -> Any:
        return message.value


class PullConsumer(driver.Consumer):
    """Works in rounds: fetches for the cursors that need it, then gives partitions their turns.

    Stock Faust spends over a millisecond on each message, and around a rebalance it seeks and
    clears its queues in an order that drops records. Here a dropped turn leaves its records on the
    cursor, for the next round.
    """

    logger = FAUST_LOGGER
    partitions: Callable[[], list[OwnedPartition]]
    pause: asyncio.Lock
    round_ended: asyncio.Event
    shutdown: Shutdown
    options: dict[str, Any]
    _thread: FetchThread

    @property
    def seconds_unheard(self) -> float:
        return time.time() - (self._thread.fetcher.heard_at if self._thread.fetcher else 0)

    async def commit_positions(self, offsets: dict[Place, tuple[int, str]]) -> bool:
        return bool(await self._thread.call_thread(self._thread.try_commit, offsets))

    def _new_consumer_thread(self) -> FetchThread:
        return FetchThread(self, loop=self.loop, beacon=self.beacon)

    async def _drain_messages(self, service: Any) -> None:
        # Faust takes a cancellation that reaches it during a rebalance for a crash, and logs any
        # other error with a traceback.
        with contextlib.suppress(asyncio.CancelledError), self.shutdown.on_error():
            while not (self.should_stop or service.should_stop or self.shutdown.requested):
                started = time.monotonic()
                await self._fetch()
                if await self._give_turns():
                    self.round_ended.set()
                else:
                    await asyncio.sleep(started + IDLE_ROUND_SECONDS - time.monotonic())

    async def _fetch(self) -> None:
        async with self.pause:
            readable = self._readable()
            cursors = {place: owned.cursor for place, owned in readable.items()}
        requests = {place: cursor.request for place, cursor in cursors.items()}
        busy = any(owned.has_work for owned in readable.values())
        try:
            answers = await self._thread.call_thread(self._thread.fetch, requests, busy)
        except TruncatedError as error:
            raise RankdriftError(
                f"{error}. {lost_records_advice(readable[error.place].kind)}"
            ) from None
        for place, answer in answers.items():
            cursors[place].receive(answer)

    async def _give_turns(self) -> bool:
        waiting = [owned for owned in self._readable().values() if owned.has_work]
        turns = []
        for owned, seconds in plan_round(waiting):
            if self._readable().get(owned.reading) is owned and owned.has_work:
                turns.append(Turn(owned, owned.cursor, seconds))
                await self.callback(self._as_message(turns[-1]))
        # The timeout covers a turn that Faust drops.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(1):
                for turn in turns:
                    await turn.done.wait()
        return bool(turns)

    def _readable(self) -> dict[Place, OwnedPartition]:
        if not (self.flow_active and self.app.flow_control.is_active()):
            return {}
        active = self._get_active_partitions()
        return {owned.reading: owned for owned in self.partitions() if owned.reading in active}

    def _as_message(self, turn: Turn) -> Any:
        # Recovery ends when it sees the changelog's last offset, which compaction may have
        # removed. A fetch's end is always there.
        place, fetch = turn.owned.reading, turn.cursor.fetch
        value: Any = turn
        return ConsumerMessage(
            *place,
            offset=(fetch.end if fetch else turn.cursor.position) - 1,
            timestamp=0.0,
            timestamp_type=0,
            headers=None,
            key=None,
            value=value,
            checksum=None,
            serialized_key_size=1,
            serialized_value_size=1,
            tp=TP(*place),
            generation_id=self.app.consumer_generation_id,
        )

    async def highwaters(self, *partitions: TP) -> Any:
        # Faust can report a recovery complete when a rebalance has cut it short, so the worker
        # keeps each target to check for itself.
        owners = {owned.changelog_place: owned for owned in self.partitions()}
        ends = dict(await super().highwaters(*partitions))
        for place in ends.keys() & owners.keys():
            if (owned := owners[place]).recovered:
                ends[place] = min(ends[place], owned.changelog.end)  # it has nothing to read
            else:
                owned.cursor.target = ends[place]
        return ends

    # The cursors alone decide what is read.
    async def perform_seek(self) -> None:
        pass

    async def seek_wait(self, partitions: Any) -> None:
        pass

    # These take a partition that is paused on purpose for one that is stuck.
    def verify_event_path(self, now: float, tp: TP) -> None:
        pass

    def verify_recovery_event_path(self, now: float, tp: TP) -> None:
        pass
