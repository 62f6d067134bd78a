"""What one record of a source becomes: messages for its streams, or a rejection."""

import json
import logging
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct

from rankdrift.codecs import checks
from rankdrift.codecs.redaction import published_value
from rankdrift.errors import UsageError, missing_extra
from rankdrift.kafka.fetching.cursors import NO_EPOCH
from rankdrift.kafka.fetching.unpacking import Fetched
from rankdrift.kafka.ingest.corrections import RowVersion, messages_for
from rankdrift.kafka.ingest.decoding import Decoder, decode_json
from rankdrift.kafka.ingest.row_changes import Event, RowChange, key_as_id, key_fields, row_change
from rankdrift.mapping.errors import BadRowError
from rankdrift.mapping.plan import Game, Mapping
from rankdrift.mapping.plan import Message as InputMessage
from rankdrift.mapping.sources import mapping_of
from rankdrift.mapping.text import cell_of, field_reader
from rankdrift.messages.inputs import BallotMessage, ItemId, RetractionMessage
from rankdrift.messages.outputs import MAX_OUTPUT_BYTES, Rejected
from rankdrift.messages.records import InputKind
from rankdrift.messages.rejections import BadRecordError, Reason
from rankdrift.messages.times import usable_time
from rankdrift.settings.load import Settings
from rankdrift.settings.sources import RegistrySettings, SourceSettings

logger = logging.getLogger(__name__)

_encode = msgspec.json.Encoder().encode

# One event's ballots must fit in one transaction, of which there are about ten a second.
MOST_GAMES = 1000

_UNCORRECTABLE = "Counted wins have no ids, so only a new row can be copied, and no change to one."
_TRUNCATED = (
    "The table was truncated, and its ballots still count. To start its streams again, use "
    "`rankdrift streams delete`."
)
_NO_ID = "A change to a row needs the row's id, or a record key, to find its ballot by."
_NO_OLD_STREAM = "the deletion lacks this field, so its ballot stays in the stream that it names"
_SEND_WHOLE_ROWS = "send the whole row: in PostgreSQL, set REPLICA IDENTITY FULL"


class Translation(Struct, gc=False):
    """`messages` are pairs of a stream's key and a value.

    A record can have both messages and a rejection: an update that does not fit is rejected, and
    takes back the row's ballot.
    """

    offset: int
    time: int | None
    messages: list[tuple[bytes, bytes]]
    rejected: Rejected | None = None
    epoch: int = NO_EPOCH
    """The leader epoch of the source's record."""
    id: ItemId | None = None
    """The id of its ballot, or of the one that it `corrects`."""
    corrects: bool = False
    recorded: int = 0
    """The source record's timestamp."""
    round: int = 0
    """The round of the merge in which it was read."""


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
        self._tombstone_due: dict[int, bytes | None] = {}
        self._may_retract = bool(self.source.retract or self.source.deleted)
        self._warned = False

    def event(self, record: Fetched) -> Event:
        """The record's fields. Raises `BadRecordError` or `RegistryAwayError`."""
        value = record.value
        checks.record_size("key", record.key, self._limits)
        checks.record_size("value", value, self._limits)
        if value is None:
            hint = " If that deletes its key's ballot, set upsert = true." * bool(record.key)
            raise BadRecordError(Reason.NULL_VALUE, f"The record's value is null.{hint}")
        event = self._decode(value, record)
        if not isinstance(event, dict):
            raise BadRecordError(Reason.BAD_FIELD, "The value is not an object with fields.")
        return event

    def translate(self, partition: int, record: Fetched) -> Translation:
        """A bad record becomes a rejection. Raises `RegistryAwayError`."""
        result = Translation(record.offset, None, [], recorded=record.timestamp or 0)
        cells, column = [], None
        try:
            if change := self._change(partition, record):
                cells = self._cells(change.row)
                self._add_event(result, record, change, cells)
            return result
        except BadRowError as error:
            reason, detail, column = error.reason, f"{error.without_values}.", error.column
        except BadRecordError as error:
            reason, detail, column = error.reason, error.detail, self._column_of.get(error.field)
        except UnicodeError:
            reason, detail = Reason.NOT_UTF8, "A mapped field holds text that is not UTF-8."
        except (ValueError, RecursionError):
            reason, detail = Reason.BAD_FIELD, "A mapped field is too long or too deeply nested."
        field = None if column is None else self.mapping.names[column]
        result.rejected = Rejected(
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
        return result

    def _change(self, partition: int, record: Fetched) -> RowChange | None:
        """None for the tombstone that follows a deletion, which only serves Kafka's compaction."""
        deleted_key = self._tombstone_due.pop(partition, None)
        if record.value is None and record.key:
            if record.key == deleted_key:
                return None
            if self.source.upsert:
                return RowChange("delete", {})
        change = row_change(self.event(record))
        if change.operation == "delete":
            self._tombstone_due[partition] = record.key
        elif change.operation is None and self.source.upsert:
            return RowChange("upsert", change.row)
        return change

    def _cells(self, row: Event) -> list[str]:
        return [cell_of(read(row)) for read in self._readers]

    def _add_event(
        self, result: Translation, record: Fetched, change: RowChange, cells: list[str]
    ) -> None:
        operation, mapping = change.operation, self.mapping
        if operation == "truncate":
            raise BadRecordError(Reason.BAD_FIELD, _TRUNCATED)
        if operation == "delete" and self.kind == "examples":
            raise BadRecordError(Reason.BAD_FIELD, "A deleted example cannot be taken back.")
        if mapping.is_counted:
            self._add_games(result, record, operation, cells)
        elif operation == "delete":
            self._add_deletion(result, self._row_id(record, cells, deleted=True), cells)
        elif operation and self.kind == "rankings" and not mapping.corrects_another(cells):
            self._add_row(result, record, change, cells)
        elif self._may_retract and (retraction := mapping.retraction(cells)):
            self._add_deletion(result, str(retraction.retract), cells)
        else:
            message = self._message(record, cells)
            if operation and self.kind == "examples":
                message.id = self._row_id(record, cells)
            self._add(result, message, mapping.stream_names(cells))

    def _add_games(
        self, result: Translation, record: Fetched, operation: str | None, cells: list[str]
    ) -> None:
        if operation not in (None, "insert"):
            raise BadRecordError(Reason.BAD_FIELD, _UNCORRECTABLE)
        games, streams = self.mapping.counted([(0, cells)]), self.mapping.stream_names(cells)
        if sum(copies for _, copies in games) > MOST_GAMES:
            detail = f"It counts over {MOST_GAMES:,} games, which is the limit for one event."
            raise BadRecordError(Reason.TOO_LARGE, detail)
        for message, copies in games:
            self._add(result, _stamped(message, record), streams, copies)

    def _add_deletion(self, result: Translation, ballot_id: str | None, cells: list[str]) -> None:
        if not ballot_id:
            raise BadRecordError(Reason.BAD_FIELD, _NO_ID, "id")
        self._add(result, RetractionMessage(ballot_id), self._named_streams(cells))
        empty = [column for column in self.mapping.stream_columns if not cells[column]]
        # A whole ballot that lacks the field never went to that stream.
        if empty and not self._has_ranking(cells):
            raise BadRowError(_NO_OLD_STREAM, "", empty[0], Reason.NO_KEY, advice=_SEND_WHOLE_ROWS)

    def _add_row(
        self, result: Translation, record: Fetched, change: RowChange, cells: list[str]
    ) -> None:
        assert change.operation
        now, before = self._version(record, cells), None
        if change.before is not None:
            before = self._version(record, self._cells(change.before))
        if change.operation == "update":
            if not now.id:
                raise BadRecordError(Reason.BAD_FIELD, _NO_ID, "id")
            if self.mapping.stream_columns and (before is None or before.lacks_items):
                self._warn_of_moves()
        for message, streams in messages_for(change.operation, now, before):
            self._add(result, message, streams)
        if not (now.ballot and now.streams) and not self.mapping.is_deleted(cells):
            # One of these raises the cause, for the rejection.
            self._message(record, cells).check(self._limits)
            self.mapping.stream_names(cells)

    def _version(self, record: Fetched, cells: list[str]) -> RowVersion:
        ballot = None
        if not self.mapping.is_deleted(cells):
            with suppress(BadRowError, BadRecordError, ValueError):
                (message := self._message(record, cells)).check(self._limits)
                ballot = message if isinstance(message, BallotMessage) else None
        # Beside a key, Debezium may fill the columns that cannot be null with zeros.
        lacks_items = all(cells[column] in ("", "0") for column in self.mapping.layout.columns)
        row_id = self._row_id(record, cells)
        return RowVersion(row_id, self._named_streams(cells), ballot, lacks_items)

    def _row_id(self, record: Fetched, cells: list[str], *, deleted: bool = False) -> str | None:
        """The record's key stands in if no id is mapped, or if a deletion has no row."""
        field, mapped = self.source.id, self.mapping.cell("id", cells)
        if field and (mapped or not deleted):
            return mapped or None
        if field and (fields := key_fields(record.key)):
            return cell_of(fields.get(field.rpartition(".")[2])) or None
        return key_as_id(record.key) or None

    def _message(self, record: Fetched, cells: list[str]) -> InputMessage:
        return _stamped(self.mapping.message([(0, cells)]), record)

    def _has_ranking(self, cells: list[str]) -> bool:
        with suppress(BadRowError):
            return bool(self.mapping.ranking([(0, cells)]))
        return False

    def _named_streams(self, cells: list[str]) -> list[str]:
        with suppress(BadRowError):
            return self.mapping.stream_names(cells)
        return []

    def _add(
        self,
        result: Translation,
        message: InputMessage | RetractionMessage,
        streams: list[str],
        copies: int = 1,
    ) -> None:
        value = _encode(message)
        messages = [(name.encode(), value) for name in streams]
        message.check(self._limits)
        for key, _ in messages:
            if len(key) > self._limits.max_id_bytes:  # Nothing else can be wrong with it.
                checks.stream_name(key, self._limits)
        if len(value) > self._most_bytes:
            raise BadRecordError(Reason.TOO_LARGE, "Its message would be too large for Kafka.")
        result.messages += messages * copies
        # A correction gets no time, as its ballot's would seem to put the partition out of order.
        if isinstance(message, RetractionMessage):
            result.id, result.corrects = message.retract, True
        elif isinstance(message, BallotMessage) and message.replaces is not None:
            result.id, result.corrects = message.replaces, True
        elif not result.corrects:
            time: Any = message.recorded if message.ts is None else message.ts
            result.id, result.time = message.id, time

    def _warn_of_moves(self) -> None:
        if not self._warned:
            self._warned = True
            logger.warning(
                "source %s: updates come without the row as it was, so one that changes a row's "
                "stream leaves its ballot in the old stream too. To avoid that, %s",
                *(self.name, _SEND_WHOLE_ROWS),
            )

    def _published_items(self, cells: list[str]) -> str | None:
        """The item ids are all that a rejection shows of a record."""
        try:
            ranking: object = self.mapping.ranking([(0, cells)])
        except BadRowError:
            if not isinstance(self.mapping.layout, Game):
                return None
            ranking = [cells[column] for column in self.mapping.sides if cells[column]]
        # Unlike msgspec, `json` can write a lone surrogate, which `published_value` then refuses.
        return published_value(json.dumps({"ranking": ranking}).encode(), self._limits)


def _stamped(message: InputMessage, record: Fetched) -> InputMessage:
    if message.ts is None:  # Otherwise the worker would take the time of the copy.
        message.recorded = usable_time(record.timestamp)
    return message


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
        "teams": mapping.roles.get("teams", next(iter(mapping.layout.columns), None)),
        "covariates": mapping.roles.get("covariates"),
        "stream": next(in_streams, None),
        "ts": mapping.roles.get("time"),
        **{role: mapping.roles.get(role) for role in ("id", "weight", "replaces", "retract")},
    }
