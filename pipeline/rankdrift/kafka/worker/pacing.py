"""Keeps checkpoints within a rate of bytes, which bounds the changelog and so recovery."""

import time

from rankdrift.kafka.worker.owned import OwnedPartition


class Pacing:
    """A partition's checkpoint waits until the time for its bytes has passed.

    Waiting partitions share the rate equally, so a large one holds up no small one.
    """

    def __init__(self, bytes_per_second: float) -> None:
        self._rate = bytes_per_second
        self._shared_at = time.monotonic()

    def due(self, partitions: list[OwnedPartition]) -> list[OwnedPartition]:
        now = time.monotonic()
        unspent, self._shared_at = (now - self._shared_at) * self._rate, now
        owing = [(max(owned.unsaved_bytes() - owned.credit, 0), owned) for owned in partitions]
        owing.sort(key=lambda pair: pair[0])
        due = []
        for index, (owed, owned) in enumerate(owing):
            share = min(owed, unspent / (len(owing) - index))
            owned.credit, unspent = owned.credit + share, unspent - share
            due += [owned] * (share == owed)
        return due
