"""Requests' bodies, checked and made into input records. Each function raises `RefusalError`."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
from msgspec import Raw

from rankdrift.codecs import checks
from rankdrift.codecs.verdicts import check_ballot
from rankdrift.kafka.ingest.translation import Translator
from rankdrift.messages import changes
from rankdrift.messages.inputs import BallotMessage, RetractionMessage, check_ids
from rankdrift.messages.rejections import BadRecordError, Reason
from rankdrift.settings.limits import Limits
from rankdrift.web.api.replies import ChangeRequest, RefusalError, encode
from rankdrift.web.api.source_events import is_event, translate

MOST_BALLOTS = 1000
# An event may count many games, and go to several streams.
_MOST_RECORDS = 100 * MOST_BALLOTS

_arrays = msgspec.json.Decoder(list[Raw])
_objects = msgspec.json.Decoder(dict[str, Raw])
_CHANGE_FORMS = (
    'Send one of {"ban": VOTER}, {"unban": VOTER}, {"rename": OLD, "to": NEW}, {"hide": ITEM} '
    'and {"unhide": ITEM}.'
)


@contextmanager
def refusing(index: int | None = None) -> Iterator[None]:
    try:
        yield
    except BadRecordError as error:
        raise RefusalError(422, error.reason.value, error.detail, index) from None


async def new_ballots(
    body: bytes, stream: str, sources: list[Translator], limits: Limits, *, all_events: bool
) -> list[list[tuple[bytes, bytes]]]:
    """The keys and values of the records for each ballot or event. The body is one, or an array."""
    values = [body]
    if many := body.lstrip().startswith(b"["):
        with refusing():
            values = [*map(bytes, checks.message(_arrays, body))]
        if len(values) > MOST_BALLOTS:
            raise RefusalError(413, "too_large", f"Send up to {MOST_BALLOTS:,} ballots.")
    ballots, total = [], 0
    for index, value in enumerate(values):
        with refusing(index if many else None):
            mapped = all_events or is_event(value, sources)
            records = translate(value, sources) if mapped else [(stream.encode(), value)]
            for ballot in {ballot for _, ballot in records}:
                _check_new(ballot, limits)
        ballots.append(records)
        if (total := total + len(records)) > _MOST_RECORDS:
            raise RefusalError(413, "too_large", f"These become over {_MOST_RECORDS:,} ballots.")
        if index % 50 == 49:
            await asyncio.sleep(0)
    return ballots


def _check_new(value: bytes, limits: Limits) -> None:
    ballot = check_ballot(value, limits)
    if not isinstance(ballot, BallotMessage) or ballot.replaces is not None or ballot.upsert:
        detail = "For `replaces` or `upsert`, use PUT /ballots/ID; for `retract`, DELETE."
        raise BadRecordError(Reason.BAD_FIELD, detail)


@refusing()
def replacement(ballot_id: str, body: bytes, limits: Limits) -> bytes:
    check_ids([ballot_id], limits)
    ballot = check_ballot(body, limits)
    if not isinstance(ballot, BallotMessage):
        raise BadRecordError(Reason.BAD_FIELD, "To retract a ballot, use DELETE.")
    if any(str(given) != ballot_id for given in (ballot.id, ballot.replaces) if given is not None):
        detail = "The ballot's `id` or `replaces` is not the id in the address. Leave it out."
        raise BadRecordError(Reason.BAD_FIELD, detail)
    return encode(checks.message(_objects, body) | {"replaces": ballot_id})


@refusing()
def retraction(ballot_id: str, limits: Limits) -> bytes:
    check_ids([ballot_id], limits)
    return encode(RetractionMessage(ballot_id))


@refusing()
def requested_change(body: bytes, limits: Limits) -> changes.Correction:
    try:
        fields = msgspec.to_builtins(msgspec.json.decode(body, type=ChangeRequest))
    except (ValueError, RecursionError):
        fields = {}  # The decoder's own message could quote a voter.
    names = {field: str(name) for field, name in fields.items()}
    check_ids(names.values(), limits, "A name")
    match sorted(names):
        case ["ban"]:
            return changes.Ban(names["ban"])
        case ["unban"]:
            return changes.Unban(names["unban"])
        case ["rename", "to"]:
            return changes.Rename(names["rename"], names["to"])
        case ["hide"]:
            return changes.Hide(names["hide"])
        case ["unhide"]:
            return changes.Unhide(names["unhide"])
    raise BadRecordError(Reason.BAD_CHANGE, _CHANGE_FORMS)
