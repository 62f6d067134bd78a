"""The library's consensus ranker, which checks its arguments and hands them to a learner."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any, Self

from msgspec.structs import asdict

from rankdrift.messages.inputs import BallotMessage, Unranked, usable_id
from rankdrift.model_names import ModelChoice, ModelName
from rankdrift.models.arguments import KEPT, Kept, Time, as_records, given, milliseconds
from rankdrift.models.consensus.learner import ConsensusLearner
from rankdrift.models.consensus.options import ConsensusOptions
from rankdrift.models.consensus.results import Change, Summary
from rankdrift.models.rankings import Ranking, flatten, wire_ranking
from rankdrift.models.runs import Ballot, Run, voter_key
from rankdrift.models.tally import Tally

_RUN_LENGTH = 1000
_BALLOT_FIELDS = {"ranking", "unranked", "weight", "ts", "voter", "home", "truth"}


class ConsensusRanker:
    """Learns the consensus of a stream of ballots, and says when it changes.

    Complete and top-k ballots are counted by FBorda (Irurozki, Lobo, Pérez and Del Ser, "Online
    Ranking with Concept Drifts in Streaming Data"). Once ballots that rank only a subset are
    common, the stream moves to a Bradley-Terry model, unless `model` pins either.

    `forgetting` is `auto`, a factor per ballot such as 0.95, or a half-life such as `7d`. An item
    that has gone unlisted for `inactive_after` (`auto`, a duration or `never`) leaves the consensus
    until it is listed again. Beyond `max_items`, those unlisted longest are forgotten.

    >>> ranker = ConsensusRanker()
    >>> for _ in range(100):
    ...     ranker.learn_one(["ada", "bo", "cy"])
    >>> changes = [ranker.learn_one(["bo", "ada", "cy"]) for _ in range(30)]
    >>> ranker.predict_one()
    ['bo', 'ada', 'cy']
    >>> [change for change in changes if change]
    [Change(since_events=100, before=['ada', 'bo', 'cy'], pairs=[('ada', 'bo', 1.0, 0.0)])]
    """

    __slots__ = ("_learner",)

    def __init__(
        self,
        forgetting: str | float = "auto",
        *,
        model: ModelChoice = "auto",
        alerts: bool = True,
        max_items: int = 10_000,
        inactive_after: str = "auto",
    ) -> None:
        options = ConsensusOptions(forgetting, model, alerts, max_items, inactive_after)
        self._learner = ConsensusLearner(options)

    def __repr__(self) -> str:
        options, usual = asdict(self._learner.options).items(), asdict(ConsensusOptions())
        changed = ", ".join(f"{key}={value!r}" for key, value in options if value != usual[key])
        leaders = self.predict_one(4)
        order = ", " * bool(leaders) + " > ".join(leaders[:3] + ["..."] * len(leaders[3:]))
        return f"<ConsensusRanker({changed}): {self.events:,} ballots{order}>"

    @property
    def model(self) -> ModelName:
        """The model in use."""
        return self._learner.model

    @property
    def events(self) -> int:
        """The ballots learned."""
        return self._learner.events

    @property
    def alert_count(self) -> int:
        """The changes found so far."""
        return self._learner.alert_count

    @property
    def needs_time(self) -> bool:
        """Whether ballots need a `ts`, as they do under a half-life."""
        return self._learner.needs_time

    @property
    def error(self) -> Tally:
        """The share of each ballot's untied pairs that the consensus until then had wrong."""
        return self._learner.error

    @property
    def truth_error(self) -> Tally:
        """The Kendall distance from the consensus to each ballot's `truth`, before learning."""
        return self._learner.truth_error

    def learn_one(
        self,
        ranking: Ranking,
        *,
        unranked: Unranked = "unknown",
        weight: float = 1.0,
        ts: Time | None = None,
        voter: str | int | None = None,
        home: str | int | None = None,
        truth: Ranking | None = None,
    ) -> Change | None:
        """Learn one ballot: item ids, best first, where an inner list is a tie.

        Give `unranked="below"` for a top-k list. `ts` is epoch milliseconds or a datetime.
        `voter` bounds one account's influence. `home` is the listed item that had the side's
        advantage. Either is ignored if it is no such id. `truth` is the true ranking, if you know
        it, and feeds `truth_error` alone.

        Returns the change that this ballot confirms, if any.
        """
        ballot = self._checked(ranking, unranked, weight, ts, voter, home, truth)
        return self._learner.learn(Run.of([ballot])).get(0)

    def learn_many(
        self,
        ballots: Iterable[Ranking] | Iterable[Mapping[str, Any]],
        *,
        unranked: Unranked = "unknown",
    ) -> list[Change]:
        """`learn_one` for each ranking, or each dict of its arguments, as `read_events` gives.

        Returns the changes. If one is bad, up to a thousand before it may not have been learned.
        """
        checked = (
            self._checked(**{"ranking": None, "unranked": unranked, **fields})
            for fields in as_records(ballots, _BALLOT_FIELDS)
        )
        changes: list[Change] = []
        while chunk := list(islice(checked, _RUN_LENGTH)):
            changes += self._learner.learn(Run.of(chunk)).values()
        return changes

    def _checked(
        self,
        ranking: Ranking,
        unranked: Unranked,
        weight: float | None = None,
        ts: Time | None = None,
        voter: object = None,
        home: object = None,
        truth: Ranking | None = None,
    ) -> tuple[Ballot, int | None, list[str] | None]:
        ordering, ties = BallotMessage(wire_ranking(ranking), unranked, weight=weight).check()
        if ts is None and self.needs_time:
            raise ValueError("a half-life needs each ballot's ts, in epoch milliseconds")
        key, side = usable_id(voter), usable_id(home)
        extras = voter_key(key) if key else 0, side if side in ordering else None
        ballot = Ballot(ordering, ties, unranked == "below", float(weight or 1), *extras)
        true_order, tied = (None, None) if truth is None else flatten(truth)
        return ballot, milliseconds(ts), None if tied else true_order

    def predict_one(self, top: int | None = None) -> list[str]:
        """The consensus, best first: the `top` items, or all. Equal scores are ordered by id."""
        return self._learner.predict_one(top)

    def summary(self, top: int | None = 100) -> Summary:
        """The consensus with its scores, intervals and confidence, and the state of the memory."""
        return self._learner.summary(top)

    def win_probability(
        self, a: str | int, b: str | int, *, home: str | int | None = None, ts: Time | None = None
    ) -> float:
        """The probability that a ballot at time `ts` puts `a` above `b`, if it does not tie them.

        Either may be unseen or inactive. `home` counts if it is one of the two.
        """
        (first, second), _ = flatten([a, b])
        side = (usable_id(home) == first) - (usable_id(home) == second)
        return self._learner.win_probability((first, second), side, milliseconds(ts))

    def snapshot(self) -> bytes:
        """All that has been learned, with the settings. Equal states give equal bytes."""
        return self._learner.snapshot()

    @classmethod
    def restore(
        cls,
        data: bytes,
        forgetting: str | float | Kept = KEPT,
        *,
        model: ModelChoice | Kept = KEPT,
        alerts: bool | Kept = KEPT,
        max_items: int | Kept = KEPT,
        inactive_after: str | Kept = KEPT,
    ) -> Self:
        """Go on from a snapshot, with its settings but for those given.

        Under other settings, all that can be is carried over. Raises RankdriftError if the
        snapshot is damaged or from a newer release.
        """
        changes = given(forgetting=forgetting, model=model, alerts=alerts)
        changes |= given(max_items=max_items, inactive_after=inactive_after)
        self = cls.__new__(cls)
        self.__setstate__((data, changes))
        return self

    def __getstate__(self) -> tuple[bytes, dict[str, Any]]:
        return self.snapshot(), {}

    def __setstate__(self, pickled: tuple[bytes, dict[str, Any]]) -> None:
        data, changes = pickled
        self._learner = ConsensusLearner.restore(data, **changes)
