"""Keeps the board up with the output topics, and knows how far behind it is."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from rankdrift.errors import BrokerAwayError
from rankdrift.kafka.follower import Arrival, Follower, Offsets
from rankdrift.kafka.topics import OUTPUTS, present_topics
from rankdrift.settings.load import Settings
from rankdrift.web.board import Board

logger = logging.getLogger(__name__)

TAILS = {"predictions": 50_000, "rejected": 2000}
PROBE_SECONDS = 1.0
_PROBE_TIMEOUT_SECONDS = 3.0
_RECORDS_A_TURN = 200  # requests wait for no more than these

Listener = Callable[[Arrival, bool], None]
"""Takes each new message, and whether readers of its stream are shown it."""


class Feed:
    """The board changes on the event loop alone, so its readers need no lock."""

    def __init__(self, settings: Settings, board: Board) -> None:
        connection = settings.connection
        shorts = present_topics(connection, OUTPUTS.values())
        self._follower = Follower(connection, shorts, TAILS, marks_ends=True)
        self._board = board
        self._threads = ThreadPoolExecutor(2, "feed")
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

    async def run(self) -> None:
        tasks = [asyncio.create_task(job) for job in (self._read(), self._probe())]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()

    def close(self) -> None:
        self._threads.shutdown()
        self._follower.close()

    async def _read(self) -> None:
        follower, in_thread = self._follower, asyncio.get_running_loop().run_in_executor
        while True:
            most = _RECORDS_A_TURN * (1 if self.ready else 20)
            for record in await in_thread(self._threads, follower.fetch, 0.2, most):
                if arrival := follower.read(record):
                    shown = self._board.add(arrival)
                    for listener in self.listeners:
                        listener(arrival, shown)
            self._check_goal()

    async def _probe(self) -> None:
        in_thread, warned = asyncio.get_running_loop().run_in_executor, False
        while True:
            asked_at = time.monotonic()
            try:
                ends = await in_thread(self._threads, self._follower.ends, _PROBE_TIMEOUT_SECONDS)
            except BrokerAwayError as error:
                if not warned:
                    logger.warning("serving what was last known: %s", error)
                warned = True
            else:
                warned, self._heard_at = False, time.monotonic()
                self._goal = self._goal or (asked_at, ends)
                self._check_goal()
            await asyncio.sleep(PROBE_SECONDS)

    def _check_goal(self) -> None:
        if self._goal and self._follower.has_reached(self._goal[1]):
            self._current_at, self._goal = self._goal[0], None
            # A long catch-up leaves more to read.
            if not self.ready and self.age < 5 * PROBE_SECONDS:
                self.ready = True
                logger.info("caught up, with %d streams", len(self._board.streams))
