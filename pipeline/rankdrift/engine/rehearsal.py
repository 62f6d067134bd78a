"""Loads or compiles the kernels ahead of the first real record, by running made-up ones."""

from collections import Counter
from typing import Any

import msgspec

from rankdrift.codecs.ballots import BallotCodec
from rankdrift.engine.ballots import BallotStream
from rankdrift.engine.partition import Partition
from rankdrift.messages.changes import Ban, Change, Rename, encode_change
from rankdrift.messages.records import InputKind, Record
from rankdrift.model_names import ModelName
from rankdrift.models.consensus import ConsensusLearner, JournaledConsensus
from rankdrift.models.consensus.options import ConsensusOptions, Rules
from rankdrift.models.consensus.state import State
from rankdrift.models.forgetting import Forgetting
from rankdrift.models.runs import Ballot, Run
from rankdrift.settings.limits import Limits
from rankdrift.settings.load import PerStream, Settings
from rankdrift.settings.stream import StreamSettings


def rehearse_ballots(settings: StreamSettings) -> None:
    ballots: list[dict[str, Any]] = [
        {"ranking": ["a", "b"], "home": "a", "id": n} for n in range(2)
    ]
    ballots += [{"retract": 0}, {"ranking": ["b", "a"], "replaces": 1}]
    ballots += [{"ranking": ["a", "b"]}, {"ranking": ["b", "a"]}] * 60  # enough for a refit
    partition = _run("rankings", settings, ballots)
    changes: list[Change] = [Ban(voter="v"), Rename(item="b", to="z")]
    for n, change in enumerate(changes, len(ballots)):
        partition.apply([Record(n, n, *encode_change("rehearsal", change))])
    stream = partition.streams["rehearsal"]
    assert isinstance(stream, BallotStream)
    stream.consensus()
    _run("rankings", StreamSettings(journal_ballots=2), ballots[-8:])  # A full journal is cut.
    # A learner without its window, as after an upgrade, and then one that must forget an item.
    learner = ConsensusLearner.restore(stream.model.snapshot(), max_items=2)
    learner.past = lambda first, last: Run.of([])
    learner.learn(Run.of([(Ballot(["a", "c"], None, False, 1.0), len(ballots), None)]))


def load_driver(model: ModelName, forgetting: str | float) -> None:
    """The loop that learns ballots, which takes half of a model's compiling."""
    _ = State.blank(model, Forgetting.parse(forgetting), alerts=False).driver.learn


def rehearse_all_but_the_driver(forgetting: str | float) -> None:
    """The other half of the pairwise model's: decoding, the journal, the fit and the standings."""
    record = Record(0, 0, b"rehearsal", msgspec.json.encode({"ranking": ["a", "b"]}))
    (batch,), _ = BallotCodec(Limits(), Counter()).decode([[record]])
    options = ConsensusOptions(forgetting, "pairwise")
    journaled, state = JournaledConsensus(options), State.new(Rules.of(options))
    journaled.take(batch.run, lambda *_: None)
    state.admit(["a", "b"], 2)
    learner = ConsensusLearner(options, state)
    learner.fit_at_once(next(journaled.counted_runs()))
    learner.summary()


def rehearse_examples(settings: StreamSettings) -> None:
    examples: list[dict[str, Any]] = [{"features": [n], "ranking": ["a", "b"]} for n in range(3)]
    examples += [{"id": 1, "features": [0]}, {"id": 1, "ranking": ["a"], "truth": ["a"]}]
    _run("examples", settings, examples)


def _run(kind: InputKind, settings: StreamSettings, messages: list[dict[str, Any]]) -> Partition:
    partition = Partition(kind, 0, Settings(streams=PerStream(settings)))
    values = map(msgspec.json.encode, messages)
    partition.apply(Record(n, n, b"rehearsal", value) for n, value in enumerate(values))
    return partition
