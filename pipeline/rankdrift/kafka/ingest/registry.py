"""Avro, Protobuf and JSON Schema, through confluent-kafka's registry client and deserialisers."""

import base64
import io
import ssl
import time
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.schema_registry.error import SchemaRegistryError
from confluent_kafka.schema_registry.json_schema import JSONDeserializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer
from confluent_kafka.schema_registry.serde import SchemaId
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pool, json_format, message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from rankdrift.errors import UsageError
from rankdrift.kafka.fetching.unpacking import Fetched
from rankdrift.kafka.ingest.decoding import RegistryAwayError
from rankdrift.messages.rejections import BadRecordError, Reason
from rankdrift.settings.sources import RegistrySettings

SCHEMA_ID_HEADER = "__value_schema_id"

_NOT_FOUND = range(40401, 40404)  # its own codes; a bare 404 may be a proxy's
_UNKNOWN_SECONDS = 10
# Each record is read by the schema that it was written with, whatever its subject.
_NO_SUBJECT: dict[str, Any] = {"subject.name.strategy": lambda *_: None}


class RegistryDecoder:
    def __init__(self, settings: RegistrySettings) -> None:
        self._url = settings.schema_registry
        # A client caches a schema in the form first asked for, and Protobuf needs its own.
        self._client, self._protobuf_client = _new_client(settings), _new_client(settings)
        self._avro = AvroDeserializer(self._client, conf=_NO_SUBJECT)
        self._json = JSONDeserializer(
            None, schema_registry_client=self._client, conf=_NO_SUBJECT | {"validate": False}
        )
        self._context = SerializationContext("", MessageField.VALUE)
        self._protobuf = lru_cache(maxsize=256)(self._protobuf_reader)
        self._type_of = lru_cache(maxsize=1024)(self._look_up_type)

    def __call__(self, value: bytes, record: Fetched) -> object:
        headers: dict[str, Any] = dict(record.headers)
        # As a prefix, because the Avro deserialiser refuses a short value even beside a header.
        framed = (headers.get(SCHEMA_ID_HEADER) or b"") + value
        if framed[:1] not in (b"\0", b"\1") or len(framed) < (17 if framed[0] else 5):
            hint = ' It starts as JSON does: set format = "json".' * framed.startswith(b"{")
            raise BadRecordError(Reason.BAD_SCHEMA, f"The record has no schema id.{hint}")
        try:
            named = SchemaId("AVRO")
            named.from_bytes(io.BytesIO(framed))
            name = named.id if named.guid is None else str(named.guid)
            kind = self._type_of(name, time.monotonic() // _UNKNOWN_SECONDS)
            if kind is None:
                raise BadRecordError(Reason.BAD_SCHEMA, f"The registry has no schema {name}.")
            if kind != "PROTOBUF":
                return (self._json if kind == "JSON" else self._avro)(framed, self._context)
            named = SchemaId(kind)
            named.from_bytes(io.BytesIO(framed))
            return self._protobuf(name, tuple(named.message_indexes or ()))(framed)
        except (BadRecordError, RegistryAwayError):
            raise
        except Exception as error:  # three libraries, each with errors of many kinds
            if isinstance(error, SchemaRegistryError) or type(error).__module__.startswith("http"):
                raise self._blame(error) from None
            detail = f"The value does not fit its schema: {type(error).__name__} {str(error)[:200]}"
            raise BadRecordError(Reason.BAD_SCHEMA, detail) from None

    def _look_up_type(self, name: int | str, _period: float) -> str | None:
        """Also fetches all that it refers to, so that the deserialisers need not ask."""
        try:
            schema = self._ask(_schema, self._client, name, None)
        except BadRecordError:
            return None
        if schema.schema_type != "PROTOBUF":
            self._references(self._client, schema, None, {})
        return str(schema.schema_type or "AVRO")

    def _references(
        self, client: SchemaRegistryClient, schema: Schema, form: str | None, found: dict[str, Any]
    ) -> dict[str, Schema]:
        for reference in schema.references or ():
            if reference.name not in found:
                arguments = reference.subject, reference.version, True, form
                own = found[str(reference.name)] = self._ask(client.get_version, *arguments).schema
                self._references(client, own, form, found)
        return found

    def _ask(self, request: Callable[..., Any], *arguments: object) -> Any:
        try:
            return request(*arguments)
        except Exception as error:  # whatever a network or a proxy can do to an answer
            raise self._blame(error) from None

    def _blame(self, error: Exception) -> BadRecordError | RegistryAwayError:
        """Only the registry's own "not found" is the record's fault."""
        if isinstance(error, SchemaRegistryError) and error.error_code in _NOT_FOUND:
            return BadRecordError(Reason.BAD_SCHEMA, f"The registry says: {error}")
        advice = ""
        if isinstance(error, SchemaRegistryError) and error.http_status_code in (401, 403):
            advice = "; check schema_registry_username and schema_registry_password"
        elif "CERTIFICATE" in str(error):
            advice = "; check schema_registry_ca_file and schema_registry_cert_file"
        cause = str(error)[:300] or type(error).__name__
        message = f"cannot get a schema from {self._url}: {cause}{advice}"
        return RegistryAwayError(message, refused=bool(advice))

    def _protobuf_reader(
        self, name: int | str, indexes: tuple[int, ...]
    ) -> Callable[[bytes], object]:
        """The deserialiser wants a message class, so one is built from the schema."""
        client, pool = self._protobuf_client, descriptor_pool.DescriptorPool()
        root = self._ask(_schema, client, name, "serialized")
        schemas, added = self._references(client, root, "serialized", {}) | {"": root}, set()

        def add(path: str) -> None:
            added.add(path)
            if path in schemas:
                data = base64.b64decode(schemas[path].schema_str or "")
            else:  # such as google/protobuf/timestamp.proto
                data = descriptor_pool.Default().FindFileByName(path).serialized_pb
            file = FileDescriptorProto.FromString(data)
            file.name = path or "record.proto"
            for dependency in file.dependency:
                if dependency not in added:
                    add(dependency)
            pool.Add(file)

        add("")
        file = pool.FindFileByName("record.proto")
        full_name = [file.package] * bool(file.package)
        types = FileDescriptorProto.FromString(file.serialized_pb).message_type
        for index in indexes:
            full_name.append(types[index].name)
            types = types[index].nested_type
        kind = message_factory.GetMessageClass(pool.FindMessageTypeByName(".".join(full_name)))
        deserialise = ProtobufDeserializer(kind, _NO_SUBJECT)
        return lambda framed: json_format.MessageToDict(
            deserialise(framed, self._context),
            always_print_fields_with_no_presence=True,  # a score of 0, or an enum's first value
            preserving_proto_field_name=True,
        )


def _schema(client: SchemaRegistryClient, name: int | str, form: str | None) -> Schema:
    if isinstance(name, str):
        return client.get_schema_by_guid(name, form)
    return client.get_schema(name, None, form)


def _new_client(settings: RegistrySettings) -> SchemaRegistryClient:
    login = settings.schema_registry_username, settings.schema_registry_password
    config = {
        "url": settings.schema_registry,
        "basic.auth.user.info": ":".join(map(str, login)) if all(login) else None,
        "ssl.ca.location": settings.schema_registry_ca_file,
        "ssl.certificate.location": settings.schema_registry_cert_file,
        "ssl.key.location": settings.schema_registry_key_file,
        "timeout": 5,
        "max.retries": 0,  # the caller waits, and can be stopped meanwhile
    }
    try:
        settings.check_login()
        return SchemaRegistryClient({k: v for k, v in config.items() if v is not None})
    except (ValueError, ssl.SSLError) as error:
        raise UsageError(f"cannot use the schema_registry settings: {error}") from None
