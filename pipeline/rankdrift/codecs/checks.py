"""The rules for a record's key and for its value as JSON. Breaking one raises `BadRecordError`.

The rules for what the JSON holds are in `messages/inputs.py`.
"""

import re
from itertools import accumulate
from typing import NoReturn, TypeVar

import msgspec

from rankdrift.messages.inputs import check_ids
from rankdrift.messages.rejections import BadRecordError, Reason
from rankdrift.settings.limits import Limits

T = TypeVar("T")

MAX_DEPTH = 100

_STRINGS = re.compile(rb'"(?:[^"\\]|\\.)*+"?', re.DOTALL)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))

# The field that msgspec names in its error decides the rejection code.
_FIELD_REASONS = {
    "ts": Reason.BAD_TIME,
    "weight": Reason.BAD_WEIGHT,
    "features": Reason.BAD_FEATURE,
}
_FIELD = re.compile(r"- at `\$\.(\w+)[^`]*`$")
# msgspec's wordings that name only types and our own fields. Others can quote the value.
_SAFE_WORDS = re.compile(r"Expected `[\w |]+`, got `\w+`|Object missing required field `\w+`")


def _refuse(reason: Reason, detail: str, field: str | None = None) -> NoReturn:
    raise BadRecordError(reason, detail, field) from None


def stream_name(key: bytes | None, limits: Limits) -> str:
    if not key:
        _refuse(Reason.NO_KEY, "The record has no key; the key names its stream.")
    record_size("key", key, limits)
    try:
        name = key.decode()
    except UnicodeDecodeError:
        _refuse(Reason.BAD_KEY, "The key is not UTF-8 text.")
    check_ids([name], limits, "The stream name", "stream")
    return name


def record_size(part: str, data: bytes | None, limits: Limits) -> None:
    """The detail gives no size, because a fetch cuts such a record short."""
    if data is not None and len(data) > (limit := limits.record_bytes):
        _refuse(Reason.TOO_LARGE, f"The {part} takes over {limit:,} bytes (max_record_bytes).")


def decoder(kind: type[T]) -> msgspec.json.Decoder[T]:
    """In a field that takes any value, it reads 1e999 as infinity rather than refuse the record."""
    return msgspec.json.Decoder(kind, float_hook=float)


def message(decoder: msgspec.json.Decoder[T], value: bytes | None) -> T:
    if value is None:
        _refuse(Reason.NULL_VALUE, "The record's value is null.")
    try:
        value.decode()  # msgspec would pass over bad bytes in a field that it ignores.
    except UnicodeDecodeError:
        _refuse(Reason.NOT_UTF8, "The value is not UTF-8 text.")
    # A RecursionError would depend on the caller's stack, so the depth is measured.
    if value.count(b"[") + value.count(b"{") > MAX_DEPTH:
        brackets = _STRINGS.sub(b"", value).translate(None, _NOT_BRACKETS)
        depths = accumulate(1 if bracket in b"[{" else -1 for bracket in brackets)
        if any(depth > MAX_DEPTH for depth in depths):
            _refuse(Reason.TOO_DEEP, f"The JSON is nested more than {MAX_DEPTH} levels deep.")
    try:
        return decoder.decode(value)
    except msgspec.ValidationError as error:
        place, words = _FIELD.search(str(error)), _SAFE_WORDS.match(str(error))
        field = place[1] if place else None
        detail = (words[0] if words else "Invalid value") + (f" {place[0]}." if place else ".")
        _refuse(_FIELD_REASONS.get(field or "", Reason.BAD_FIELD), detail, field)
    except msgspec.DecodeError as error:
        _refuse(Reason.NOT_JSON, f"{error}. The value must be strict JSON, without NaN.")
