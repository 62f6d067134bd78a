"""The checkpoint: what makes each record count once, wherever the process dies."""

import asyncio
from collections.abc import Iterable

from rankdrift.kafka.clients import Publisher
from rankdrift.kafka.state.versions import Entry
from rankdrift.kafka.worker.owned import OwnedPartition
from rankdrift.kafka.worker.runtime import Commit


class Checkpoint:
    """Runs once. The caller has queued the partitions' outputs, and keeps records away."""

    def __init__(
        self, partitions: list[OwnedPartition], publisher: Publisher, commit: Commit
    ) -> None:
        self.bytes_written = 0
        self._changed = [owned for owned in partitions if owned.changed]
        self._publisher = publisher
        self._commit = commit

    async def run(self) -> None:
        if self._changed:
            await self.flush_outputs()
            await self.write_streams()
            await self.write_manifests()
            if await self.commit_offsets():
                await self.delete_old_versions()

    async def flush_outputs(self) -> None:
        # 1. Outputs first. Records before a manifest are never read again, so an output still
        #    in the queue would be lost for good.
        await self._flush()

    async def write_streams(self) -> None:
        # 2. New versions go beside the old ones. A crash here leaves the last checkpoint whole.
        for owned in self._changed:
            self._write(owned, owned.stream_entries())
        await self._flush()

    async def write_manifests(self) -> None:
        # 3. The manifest makes them current, all at once. Sent any earlier, it could name a
        #    version that the broker refused.
        for owned in self._changed:
            self._write(owned, owned.manifest_entries())
        await self._flush()
        for owned in self._changed:
            owned.mark_saved()

    async def commit_offsets(self) -> bool:
        # 4. For lag monitors, never past durable state. Recovery does not read them. A refusal may
        #    mean that a worker with other settings has taken over, and needs what we would delete.
        return await self._commit({owned.reading: owned.to_commit() for owned in self._changed})

    async def delete_old_versions(self) -> None:
        # 5. Only now is no old version needed. Tombstones that are lost are written again later.
        for owned in self._changed:
            self._write(owned, owned.tombstones())
        await self._flush()

    def _write(self, owned: OwnedPartition, entries: Iterable[Entry]) -> None:
        topic, number = owned.changelog_place
        for key, value in entries:
            self._publisher.send(topic, key, value, number)
            size = len(key) + len(value or b"")
            self.bytes_written, owned.credit = self.bytes_written + size, owned.credit - size

    async def _flush(self) -> None:
        await asyncio.to_thread(self._publisher.flush)
