"""The library's consensus ranker, which checks its arguments and hands them to a learner."""

from collections.abc import Collection, Iterable, Mapping
from itertools import islice, pairwise
from numbers import Integral
from typing import Any, NamedTuple, Self, TypeGuard

import numpy as np
from msgspec.structs import asdict

from rankdrift.messages.inputs import BallotMessage, Unranked, usable_id
from rankdrift.model_names import ModelChoice, ModelName
from rankdrift.models import pairing
from rankdrift.models.arguments import KEPT, Kept, Time, as_records, given, milliseconds
from rankdrift.models.consensus.journal import corrections
from rankdrift.models.consensus.journal.consensus import JOURNAL_BALLOTS, JournaledConsensus
from rankdrift.models.consensus.learner import ConsensusLearner
from rankdrift.models.consensus.options import MAX_ITEMS, ConsensusOptions
from rankdrift.models.consensus.results import INACTIVE, PROVISIONAL, Change, Correction, Summary
from rankdrift.models.consensus.storage.snapshot import damaged
from rankdrift.models.rankings import (
    Covariates,
    Ranking,
    Teams,
    flatten,
    item_ids,
    wire_covariates,
    wire_ranking,
    wire_teams,
)
from rankdrift.models.runs import BALLOT, REPLACEMENT, RETRACTION, Ballot, Run, id_keys, voter_key
from rankdrift.models.storage import split
from rankdrift.models.tally import Tally

Side = str | int | Collection[str | int]
"""An item, or the members of a team."""

_RUN_LENGTH = 1000
_FIELDS = {*BallotMessage.__struct_fields__, "retract"} - {"upsert", "recorded"}


class _Checked(NamedTuple):
    """A ballot with its time and truth, as `Run.of` takes it, and what the journal needs."""

    ballot: tuple[Ballot, int | None, list[str] | None]
    id: str | None
    action: int


def _retraction(ballot_id: object) -> _Checked:
    return _Checked((Ballot([], None, False, 1.0), None, None), _name(ballot_id), RETRACTION)


class ConsensusRanker:
    """Learns the consensus of a stream of ballots, and says when it changes.

    Complete and top-k ballots are counted by FBorda (Irurozki, Lobo, Pérez and Del Ser, "Online
    Ranking with Concept Drifts in Streaming Data"). Once ballots that rank only a subset are
    common, the stream moves to a Bradley-Terry model, unless `model` pins either.

    `forgetting` is `auto`, a factor per ballot such as 0.95, or a half-life such as `7d`. An item
    that has gone unlisted for `inactive_after` (`auto`, a duration or `never`) leaves the consensus
    until it is listed again. Beyond `max_items`, those unlisted longest are forgotten. An item
    with fewer than `min_ballots` is provisional, and is not ranked. Under `auto` that is one with
    far less evidence than the stream's usual.

    It keeps a journal of up to `journal_ballots` ballots, which can be corrected. The consensus is
    then exactly what it would have been without the mistake. A correction that names an unknown
    ballot, voter or item raises ValueError.

    >>> ranker = ConsensusRanker()
    >>> for _ in range(100):
    ...     ranker.learn_one(["ada", "bo", "cy"])
    >>> changes = [ranker.learn_one(["bo", "ada", "cy"]) for _ in range(30)]
    >>> ranker.predict_one()
    ['bo', 'ada', 'cy']
    >>> [change for change in changes if change]
    [Change(since_events=100, before=['ada', 'bo', 'cy'], pairs=[('ada', 'bo', 1.0, 0.0)])]
    """

    __slots__ = ("_consensus",)

    def __init__(
        self,
        forgetting: str | float = "auto",
        *,
        model: ModelChoice = "auto",
        alerts: bool = True,
        max_items: int = MAX_ITEMS,
        inactive_after: str = "auto",
        min_ballots: int | str = "auto",
        journal_ballots: int = JOURNAL_BALLOTS,
    ) -> None:
        options = ConsensusOptions(
            forgetting, model, alerts, max_items, inactive_after, min_ballots
        )
        self._consensus = JournaledConsensus(options, _checked_limit(journal_ballots))

    @property
    def _learner(self) -> ConsensusLearner:
        return self._consensus.learner

    def __repr__(self) -> str:
        options, usual = asdict(self._learner.options), asdict(ConsensusOptions())
        keys = [key for key in usual if options[key] != usual[key] and key != "window_ballots"]
        changed = ", ".join(f"{key}={options[key]!r}" for key in keys)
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
        return self._consensus.needs_time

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
        teams: Teams | None = None,
        covariates: Covariates | None = None,
        truth: Ranking | None = None,
        id: str | int | None = None,
        replaces: str | int | None = None,
    ) -> Change | None:
        """Learn one ballot: item ids, best first, where an inner list is a tie.

        Give `unranked="below"` for a top-k list. `ts` is epoch milliseconds or a datetime.
        `voter` bounds one account's influence. `home` is the side that played at home. Either is
        ignored if it is no such id. `truth` is the true ranking of items, if you know it, and feeds
        `truth_error` alone.

        `teams` gives the members of sides that the ranking names, as in `{"red": ["ada", "bo"]}`.
        The members are then the items. `covariates` gives each side's value of something that sways
        the vote but is not merit, as in `{"length": {"gpt": 812, "mix": 240}}`.

        A ballot that repeats an earlier one's `id` and content is ignored, and one with that id and
        other content raises ValueError. With `replaces`, it takes the place and the id of the
        ballot that has that id, and its `ts` too unless it has its own.

        Returns the change that this ballot confirms, if any.
        """
        message = BallotMessage(
            wire_ranking(ranking), unranked, None, weight, id, None, voter, home
        )
        message.replaces, message.teams = replaces, wire_teams(teams)
        message.covariates = wire_covariates(covariates)
        changes, _ = self._take([self._checked(message, ts, truth)])
        return changes[0] if changes else None

    def learn_many(
        self,
        ballots: Iterable[Ranking] | Iterable[Mapping[str, Any]],
        *,
        unranked: Unranked = "unknown",
    ) -> list[Change]:
        """`learn_one` for each ranking, or each dict of its arguments, as `read_events` gives.

        Returns the changes. If one is bad, the thousand around it may be learned or not.
        """
        checked = (self._from_record(fields, unranked) for fields in as_records(ballots, _FIELDS))
        changes: list[Change] = []
        while chunk := list(islice(checked, _RUN_LENGTH)):
            changes += self._take(chunk)[0]
        return changes

    def retract(self, id: str | int) -> Correction:
        """Take back the ballot with this id, which then never counted."""
        return self._take([_retraction(id)])[1][0]

    def ban(self, voter: str | int) -> Correction:
        """None of this voter's ballots count, past or future."""
        return corrections.set_banned(self._consensus, _name(voter), True)

    def unban(self, voter: str | int) -> Correction:
        """This voter's ballots count again, with those that were cast during the ban."""
        return corrections.set_banned(self._consensus, _name(voter), False)

    def rename(self, old: str | int, new: str | int) -> Correction:
        """The ballots of `old`, past and future, are those of `new`. If that exists, they merge."""
        return corrections.rename(self._consensus, _name(old), _name(new))

    def hide(self, item: str | int) -> Correction:
        """Leave an item out of every answer. Its games still count."""
        return corrections.set_hidden(self._consensus, _name(item), True)

    def unhide(self, item: str | int) -> Correction:
        """Show a hidden item again."""
        return corrections.set_hidden(self._consensus, _name(item), False)

    def rebuild(self) -> Correction:
        """Learn the journal again under the present settings, as after `restore` changed them."""
        return corrections.rebuild(self._consensus)

    def _from_record(self, record: Mapping[str, Any], unranked: Unranked) -> _Checked:
        if "retract" in record:
            return _retraction(record["retract"])
        fields: dict[str, Any] = {"unranked": unranked, **record}
        ts, truth, ranking = (fields.pop(name, None) for name in ("ts", "truth", "ranking"))
        fields["teams"] = wire_teams(fields.get("teams"))
        fields["covariates"] = wire_covariates(fields.get("covariates"))
        return self._checked(BallotMessage(wire_ranking(ranking), **fields), ts, truth)

    def _checked(self, message: BallotMessage, ts: Time | None, truth: Ranking | None) -> _Checked:
        message.truth = None if truth is None else wire_ranking(truth)
        ordering, ties, home, teams, covariates = message.check()
        if ts is None and message.replaces is None and self.needs_time:
            raise ValueError("a half-life needs each ballot's ts, in epoch milliseconds")
        voter = usable_id(message.voter)
        extras = voter_key(voter) if voter else 0, home, teams, covariates
        below, weight = message.unranked == "below", float(message.weight or 1)
        true_order, tied = (None, None) if message.truth is None else flatten(message.truth)
        action = BALLOT if message.replaces is None else REPLACEMENT
        given_id = message.replaces if action else message.id
        return _Checked(
            (
                Ballot(ordering, ties, below, weight, *extras),
                milliseconds(ts),
                None if tied else true_order,
            ),
            None if given_id is None else _name(given_id),
            action,
        )

    def _take(self, checked: list[_Checked]) -> tuple[list[Change], list[Correction]]:
        """Raises the first refusal, once all the others have been taken."""
        ballots, ids, actions = zip(*checked, strict=True)
        run, changes = Run.of(ballots), list[Change]()
        if any(ids):
            run.headers["id"], run.headers["action"] = id_keys(ids), actions
        outcomes = self._consensus.take(
            run, lambda part, _: changes.extend(self._learner.learn(part).values())
        )
        for outcome in outcomes.values():
            if isinstance(outcome, ValueError):
                raise outcome
        return changes, [done for done in outcomes.values() if isinstance(done, Correction)]

    def predict_one(self, top: int | None = None) -> list[str]:
        """The consensus, best first: the `top` items, or all. Equal scores are ordered by id."""
        return self._learner.predict_one(top)

    def summary(self, top: int | None = 100) -> Summary:
        """The consensus with its scores, intervals and confidence, and the state of the memory."""
        return self._learner.summary(top)

    def win_probability(
        self,
        a: Side,
        b: Side,
        *,
        home: Side | None = None,
        covariates: Covariates | None = None,
        ts: Time | None = None,
    ) -> float:
        """The probability that a ballot at time `ts` puts `a` above `b`, if it does not tie them.

        A list is a team. Any item may be unseen or inactive. `home` counts if it is one of the two,
        and `covariates` are as for `learn_one`. In both, a member stands for its team.
        """
        teams = {"a": _members(a), "b": _members(b)}
        side_of = {item: side for side, members in teams.items() for item in members}
        at_home = side_of.get(usable_id(next(iter(home), "") if _is_team(home) else home) or "")
        by_side = {
            name: _by_side(values or {}, side_of, name)
            for name, values in (wire_covariates(covariates) or {}).items()
        }
        game = BallotMessage(["a", "b"], home=at_home, teams=wire_teams(teams), covariates=by_side)
        advantages = {"home": float((at_home == "a") - (at_home == "b"))}
        for (name, _, first), (other, _, second) in pairwise(game.check().covariates or []):
            if name == other:  # A value that only one side has counts as equal.
                advantages[name] = first - second
        return self._learner.win_probability(teams["a"], teams["b"], advantages, milliseconds(ts))

    def next_pairs(self, count: int = 1, seed: int | None = None) -> list[tuple[str, str]]:
        """The distinct pairs whose votes would teach the most, or all pairs if there are fewer.

        They are drawn at random from the active items. Provisional items come first.
        """
        if not isinstance(count, Integral) or count < 0:
            raise ValueError(f"count must be a whole number from 0, not {count!r}")
        ids, lines = self._learner.table()
        items = pairing.Contenders(
            scores=lines["score"],
            lower=lines["lower"],
            upper=lines["upper"],
            groups=lines["group"],
            last_seen=lines["last_event"],
            provisional=lines["status"] == PROVISIONAL,
            active=lines["status"] != INACTIVE,
            logits=self.model == "pairwise",
        )
        pairs = pairing.PairChooser(items).draw(int(count), np.random.default_rng(seed))
        return [(ids[a], ids[b]) for a, b in lines["row"][pairs].tolist()]

    def snapshot(self) -> bytes:
        """What was learned, with the journal and the settings. Equal states give equal bytes."""
        self._consensus.catch_up()
        return self._consensus.parts().joined()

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
        min_ballots: int | str | Kept = KEPT,
        journal_ballots: int | Kept = KEPT,
    ) -> Self:
        """Go on from a snapshot, with its settings but for those given.

        Under other settings, all that can be is carried over. Raises RankdriftError if the
        snapshot is damaged or from a newer release.
        """
        changes = given(forgetting=forgetting, model=model, alerts=alerts)
        changes |= given(
            max_items=max_items, inactive_after=inactive_after, min_ballots=min_ballots
        )
        if not isinstance(journal_ballots, Kept):
            changes["journal_ballots"] = _checked_limit(journal_ballots)
        self = cls.__new__(cls)
        self.__setstate__((data, changes))
        return self

    def __getstate__(self) -> tuple[bytes, dict[str, Any]]:
        return self.snapshot(), {}

    def __setstate__(self, pickled: tuple[bytes, dict[str, Any]]) -> None:
        data, changes = pickled
        try:
            head, blocks = split(data)
        except ValueError as error:
            raise damaged(error) from None
        self._consensus = JournaledConsensus.restore(head, blocks, **changes)


def _checked_limit(journal_ballots: object) -> int:
    if not isinstance(journal_ballots, Integral) or int(journal_ballots) < 0:
        raise ValueError(f"journal_ballots must be a whole number, not {journal_ballots!r}")
    return int(journal_ballots)


def _is_team(side: object) -> TypeGuard[Collection[str | int]]:
    return isinstance(side, Collection) and not isinstance(side, str | bytes)


def _members(side: Side) -> list[str]:
    """They are sorted, so that their order cannot change how a sum is rounded."""
    return sorted(item_ids(side if _is_team(side) else [side]))


def _by_side(values: Mapping[str, Any], side_of: Mapping[str, str], covariate: str) -> Any:
    by_side = {side_of[item]: value for item, value in values.items() if item in side_of}
    if len(by_side) < len(values):
        raise ValueError(f"{covariate!r} takes one value for each side, under one of its items")
    return by_side


def _name(value: object) -> str:
    if not (name := usable_id(value)):
        raise ValueError(f"an id is a string or an integer that is not empty, not {value!r}")
    return name
