"""Reads Avro records by the schema that they were written with."""

import io
import json
import uuid
from collections.abc import Callable, Iterable
from typing import Any

import fastavro
from fastavro.read import LOGICAL_READERS

from rankdrift.kafka.ingest.decoding import KEEP_BAD_BYTES


def avro_reader(schema: str, references: Iterable[str]) -> Callable[[bytes], object]:
    """`references` are the schemas that it uses, each after those that it uses in turn."""
    named: dict[str, Any] = {}
    for reference in references:
        fastavro.parse_schema(_load(reference), named)
    # Only a parsed record remembers the named types, and the schema may be a union of them.
    wrapper = {"type": "record", "name": "_", "fields": [{"name": "value", "type": _load(schema)}]}
    parsed = fastavro.parse_schema(wrapper, named)

    def read(payload: bytes) -> object:
        record: Any = fastavro.schemaless_reader(
            io.BytesIO(payload), parsed, handle_unicode_errors=KEEP_BAD_BYTES
        )
        return record["value"]

    return read


def _load(schema: str) -> Any:
    """Reading uses no default, and registries hold schemas with ones that fastavro refuses."""
    return json.loads(
        schema, object_hook=lambda part: {key: part[key] for key in part if key != "default"}
    )


def _lenient(convert: Callable[..., object]) -> Callable[..., object]:
    def read(data: object, schema: dict[str, Any], _: object) -> object:
        try:
            return convert(data, schema, None)
        except (ValueError, ArithmeticError):
            # A time past the year 9999 must not pass for an epoch time in a smaller unit.
            return f"{data} ({schema['logicalType']})" if isinstance(data, int) else data

    return read


# fastavro takes conversions of logical types only through this table, for the whole process.
LOGICAL_READERS["fixed-uuid"] = lambda data, *_: uuid.UUID(bytes=data)
LOGICAL_READERS.update({name: _lenient(convert) for name, convert in LOGICAL_READERS.items()})
