"""The API's answers: JSON, refusals, and their descriptions in OpenAPI."""

from typing import Annotated, Any
from urllib.parse import unquote_to_bytes

import msgspec
from fastapi import Depends, Path, Request, Response
from msgspec import Struct

from rankdrift.messages.inputs import BallotMessage, ExampleMessage, ItemId
from rankdrift.messages.outputs import (
    Consensus,
    Corrected,
    Drift,
    History,
    Mixture,
    Prediction,
    Rejected,
)
from rankdrift.web.board import StreamPage
from rankdrift.web.comparing import Comparison, NextPairs
from rankdrift.web.freshness import Status
from rankdrift.web.item_history import ItemPoint
from rankdrift.web.items import ItemPage

JSON = "application/json"
encode = msgspec.json.Encoder().encode


class Problem(Struct, omit_defaults=True):
    """A refusal. `reason` is a stable code, and `index` is the ballot at fault in an array.

    If a worker rejected ballots, `rejected` lists them all, and the others count.
    """

    reason: str
    detail: str
    index: int | None = None
    rejected: list["Problem"] = []


class Accepted(Struct, omit_defaults=True):
    """Kafka has this many records. `detail` says so if a wait for the worker ran out."""

    accepted: int
    detail: str | None = None


class Applied(Corrected, kw_only=True, tag="corrected"):
    """What a correction did. `detail` says it in words."""

    detail: str


class ChangeRequest(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """Exactly one change. `to` goes with `rename`."""

    ban: ItemId | None = None
    unban: ItemId | None = None
    rename: ItemId | None = None
    to: ItemId | None = None
    hide: ItemId | None = None
    unhide: ItemId | None = None


class RefusalError(Exception):
    def __init__(self, status: int, reason: str, detail: str, index: int | None = None) -> None:
        self.status, self.problem = status, Problem(reason, detail, index)

    def response(self) -> Response:
        response = reply(self.problem, self.status)
        if self.status == 401:
            response.headers["WWW-Authenticate"] = "Bearer"
        if self.status in (429, 503):
            response.headers["Retry-After"] = "2"
        return response


def reply(content: object, status: int = 200) -> Response:
    return Response(content if isinstance(content, bytes) else encode(content), status, None, JSON)


def _unquoted(text: str, reason: str, subject: str) -> str:
    try:
        return unquote_to_bytes(text).decode()
    except UnicodeDecodeError:
        raise RefusalError(400, reason, f"{subject} is not UTF-8 text.") from None


def _in_path_or_query(parameter: str) -> Any:
    """Browsers and proxies take `.` and `..` out of a path, even if they are escaped."""
    return Path(description=f"Percent-encoded UTF-8, or `-` with the name in `?{parameter}=`.")


async def _name(name: Annotated[str, _in_path_or_query("stream")], request: Request) -> str:
    named = name == "-" and request.query_params.get("stream")
    return named or _unquoted(name, "bad_key", "The stream's name")


async def _item(item: Annotated[str, _in_path_or_query("item")], request: Request) -> str:
    named = item == "-" and request.query_params.get("item")
    return named or _unquoted(item, "not_utf8", "The item's name")


async def _id(text: Annotated[str, Path(alias="id", description="Percent-encoded UTF-8.")]) -> str:
    return _unquoted(text, "not_utf8", "The ballot's id")


StreamName = Annotated[str, Depends(_name)]
ItemName = Annotated[str, Depends(_item)]
BallotId = Annotated[str, Depends(_id)]

_REFERENCE = "#/components/schemas/{name}"
_KINDS = [
    *(Consensus, History, Drift, Mixture, Prediction, Rejected),
    *(ItemPage, ItemPoint, Comparison, NextPairs),
    *(BallotMessage, ExampleMessage, ChangeRequest, StreamPage, Status, Accepted, Applied, Problem),
]


def schemas() -> dict[str, Any]:
    return msgspec.json.schema_components(_KINDS, ref_template=_REFERENCE)[1]


def content(kind: Any) -> dict[str, Any]:
    (schema,), _ = msgspec.json.schema_components([kind], ref_template=_REFERENCE)
    return {"content": {JSON: {"schema": schema}}}


def answers(kinds: dict[int, Any]) -> dict[int | str, dict[str, Any]]:
    """A route's `responses`: these by status, and a refusal."""
    refusal = {"description": "A refusal.", **content(Problem)}
    return {**{status: content(kind) for status, kind in kinds.items()}, "4XX": refusal}
