"""A source's record values as plain objects."""

import json
from collections.abc import Callable

from rankdrift.errors import RankdriftError, UsageError, missing_extra
from rankdrift.kafka.fetching.unpacking import Fetched
from rankdrift.messages.rejections import BadRecordError, Reason
from rankdrift.settings.sources import RegistrySettings, Source

Decoder = Callable[[bytes, Fetched], object]
"""Takes a value and its record. Raises `BadRecordError` or `RegistryAwayError`."""


class RegistryAwayError(RankdriftError):
    """The registry gave no verdict on a schema. If it `refused`, a setting is probably wrong."""

    def __init__(self, message: str, *, refused: bool) -> None:
        super().__init__(message)
        self.refused = refused


def decoder_for(source: Source, registry: RegistrySettings) -> Decoder:
    if source.format == "json":
        return _decode_json
    if registry.schema_registry is None:
        raise UsageError('a source with format = "registry" needs the setting schema_registry')
    try:
        from rankdrift.kafka.ingest.registry import RegistryDecoder
    except ImportError:
        raise missing_extra('format = "registry"', "registry") from None
    return RegistryDecoder(registry)


def _decode_json(value: bytes, _: Fetched) -> object:
    try:
        # Unlike msgspec, it lets a NaN or half an emoji pass in a field that nobody reads.
        return json.loads(value.decode("utf-8-sig" if value[:1] == b"\xef" else "utf-8"))
    except RecursionError:
        raise BadRecordError(Reason.TOO_DEEP, "The JSON is nested too deeply.") from None
    except ValueError as error:
        reason = Reason.NOT_UTF8 if isinstance(error, UnicodeError) else Reason.NOT_JSON
        hint = ' It starts as a schema id does: set format = "registry".' * (value[:2] == b"\0\0")
        raise BadRecordError(reason, f"The value is not JSON: {error}.{hint}") from None
