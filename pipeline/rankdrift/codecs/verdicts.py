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
)
from rankdrift.messages.rejections import Reason
from rankdrift.settings.limits import Limits


class LenientBallot(BallotMessage):
    """The message with any value allowed in the fields that reject nothing."""

    voter: Raw = None  # type: ignore[assignment]
    home: Raw = None  # type: ignore[assignment]


_ballots = msgspec.json.Decoder(LenientBallot)
_examples = msgspec.json.Decoder(ExampleMessage)


def check_ballot(value: bytes | None, limits: Limits) -> None:
    message = checks.message(_ballots, value)
    bound = limits.max_ballot_items, Reason.TOO_MANY_ITEMS, limits
    checks.ranking("ranking", message.ranking, *bound)
    if message.weight is not None and not MIN_WEIGHT <= message.weight <= MAX_WEIGHT:
        refuse(Reason.BAD_WEIGHT, f"`weight` is {message.weight:g}; it must be from 1e-6 to 1e6.")
    _check_rest(message, *bound)


def check_example(value: bytes | None, limits: Limits) -> ExampleMessage:
    message = checks.message(_examples, value)
    if message.features is not None:
        _check_features(message.features, limits.max_features)
    elif message.ranking is None or message.id is None:
        refuse(Reason.BAD_FIELD, "An example needs `features`, or `id` and `ranking` as a label.")
    bound = limits.max_labels, Reason.TOO_MANY_LABELS, limits
    checks.ranking("ranking", message.ranking, *bound)
    _check_rest(message, *bound)
    return message


def _check_rest(
    message: BallotMessage | ExampleMessage, most: int, too_many: Reason, limits: Limits
) -> None:
    checks.event_time(message.ts)
    checks.event_id(message.id, limits)
    checks.ranking("truth", message.truth, most, too_many, limits)


def _check_features(features: list[float], limit: int) -> None:
    if len(features) > limit:
        detail = f"`features` holds {len(features):,} numbers; the limit is {limit:,}."
        refuse(Reason.TOO_MANY_FEATURES, detail)
    if not features:
        refuse(Reason.BAD_FEATURE, "`features` is empty.")
    if max(features) > MAX_FEATURE or min(features) < -MAX_FEATURE:
        refuse(Reason.BAD_FEATURE, f"A feature is beyond ±{MAX_FEATURE:g}.")
