"""What one record of a source becomes: messages for its streams, or a rejection."""

import json
from typing import Any

import msgspec
from msgspec import Struct

from rankdrift.codecs import checks
from rankdrift.codecs.redaction import published_value
from rankdrift.errors import UsageError, missing_extra
from rankdrift.kafka.fetching.cursors import NO_EPOCH
from rankdrift.kafka.fetching.unpacking import Fetched
from rankdrift.kafka.ingest.decoding import Decoder, decode_json
from rankdrift.mapping.errors import BadRowError
from rankdrift.mapping.plan import Mapping
from rankdrift.mapping.plan import Message as InputMessage
from rankdrift.mapping.sources import mapping_of
from rankdrift.mapping.text import cell_of, field_reader
from rankdrift.messages.outputs import MAX_OUTPUT_BYTES, Rejected
from rankdrift.messages.records import InputKind
from rankdrift.messages.rejections import BadRecordError, Reason
from rankdrift.messages.times import usable_time
from rankdrift.settings.load import Settings
from rankdrift.settings.sources import RegistrySettings, SourceSettings

_encode = msgspec.json.Encoder().encode


class Translation(Struct, gc=False):
    """`value` goes to the stream of each of the `keys`, unless the record is `rejected`."""

    offset: int
    time: int | None
    keys: list[bytes]
    value: bytes
    rejected: Rejected | None = None
    epoch: int = NO_EPOCH
    """The leader epoch of the source's record."""


class Translator:
    """It applies the worker's checks too, so that a rejection names the user's own record."""

    def __init__(self, name: str, settings: Settings, most_bytes: int = MAX_OUTPUT_BYTES) -> None:
        self.name, self.source = name, settings.source(name)
        self.mapping = mapping_of(name, self.source)
        self.kind: InputKind = "examples" if self.source.features else "rankings"
        self._decode = _decoder_for(self.source, settings.registry)
        self._readers = [*map(field_reader, self.mapping.names)]
        self._limits, self._most_bytes = settings.limits, most_bytes
        self._column_of = _columns_by_field(self.mapping)

    def event(self, record: Fetched) -> dict[str, object]:
        """The record's fields. Raises `BadRecordError` or `RegistryAwayError`."""
        value = record.value
        checks.record_size("key", record.key, self._limits)
        checks.record_size("value", value, self._limits)
        if value is None:
            raise BadRecordError(Reason.NULL_VALUE, "The record's value is null.")
        event = self._decode(value, record)
        if not isinstance(event, dict):
            raise BadRecordError(Reason.BAD_FIELD, "The value is not an object with fields.")
        return event

    def translate(self, partition: int, record: Fetched) -> Translation:
        """A bad record becomes a rejection. Raises `RegistryAwayError`."""
        cells, column = [], None
        try:
            event = self.event(record)
            cells = [cell_of(read(event)) for read in self._readers]
            message = self.mapping.message([(0, cells)])
            keys = [name.encode() for name in self.mapping.stream_names(cells)]
            time: Any = message.ts
            if time is None:  # Otherwise the worker would take the time of the copy.
                time = message.ts = usable_time(record.timestamp)
            value = _encode(message)
            self._check(message, keys, len(value))
            return Translation(record.offset, time, keys, value)
        except BadRowError as error:
            reason, detail, column = error.reason, f"{error.without_values}.", error.column
        except BadRecordError as error:
            reason, detail, column = error.reason, error.detail, self._column_of.get(error.field)
        except UnicodeError:
            reason, detail = Reason.NOT_UTF8, "A mapped field holds text that is not UTF-8."
        except (ValueError, RecursionError):
            reason, detail = Reason.BAD_FIELD, "A mapped field is too long or too deeply nested."
        field = None if column is None else self.mapping.names[column]
        rejected = Rejected(
            stream=None,
            topic=self.source.topic or "",
            partition=partition,
            offset=record.offset,
            reason=reason.value,
            detail=f"`{field}`: {detail}" if field else detail,
            value=self._published_items(cells) if cells else None,
            truncated=record.value is not None,
            source=self.name,
            field=field,
        )
        return Translation(record.offset, None, [], b"", rejected)

    def _check(self, message: InputMessage, keys: list[bytes], size: int) -> None:
        message.check(self._limits)
        for key in keys:
            if len(key) > self._limits.max_id_bytes:  # Nothing else can be wrong with it.
                checks.stream_name(key, self._limits)
        if size > self._most_bytes:
            raise BadRecordError(Reason.TOO_LARGE, "Its message would be too large for Kafka.")

    def _published_items(self, cells: list[str]) -> str | None:
        """The item ids are all that a rejection shows of a record."""
        layout = self.mapping.layout
        try:
            ranking: object = layout.ranking([(0, cells)], self.mapping.read)
        except BadRowError:
            if self.source.pair is None:
                return None
            ranking = [cells[column] for column in layout.columns[:2] if cells[column]]
        # Unlike msgspec, `json` can write a lone surrogate, which `published_value` then refuses.
        return published_value(json.dumps({"ranking": ranking}).encode(), self._limits)


def _decoder_for(source: SourceSettings, registry: RegistrySettings) -> Decoder:
    if source.format == "json":
        return lambda value, _: decode_json(value)
    if registry.schema_registry is None:
        raise UsageError('a source with format = "registry" needs the setting schema_registry')
    try:
        from rankdrift.kafka.ingest.registry import RegistryDecoder
    except ImportError:
        raise missing_extra('format = "registry"', "registry") from None
    return RegistryDecoder(registry, source.topic or "")


def _columns_by_field(mapping: Mapping) -> dict[str | None, int | None]:
    """For each field of a message, the first column that it is made from."""
    in_streams = (part for name in mapping.streams for part in name if isinstance(part, int))
    return {
        "ranking": next(iter(mapping.layout.columns), None),
        "features": next(iter(mapping.features), None),
        "stream": next(in_streams, None),
        "ts": mapping.roles.get("time"),
        "id": mapping.roles.get("id"),
        "weight": mapping.roles.get("weight"),
    }
