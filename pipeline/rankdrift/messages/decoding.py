"""Turns raw records into valid ballots and examples, or says why it cannot."""

import re
from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import Annotated, Any, NoReturn, TypeVar

import msgspec
from msgspec import Meta, Struct

from rankdrift.messages.inputs import (
    MAX_FEATURE,
    MAX_WEIGHT,
    MIN_WEIGHT,
    Ballot,
    BallotMessage,
    Example,
    ExampleMessage,
    ItemId,
    Unranked,
    WireRanking,
)
from rankdrift.messages.rejections import BadRecordError, Reason
from rankdrift.messages.times import EARLIEST_MS, LATEST_MS, parse_time

T = TypeVar("T")

MAX_DEPTH = 100
SHALLOW_BYTES = 2 * MAX_DEPTH
"""No valid JSON this short is too deep."""
_STRINGS = re.compile(rb'"(?:[^"\\]|\\.)*+"?', re.DOTALL)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))

# The field that msgspec names in its error decides the rejection code.
_FIELD_REASONS = {
    "ts": Reason.BAD_TIME,
    "weight": Reason.BAD_WEIGHT,
    "features": Reason.BAD_FEATURE,
}
_FIELD = re.compile(r"- at `\$\.(\w+)[^`]*`$")

_ballots = msgspec.json.Decoder(BallotMessage)
_examples = msgspec.json.Decoder(ExampleMessage)


class Limits(Struct, frozen=True, kw_only=True):
    """Past a limit a record is rejected."""

    max_ballot_items: Annotated[int, Meta(ge=2, le=100_000)] = 1000
    max_labels: Annotated[int, Meta(ge=2, le=1000)] = 100
    max_features: Annotated[int, Meta(ge=1, le=100_000)] = 1024
    max_id_bytes: Annotated[int, Meta(ge=4, le=4096)] = 256
    max_streams: Annotated[int, Meta(ge=1)] = 10_000


class Decoder:
    """Validates keys and values. Every method raises `BadRecordError` on bad input."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self.plain_ballot, self._plain_example = _plain_decoders(limits)
        """`plain_ballot` gives a ballot's valid fields, but leaves its rankings as JSON text.

        It raises ValueError for all else. A long or non-ASCII value needs `check_shape` first.
        """

    def stream(self, key: bytes | None) -> str:
        if not key:
            _refuse(Reason.NO_KEY, "The record has no key; the key names its stream.")
        if len(key) > self._limits.max_id_bytes:
            self._refuse_long_id("The stream name", len(key))
        try:
            return key.decode()
        except UnicodeDecodeError:
            _refuse(Reason.BAD_KEY, "The key is not UTF-8 text.")

    def ballot(self, value: bytes | None, timestamp: int | None) -> Ballot:
        """Decode a ballot. `timestamp` is the record's, and stands in for a missing `ts`."""
        message = _decode(_ballots, check_shape(value))
        limit = self._limits.max_ballot_items, Reason.TOO_MANY_ITEMS
        ordering, ties = self._ranking("ranking", message.ranking, *limit)
        weight = 1.0 if message.weight is None else message.weight
        if not MIN_WEIGHT <= weight <= MAX_WEIGHT:
            _refuse(Reason.BAD_WEIGHT, f"`weight` is {weight:g}; it must be from 1e-6 to 1e6.")
        return Ballot(
            ordering,
            ties,
            message.unranked == "below",
            event_time(message.ts, timestamp),
            weight,
            self._event_id(message.id),
            self._truth(message.truth, *limit),
        )

    def example(self, value: bytes | None, timestamp: int | None) -> Example:
        value = check_shape(value)
        try:
            plain = self._plain_example(value)
        except msgspec.DecodeError:
            return self._any_example(value, timestamp)
        ordering, truth = plain.ranking, plain.truth
        if any(ids and len(set(ids)) < len(ids) for ids in (ordering, truth)):
            return self._any_example(value, timestamp)
        return Example(
            plain.features, ordering, None, event_time(plain.ts, timestamp), plain.id, truth
        )

    def _any_example(self, value: bytes, timestamp: int | None) -> Example:
        message = _decode(_examples, value)
        if message.features is not None:
            self._check_features(message.features)
        elif message.ranking is None or message.id is None:
            _refuse(
                Reason.BAD_FIELD, "An example needs `features`, or `id` and `ranking` as a label."
            )
        limit = self._limits.max_labels, Reason.TOO_MANY_LABELS
        ordering = ties = None
        if message.ranking is not None:
            ordering, ties = self._ranking("ranking", message.ranking, *limit)
        return Example(
            message.features,
            ordering,
            ties,
            event_time(message.ts, timestamp),
            self._event_id(message.id),
            self._truth(message.truth, *limit),
        )

    def _ranking(
        self, field: str, ranking: WireRanking, limit: int, too_many: Reason
    ) -> tuple[list[str], list[int] | None]:
        sizes = [len(entry) if isinstance(entry, list) else 1 for entry in ranking]
        if not sizes or 0 in sizes:
            _refuse(Reason.EMPTY_RANKING, f"`{field}` is empty, or holds an empty tie.")
        if sum(sizes) > limit:
            _refuse(too_many, f"`{field}` lists {sum(sizes):,} ids; the limit is {limit:,}.")
        ordering: list[str] = []
        for entry in ranking:
            if isinstance(entry, list):
                # Sorted, so that the order inside a tie can reach no model.
                ordering += sorted(self._id("An item id", item) for item in entry)
            else:
                ordering.append(self._id("An item id", entry))
        if len(set(ordering)) < len(ordering):
            by_name = sorted(ordering)
            item = next(a for a, b in pairwise(by_name) if a == b)
            _refuse(Reason.REPEATED_ITEM, f"`{field}` lists {item!r} more than once.")
        return ordering, sizes if len(sizes) < len(ordering) else None

    def _truth(self, truth: WireRanking | None, limit: int, too_many: Reason) -> list[str] | None:
        if truth is None:
            return None
        ordering, ties = self._ranking("truth", truth, limit, too_many)
        return None if ties else ordering

    def _event_id(self, value: ItemId | None) -> str | None:
        return None if value is None else self._id("`id`", value)

    def _id(self, what: str, value: ItemId) -> str:
        text = str(value)
        if not text:
            _refuse(Reason.BAD_FIELD, f"{what} is empty.")
        if len(text.encode()) > self._limits.max_id_bytes:
            self._refuse_long_id(what, len(text.encode()))
        return text

    def _refuse_long_id(self, what: str, size: int) -> NoReturn:
        limit = self._limits.max_id_bytes
        _refuse(Reason.ID_TOO_LONG, f"{what} takes {size:,} bytes; the limit is {limit:,}.")

    def _check_features(self, features: list[float]) -> None:
        limit = self._limits.max_features
        if len(features) > limit:
            detail = f"`features` holds {len(features):,} numbers; the limit is {limit:,}."
            _refuse(Reason.TOO_MANY_FEATURES, detail)
        if not features:
            _refuse(Reason.BAD_FEATURE, "`features` is empty.")
        if max(features) > MAX_FEATURE or min(features) < -MAX_FEATURE:
            _refuse(Reason.BAD_FEATURE, f"A feature is beyond ±{MAX_FEATURE:g}.")


def _plain_decoders(limits: Limits) -> list[Callable[[bytes], Any]]:
    """Decoders that accept only the commonest ballots and examples, and validate them in C.

    Whatever they refuse takes the general path, which alone words rejections.
    """

    def sized(kind: Any, most: int) -> Any:
        return Annotated[kind, Meta(min_length=1, max_length=most)]

    # A character takes at most four bytes, so these ids are within the limit.
    short_id: Any = sized(str, limits.max_id_bytes // 4)
    labels = sized(list[short_id], limits.max_labels)
    feature: Any = Annotated[float, Meta(ge=-MAX_FEATURE, le=MAX_FEATURE)]
    common: list[Any] = [
        ("ts", Annotated[int, Meta(ge=EARLIEST_MS, le=LATEST_MS)] | str | None, None),
        ("id", short_id | None, None),
    ]
    ballot: list[Any] = [
        ("ranking", msgspec.Raw),
        ("unranked", Unranked, "unknown"),
        ("weight", Annotated[float, Meta(ge=MIN_WEIGHT, le=MAX_WEIGHT)], 1.0),
        ("truth", msgspec.Raw, msgspec.Raw()),
    ]
    example: list[Any] = [
        ("features", sized(list[feature], limits.max_features)),
        ("ranking", labels | None, None),
        ("truth", labels | None, None),
    ]
    return [
        msgspec.json.Decoder(msgspec.defstruct("Plain", fields + common, gc=False)).decode
        for fields in (ballot, example)
    ]


def check_shape(value: bytes | None) -> bytes:
    if value is None:
        _refuse(Reason.NULL_VALUE, "The record's value is null.")
    try:
        value.decode()  # msgspec would pass over bad bytes in a field that it ignores.
    except UnicodeDecodeError:
        _refuse(Reason.NOT_UTF8, "The value is not UTF-8 text.")
    # Measured, not left to RecursionError: that would depend on the caller's own stack.
    if value.count(b"[") + value.count(b"{") > MAX_DEPTH:
        brackets = _STRINGS.sub(b"", value).translate(None, _NOT_BRACKETS)
        depths = accumulate(1 if bracket in b"[{" else -1 for bracket in brackets)
        if any(depth > MAX_DEPTH for depth in depths):
            _refuse(Reason.TOO_DEEP, f"The JSON is nested more than {MAX_DEPTH} levels deep.")
    return value


def _decode(decoder: msgspec.json.Decoder[T], value: bytes) -> T:
    try:
        return decoder.decode(value)
    except msgspec.ValidationError as error:
        field = _FIELD.search(str(error))
        reason = _FIELD_REASONS.get(field[1] if field else "", Reason.BAD_FIELD)
        _refuse(reason, f"{str(error)[-300:]}.")
    except msgspec.DecodeError as error:
        _refuse(Reason.NOT_JSON, f"{error}. The value must be strict JSON, without NaN.")


def event_time(ts: str | float | None, timestamp: int | None) -> int | None:
    if ts is None:
        return timestamp
    try:
        return parse_time(ts)
    except ValueError as error:
        _refuse(Reason.BAD_TIME, f"`ts` {str(ts)[:64]!r} {error}.")


def _refuse(reason: Reason, detail: str) -> NoReturn:
    raise BadRecordError(reason, detail) from None
