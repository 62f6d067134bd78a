"""Reads Protobuf records by the schema that they were written with.

Values are as in Protobuf's own JSON, except that numbers stay numbers, and that a value which JSON
cannot hold is left as its raw fields.
"""

import base64
import io
from collections.abc import Callable
from contextlib import suppress
from decimal import Context
from typing import Any

# This import puts the files that a schema may use without a reference into the default pool.
import confluent_kafka.schema_registry.protobuf  # noqa: F401
import numpy as np
from confluent_kafka.schema_registry.serde import SchemaId
from google.protobuf import descriptor_pool, json_format, message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorProto

_ROOT = "rankdrift/record.proto"
_EMPTY_ID = bytes(5)
_DECIMALS = Context(prec=999, Emax=999)  # A scale alone could ask for two billion digits.


def protobuf_reader(schema: str, references: dict[str, str]) -> Callable[[bytes], object]:
    """Each schema is a file's descriptor in Base64. `references` has them by their paths."""
    schemas, pool, added = references | {_ROOT: schema}, descriptor_pool.DescriptorPool(), set()

    def add(path: str) -> Any:
        added.add(path)
        if path in schemas:
            data = base64.b64decode(schemas[path])
        else:  # such as google/protobuf/timestamp.proto
            data = descriptor_pool.Default().FindFileByName(path).serialized_pb
        file = FileDescriptorProto.FromString(data)
        file.name = path
        for dependency in file.dependency:
            if dependency not in added:
                add(dependency)
        pool.Add(file)
        return file

    root = add(_ROOT)

    def read(payload: bytes) -> object:
        # The message type's indexes come first, and the client reads them only after an id.
        prefix = SchemaId("PROTOBUF")
        body = prefix.from_bytes(io.BytesIO(_EMPTY_ID + payload)).read()
        name, types = root.package, root.message_type
        for index in prefix.message_indexes or ():
            name, types = f"{name}.{types[index].name}", types[index].nested_type
        return _plain_message(_parse(pool, name.removeprefix("."), body))

    return read


def _parse(pool: Any, type_name: str, data: bytes) -> Any:
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(type_name)).FromString(data)


def _plain_message(message: Any) -> object:
    kind = message.DESCRIPTOR
    if kind.full_name.startswith(("google.protobuf.", "confluent.type.Decimal")):
        with suppress(Exception):  # such as an unknown type in an Any, or a time past the year 9999
            return _well_known(message)
    # A field without presence counts even when it is unset: a score of 0, or an enum's first value.
    return {
        field.name: _plain_field(field, getattr(message, field.name))
        for field in kind.fields
        if not field.has_presence or message.HasField(field.name)
    }


def _well_known(message: Any) -> object:
    kind = message.DESCRIPTOR
    if kind.name == "Decimal":
        return _DECIMALS.create_decimal(
            f"{int.from_bytes(message.value, signed=True)}e{-message.scale}"
        )
    if kind.name == "Any":
        return _plain_message(
            _parse(kind.file.pool, message.type_url.split("/")[-1], message.value)
        )
    if kind.file.name == "google/protobuf/wrappers.proto":
        return _plain_value(kind.fields[0], message.value)
    return json_format.MessageToDict(message)


def _plain_field(field: Any, value: Any) -> object:
    if not field.is_repeated:
        return _plain_value(field, value)
    if field.message_type and field.message_type.GetOptions().map_entry:
        values = field.message_type.fields_by_name["value"]
        return {str(key): _plain_value(values, value[key]) for key in sorted(value)}
    return [_plain_value(field, element) for element in value]


def _plain_value(field: Any, value: Any) -> object:
    if field.message_type:
        return _plain_message(value)
    if field.enum_type and value in field.enum_type.values_by_number:
        return field.enum_type.values_by_number[value].name
    if field.type == field.TYPE_BYTES:
        return base64.b64encode(value).decode()
    if field.type == field.TYPE_FLOAT:
        return float(str(np.float32(value)))  # 0.1, and not 0.10000000149
    return value
