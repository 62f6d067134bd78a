"""The commands that correct a stream of ballots. The models load only once one runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from rankdrift.cli.streams.flags import Name, Yes, confirm, open_deployment
from rankdrift.errors import RankdriftError, UsageError
from rankdrift.messages import changes
from rankdrift.messages.inputs import BallotMessage, RetractionMessage, WireRanking
from rankdrift.messages.outputs import Corrected, Rejected
from rankdrift.messages.sentences import correction_sentence
from rankdrift.terminal.common import Brokers, Config, Prefix, counted, printable, warn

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


def retract(
    name: Name,
    ids: Ids,
    yes: Yes = False,
    brokers: Brokers = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """Take ballots back, as if they had never been sent."""
    with _open(name, config, brokers, prefix) as stream:
        _correct(stream, {id: RetractionMessage(id) for id in ids})


def replace(
    name: Name,
    id: Id,
    ballot: Ballot,
    yes: Yes = False,
    brokers: Brokers = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """Put a ballot in the place of another. Only the id and the time carry over."""
    replacement = _parse_replacement(ballot, id)
    with _open(name, config, brokers, prefix) as stream:
        _correct(stream, {id: replacement})


def ban(
    name: Name,
    voter: Voter,
    yes: Yes = False,
    brokers: Brokers = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """Count none of a voter's ballots, past or future."""
    with _open(name, config, brokers, prefix) as stream:
        _correct(stream, {voter: changes.Ban(voter)})


def unban(
    name: Name,
    voter: Voter,
    yes: Yes = False,
    brokers: Brokers = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """Count a voter's ballots again, with those cast during the ban."""
    with _open(name, config, brokers, prefix) as stream:
        _correct(stream, {voter: changes.Unban(voter)})


def rename(
    name: Name,
    old: Item,
    new: Item,
    yes: Yes = False,
    brokers: Brokers = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """Give an item's ballots, past and future, to a new name. If that exists, the two merge."""
    change = changes.Rename(old, new)
    with _open(name, config, brokers, prefix) as stream:
        for verdict in [] if yes else stream.foresee([change]):
            if isinstance(verdict, Corrected) and verdict.merged:
                confirm(f"{new!r} exists. Merge {old!r} into it? That cannot be undone.", yes)
        _correct(stream, {old: change})


def hide(
    name: Name,
    item: Item,
    yes: Yes = False,
    brokers: Brokers = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """Stop publishing an item. Its games still count."""
    with _open(name, config, brokers, prefix) as stream:
        _correct(stream, {item: changes.Hide(item)})


def unhide(
    name: Name,
    item: Item,
    yes: Yes = False,
    brokers: Brokers = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """Publish a hidden item again."""
    with _open(name, config, brokers, prefix) as stream:
        _correct(stream, {item: changes.Unhide(item)})


def rebuild(
    name: Name,
    yes: Yes = False,
    brokers: Brokers = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """Learn the journal again under the workers' present settings."""
    with _open(name, config, brokers, prefix) as stream:
        confirm(f"Replace what {name!r} has learned by what the present settings give?", yes)
        _correct(stream, {name: changes.Rebuild()})


COMMANDS = retract, replace, ban, unban, rename, hide, unhide, rebuild


@contextmanager
def _open(
    name: str, config: Path | None, brokers: str | None, prefix: str | None
) -> Iterator["StreamCorrector"]:
    with open_deployment(config, brokers, prefix, "rankings") as deployment:
        from rankdrift.kafka.state.correcting import StreamCorrector

        yield StreamCorrector(deployment, name)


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


def _correct(stream: "StreamCorrector", requests: dict[str, "Request"]) -> None:
    """Make the corrections, and say what each did. They are keyed by what the user named."""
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
