"""The routes that send ballots, corrections and examples to the input topics."""

import asyncio
import hmac
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack
from itertools import chain
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.requests import ClientDisconnect

from rankdrift.codecs import checks
from rankdrift.codecs.verdicts import check_example
from rankdrift.errors import BrokerAwayError
from rankdrift.messages.changes import encode_change, is_change
from rankdrift.messages.inputs import BallotMessage, ExampleMessage
from rankdrift.messages.outputs import MAX_OUTPUT_BYTES, Corrected, Prediction, Rejected
from rankdrift.messages.records import InputKind
from rankdrift.messages.sentences import correction_sentence
from rankdrift.settings.load import Settings
from rankdrift.web.api import bodies
from rankdrift.web.api.feed import Feed
from rankdrift.web.api.inboxes import Answer, Inboxes, RecordPlace
from rankdrift.web.api.replies import (
    Accepted,
    Applied,
    BallotId,
    ChangeRequest,
    Problem,
    RefusalError,
    StreamName,
    answers,
    content,
    reply,
)
from rankdrift.web.api.sender import Sender
from rankdrift.web.api.source_events import EventSources
from rankdrift.web.board import Board

MOST_BODY_BYTES = MAX_OUTPUT_BYTES
MOST_IN_PROGRESS = 256
BODY_SECONDS, ANSWER_SECONDS = 10.0, 10.0

_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]
_Wait = Annotated[bool, Query(description="Wait to hear whether the worker rejects any.")]
_Source = Annotated[str | None, Query(description="The body holds events of this source.")]
_STATUSES = {"unknown_ballot": 404, "id_conflict": 409}
_NOT_YET = (
    "It was sent, and is not yet applied: no worker has answered in time. One will apply or "
    "refuse it. To learn which, send it again."
)


class Writes:
    def __init__(self, settings: Settings, board: Board, feed: Feed, sender: Sender) -> None:
        self._limits, self._token = settings.limits, settings.api.api_token
        self._topic = settings.connection.name
        self._board, self._feed, self._sender = board, feed, sender
        self._sources = EventSources(settings)
        self._in_progress = 0
        self._inboxes = Inboxes()
        feed.listeners.append(self._inboxes.deliver)

    def routes(self) -> APIRouter:
        router, limits = APIRouter(dependencies=[Depends(self._admit)]), self._limits
        one_ballot = "/streams/{name}/ballots/{id:path}"
        applied = answers({200: Applied, 202: Accepted})

        def takes(kind: Any) -> dict[str, Any]:
            return {"requestBody": {"required": True, **content(kind)}}

        @router.post(
            "/streams/{name}/ballots",
            status_code=202,
            responses=answers({200: Accepted, 202: Accepted}),
            openapi_extra=takes(BallotMessage | list[BallotMessage]),
        )
        async def ballots(
            name: StreamName, request: Request, wait: _Wait = False, source: _Source = None
        ) -> Response:
            """One ballot or an array of them. If any is bad, none is sent.

            In place of a ballot, it takes an event of a source that has this name or lists this
            stream. That goes to all of the source's streams.
            """
            body, sources = await _body(request), self._sources.of(name, source)
            new = await bodies.new_ballots(body, name, sources, limits, all_events=bool(source))
            if new and wait:
                return await self._send_and_confirm(name, new)
            if new:
                await self._send("rankings", name, [*chain(*new)])
            return reply(Accepted(len(new)), 202)

        @router.put(one_ballot, responses=applied, openapi_extra=takes(BallotMessage))
        async def replace(name: StreamName, ballot: BallotId, request: Request) -> Response:
            """Put this ballot in the place of the one with that id."""
            body = await _body(request)
            return await self._correct(name, bodies.replacement(ballot, body, limits))

        @router.delete(one_ballot, responses=applied)
        async def retract(name: StreamName, ballot: BallotId) -> Response:
            """Take a ballot back, so that it never counted."""
            return await self._correct(name, bodies.retraction(ballot, limits))

        @router.post(
            "/streams/{name}/changes", responses=applied, openapi_extra=takes(ChangeRequest)
        )
        async def changes(name: StreamName, request: Request) -> Response:
            """Ban or unban a voter, or rename, hide or unhide an item."""
            change = bodies.requested_change(await _body(request), limits)
            key, value = encode_change(name, change)
            return await self._correct(name, value, key)

        @router.post(
            "/streams/{name}/examples",
            responses=answers({200: Prediction, 202: Accepted}),
            openapi_extra=takes(ExampleMessage),
        )
        async def examples(name: StreamName, request: Request) -> Response:
            """The prediction for a query or an example. A late label has none, and gets 202."""
            body = await _body(request)
            with bodies.refusing():
                example = check_example(body, limits)
            if example.features is not None:
                return await self._predict(name, body)
            await self._send("examples", name, [(name.encode(), body)])
            return reply(Accepted(1), 202)

        return router

    async def _admit(self, bearer: _Bearer) -> AsyncIterator[None]:
        if not self._token:
            raise RefusalError(403, "writes_off", "Set RANKDRIFT_API_TOKEN to allow writes.")
        given = bearer.credentials.encode("latin-1") if bearer else b""
        if not hmac.compare_digest(given, self._token.encode()):
            raise RefusalError(401, "bad_token", "Send the token as `Authorization: Bearer ...`.")
        if self._in_progress >= MOST_IN_PROGRESS:
            raise RefusalError(429, "too_many_writes", f"{MOST_IN_PROGRESS} are in progress.")
        self._in_progress += 1
        try:
            yield
        finally:
            self._in_progress -= 1

    async def _send(
        self,
        kind: InputKind,
        name: str,
        records: list[tuple[bytes, bytes]],
        partition: int | None = None,
    ) -> list[RecordPlace]:
        with bodies.refusing():
            checks.stream_name(name.encode(), self._limits)
        if self._feed.kafka_away:
            raise RefusalError(503, "kafka_away", "Kafka does not answer. Nothing was sent.")
        try:
            if partition is None and is_change(records[0][0]):
                partition = await self._sender.usual_partition(kind, name)
            return await self._sender.send(kind, records, partition)
        except BrokerAwayError as error:
            detail = (
                f"Kafka did not confirm it ({error}). A correction, or a record with an `id`, "
                "is safe to send again."
            )
            raise RefusalError(503, "kafka_away", detail) from None

    async def _ask(
        self,
        kind: InputKind,
        name: str,
        value: bytes,
        key: bytes | None = None,
        partitions: Sequence[int | None] = (None,),
    ) -> list[Answer]:
        """Send a record to each partition, and return the answers. Raises TimeoutError."""
        record = key or name.encode(), value
        with self._inboxes.open(self._topic(kind), name) as inbox:
            sent = [await self._send(kind, name, [record], number) for number in partitions]
            async with asyncio.timeout(ANSWER_SECONDS):
                return [await inbox.answer_to(place) for (place,) in sent]

    async def _predict(self, name: str, body: bytes) -> Response:
        try:
            (answer,) = await self._ask("examples", name, body)
        except TimeoutError:
            detail = "Kafka has it, but no worker answered. None does if its `id` had a label."
            raise RefusalError(504, "no_answer", detail) from None
        if isinstance(answer, Rejected):
            raise _refusal(answer)
        return reply(answer)

    async def _correct(self, name: str, value: bytes, key: bytes | None = None) -> Response:
        """It goes to each partition that the stream is on, whatever partitioner put it there."""
        stream = self._board.find(name)
        partitions = [part.place[1] for part in stream.live_parts()] if stream else []
        try:
            results = await self._ask("rankings", name, value, key, partitions or (None,))
        except TimeoutError:
            return reply(Accepted(1, _NOT_YET), 202)
        if not (done := [result for result in results if isinstance(result, Corrected)]):
            rejected = results[0]
            assert isinstance(rejected, Rejected)
            if rejected.reason == "bad_change" and not self._board.find(name):
                raise RefusalError(404, "unknown_stream", rejected.detail)
            raise _refusal(rejected)
        whole = msgspec.structs.replace(
            done[0],
            changed=any(part.changed for part in done),
            ballots=sum(part.ballots for part in done),
            exact=all(part.exact for part in done),
        )
        return reply(Applied(**msgspec.structs.asdict(whole), detail=correction_sentence(whole)))

    async def _send_and_confirm(
        self, name: str, ballots: list[list[tuple[bytes, bytes]]]
    ) -> Response:
        """Each of `ballots` has a record for each of its streams."""
        topic, records = self._topic("rankings"), [*chain(*ballots)]
        with ExitStack() as stack:
            inboxes = {
                key: stack.enter_context(self._inboxes.open(topic, key.decode()))
                for key in dict(records)
            }
            places = await self._send("rankings", name, records)
            last_offsets = dict(sorted(places))
            waits = (self._feed.outputs_of(topic, *place) for place in last_offsets.items())
            try:
                await asyncio.wait_for(asyncio.gather(*waits), ANSWER_SECONDS)
            except TimeoutError:
                return reply(Accepted(len(ballots), _NOT_YET), 202)
        origins = [(index, key) for index, ballot in enumerate(ballots) for key, _ in ballot]
        problems = []
        for (index, key), place in zip(origins, places, strict=True):
            if isinstance(answer := inboxes[key].answers.get(place), Rejected):
                where = "" if answer.stream == name else f"In the stream {answer.stream!r}: "
                problems.append(Problem(answer.reason, where + answer.detail, index))
        if not problems:
            return reply(Accepted(len(ballots)))
        refusal = msgspec.structs.replace(problems[0], rejected=problems)
        return reply(refusal, _STATUSES.get(refusal.reason, 422))


def _refusal(rejected: Rejected) -> RefusalError:
    return RefusalError(_STATUSES.get(rejected.reason, 422), rejected.reason, rejected.detail)


async def _body(request: Request) -> bytes:
    too_large = RefusalError(413, "too_large", f"A body takes up to {MOST_BODY_BYTES:,} bytes.")
    if int(request.headers.get("content-length", 0)) > MOST_BODY_BYTES:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for piece in request.stream():
                body += piece
                if len(body) > MOST_BODY_BYTES:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise RefusalError(408, "too_slow", f"A body must come in {BODY_SECONDS:g} s.") from None
    return bytes(body)
