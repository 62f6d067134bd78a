"""Reads what happened to a database's row from an event, in the forms that Debezium writes."""

from contextlib import suppress
from hashlib import blake2b
from typing import Literal

from msgspec import Struct

from rankdrift.kafka.ingest.decoding import decode_json
from rankdrift.mapping.text import cell_of
from rankdrift.messages.rejections import BadRecordError

Event = dict[str, object]
Operation = Literal["insert", "upsert", "update", "delete", "truncate"]

# A snapshot (`r`) may read a row that was copied before, so it is not known to be new.
_OPERATIONS: dict[str, Operation] = {
    "c": "insert",
    "r": "upsert",
    "u": "update",
    "d": "delete",
    "t": "truncate",
}


class RowChange(Struct, gc=False):
    """`operation` is None for a plain event. The rest are what a source's fields are read from.

    `row` is the row as it now is or, if it was deleted, as it last was. `before` is what an update
    found. Of a row that is gone or changed, a database may give only the key.
    """

    operation: Operation | None
    row: Event
    before: Event | None = None


def row_change(event: Event) -> RowChange:
    if not ("op" in event or "payload" in event or "__op" in event or "__deleted" in event):
        return RowChange(None, event)
    payload = _payload(event)
    if operation := _operation(payload.get("op")):
        before, after = payload.get("before"), payload.get("after")
        if "before" in payload or "after" in payload or _is_truncation(payload):
            row = _with_row(event, payload, before if operation == "delete" else after)
            known = operation == "update" and isinstance(before, dict)
            return RowChange(operation, row, _with_row(event, payload, before) if known else None)
    row = event if payload is event else event | payload
    if (deleted := payload.get("__deleted")) in (True, "true"):
        return RowChange("delete", row)
    return RowChange(
        _operation(payload.get("__op")) or (None if deleted is None else "upsert"), row
    )


def key_fields(key: bytes | None) -> Event | None:
    """The columns of a row's key, if it is a JSON object."""
    with suppress(BadRecordError):
        if key and key.startswith(b"{") and isinstance(fields := decode_json(key), dict):
            return _payload(fields)
    return None


def key_as_id(key: bytes | None) -> str:
    """The key's values joined by commas, or its text. A binary key, such as Avro, is hashed."""
    if fields := key_fields(key):
        values = [cell_of(fields[name]) for name in sorted(fields)]
        return ",".join(value.replace("\\", r"\\").replace(",", r"\,") for value in values)
    text = (key or b"").decode(errors="surrogateescape")
    return text if text.isprintable() else blake2b(key or b"", digest_size=16).hexdigest()


def _payload(event: Event) -> Event:
    """Kafka Connect's JSON converter wraps a value with its schema, unless told not to."""
    payload = event.get("payload")
    return payload if isinstance(payload, dict) and event.keys() <= {"schema", "payload"} else event


def _operation(code: object) -> Operation | None:
    return _OPERATIONS.get(code) if isinstance(code, str) else None


def _is_truncation(payload: Event) -> bool:
    return payload["op"] == "t" and isinstance(payload.get("source"), dict)


def _with_row(event: Event, envelope: Event, row: object) -> Event:
    """A column can be named as `winner`, `after.winner` or `payload.after.winner`."""
    columns = row if isinstance(row, dict) else {}
    envelope = envelope | {"after": columns}
    return event | {"payload": envelope} | envelope | columns
