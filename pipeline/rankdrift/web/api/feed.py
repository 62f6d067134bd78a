"""Keeps the board up with the output topics, and knows how up to date it is."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from rankdrift.errors import BrokerAwayError
from rankdrift.kafka.follower import Arrival, Follower, Offsets
from rankdrift.kafka.progress import ProgressReader
from rankdrift.kafka.topics import OUTPUTS
from rankdrift.settings.load import Settings
from rankdrift.web.board import Board
from rankdrift.web.freshness import Freshness, Status

logger = logging.getLogger(__name__)

T = TypeVar("T")

TAILS = {"predictions": 50_000, "checks": 50_000, "rejected": 2000}
PROBE_SECONDS = 1.0
_PROBE_TIMEOUT_SECONDS = 3.0
_RECHECK_SECONDS = 0.1
_RECORDS_A_TURN = 200  # A request waits for no more than these.
_LONG_MESSAGE_BYTES = 50_000  # Nor does it wait for more than one message of this size.

Listener = Callable[[Arrival, bool], None]
"""Takes each new message, and whether readers of its stream are shown it."""


class Feed:
    """The board changes on the event loop alone, so its readers need no lock."""

    def __init__(self, settings: Settings, board: Board) -> None:
        self._follower = Follower(settings.connection, OUTPUTS.values(), TAILS, marks_ends=True)
        self._progress, self._freshness = ProgressReader(settings), Freshness()
        self._board = board
        self._threads = ThreadPoolExecutor(3, "feed")
        self._goal: tuple[float, Offsets] | None = None
        self._current_at = self._heard_at = time.monotonic()
        self.listeners: list[Listener] = []
        self.ready = False

    @property
    def age(self) -> float:
        """Seconds since it last knew all that the topics held."""
        return time.monotonic() - self._current_at

    @property
    def kafka_away(self) -> bool:
        return time.monotonic() - self._heard_at > PROBE_SECONDS + _PROBE_TIMEOUT_SECONDS

    def status(self, name: str | None = None) -> Status:
        """That of one stream's partitions. For no stream or an unknown one, that of all."""
        stream, now = self._board.find(name or ""), time.time()
        places = stream.places() if stream else ()
        return self._freshness.status(
            places, now, read_at=now - self.age, kafka_away=self.kafka_away
        )

    async def outputs_of(self, topic: str, partition: int, offset: int) -> None:
        """Wait until a worker has passed this input record, and what it published has been read."""
        while self._freshness.position((topic, partition)) <= offset:
            await asyncio.sleep(_RECHECK_SECONDS)
        passed_at = time.monotonic()
        while self._current_at < passed_at:
            await asyncio.sleep(_RECHECK_SECONDS)

    async def run(self) -> None:
        jobs = self._read(), _repeat(self._probe_outputs), _repeat(self._probe_inputs)
        tasks = [asyncio.create_task(job) for job in jobs]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()

    def close(self) -> None:
        self._threads.shutdown()
        self._follower.close()
        self._progress.close()

    async def _read(self) -> None:
        follower = self._follower
        while True:
            most = _RECORDS_A_TURN * (1 if self.ready else 20)
            for record in await self._in_thread(follower.fetch, 0.2, most):
                if arrival := follower.read(record):
                    shown = self._board.add(arrival)
                    for listener in self.listeners:
                        listener(arrival, shown)
                    if len(arrival.value) > _LONG_MESSAGE_BYTES:
                        await asyncio.sleep(0)
            self._check_goal()

    async def _probe_outputs(self) -> None:
        asked_at = time.monotonic()
        ends = await self._in_thread(self._follower.ends, _PROBE_TIMEOUT_SECONDS)
        self._heard_at, self._goal = time.monotonic(), self._goal or (asked_at, ends)
        self._check_goal()

    async def _probe_inputs(self) -> None:
        reader, timeout = self._progress, _PROBE_TIMEOUT_SECONDS
        progress = await self._in_thread(reader.read, timeout)
        if starts := self._freshness.update(progress, time.time()):
            self._freshness.backdate(await self._in_thread(reader.first_times, starts, timeout))

    async def _in_thread(self, call: Callable[..., T], *arguments: object) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, call, *arguments)

    def _check_goal(self) -> None:
        if self._goal and self._follower.has_reached(self._goal[1]):
            self._current_at, self._goal = self._goal[0], None
            # A long catch-up leaves more to read.
            if not self.ready and self.age < 5 * PROBE_SECONDS:
                self.ready = True
                logger.info("caught up, with %d streams", len(self._board.streams))


async def _repeat(probe: Callable[[], Awaitable[None]]) -> None:
    """Run it every second, with one warning for each run of failures."""
    failing = False
    while True:
        try:
            await probe()
            failing = False
        except BrokerAwayError as error:
            if not failing:
                logger.warning("serving what was last known: %s", error)
            failing = True
        await asyncio.sleep(PROBE_SECONDS)
