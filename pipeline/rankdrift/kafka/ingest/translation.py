"""What one record of a source becomes: messages for its streams, or a rejection."""

from typing import Any

import msgspec
from msgspec import Struct

from rankdrift.codecs import checks
from rankdrift.codecs.verdicts import check_features
from rankdrift.engine.stream import REJECTED_VALUE_BYTES
from rankdrift.kafka.fetching.unpacking import Fetched
from rankdrift.kafka.ingest.decoding import decoder_for
from rankdrift.mapping.errors import BadRowError
from rankdrift.mapping.plan import Message as InputMessage
from rankdrift.mapping.sources import mapping_of
from rankdrift.mapping.text import cell_of, field_reader
from rankdrift.messages.inputs import MAX_WEIGHT, MIN_WEIGHT, BallotMessage
from rankdrift.messages.outputs import MAX_OUTPUT_BYTES, Rejected
from rankdrift.messages.records import InputKind
from rankdrift.messages.rejections import BadRecordError, Reason
from rankdrift.messages.times import usable_time
from rankdrift.settings.load import Settings

_encode = msgspec.json.Encoder().encode


class Translation(Struct, gc=False):
    """`value` goes to the stream of each of the `keys`, unless the record is `rejected`."""

    offset: int
    time: int | None
    keys: list[bytes]
    value: bytes
    rejected: Rejected | None = None


class Translator:
    """It applies the worker's checks too, so that a rejection names the user's own record."""

    def __init__(self, name: str, settings: Settings, most_bytes: int = MAX_OUTPUT_BYTES) -> None:
        self.name, self.source = name, settings.source(name)
        self.mapping = mapping_of(name, self.source)
        self.kind: InputKind = "examples" if self.source.features else "rankings"
        self._decode = decoder_for(self.source, settings.registry)
        self._readers = [*map(field_reader, self.mapping.names)]
        self._limits = limits = settings.limits
        self._most_bytes = most_bytes
        self._most_items = (
            (limits.max_labels, Reason.TOO_MANY_LABELS)
            if self.source.features
            else (limits.max_ballot_items, Reason.TOO_MANY_ITEMS)
        )

    def event(self, record: Fetched) -> dict[str, object]:
        """Raises `BadRecordError`, or `RegistryAwayError`."""
        value = record.value
        checks.record_size("key", record.key, self._limits)
        checks.record_size("value", value, self._limits)
        if value is None:
            raise BadRecordError(Reason.NULL_VALUE, "The record's value is null.")
        event = self._decode(value, record)
        if not isinstance(event, dict):
            raise BadRecordError(Reason.BAD_FIELD, "The value is no object with fields.")
        return event

    def translate(self, partition: int, record: Fetched) -> Translation:
        """Raises `RegistryAwayError`, and nothing for a bad record."""
        event, field = None, None
        try:
            event = self.event(record)
            cells = [cell_of(read(event)) for read in self._readers]
            message = self.mapping.message([(0, cells)])
            keys = [name.encode() for name in self.mapping.stream_names(cells)]
            time: Any = message.ts
            if time is None:  # the worker would take the time of the copy
                time = message.ts = usable_time(record.timestamp)
            value = _encode(message)
            self._check(message, keys, len(value))
            return Translation(record.offset, time, keys, value)
        except BadRowError as error:
            field = None if error.column is None else self.mapping.names[error.column]
            reason, detail = error.reason, f"`{field}`: {error}." if field else f"{error}."
        except BadRecordError as error:
            reason, detail = error.reason, error.detail
        except (UnicodeError, RecursionError):
            reason, detail = Reason.NOT_UTF8, "A mapped field holds broken or too deep text."
        rejected = self._rejection(partition, record, event, reason, detail, field)
        return Translation(rejected.offset, None, [], b"", rejected)

    def _check(self, message: InputMessage, keys: list[bytes], size: int) -> None:
        mapping, limits, column = self.mapping, self._limits, None
        ranking: Any = message.ranking
        try:
            duel = self.source.pair is not None and size <= limits.max_id_bytes
            if not (duel and len(ranking) == 2 and ranking[0] != ranking[1]):
                column = next(iter(mapping.layout.columns), None)
                checks.ranking("ranking", ranking, *self._most_items, limits)
            if size > limits.max_id_bytes:
                column = mapping.roles.get("id")
                checks.event_id(message.id, limits)
            if max(map(len, keys)) > limits.max_id_bytes:
                fields = (part for own in mapping.streams for part in own if isinstance(part, int))
                column = next(fields, None)
                checks.stream_name(max(keys, key=len), limits)
        except BadRecordError as error:
            raise BadRowError(error.detail.removesuffix("."), "", column, error.reason) from None
        if isinstance(message, BallotMessage):
            if message.weight is not None and not MIN_WEIGHT <= message.weight <= MAX_WEIGHT:
                detail, column = (
                    f"{message.weight:g} is not from 1e-6 to 1e6",
                    mapping.roles["weight"],
                )
                raise BadRowError(detail, "", column, Reason.BAD_WEIGHT)
        else:
            try:
                check_features(message.features or [], limits)
            except BadRecordError as error:
                detail = error.detail.removesuffix(".")
                raise BadRowError(detail, "", mapping.features[0], error.reason) from None
        if size > self._most_bytes:
            raise BadRowError(
                "its message would be too large for Kafka", "", None, Reason.TOO_LARGE
            )

    def _rejection(
        self,
        partition: int,
        record: Fetched,
        event: object,
        reason: Reason,
        detail: str,
        field: str | None,
    ) -> Rejected:
        value = record.value
        if event is not None and self.source.format == "registry":  # its bytes say little
            value = repr(event).encode(errors="backslashreplace")
        start = None if value is None else value[:REJECTED_VALUE_BYTES]
        return Rejected(
            stream=None,
            topic=self.source.topic or "",
            partition=partition,
            offset=record.offset,
            reason=reason.value,
            detail=detail.encode(errors="backslashreplace").decode(),
            value=None if start is None else start.decode(errors="backslashreplace"),
            truncated=start != value,
            source=self.name,
            field=field,
        )
