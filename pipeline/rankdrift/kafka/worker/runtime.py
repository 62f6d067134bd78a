"""The whole interface between the worker and Faust, which `faust_runtime` implements.

A `Runtime` owns the group membership, the partitions and the fetching. It calls a `Processor`,
which never calls back. Each partition lives through these calls, in this order:

1. `open`, when the group assigns it. Its cursor is at the start of its changelog.
2. `read_changelog`, for each fetch from there.
3. `finish_recovery`, which moves the cursor to the input. A rebalance can cut recovery short, so
   this may come early, and again.
4. `apply`, for each slice of each fetch or rewind. Partitions that have work take turns.
5. `checkpoint`, before every rebalance and at the end. If the rebalance brings the partition back,
   `keep` says whether it goes on from step 3, or is opened afresh.

Steps 3 to 5 never overlap with each other, nor with a `paused` block. An error in any step, or in
a fetch, goes to the worker's `Shutdown`; nothing more is then read or saved.
"""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from rankdrift.kafka.fetching.cursors import Place
from rankdrift.kafka.worker.owned import OwnedPartition
from rankdrift.messages.records import InputKind

Commit = Callable[[dict[Place, tuple[int, str]]], Awaitable[bool]]
"""Commits the group's offsets. False if the broker refused, as it does in a rebalance."""


class Processor(Protocol):
    def open(self, kind: InputKind, number: int) -> OwnedPartition: ...

    async def keep(self, partitions: list[OwnedPartition]) -> list[OwnedPartition]:
        """Those whose state is still the stored one."""

    def read_changelog(self, owned: OwnedPartition) -> None:
        """Use up `owned.cursor.fetch`."""

    def finish_recovery(self, partitions: list[OwnedPartition]) -> None: ...

    def apply(self, owned: OwnedPartition, seconds: float) -> None:
        """Work on `owned.cursor.fetch`, or on a rewind, for about this long."""

    async def checkpoint(
        self, partitions: list[OwnedPartition], commit: Commit, *, paced: bool = False
    ) -> None:
        """Save the partitions; if `paced`, only those whose turn has come."""


class Runtime(Protocol):
    async def start(self) -> None:
        """Join the group."""

    async def release(self) -> None:
        """Checkpoint and drop every partition."""

    async def stop(self) -> None:
        """Leave the group."""

    def check(self) -> None:
        """Raise if the runtime itself has crashed."""

    async def wait_for_round(self, seconds: float) -> bool:
        """Wait until the partitions that had work have had their turns. False if time ran out."""

    def paused(self) -> AbstractAsyncContextManager[object]:
        """Inside it, no partition's state or position changes."""

    async def commit(self, offsets: dict[Place, tuple[int, str]]) -> bool:
        """A `Commit`."""

    @property
    def partitions(self) -> list[OwnedPartition]: ...

    @property
    def settled(self) -> bool:
        """Whether the group has formed and the changelogs have been read."""

    @property
    def seconds_unheard(self) -> float:
        """For how long a fetch has gone unanswered."""
