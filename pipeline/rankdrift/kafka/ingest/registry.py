"""Decodes Avro, Protobuf and JSON Schema records, with schemas from a Schema Registry.

A record is at fault only if it names no schema that the registry has, or does not fit its schema.
Whatever else goes wrong on the way to a usable schema is the registry's fault.
"""

import re
import ssl
import time
import uuid
from collections.abc import Callable
from functools import lru_cache

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError

from rankdrift.errors import UsageError
from rankdrift.kafka.fetching.unpacking import Fetched
from rankdrift.kafka.ingest.avro import avro_reader
from rankdrift.kafka.ingest.decoding import RegistryAwayError, decode_json
from rankdrift.kafka.ingest.protobuf import protobuf_reader
from rankdrift.messages.rejections import BadRecordError, Reason
from rankdrift.settings.sources import RegistrySettings

SCHEMA_ID_HEADER = "__value_schema_id"

_PREFIX_BYTES = {b"\0": 5, b"\1": 17}  # by the first byte, which announces an id or a GUID
_NOT_FOUND = range(40401, 40404)  # These are the registry's codes. A bare 404 may be a proxy's.
_UNKNOWN_SECONDS = 10  # An unknown id is asked for again after this, as it may be registered late.
_BASE64 = re.compile(r"[A-Za-z0-9+/=]*")

_PayloadReader = Callable[[bytes], object]


class _UnknownSchemaError(Exception):
    pass


class RegistryDecoder:
    """A `Decoder` for the records of one topic, which also raises `RegistryAwayError`."""

    def __init__(self, settings: RegistrySettings, topic: str) -> None:
        self._url, self._client = settings.schema_registry, _new_client(settings)
        self._subject = f"{topic}-value"
        self._reader_for = lru_cache(maxsize=256)(self._new_reader)
        self._reader_if_known = lru_cache(maxsize=1024)(self._look_up)

    def __call__(self, value: bytes, record: Fetched) -> object:
        framed = (dict(record.headers).get(SCHEMA_ID_HEADER) or b"") + value
        size = _PREFIX_BYTES.get(framed[:1])
        if size is None or len(framed) < size:
            hint = ' It starts as JSON does: set format = "json".' * framed.startswith(b"{")
            raise BadRecordError(Reason.BAD_SCHEMA, f"The record has no schema id.{hint}")
        name = uuid.UUID(bytes=framed[1:size]) if framed[0] else int.from_bytes(framed[1:size])
        read = self._reader_if_known(name, time.monotonic() // _UNKNOWN_SECONDS)
        if read is None:
            # What passes for a GUID may be sixteen bytes of anything, so it is not published.
            shown = name if isinstance(name, int) else "with the record's GUID"
            raise BadRecordError(Reason.BAD_SCHEMA, f"The registry has no schema {shown}.")
        try:
            return read(framed[size:])
        except Exception:  # Three libraries raise errors of many kinds, which can quote the value.
            raise BadRecordError(Reason.BAD_SCHEMA, "The value does not fit its schema.") from None

    def _look_up(self, name: int | uuid.UUID, _period: float) -> _PayloadReader | None:
        try:
            return self._reader_for(name)
        except _UnknownSchemaError:
            return None
        except RegistryAwayError:
            raise
        except Exception as error:  # A network, a proxy or a parser of schemas can raise anything.
            advice = ""
            if isinstance(error, SchemaRegistryError) and error.http_status_code in (401, 403):
                advice = "; check schema_registry_username and schema_registry_password"
            elif "CERTIFICATE" in str(error):
                advice = "; check schema_registry_ca_file and schema_registry_cert_file"
            cause = str(error)[:300] or type(error).__name__
            message = f"cannot get a schema from {self._url}: {cause}{advice}"
            raise RegistryAwayError(message, refused=bool(advice)) from None

    def _new_reader(self, name: int | uuid.UUID) -> _PayloadReader:
        schema = self._schema(name, None)
        if schema.schema_type == "JSON":
            return decode_json
        form = "serialized" if schema.schema_type == "PROTOBUF" else None
        if form:
            schema = self._schema(name, form)
        text, references = schema.schema_str or "", dict[str, str]()
        if schema.references:
            self._add_references(references, schema, self._context_of(name), form)
        if not form:
            return avro_reader(text, references.values())
        if not all(map(_BASE64.fullmatch, [text, *references.values()])):
            raise RegistryAwayError(
                f"{self._url} ignores format=serialized for a Protobuf schema or its imports; "
                "that needs Confluent's registry 7.8, Redpanda 25.2, or a later one",
                refused=True,
            )
        return protobuf_reader(text, references)

    def _schema(self, name: int | uuid.UUID, form: str | None) -> Schema:
        """The subject leads to the right context, since each context numbers its own schemas.

        A schema may be registered under another subject than the topic's, so none is tried next.
        """
        # The client would give the schema in the form that was first asked for.
        self._client.clear_caches()  # type: ignore[no-untyped-call]
        for subject in (self._subject, None) if isinstance(name, int) else [None]:
            try:
                if isinstance(name, int):
                    return self._client.get_schema(name, subject, form)
                return self._client.get_schema_by_guid(str(name), form)
            except SchemaRegistryError as error:
                if error.error_code not in _NOT_FOUND:
                    raise
        raise _UnknownSchemaError

    def _context_of(self, name: int | uuid.UUID) -> str:
        """Empty for the default context, and where the registry does not say."""
        if isinstance(name, uuid.UUID):
            return ""
        try:
            subjects = self._client.get_subjects_by_schema_id(name, self._subject, deleted=True)
        except SchemaRegistryError as error:
            if error.http_status_code not in (403, 404):
                raise
            return ""
        return _context_in(subjects[0]) if subjects else ""

    def _add_references(
        self, found: dict[str, str], schema: Schema, context: str, form: str | None
    ) -> None:
        """Adds each by its name, after its own. One that names no context is in its parent's."""
        for reference in schema.references or ():
            if reference.name not in found:
                subject = str(reference.subject)
                subject = subject if _context_in(subject) else context + subject
                used = self._client.get_version(subject, reference.version or 0, True, form).schema
                self._add_references(found, used, _context_in(subject), form)
                found[str(reference.name)] = used.schema_str or ""


def _context_in(subject: str) -> str:
    """The `:.staging:` of `:.staging:votes-value`."""
    return subject[: subject.find(":", 1) + 1] if subject.startswith(":.") else ""


def _new_client(settings: RegistrySettings) -> SchemaRegistryClient:
    login = settings.schema_registry_username, settings.schema_registry_password
    config = {
        "url": settings.schema_registry,
        "basic.auth.user.info": ":".join(map(str, login)) if all(login) else None,
        "ssl.ca.location": settings.schema_registry_ca_file,
        "ssl.certificate.location": settings.schema_registry_cert_file,
        "ssl.key.location": settings.schema_registry_key_file,
        "timeout": 5,
        "max.retries": 0,  # The caller retries, and can be stopped while it waits.
    }
    try:
        settings.check_login()
        return SchemaRegistryClient({k: v for k, v in config.items() if v is not None})
    except (ValueError, ssl.SSLError) as error:
        raise UsageError(f"cannot use the schema_registry settings: {error}") from None
