"""The routes that send ballots and examples to the input topics."""

import asyncio
import hmac
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Depends, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.requests import ClientDisconnect

from rankdrift.codecs import checks
from rankdrift.codecs.verdicts import check_ballot, check_example
from rankdrift.errors import BrokerAwayError
from rankdrift.kafka.follower import Arrival
from rankdrift.messages.inputs import BallotMessage, ExampleMessage
from rankdrift.messages.outputs import MAX_OUTPUT_BYTES, Prediction, Rejected
from rankdrift.messages.records import InputKind
from rankdrift.messages.rejections import BadRecordError
from rankdrift.settings.load import Settings
from rankdrift.web.api.feed import Feed
from rankdrift.web.api.replies import Accepted, RefusalError, StreamName, answers, content, reply
from rankdrift.web.api.sender import Sender

MOST_BODY_BYTES = MAX_OUTPUT_BYTES
MOST_BALLOTS = 1000
MOST_IN_PROGRESS = 256
BODY_SECONDS, ANSWER_SECONDS = 10.0, 10.0

_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]
_arrays = msgspec.json.Decoder(list[msgspec.Raw])


class Writes:
    def __init__(self, settings: Settings, feed: Feed, sender: Sender) -> None:
        self._limits, self._token = settings.limits, settings.api.api_token
        self._examples_topic = settings.connection.name("examples")
        self._feed, self._sender = feed, sender
        self._in_progress = 0
        self._waiting: dict[str | None, list[asyncio.Queue[Arrival]]] = {}
        feed.listeners.append(self._hand_over)

    def routes(self) -> APIRouter:
        router = APIRouter(dependencies=[Depends(self._admit)])

        def takes(kind: Any) -> dict[str, Any]:
            return {"requestBody": {"required": True, **content(kind)}}

        @router.post(
            "/streams/{name}/ballots",
            status_code=202,
            responses=answers({202: Accepted}),
            openapi_extra=takes(BallotMessage | list[BallotMessage]),
        )
        async def ballots(name: StreamName, request: Request) -> Response:
            """One ballot or an array of them. If any is bad, none is sent."""
            values = [body] = [await _body(request)]
            if many := body.lstrip().startswith(b"["):
                with _refusing():
                    values = [*map(bytes, checks.message(_arrays, body))]
                if len(values) > MOST_BALLOTS:
                    raise RefusalError(413, "too_large", f"Send up to {MOST_BALLOTS:,} ballots.")
            for index, value in enumerate(values):
                with _refusing(index if many else None):
                    check_ballot(value, self._limits)
                if index % 50 == 49:
                    await asyncio.sleep(0)
            if values:
                await self._send("rankings", name, values)
            return reply(Accepted(len(values)), 202)

        @router.post(
            "/streams/{name}/examples",
            responses=answers({200: Prediction, 202: Accepted}),
            openapi_extra=takes(ExampleMessage),
        )
        async def examples(name: StreamName, request: Request) -> Response:
            """The prediction for a query or an example. A late label has none, and gets 202."""
            body = await _body(request)
            with _refusing():
                example = check_example(body, self._limits)
            if example.features is not None:
                return reply(await self._predict(name, body))
            await self._send("examples", name, [body])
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

    async def _send(self, kind: InputKind, name: str, values: list[bytes]) -> tuple[int, int]:
        with _refusing():
            checks.stream_name(name.encode(), self._limits)
        if self._feed.kafka_away:
            raise RefusalError(503, "kafka_away", "Kafka does not answer. Nothing was sent.")
        try:
            return await self._sender.send(kind, name.encode(), values)
        except BrokerAwayError as error:
            detail = f"Kafka did not confirm it ({error}). With an `id`, it is safe to send again."
            raise RefusalError(503, "kafka_away", detail) from None

    async def _predict(self, name: str, body: bytes) -> bytes:
        # Listening starts first: the answer may come before Kafka says which offset it is for.
        arrivals: asyncio.Queue[Arrival] = asyncio.Queue()
        self._waiting.setdefault(name, []).append(arrivals)
        try:
            place = await self._send("examples", name, [body])
            async with asyncio.timeout(ANSWER_SECONDS):
                while True:
                    message, value, *_ = await arrivals.get()
                    if (message.partition, message.offset) != place:
                        continue
                    if isinstance(message, Rejected):
                        raise RefusalError(422, message.reason, message.detail)
                    return value
        except TimeoutError:
            detail = "Kafka has it, but no worker answered. None does if its `id` had a label."
            raise RefusalError(504, "no_answer", detail) from None
        finally:
            self._waiting[name].remove(arrivals)
            if not self._waiting[name]:
                del self._waiting[name]

    def _hand_over(self, arrival: Arrival, _: bool) -> None:
        if arrival.message.topic == self._examples_topic:
            for arrivals in self._waiting.get(arrival.message.stream, ()):
                arrivals.put_nowait(arrival)


@contextmanager
def _refusing(index: int | None = None) -> Iterator[None]:
    try:
        yield
    except BadRecordError as error:
        raise RefusalError(422, error.reason.value, error.detail, index) from None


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
