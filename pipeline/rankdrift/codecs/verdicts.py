"""One record's value as a valid message. Each function raises `BadRecordError`."""

from typing import Any

from msgspec import Struct

from rankdrift.codecs import checks
from rankdrift.messages.inputs import BallotMessage, ExampleMessage, RetractionMessage
from rankdrift.settings.limits import Limits


class _Kind(Struct):
    retract: Any = None


_kinds = checks.decoder(_Kind)
_retractions = checks.decoder(RetractionMessage)
_ballots = checks.decoder(BallotMessage)
_examples = checks.decoder(ExampleMessage)


def check_ballot(value: bytes | None, limits: Limits) -> BallotMessage | RetractionMessage:
    """A value of the rankings topic, which is a ballot unless it has `retract`."""
    checks.record_size("value", value, limits)
    message: BallotMessage | RetractionMessage
    if checks.message(_kinds, value).retract is None:
        message = checks.message(_ballots, value)
    else:
        message = checks.message(_retractions, value)
    message.check(limits)
    return message


def check_example(value: bytes | None, limits: Limits) -> ExampleMessage:
    message = parse_example(value, limits)
    message.check(limits)
    return message


def parse_example(value: bytes | None, limits: Limits) -> ExampleMessage:
    """The caller must still `check` it."""
    checks.record_size("value", value, limits)
    return checks.message(_examples, value)
