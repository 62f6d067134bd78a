"""Waits for what a worker makes of the records that a request sent."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from rankdrift.kafka.follower import Arrival
from rankdrift.messages.outputs import Corrected, Prediction, Rejected

Answer = Prediction | Corrected | Rejected
RecordPlace = tuple[int, int]
"""An input record's partition and offset."""


class Inbox:
    """The answers to one stream's records on one input topic, since it was opened."""

    def __init__(self) -> None:
        self.answers: dict[RecordPlace, Answer] = {}
        self.changed = asyncio.Event()

    async def answer_to(self, place: RecordPlace) -> Answer:
        while place not in self.answers:
            self.changed.clear()
            await self.changed.wait()
        return self.answers[place]


class Inboxes:
    def __init__(self) -> None:
        self._open: dict[tuple[str, str | None], list[Inbox]] = {}

    @contextmanager
    def open(self, topic: str, stream: str) -> Iterator[Inbox]:
        """Open it before sending, as an answer may come before Kafka says its record's offset."""
        inboxes = self._open.setdefault((topic, stream), [])
        inboxes.append(inbox := Inbox())
        try:
            yield inbox
        finally:
            inboxes.remove(inbox)
            if not inboxes:
                del self._open[topic, stream]

    def deliver(self, arrival: Arrival, _: bool) -> None:
        if isinstance(message := arrival.message, Answer):
            for inbox in self._open.get((message.topic, message.stream), ()):
                inbox.answers[message.partition, message.offset] = message
                inbox.changed.set()
