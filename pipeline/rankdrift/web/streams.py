"""One stream, as its output messages describe it."""

import msgspec

from rankdrift.kafka.follower import Withdrawn
from rankdrift.messages.outputs import Checked, Consensus, Expired, Mixture, Prediction
from rankdrift.messages.times import EARLIEST_MS, to_datetime
from rankdrift.web.names import NO_NAMES, ItemNames
from rankdrift.web.parts import Listing, StreamPart
from rankdrift.web.series import Errors

_NOWHERE: tuple[bytes | None, int, int] = None, -1, -1


class StreamResults:
    """One stream's results. If it is split it has several live parts, and shows the largest."""

    __slots__ = ("_ended", "_examples", "_mixture", "_predicted", "errors", "name", "parts")

    def __init__(self, name: str) -> None:
        self.name = name
        self.parts: dict[tuple[bytes | None, int], StreamPart] = {}
        self.errors: Errors | None = None
        self._mixture: tuple[int, int, bytes] | None = None
        self._examples: tuple[str, int] | None = None
        # Where the last prediction was, and where the examples last expired. Each is the input
        # topic's id, a partition and an offset.
        self._predicted = self._ended = _NOWHERE

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts.values())

    @property
    def split(self) -> bool:
        return len(self.live_parts()) > 1

    def live_parts(self) -> list[StreamPart]:
        return [part for part in self.parts.values() if part.consensus is not None]

    def shown(self) -> StreamPart | None:
        live = self.live_parts()
        return max(live, key=lambda part: (part.listing.events, part.place), default=None)

    def names_at(self, partition: int, offset: int) -> ItemNames:
        """Those of the part whose past holds this input record."""
        parts = [*self.live_parts(), *reversed(self.parts.values())]
        found = (part.names() for part in parts)
        return next((names for names in found if names.covers(partition, offset)), NO_NAMES)

    def places(self) -> list[tuple[str, int]]:
        """The input partitions that its records arrive on."""
        places = [part.place for part in self.live_parts()]
        return [*places, self._examples] if self.errors and self._examples else places

    def add_prediction(self, message: Prediction | Checked, source: bytes | None) -> bool:
        place = source, message.partition, message.offset
        if place[:2] == self._ended[:2] and message.offset <= self._ended[2]:
            return False
        # Predictions and checks are on two topics, so an older message can follow a newer one.
        outdated = place[:2] == self._predicted[:2] and message.offset < self._predicted[2]
        if self.errors is None or not outdated:
            self._predicted, self.errors, outdated = place, self.errors or Errors(), False
        self._examples = message.topic, message.partition
        self.errors.add(message, outdated=outdated)
        return True

    def end_predictions(self, message: Expired, source: bytes | None) -> None:
        self._ended = source, message.partition, message.offset
        if self._predicted[:2] == self._ended[:2] and self._predicted[2] <= message.offset:
            self.errors = None

    def withdraw(self, message: Withdrawn, source: bytes | None) -> None:
        if message.of == "mixture":
            self._mixture = None
        elif part := self.parts.get((source, message.partition)):
            part.drop_pages()

    def set_mixture(self, message: Mixture, value: bytes) -> None:
        self._mixture = message.partition, message.offset, value

    def has_mixture(self) -> bool:
        """One from before the stream last expired does not count."""
        if self._mixture is None:
            return False
        partition, offset, _ = self._mixture
        epochs = [part.epoch for (_, number), part in self.parts.items() if number == partition]
        return offset >= min(epochs, default=offset)

    def mixture(self) -> bytes | None:
        if self._mixture is None or not self.has_mixture():
            return None
        partition, offset, value = self._mixture
        value = self.names_at(partition, offset).apply_to_json(Mixture, value)
        if (part := self.shown()) and not (self.split or part.names().covers(partition, offset)):
            # It is from before an import, so all the corrections since then apply too.
            return part.names().apply_to_json(Mixture, value)
        return value

    def ranking(self) -> list[str]:
        """That of the consensus that is served, if there is one."""
        part = self.shown()
        return msgspec.json.decode(part.served_consensus(), type=Consensus).ranking if part else []

    def listing(self) -> Listing:
        part = self.shown()
        listing = msgspec.structs.replace(part.listing) if part else Listing(self.name)
        listing.predicts, listing.split = self.errors is not None, self.split
        if part and part.names():
            listing.name_leader(msgspec.json.decode(part.served_consensus(), type=Consensus))
        if part and (times := part.alert_times()):
            listing.drift_alerts = len(times)
            listing.last_drift = None if times[-1] == EARLIEST_MS else to_datetime(times[-1])
        return listing
