"""Keeps the worker's periodic duties to a small share of its time."""

import time

# A duty waits this many times its own duration before it runs again.
_REST_FACTOR = 12
_LONGEST_REST_SECONDS = 60.0


class Duty:
    """Due every `period` seconds, or less often when it proves costly."""

    def __init__(self, period: float) -> None:
        self._period = period
        self._started = self._due_at = time.monotonic()

    def start_if_due(self) -> bool:
        now = time.monotonic()
        if now < self._due_at:
            return False
        self._started, self._due_at = now, now + self._period
        return True

    def rest(self, cost_seconds: float, at_least: float = 0.0) -> None:
        """Put the next run off, in proportion to what this one cost."""
        rest = min(max(cost_seconds * _REST_FACTOR, at_least), _LONGEST_REST_SECONDS)
        self._due_at = max(self._due_at, self._started + rest)
