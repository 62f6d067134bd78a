"""A stream's order over all its rows, whatever order they came in."""

from rankdrift.engine.ballots import BallotStream
from rankdrift.models.forgetting import Forgetting


def holds_all_rows(stream: BallotStream) -> bool:
    """False if the user's `journal_ballots` or `max_state_megabytes` has cut its journal."""
    return stream.journaled.ballots.held > 0 and not stream.journaled.ballots.dropped


def settle(stream: BallotStream) -> None:
    """Give a stream that forgets nothing the scores of a fit to all its ballots."""
    if stream.model.events and Forgetting.parse(stream.settings.forgetting).rho == 1:
        stream.journaled.fit_at_once()
