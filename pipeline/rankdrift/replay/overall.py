"""A stream's order over all its rows, whatever order they came in."""

from collections.abc import Iterator

from rankdrift.engine.ballots import BallotStream
from rankdrift.models.consensus import ConsensusLearner
from rankdrift.models.forgetting import Forgetting
from rankdrift.models.runs import Run


def holds_all_rows(stream: BallotStream) -> bool:
    """False if the user's `journal_ballots` or `max_state_megabytes` has cut its journal."""
    return stream.journaled.ballots.held > 0 and not stream.journaled.ballots.dropped


def settle(stream: BallotStream) -> None:
    """Give a stream that forgets nothing the scores of a fit to all its ballots."""
    if stream.model.events and Forgetting.parse(stream.settings.forgetting).rho == 1:
        stream.model.fit_at_once(_weighed_runs(stream))


def _weighed_runs(stream: BallotStream) -> Iterator[Run]:
    """Its ballots with each one's `influence`, which only learning them again can tell."""
    journaled = stream.journaled
    signed = any(run.headers["voter"].any() for run in journaled.counted_runs())
    learner = ConsensusLearner(journaled.options)
    for run in journaled.counted_runs():
        if signed:
            learner.learn(run)
        yield run
