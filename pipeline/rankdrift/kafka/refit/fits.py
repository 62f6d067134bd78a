"""Runs the due fits, one at a time and off the consumer's thread, and publishes their results."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TypeVar

from rankdrift.engine.mixtures.fitting import Fitted, fit_window
from rankdrift.engine.mixtures.schedule import Schedule, StreamFits
from rankdrift.engine.mixtures.windows import Window
from rankdrift.kafka.clients import Publisher
from rankdrift.kafka.topic_configs import largest_batch, largest_value
from rankdrift.messages.outputs import encode_output
from rankdrift.models.mixture.errors import MixtureError, TooFewBallotsError
from rankdrift.monitoring.refit_metrics import RefitMetrics
from rankdrift.settings.load import Settings

logger = logging.getLogger(__name__)

T = TypeVar("T")
BACKGROUND_THREAD = "refit-background"


def in_background(work: Callable[[], T]) -> Future[T]:
    """Not an executor: that would make a stopping process wait for a long fit."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name=BACKGROUND_THREAD, daemon=True).start()
    return future


@dataclass(frozen=True)
class _Running:
    schedule: Schedule
    window: Window
    fits: StreamFits
    started: float
    result: Future[Fitted]


class Fitter:
    """Works through rounds. A round fits every stream that was due at its start."""

    def __init__(
        self, settings: Settings, partitions: Mapping[int, Schedule], metrics: RefitMetrics
    ) -> None:
        connection, seconds = settings.connection, settings.service.delivery_seconds
        batch_bytes = largest_batch(connection, ["mixtures"])
        self.publisher = Publisher(connection, seconds, batch_bytes=batch_bytes)
        self._topic = settings.connection.name("mixtures")
        self._partitions = partitions
        self._metrics = metrics
        self._queue: deque[tuple[Schedule, str]] = deque()
        self._running: _Running | None = None

    @property
    def busy(self) -> bool:
        return self._running is not None or bool(self._queue)

    def start_round(self, schedules: list[Schedule]) -> None:
        for schedule in schedules:
            for stream in schedule.expire():
                logger.info("stream %r has ended; withdrawing its mixture", stream)
                self._withdraw(stream)
        now = time.monotonic()
        self._queue.extend((s, stream) for s in schedules for stream in s.due(now))

    def advance(self, seconds: float) -> None:
        """Start the next fit if none runs, and wait up to this long for its result."""
        while self._running is None and self._queue:
            schedule, stream = self._queue.popleft()
            # A stream that is rewinding stays due, and so is in a later round.
            if self._holds(schedule) and schedule.can_fit(stream):
                self._running = self._start(schedule, stream)
        if (running := self._running) and wait([running.result], seconds).done:
            self._running, schedule = None, running.schedule
            if self._holds(schedule) and schedule.is_current(running.window.stream, running.fits):
                self._finish(running)

    def _holds(self, schedule: Schedule) -> bool:
        """False once the partition has moved."""
        return self._partitions.get(schedule.engine.number) is schedule

    def _withdraw(self, stream: str, *, spared: Schedule | None = None) -> None:
        self.publisher.send(self._topic, stream.encode(), None)
        for other in self._partitions.values():
            if other is not spared:
                other.redo(stream)  # A split stream's other part has lost its mixture too.

    def _start(self, schedule: Schedule, stream: str) -> _Running | None:
        started, fits = time.monotonic(), schedule.fits[stream]
        window, previous, next_id = schedule.begin(stream, started), fits.message, fits.next_id
        if schedule.awaits_ballots(window):
            text = "stream %r keeps its last mixture, as its journal has only %d ballots so far"
            logger.info(text, stream, window.held)
            schedule.finish(stream, None, 0)
            self._metrics.count_fit("too_few_ballots", 0)
            return None
        # Stamped at the start, so that a slow fit of old ballots never looks like the newer one.
        fitted_at = datetime.now(UTC)
        result = in_background(lambda: fit_window(window, fitted_at, previous, next_id))
        return _Running(schedule, window, fits, started, result)

    def _finish(self, running: _Running) -> None:
        stream, seconds = running.window.stream, time.monotonic() - running.started
        try:
            fitted = running.result.result()
        except TooFewBallotsError as error:
            logger.info("stream %r waits for more ballots: %s", stream, error)
            running.schedule.finish(stream, None, seconds)
            if running.fits.message and not running.window.selection.cut_by_age:
                running.fits.message = None  # The ballots that it rested on no longer count.
                self._withdraw(stream, spared=running.schedule)
            self._metrics.count_fit("too_few_ballots", seconds)
        except Exception as error:
            unexpected = not isinstance(error, MixtureError)
            logger.error("cannot fit stream %r: %s", stream, error, exc_info=unexpected)
            running.fits.failed = True
            self._metrics.count_fit("failed", seconds)
        else:
            message = fitted.message
            message.notes += self._warn_if_split(stream, message.partition)
            value = encode_output(message, largest_value(self.publisher.batch_bytes))
            self.publisher.send(self._topic, stream.encode(), value)
            running.schedule.finish(stream, fitted, seconds)
            self._metrics.count_fit("published", seconds)
            sizes = message.rankings, len(message.components), seconds
            logger.info("fitted stream %r: %d ballots, %d camps, %.2f s", stream, *sizes)

    def _warn_if_split(self, stream: str, partition: int) -> list[str]:
        homes = sorted(n for n, s in self._partitions.items() if stream in s.engine.streams)
        if len(homes) < 2:
            return []
        note = (
            f"The stream is split over partitions {', '.join(map(str, homes))}; this fits the "
            f"ballots on {partition} alone. Give all its producers the same partitioner."
        )
        logger.warning("stream %r: %s", stream, note)
        return [note]
