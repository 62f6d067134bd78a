import msgspec

from rankdrift.engine.partition import Partition, Shared
from rankdrift.engine.uploads import UPLOAD
from rankdrift.messages.changes import encode_change
from rankdrift.messages.records import Record
from rankdrift.models.storage import split
from rankdrift.settings.load import load_settings
from tests.fuzzing import encode

HOUR = 3_600_000
BALLOT = {"ranking": ["a", "b"]}
_PLACE = {"last_offset", "epoch", "moved_from"}


class Feed:
    """A partition, and offsets for what is sent to it."""

    def __init__(self, kind, **settings):
        self.partition = Partition(kind, 0, load_settings(**settings))

    def __call__(self, message, stream="s", hour=None):
        timestamp = None if hour is None else int(hour * HOUR)
        record = Record(self.partition.position, timestamp, stream.encode(), encode(message))
        return self.partition.apply([record])

    def change(self, change, stream="s"):
        return self.partition.apply(
            [Record(self.partition.position, 0, *encode_change(stream, change))]
        )


def state(partition):
    return {name: stream.snapshot() for name, stream in partition.streams.items()}


def restored(partition, settings):
    fresh = Partition(partition.kind, partition.number, settings)
    shared = msgspec.json.decode(msgspec.json.encode(partition.shared), type=Shared)
    upload = {UPLOAD: partition.upload.snapshot()} if partition.upload else {}
    fresh.restore(partition.position, shared, (state(partition) | upload).items())
    return fresh


def learned(stream):
    """All of a stream's state but its place: its model, its journal and its count of repeats."""
    head, blocks = split(stream.snapshot())
    fields = msgspec.msgpack.decode(head)
    return {name: fields[name] for name in fields.keys() - _PLACE}, blocks
