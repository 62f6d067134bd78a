"""Whether a whole value is a valid ballot or example. Each check raises `BadRecordError`."""

import msgspec
from msgspec import Raw

from rankdrift.codecs import checks
from rankdrift.codecs.checks import refuse
from rankdrift.messages.inputs import (
    MAX_FEATURE,
    MAX_WEIGHT,
    MIN_WEIGHT,
    BallotMessage,
    ExampleMessage,
    WireFeatures,
)
from rankdrift.messages.rejections import Reason
from rankdrift.settings.limits import Limits


class LenientBallot(BallotMessage):
    """The message with any value allowed in the fields that reject nothing."""

    voter: Raw = None  # type: ignore[assignment]
    home: Raw = None  # type: ignore[assignment]


class LenientExample(ExampleMessage):
    """Likewise."""

    candidates: Raw = None  # type: ignore[assignment]


_ballots = msgspec.json.Decoder(LenientBallot)
_examples = msgspec.json.Decoder(LenientExample)


def check_ballot(value: bytes | None, limits: Limits) -> None:
    checks.record_size("value", value, limits)
    _check_ballot(checks.message(_ballots, value), limits)


def check_message(message: BallotMessage | ExampleMessage, limits: Limits) -> None:
    if isinstance(message, BallotMessage):
        _check_ballot(message, limits)
    else:
        _check_example(message, limits)


def _check_ballot(message: BallotMessage, limits: Limits) -> None:
    bound = limits.max_ballot_items, Reason.TOO_MANY_ITEMS, limits
    checks.ranking("ranking", message.ranking, *bound)
    if message.weight is not None and not MIN_WEIGHT <= message.weight <= MAX_WEIGHT:
        refuse(Reason.BAD_WEIGHT, "`weight` must be from 1e-6 to 1e6.", "weight")
    _check_rest(message, *bound)


def check_example(value: bytes | None, limits: Limits) -> ExampleMessage:
    checks.record_size("value", value, limits)
    message = checks.message(_examples, value)
    _check_example(message, limits)
    return message


def _check_example(message: ExampleMessage, limits: Limits) -> None:
    if message.features is not None:
        check_features(message.features, limits)
    elif message.ranking is None or message.id is None:
        refuse(Reason.BAD_FIELD, "An example needs `features`, or `id` and `ranking` as a label.")
    bound = limits.max_labels, Reason.TOO_MANY_LABELS, limits
    checks.ranking("ranking", message.ranking, *bound)
    _check_rest(message, *bound)


def _check_rest(
    message: BallotMessage | ExampleMessage, most: int, too_many: Reason, limits: Limits
) -> None:
    checks.event_time(message.ts)
    checks.event_id(message.id, limits)
    checks.ranking("truth", message.truth, most, too_many, limits)


def check_features(features: WireFeatures, limits: Limits) -> None:
    if len(features) > (limit := limits.max_features):
        detail = f"`features` holds {len(features):,} values; the limit is {limit:,}."
        refuse(Reason.TOO_MANY_FEATURES, detail, "features")
    if features == []:
        refuse(Reason.BAD_FEATURE, "`features` is empty.", "features")
    for name in () if isinstance(features, list) else features:
        checks.size("A feature's name", len(name.encode()), limits, "features")
    values = features if isinstance(features, list) else features.values()
    if any(isinstance(own, float) and abs(own) > MAX_FEATURE for own in values):
        refuse(Reason.BAD_FEATURE, f"A feature is beyond ±{MAX_FEATURE:g}.", "features")
