"""The consensus of one stream: the library's face on it."""

from numbers import Integral
from typing import Any, Literal, Self, get_args

from rankdrift.model_names import ModelChoice, ModelName
from rankdrift.models.consensus import learning, reading, stored
from rankdrift.models.consensus.results import Change, Summary
from rankdrift.models.consensus.state import State
from rankdrift.models.forgetting import Forgetting
from rankdrift.models.rankings import Ranking, flatten
from rankdrift.models.runs import Ballot, Run
from rankdrift.models.tally import Tally


class ConsensusRanker:
    """Learns the consensus of a stream of ballots, and says when it changes.

    Complete and top-k ballots are counted by FBorda (Irurozki, Lobo, Pérez and Del Ser, "Online
    Ranking with Concept Drifts in Streaming Data"). Once ballots that rank only a subset are
    common, the stream moves to a Bradley-Terry model, unless `model` pins either.

    `forgetting` is `auto`, a factor per ballot such as 0.95, or a half-life such as `7d`. Beyond
    `max_items`, the items that have gone unlisted longest retire.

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

    def __init__(
        self,
        forgetting: str | float = "auto",
        *,
        model: ModelChoice = "auto",
        alerts: bool = True,
        max_items: int = 10_000,
    ) -> None:
        parsed = self._configure(forgetting, model, alerts, max_items)
        self._state = State.empty(
            learning.FIRST_MODEL if model == "auto" else model, parsed, alerts
        )

    def _configure(
        self, forgetting: str | float, model: ModelChoice, alerts: bool, max_items: int
    ) -> Forgetting:
        if model not in get_args(ModelChoice):
            *others, last = get_args(ModelChoice)
            raise ValueError(f"model must be {', '.join(others)} or {last}, not {model!r}")
        if max_items < 2:
            raise ValueError(f"max_items must be at least 2, not {max_items!r}")
        parsed = Forgetting.parse(forgetting)
        self._settings = forgetting, model, alerts, max_items
        self._rules = learning.Rules(
            min(int(max_items), 2**31), parsed.half_life_ms, model == "auto"
        )
        return parsed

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
        return self._state.alerts.count

    @property
    def needs_time(self) -> bool:
        """Whether ballots need a `ts`, as they do under a half-life."""
        return self._rules.half_life_ms is not None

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
        ts: int | None = None,
    ) -> Change | None:
        """Learn one ballot: item ids, best first, where an inner list is a tie.

        Give `unranked="below"` for a top-k list. `ts` is in epoch milliseconds. Returns the
        change that this ballot confirms, if any.
        """
        ordering, ties = flatten(ranking)
        if unranked not in ("unknown", "below"):
            raise ValueError(f"unranked must be unknown or below, not {unranked!r}")
        if not 1e-6 <= weight <= 1e6:
            raise ValueError(f"weight must be from 1e-6 to 1e6, not {weight!r}")
        if ts is None and self.needs_time:
            raise ValueError("a half-life needs each ballot's ts, in epoch milliseconds")
        if ts is not None and not (isinstance(ts, Integral | float) and abs(ts) < 2**63):
            raise ValueError(f"ts must be in epoch milliseconds, not {ts!r}")
        time = None if ts is None else int(ts)
        return self.update(ordering, ties, unranked == "below", float(weight), time, None)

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

    def _learn_many(self, run: Run) -> dict[int, Change]:
        """For the engine. Returns each change by the index of the ballot that confirmed it."""
        return learning.learn_many(self._state, self._rules, run)

    def predict_one(self, top: int | None = None) -> list[str]:
        """The consensus, best first: the `top` items, or all. Equal scores are ordered by id."""
        rows, _ = reading.leaders(self._state, top)
        return list(map(self._state.catalogue.ids.__getitem__, rows))

    def summary(self, top: int | None = 100) -> Summary:
        """The consensus with its scores and confidence, and the state of the memory."""
        return reading.summarise(self._state, top)

    def listings(self, item: str) -> tuple[int, int, int]:
        """How many ballots listed a live item, and `events` at the first and the last of them."""
        record = self._state.ledger.items[self._state.catalogue.rows[item]]
        return int(record["listed"]), int(record["first_event"]), int(record["last_event"])

    def snapshot(self) -> bytes:
        """All that has been learned. Equal states give equal bytes."""
        return stored.encode(self._state)

    @classmethod
    def restore(
        cls,
        data: bytes,
        forgetting: str | float = "auto",
        *,
        model: ModelChoice = "auto",
        alerts: bool = True,
        max_items: int = 10_000,
    ) -> Self:
        """Go on from a snapshot. Under other settings, all that can be is carried over.

        Raises RankdriftError if the snapshot is damaged or from a newer release.
        """
        self = cls.__new__(cls)
        self.__setstate__((data, (forgetting, model, alerts, max_items)))
        return self

    def __getstate__(self) -> tuple[bytes, Any]:
        return self.snapshot(), self._settings

    def __setstate__(self, pickled: tuple[bytes, Any]) -> None:
        data, settings = pickled
        forgetting, (_, model, alerts, max_items) = self._configure(*settings), settings
        state = self._state = stored.decode(data)
        if not state.catalogue.ids:
            self._state = ConsensusRanker(settings[0], model=model, alerts=alerts)._state
            return
        if len(state.catalogue.ids) > max_items:
            state.keep_newest(max_items)
        if alerts != state.detector.on:
            state.restart_detector(alerts=alerts)
        if model not in ("auto", state.name):
            state.switch_model(model)
        state.change_forgetting(forgetting)
