"""The consensus of one stream, by item id."""

import sys
from numbers import Integral
from typing import Literal, Self, get_args

import numpy as np

from rankdrift.models.clock import Clock
from rankdrift.models.consensus import alerts as reports
from rankdrift.models.consensus import carry_over, kernels, stored
from rankdrift.models.consensus.calls import calls_for
from rankdrift.models.consensus.catalogue import Catalogue
from rankdrift.models.consensus.layout import Bytes, Floats, Rows
from rankdrift.models.consensus.results import Change, ModelName, Summary
from rankdrift.models.consensus.state import State
from rankdrift.models.forgetting import Forgetting
from rankdrift.models.rankings import Ranking, flatten
from rankdrift.models.tally import Tally

ModelChoice = Literal["auto", "fborda", "pairwise"]

_NEVER = sys.maxsize

# Buffers for ballots of usual length, and views of each length, so that no ballot allocates.
_USUAL = 256
_WORK = kernels.work_space(_USUAL)
_NOTHING = np.zeros(0, np.int64)
_ROWS, _TRUE_ROWS = np.zeros((2, _USUAL), np.int64)
_FIRST_ROWS, _FIRST_TRUE_ROWS = (
    [rows[:length] for length in range(_USUAL + 1)] for rows in (_ROWS, _TRUE_ROWS)
)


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

    __slots__ = (
        "_calls",
        "_catalogue",
        "_clock",
        "_half_life",
        "_held",
        "_history",
        "_last_alert_events",
        "_max_items",
        "_next_note",
        "_pinned",
        "_state",
        "_ts",
        "alert_count",
        "events",
        "model",
        "needs_time",
    )

    def __init__(
        self,
        forgetting: str | float = "auto",
        *,
        model: ModelChoice = "auto",
        alerts: bool = True,
        max_items: int = 10_000,
    ) -> None:
        if model not in get_args(ModelChoice):
            raise ValueError(f"model must be auto, fborda or pairwise, not {model!r}")
        if max_items < 2:
            raise ValueError(f"max_items must be at least 2, not {max_items!r}")
        parsed = Forgetting.parse(forgetting)
        self.events = 0
        self.alert_count = 0
        self._last_alert_events = 0
        self.needs_time = parsed.half_life_ms is not None
        self._half_life = parsed.half_life_ms or 0.0
        self._clock = Clock() if self.needs_time else None
        self._held: stored.HeldBallot | None = None
        self._ts: int | None = None
        self._pinned = model != "auto"
        self._max_items = max_items
        self._catalogue = Catalogue()
        self._history: reports.History = []
        self._next_note = reports.FIRST_NOTE if alerts else _NEVER
        self._adopt(State.empty("fborda" if model == "auto" else model, parsed, alerts))

    def _adopt(self, state: State) -> None:
        self._state = state
        self.model: ModelName = state.model
        self._calls = calls_for(state.model)

    @property
    def error(self) -> Tally:
        """The share of each ballot's untied pairs that the consensus until then had wrong."""
        total, scored, recent = self._state.head["error"][0].tolist()
        return Tally(total, int(scored), recent)

    @property
    def truth_error(self) -> Tally:
        """The Kendall distance from the consensus to each ballot's `truth`, before learning."""
        total, scored, recent = self._state.head["truth_error"][0].tolist()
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
        elapsed, discount = 0.0, 1.0
        if ts is not None:
            self._ts = ts
            if self._clock is not None:
                elapsed, discount = self._tick(self._clock, ts, (ordering, ties, below, weight))
        rows, sizes = self._encode(ordering, ties)
        true_rows = self._catalogue.encode(truth) if truth else _NOTHING
        state, work = self._state, _work_space(max(len(ordering), len(truth or ())))
        signals = self._calls.learn(
            state.head, state.items, state.memory, state.links, state.tests, work,
            rows, sizes, true_rows, below, weight, discount, elapsed, False,
        )  # fmt: skip
        self.events += 1
        return self._follow_up(signals)

    def _update_known(
        self, ranking: Bytes, truth: Bytes, below: bool, weight: float, ts: int | None, limit: int
    ) -> Change | Literal[False] | None:
        """The engine's short cut: `update`, with `ranking` and `truth` as valid JSON text.

        Returns False, and changes nothing, unless each lists up to `limit` distinct live items
        with no ties. Calls share buffers, so only one thread may make them.
        """
        index = self._catalogue.index
        length = index.find(index.names, index.slots, ranking, _ROWS)
        true_length = index.find(index.names, index.slots, truth, _TRUE_ROWS) if truth else 0
        if not 0 < length <= limit or (truth and not 0 < true_length <= limit):
            return False
        if self._clock is not None:
            ids = self._catalogue.ids
            ordering = [ids[row] for row in _ROWS[:length].tolist()]
            true_ordering = [ids[row] for row in _TRUE_ROWS[:true_length].tolist()]
            return ts is not None and self.update(ordering, None, below, weight, ts, true_ordering)
        if ts is not None:
            self._ts = ts
        state = self._state
        signals = self._calls.learn(
            state.head, state.items, state.memory, state.links, state.tests, _WORK,
            _FIRST_ROWS[length], _NOTHING, _FIRST_TRUE_ROWS[true_length],
            below, weight, 1.0, 0.0, False,
        )  # fmt: skip
        self.events += 1
        if signals or self.events >= self._next_note:
            return self._follow_up(signals)
        return None

    def _encode(self, ordering: list[str], ties: list[int] | None) -> tuple[Rows, Rows]:
        """The rows and tie sizes of a ballot. New items join here."""
        if ties:
            ordering, ties = _canonical(ordering, ties, self._max_items)
        ordering = ordering[: self._max_items]
        catalogue, state = self._catalogue, self._state
        if new := sum([item not in catalogue.rows for item in ordering]):
            state.reserve(len(catalogue.ids) + new, self._max_items)
            if retired := catalogue.admit(ordering, state.items, self._max_items):
                state.clear(retired)
        return catalogue.encode(ordering), np.array(ties, np.int64) if ties else _NOTHING

    def _tick(self, clock: Clock, ts: int, ballot: stored.HeldBallot) -> tuple[float, float]:
        held, self._held = self._held, None
        if held is not None and (gap := clock.confirm_jump(ts, self._half_life)):
            # The first ballot after the gap was counted before it. Give back what the gap takes.
            ordering, ties, below, weight = held
            state, (rows, sizes) = self._state, self._encode(ordering, ties)
            work = _work_space(len(ordering))
            self._calls.learn(
                state.head, state.items, state.memory, state.links, state.tests, work,
                rows, sizes, _NOTHING, below, weight, 1 - 0.5**gap, gap, True,
            )  # fmt: skip
        step = clock.advance(ts, self._half_life)
        if clock.ahead is not None:
            ordering, ties, below, weight = ballot
            self._held = *_canonical(ordering, ties, self._max_items), below, float(weight)
        return step

    def _follow_up(self, signals: int) -> Change | None:
        if signals & kernels.SUBSETS_ARE_COMMON and not self._pinned:
            carry_over.to_pairwise(self._state, self._scores())
            self._adopt(self._state)
        if self.events >= self._next_note:
            rows = self._catalogue.encode(self.predict_one(reports.MOST_BEFORE))
            reports.note_consensus(self._history, self.events, rows.tolist())
            calm = self.events - self._last_alert_events
            self._next_note = reports.next_note(self.events, calm, len(self._catalogue.ids))
        if not signals & kernels.ALARM:
            return None
        self.alert_count += 1
        self._last_alert_events = self.events
        return reports.take_change(self._state, self._catalogue.ids, self._history)

    def predict_one(self, top: int | None = None) -> list[str]:
        """The consensus, best first: the `top` items, or all. Equal scores are ordered by id."""
        return [item for _, item in self._leaders(top)]

    def summary(self, top: int | None = 100) -> Summary:
        """The consensus with its scores and confidence, and the state of the memory."""
        state, leaders = self._state, self._leaders(top)
        ordering, scores = [item for _, item in leaders], [0.0 - score for score, _ in leaders]
        confidence = np.array(scores)
        if len(ordering) > 1:
            rows = self._catalogue.encode(ordering)
            self._calls.confide(
                state.head, state.items, state.memory, state.links, rows, confidence
            )
        effective_events, rho, theta = self._calls.describe(state.head, state.experts)
        return Summary(
            ordering,
            scores,
            confidence.tolist()[:-1],
            self.model,
            effective_events,
            None if self.needs_time else rho,
            None if theta < 0 else theta,
            self._ts,
            len(self._catalogue.ids),
        )

    def listings(self, item: str) -> tuple[int, int, int]:
        """How many ballots listed a live item, and `events` at the first and the last of them."""
        record = self._state.items[self._catalogue.rows[item]]
        return int(record["listed"]), int(record["first_event"]), int(record["last_event"])

    def _scores(self) -> Floats:
        state, scores = self._state, np.empty(len(self._catalogue.ids))
        self._calls.score(state.head, state.items, state.memory, scores)
        return scores

    def _leaders(self, top: int | None) -> list[tuple[float, str]]:
        """The best items in order, each after its negated score."""
        if top is not None and top < 0:
            raise ValueError(f"top must not be negative, not {top!r}")
        keys, ids = -self._scores(), self._catalogue.ids
        if top is not None and top < len(ids) // 2:
            rows = np.flatnonzero(keys <= np.partition(keys, top)[top])
            keys, ids = keys[rows], [ids[row] for row in rows.tolist()]
        return sorted(zip(keys.tolist(), ids, strict=True))[:top]

    def snapshot(self) -> bytes:
        """All that has been learned. Equal states give equal bytes."""
        ids = self._catalogue.ids
        head, items, memory, links, tests = stored.pack(self._state, len(ids))
        return stored.encode(
            stored.Stored(
                stored.FORMAT, self.model, self._state.experts, head, items, memory, links, tests,
                ids, self._ts, self._clock, self._held, self._history, self._next_note,
                self.alert_count, self._last_alert_events,
            )
        )  # fmt: skip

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
        self = cls(forgetting, model=model, alerts=alerts, max_items=max_items)
        saved, state = stored.decode(data)
        if not saved.ids:
            return self
        self.events, self._ts = int(state.head["events"][0]), saved.ts
        self.alert_count, self._last_alert_events = saved.alert_count, saved.last_alert_events
        if self.needs_time and saved.clock is not None:
            self._clock, self._held = saved.clock, saved.held
        ids = saved.ids
        if len(ids) > max_items:
            ids = [ids[row] for row in carry_over.keep_newest(state, max_items)]
            self._held = None
        elif alerts == state.head["alerts"][0]:
            self._history, self._next_note = saved.history, saved.next_note
        if alerts != state.head["alerts"][0]:
            carry_over.restart_detector(state, alerts)
        self._catalogue = Catalogue(ids)
        self._adopt(state)
        if model not in ("auto", state.model):
            move = carry_over.to_fborda if model == "fborda" else carry_over.to_pairwise
            move(state, self._scores())
            self._adopt(state)
        carry_over.change_forgetting(state, Forgetting.parse(forgetting))
        return self


def _work_space(length: int) -> Floats:
    return _WORK if length <= _USUAL else kernels.work_space(length)


def _canonical(
    ordering: list[str], ties: list[int] | None, limit: int
) -> tuple[list[str], list[int]]:
    """Sort each tie by id, so that its order cannot matter, and keep the first `limit` items."""
    items: list[str] = []
    sizes = []
    for size in ties or [1] * len(ordering):
        start = len(items)
        if start < limit:
            items += sorted(ordering[start : start + size])[: limit - start]
            sizes.append(len(items) - start)
    return items, sizes
