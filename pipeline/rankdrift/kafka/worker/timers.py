"""The worker's periodic work, kept to a small share of its time."""

import time

from rankdrift.kafka.worker.claims import Claims
from rankdrift.kafka.worker.outbox import Outbox
from rankdrift.kafka.worker.runtime import Processor, Runtime
from rankdrift.settings.service import ServiceSettings

CLAIMS_SECONDS = 0.5
# Costly work waits this many times its duration, so it takes at most a twelfth of the time.
_BACKOFF_FACTOR = 12
_LONGEST_BACKOFF_SECONDS = 60.0


class Timer:
    """Due every `period` seconds, or less often when its work proves costly."""

    def __init__(self, period: float) -> None:
        self._period = period
        self._started = self._due_at = time.monotonic()
        self._cpu_at_start = self._last_took = 0.0

    def start_if_due(self) -> bool:
        now = time.monotonic()
        if now < self._due_at:
            return False
        self._started, self._due_at = now, now + self._period
        self._cpu_at_start = time.thread_time()
        return True

    def back_off(self) -> None:
        """Call when the work is done: puts the next run off in proportion to what it took.

        Time spent waiting counts only if the last run was as slow, so one outage delays no more.
        """
        took, computed = time.monotonic() - self._started, time.thread_time() - self._cpu_at_start
        wait, self._last_took = max(computed, min(took, self._last_took)) * _BACKOFF_FACTOR, took
        self._due_at = max(self._due_at, self._started + min(wait, _LONGEST_BACKOFF_SECONDS))


class Timers:
    def __init__(
        self,
        settings: ServiceSettings,
        runtime: Runtime,
        processor: Processor,
        outbox: Outbox,
        claims: Claims,
    ) -> None:
        self._runtime = runtime
        self._processor = processor
        self._outbox = outbox
        self._claims = claims
        self._checkpoint = Timer(settings.checkpoint_seconds)
        self._publish_reordered = Timer(0)
        self._republish = Timer(settings.republish_seconds)
        self._follow_claims = Timer(CLAIMS_SECONDS)

    async def run_due(self) -> None:
        """Call while the runtime is paused."""
        live = [owned for owned in self._runtime.partitions if owned.recovered]
        if self._checkpoint.start_if_due():
            await self._processor.checkpoint(live, self._runtime.commit, paced=True)
            self._checkpoint.back_off()
        elif self._publish_reordered.start_if_due():
            for owned in live:
                if not owned.behind:  # Otherwise its consensuses wait for the next checkpoint.
                    self._outbox.send_reordered(owned)
            self._publish_reordered.back_off()
        self._outbox.standings.send_due(live)
        if self._republish.start_if_due():
            for owned in live:
                self._outbox.repeat_all(owned)
        self._outbox.send_repeats([owned for owned in live if owned.to_repeat])
        if self._follow_claims.start_if_due():
            self._claims.follow()
            self._outbox.send_split_changes(live)
