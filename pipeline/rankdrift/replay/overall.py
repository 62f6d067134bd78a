"""A stream's order over all its rows, whatever order they came in."""

from collections.abc import Iterator

import numpy as np

from rankdrift.engine.ballots import BallotStream
from rankdrift.engine.partition import AnyStream
from rankdrift.models.consensus import ConsensusLearner, ConsensusOptions
from rankdrift.models.forgetting import Forgetting
from rankdrift.models.runs import Run

COMPARED = 25
_MUCH = 0.15
"""Two orders differ much if this share of the leaders' pairs is swapped."""


def holds_all_rows(stream: BallotStream) -> bool:
    """False if the user's `journal_ballots` or `max_state_megabytes` has cut its journal."""
    return stream.journaled.ballots.held > 0 and not stream.journaled.ballots.dropped


def settle(stream: BallotStream) -> None:
    """Give a stream that forgets nothing the scores of a fit to all its ballots."""
    if Forgetting.parse(stream.settings.forgetting).rho == 1:
        _fit_at_once(stream.model, stream)


def other_order(stream: BallotStream) -> list[str] | None:
    """The leaders over all rows, if the order of undated rows has led to much different ones."""
    model, limit = stream.model, stream.settings.max_live_items
    if not model.events or model.summary(1).ts is not None:
        return None
    whole = ConsensusLearner.restore(
        model.snapshot(), forgetting=1, alerts=False, max_items=limit, inactive_after="never"
    )
    if not _fit_at_once(whole, stream):
        whole = ConsensusLearner(ConsensusOptions(1, model.model, False, limit))
        for run in stream.journaled.counted_runs():
            whole.learn(run)
    overall = whole.summary(COMPARED)
    scores = dict(zip(overall.ordering, overall.scores, strict=True))
    places = {item: place for place, item in enumerate(model.predict_one())}
    ranked = [(score, places.get(item, len(places))) for item, score in scores.items()]
    swapped = [a[1] > b[1] for a in ranked for b in ranked if a[0] > b[0] + 1e-4]
    leader = model.predict_one(1)
    new_leader = leader and scores.get(leader[0], -np.inf) < overall.scores[0] - 1e-4
    return overall.ordering if new_leader or sum(swapped) > _MUCH * len(swapped) else None


def _fit_at_once(learner: ConsensusLearner, stream: BallotStream) -> bool:
    return bool(learner.events) and learner.fit_at_once(_weighed_runs(stream))


def _weighed_runs(stream: BallotStream) -> Iterator[Run]:
    """Its ballots with each one's `influence`, which only learning them again can tell."""
    journaled = stream.journaled
    signed = any(run.headers["voter"].any() for run in journaled.counted_runs())
    learner = ConsensusLearner(journaled.options)
    for run in journaled.counted_runs():
        if signed:
            learner.learn(run)
        yield run


def row_order_note(stream: AnyStream, overall: list[str]) -> list[str]:
    assert isinstance(stream, BallotStream)
    decided = "much of this ranking" if stream.model.predict_one(1) == overall[:1] else "the winner"
    return [
        f"The rows have no dates, and their order decides {decided}: later ones count more.",
        f"Over all rows alike: {' > '.join(overall[:10])}{' > ...' * (len(overall) > 10)}.",
        "If their order means nothing, pass --unordered.",
    ]
