"""One record's value as a valid message. Each function raises `BadRecordError`."""

from rankdrift.codecs import checks
from rankdrift.messages.inputs import BallotMessage, ExampleMessage
from rankdrift.settings.limits import Limits

_ballots = checks.decoder(BallotMessage)
_examples = checks.decoder(ExampleMessage)


def check_ballot(value: bytes | None, limits: Limits) -> BallotMessage:
    checks.record_size("value", value, limits)
    message = checks.message(_ballots, value)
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


def check_message(message: BallotMessage | ExampleMessage, limits: Limits) -> None:
    message.check(limits)
