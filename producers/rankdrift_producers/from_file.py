"""A file's events, as the producer sends them."""

from collections.abc import Iterable, Iterator

from rankdrift.files import FileEvent
from rankdrift.terminal.common import warn
from rankdrift_producers.sending import Event

_LARGEST_RECORD = 999_000  # Kafka's default limit, less a batch's own bytes


def file_events(events: Iterable[FileEvent]) -> Iterator[Event]:
    """Records are not checked here, so that the worker can reject a bad one with its reason."""
    for event in events:
        record = event.record
        if len(record.key or b"") + len(record.value or b"") > _LARGEST_RECORD:
            warn(f"line {event.line} is skipped: it is larger than a Kafka message may be")
        else:
            yield Event(event.kind, record.key, record.value, record.timestamp)
