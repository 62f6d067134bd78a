"""The consensus of one stream: the library's face on it."""

from collections.abc import Iterable, Mapping
from itertools import islice
from numbers import Integral
from typing import Any, Literal, Self, get_args

import numpy as np

from rankdrift.model_names import ModelChoice, ModelName
from rankdrift.models.arguments import KEPT, Kept, Time, as_records, given, is_number, milliseconds
from rankdrift.models.consensus import footprint, learning, reading, stored
from rankdrift.models.consensus.activity import patience_for
from rankdrift.models.consensus.results import Change, Summary
from rankdrift.models.consensus.state import Rules, State
from rankdrift.models.forgetting import Forgetting
from rankdrift.models.rankings import Ranking, flatten
from rankdrift.models.runs import Ballot, Run, voter_key
from rankdrift.models.tally import Tally

_CHUNK = 1000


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

    __slots__ = ("_rules", "_settings", "_state")
    _rules: Rules
    _settings: stored.Settings

    def __init__(
        self,
        forgetting: str | float = "auto",
        *,
        model: ModelChoice = "auto",
        alerts: bool = True,
        max_items: int = 10_000,
        inactive_after: str = "auto",
    ) -> None:
        self._configure(forgetting, model, alerts, max_items, inactive_after)
        self._state = self._blank()

    def _configure(
        self,
        forgetting: str | float,
        model: ModelChoice,
        alerts: bool,
        max_items: int,
        inactive_after: str,
    ) -> None:
        if model not in get_args(ModelChoice):
            *others, last = get_args(ModelChoice)
            raise ValueError(f"model must be {', '.join(others)} or {last}, not {model!r}")
        if not is_number(max_items) or max_items < 2:
            raise ValueError(f"max_items must be at least 2, not {max_items!r}")
        parsed = Forgetting.parse(forgetting)
        patience = patience_for(inactive_after, parsed)
        most = int(min(max_items, 2**31))
        self._settings = stored.Settings(
            parsed.rho or forgetting, model, bool(alerts), most, inactive_after
        )
        self._rules = Rules(parsed, model == "auto", most, patience)

    def __repr__(self) -> str:
        own, usual = self._settings._asdict(), stored.Settings()._asdict()
        changed = ", ".join(f"{key}={value!r}" for key, value in own.items() if value != usual[key])
        leaders = self.predict_one(4)
        order = ", " * bool(leaders) + " > ".join(leaders[:3] + ["..."] * len(leaders[3:]))
        return f"<ConsensusRanker({changed}): {self.events:,} ballots{order}>"

    def _blank(self) -> State:
        _, model, alerts, *_ = self._settings
        name = learning.FIRST_MODEL if model == "auto" else model
        return State.blank(name, self._rules.forgetting, alerts)

    @property
    def model(self) -> ModelName:
        """The model in use."""
        return self._state.name

    @property
    def events(self) -> int:
        """The ballots learned."""
        return self._state.events

    @property
    def alert_count(self) -> int:
        """The changes found so far."""
        return self._state.alerts.count

    @property
    def needs_time(self) -> bool:
        """Whether ballots need a `ts`, as they do under a half-life."""
        return self._rules.forgetting.half_life_ms is not None

    @property
    def error(self) -> Tally:
        """The share of each ballot's untied pairs that the consensus until then had wrong."""
        return self._tally("error")

    @property
    def truth_error(self) -> Tally:
        """The Kendall distance from the consensus to each ballot's `truth`, before learning."""
        return self._tally("truth_error")

    def _tally(self, name: str) -> Tally:
        total, scored, recent = self._state.ledger.counts[name].item(0)
        return Tally(total, int(scored), recent)

    def learn_one(
        self,
        ranking: Ranking,
        *,
        unranked: Literal["unknown", "below"] = "unknown",
        weight: float = 1.0,
        ts: Time | None = None,
        voter: str | int | None = None,
        home: str | int | None = None,
    ) -> Change | None:
        """Learn one ballot: item ids, best first, where an inner list is a tie.

        Give `unranked="below"` for a top-k list. `ts` is epoch milliseconds or a datetime.
        `voter` bounds one account's influence. `home` is the listed item that had the side's
        advantage. Either is ignored if it is no such id.

        Returns the change that this ballot confirms, if any.
        """
        ballot = self._checked(ranking, unranked, weight, ts, voter, home)
        return self._learn_many(Run.of([ballot])).get(0)

    def learn_many(
        self,
        ballots: Iterable[Ranking] | Iterable[Mapping[str, Any]],
        *,
        unranked: Literal["unknown", "below"] = "unknown",
    ) -> list[Change]:
        """`learn_one` for each ranking, or each dict of its arguments, as `read_events` gives.

        Returns the changes. If one is bad, up to a thousand before it may not have been learned.
        """
        records = as_records(ballots, {"ranking", "unranked", "weight", "ts", "voter", "home"})
        checked = (
            self._checked(**{"ranking": None, "unranked": unranked, **own}) for own in records
        )
        changes: list[Change] = []
        while chunk := list(islice(checked, _CHUNK)):
            changes += self._learn_many(Run.of(chunk)).values()
        return changes

    def _checked(
        self,
        ranking: Ranking,
        unranked: str,
        weight: float = 1.0,
        ts: Time | None = None,
        voter: object = None,
        home: object = None,
    ) -> tuple[Ballot, int | None, None]:
        ordering, ties = flatten(ranking)
        if unranked not in ("unknown", "below"):
            raise ValueError(f"unranked must be unknown or below, not {unranked!r}")
        if not (is_number(weight) and 1e-6 <= weight <= 1e6):
            raise ValueError(f"weight must be from 1e-6 to 1e6, not {weight!r}")
        if ts is None and self.needs_time:
            raise ValueError("a half-life needs each ballot's ts, in epoch milliseconds")
        key, side = _id(voter), _id(home)
        extras = voter_key(key) if key else 0, side if side in ordering else None
        ballot = Ballot(ordering, ties, unranked == "below", float(weight), *extras)
        return ballot, milliseconds(ts), None

    def update(
        self,
        ordering: list[str],
        ties: list[int] | None,
        below: bool,
        weight: float,
        ts: int | None,
        truth: list[str] | None,
    ) -> Change | None:
        """`learn_one` without its checks, for a ballot that is already flat and valid.

        `ties` holds the sizes of the groups of equals. `truth` feeds `truth_error` alone.
        """
        if ts is None and self._state.clock is not None:
            ts = self._state.clock.now or 0
        return self._learn_many(Run.of_one(Ballot(ordering, ties, below, weight), ts, truth)).get(0)

    def _learn_many(self, run: Run, *, grow: bool = True) -> dict[int, Change]:
        """For the engine. Returns each change by the index of the ballot that confirmed it."""
        return learning.learn_many(self._state, self._rules, run, grow=grow)

    def _size(self, id_bytes: int) -> int:
        return footprint.size(self._state, id_bytes)

    def _growth(self, run: Run, id_bytes: int, *, signed: bool) -> int:
        return footprint.growth(self._state, run, self._rules.max_items, id_bytes, signed=signed)

    def _enlarging(self, run: Run) -> list[int]:
        """The indices of the ballots that need room for an item."""
        rows = self._state.catalogue.rows
        new = {code for code, item in enumerate(run.ids) if item not in rows}
        if not new or len(rows) >= self._rules.max_items:
            return []
        return [index for index in range(len(run.headers)) if not new.isdisjoint(run.items(index))]

    def _items(self) -> list[str]:
        """The live ones, inactive or not."""
        return self._state.catalogue.ids

    def _retire(self, item: str) -> None:
        catalogue = self._state.catalogue
        if len(catalogue.ids) == 1:
            self._state = self._blank()
        else:
            self._state.keep(np.delete(np.arange(len(catalogue.ids)), catalogue.rows[item]))

    def _settle(self, runs: Iterable[Run]) -> bool:
        """For replay. Take the scores of a fit to all the learned `runs`, if the model has one."""
        return learning.settle(self._state, runs)

    def _leaders(self, top: int) -> dict[str, float]:
        """For the engine: their scores, best first, at less cost than a summary."""
        return reading.Field.of(self._state, self._rules).scored(top)

    def _inactive(self, top: int) -> list[tuple[str, int, int | None]]:
        return reading.inactive(self._state, self._rules, top)

    def predict_one(self, top: int | None = None) -> list[str]:
        """The consensus, best first: the `top` items, or all. Equal scores are ordered by id."""
        return reading.Field.of(self._state, self._rules).ordering(top)

    def summary(self, top: int | None = 100) -> Summary:
        """The consensus with its scores, intervals and confidence, and the state of the memory."""
        return reading.summarise(self._state, self._rules, top)

    def win_probability(
        self, a: str | int, b: str | int, *, home: str | int | None = None, ts: Time | None = None
    ) -> float:
        """The probability that a ballot at time `ts` puts `a` above `b`, if it does not tie them.

        Either may be unseen or inactive. `home` counts if it is one of the two.
        """
        (first, second), _ = flatten([a, b])
        side = (_id(home) == first) - (_id(home) == second)
        return reading.forecast(self._state, self._rules, (first, second), side, milliseconds(ts))

    def listings(self, item: str) -> tuple[int, int, int]:
        """How many ballots listed a live item, and `events` at the first and the last of them."""
        record = self._state.ledger.items[self._state.catalogue.rows[item]]
        return int(record["listed"]), int(record["first_event"]), int(record["last_event"])

    def snapshot(self) -> bytes:
        """All that has been learned, with the settings. Equal states give equal bytes."""
        return stored.encode(self._state, self._rules.forgetting, self._settings)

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
        state, settings = stored.decode(data)
        self._configure(*settings._replace(**changes))
        _, model, alerts, max_items, _ = self._settings
        self._state = state
        if not state.catalogue.ids:
            self._state = self._blank()
            return
        if len(state.catalogue.ids) > max_items:
            state.keep_newest(max_items)
        if alerts != state.pair_tests.on:
            state.restart_alerts(on=alerts)
        state.change_forgetting(self._rules.forgetting)
        if model not in ("auto", state.name):
            state.switch_model(model, self._rules.forgetting)


def _id(value: object) -> str | None:
    usable = isinstance(value, str | Integral) and not isinstance(value, bool)
    return str(value) if usable else None
