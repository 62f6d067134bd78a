"""The commands that correct a stream of ballots. The models load only once one runs."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import typer

from rankdrift.cli.streams.flags import Name, Yes, confirm, open_deployment
from rankdrift.errors import RankdriftError, UsageError
from rankdrift.messages import changes
from rankdrift.messages.inputs import BallotMessage, RetractionMessage, WireRanking
from rankdrift.messages.outputs import Corrected, Rejected
from rankdrift.messages.sentences import correction_sentence
from rankdrift.terminal.common import (
    Brokers,
    Config,
    Prefix,
    counted,
    parameters_of,
    printable,
    warn,
    with_parameters,
)

if TYPE_CHECKING:
    from rankdrift.kafka.state.correcting import Request, StreamCorrector


def _usable(value: str | list[str]) -> str | list[str]:
    for text in [value] if isinstance(value, str) else value:
        if not text or text != text.encode(errors="replace").decode():
            raise typer.BadParameter("it is empty, or is not UTF-8")
    return value


Ids = Annotated[list[str], typer.Argument(metavar="ID...", callback=_usable, help="Ballots' ids.")]
Id = Annotated[str, typer.Argument(metavar="ID", callback=_usable, help="The ballot's id.")]
Voter = Annotated[str, typer.Argument(callback=_usable, help="As ballots give it in `voter`.")]
Item = Annotated[str, typer.Argument(callback=_usable)]
Ballot = Annotated[str, typer.Argument(callback=_usable, help="A ballot, or its ranking, as JSON.")]
Requests = dict[str, "Request"]
"""Keyed by what the user named."""


def retract(ids: Ids) -> Requests:
    """Take ballots back, as if they had never been sent."""
    return {id: RetractionMessage(id) for id in ids}


def replace(id: Id, ballot: Ballot) -> Requests:
    """Put a ballot in the place of another. Only the id and the time carry over."""
    return {id: _parse_replacement(ballot, id)}


def ban(voter: Voter) -> Requests:
    """Count none of a voter's ballots, past or future."""
    return {voter: changes.Ban(voter)}


def unban(voter: Voter) -> Requests:
    """Count a voter's ballots again, with those cast during the ban."""
    return {voter: changes.Unban(voter)}


def rename(old: Item, new: Item) -> Requests:
    """Give an item's ballots, past and future, to a new name. If that exists, the two merge."""
    return {old: changes.Rename(old, new)}


def hide(item: Item) -> Requests:
    """Stop publishing an item. Its games still count."""
    return {item: changes.Hide(item)}


def unhide(item: Item) -> Requests:
    """Publish a hidden item again."""
    return {item: changes.Unhide(item)}


def rebuild() -> Requests:
    """Learn the journal again under the workers' present settings."""
    return {"rebuild": changes.Rebuild()}


def _as_command(requests_of: Callable[..., Requests]) -> Callable[..., None]:
    """The command that takes a stream's name, this function's arguments and the shared flags."""

    def command(
        name: Name,
        yes: Yes = False,
        brokers: Brokers = None,
        prefix: Prefix = None,
        config: Config = None,
        **arguments: Any,
    ) -> None:
        requests = requests_of(**arguments)
        with open_deployment(config, brokers, prefix, "rankings") as deployment:
            from rankdrift.kafka.state.correcting import StreamCorrector

            stream = StreamCorrector(deployment, name)
            for request in [] if yes else requests.values():
                if question := _question(stream, name, request):
                    confirm(question, yes)
            _correct(stream, requests)

    name, *flags = parameters_of(command, without="arguments")
    command.__name__, command.__doc__ = requests_of.__name__, requests_of.__doc__
    return with_parameters(command, [name, *parameters_of(requests_of, without="name"), *flags])


_CORRECTIONS: list[Any] = [retract, replace, ban, unban, rename, hide, unhide, rebuild]
COMMANDS = [*map(_as_command, _CORRECTIONS)]


def _question(stream: "StreamCorrector", name: str, request: "Request") -> str | None:
    """What to ask first, if the correction cannot be undone."""
    if isinstance(request, changes.Rebuild):
        return f"Replace what {name!r} has learned by what the present settings give?"
    if isinstance(request, changes.Rename):
        (verdict,) = stream.foresee([request])
        if isinstance(verdict, Corrected) and verdict.merged:
            return f"{request.to!r} exists. Merge {request.item!r} into it? That cannot be undone."
    return None


def _parse_replacement(text: str, id: str) -> BallotMessage:
    try:
        parsed = msgspec.json.decode(text, type=BallotMessage | WireRanking)
        ballot = parsed if isinstance(parsed, BallotMessage) else BallotMessage(parsed)
        ballot.replaces = id
        ballot.check()
    except (ValueError, RecursionError) as error:
        example = """'{"ranking": ["bo", "ada"], "voter": "u7"}'"""
        raise UsageError(f"BALLOT is no ballot such as {example}: {error}") from None
    return ballot


def _correct(stream: "StreamCorrector", requests: Requests) -> None:
    """Make the corrections, and say what each did."""
    asked = list(requests.values())
    running = stream.workers_run()
    verdicts = stream.correct(asked) if running else stream.foresee(asked)
    refused: dict[str, Rejected] = {}
    for subject, verdict in zip(requests, verdicts, strict=True):
        if isinstance(verdict, Rejected):
            refused[subject] = verdict
        elif running:
            print(printable(f"{subject}: " * (len(asked) > 1) + correction_sentence(verdict)))
    if not running and (valid := [requests[key] for key in requests if key not in refused]):
        stream.send(valid)
        print(
            f"Sent {counted(len(valid), 'correction')}. No worker is running, so nothing changes "
            "until one starts."
        )
    reasons = [_reason(stream, key, requests[key], refusal) for key, refusal in refused.items()]
    if len(asked) == 1 and reasons:
        raise RankdriftError(reasons[0])
    for reason in reasons:
        warn(reason)
    if reasons:
        raise RankdriftError(f"{len(reasons):,} of {counted(len(asked), 'id')} failed")


def _reason(stream: "StreamCorrector", subject: str, request: "Request", refusal: Rejected) -> str:
    from rankdrift.kafka.state.deployment import nearest

    hint = ""
    if isinstance(request, changes.Rename | changes.Hide | changes.Unhide):
        items = stream.items()
        hint = "" if subject in items else nearest(subject, items)
    return f"{subject!r} was refused ({refusal.reason}): {refusal.detail.removesuffix('.')}{hint}"
