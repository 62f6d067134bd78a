"""KFC, the k-nearest forgetful classifier."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import islice, repeat
from typing import Any, Self

import msgspec

from rankdrift.messages.event_list import EventList
from rankdrift.models.arguments import KEPT, Kept, Time, as_records, given, milliseconds
from rankdrift.models.kfc import stored
from rankdrift.models.kfc.arguments import GivenFeatures, checked_features
from rankdrift.models.kfc.base import KFCBase
from rankdrift.models.kfc.confidence import Forecast
from rankdrift.models.kfc.experts import Options, Rule, Scale
from rankdrift.models.kfc.state import KFCState
from rankdrift.models.kfc.training import Labelled, train
from rankdrift.models.rankings import Ranking, flatten, item_ids

_DEFAULTS = Options()
_CHUNK = 256  # examples that are checked, and then learned in one call


class KFC(KFCBase):
    """Predicts a ranking of labels from features: FBorda over the nearest recent examples.

    `forgetting` is `"auto"`, a factor ρ for each example, or a half-life such as `"7d"`. Of the
    last `window` examples, the neighbours are the nearest that hold a `fraction` of the weight,
    the nearest `count`, or the nearest whose weights fit a `budget`. `size` is that fraction, count
    or budget; None tunes it. `scale="standard"` divides each feature by its standard deviation.
    With both of those defaults it also learns each feature's `relevance`, unless that is False.

    Features are a list of numbers, or a dict or Series of numbers, booleans, strings (categories)
    and None or NaN (missing). Up to `max_features` names are kept.

    From Irurozki, Lobo, Pérez and Del Ser, "Online Ranking with Concept Drifts in Streaming Data".

    >>> model = KFC()
    >>> for _ in range(20):
    ...     model.learn_one([25, 0], ["city", "suv", "van"])
    ...     model.learn_one([40, 3], ["van", "suv", "city"])
    >>> model.predict_one([38, 2])
    ['van', 'suv', 'city']
    """

    def __init__(
        self,
        forgetting: str | float = "auto",
        *,
        rule: Rule = "fraction",
        size: float | None = None,
        scale: Scale = "standard",
        window: int = 1400,
        max_labels: int = 100,
        relevance: bool = True,
        max_features: int = 1024,
    ) -> None:
        options = Options(
            forgetting=forgetting,
            rule=rule,
            size=size,
            scale=scale,
            window=window,
            max_labels=max_labels,
            relevance=relevance,
            max_features=max_features,
        )
        self._state = KFCState(options)

    def __repr__(self) -> str:
        options = msgspec.structs.asdict(self._state.options).items()
        changed = ", ".join(
            f"{key}={value!r}" for key, value in options if value != getattr(_DEFAULTS, key)
        )
        return f"<KFC({changed}): {self.events:,} examples, {self.feature_count or 0} features>"

    def predict_one(
        self, features: GivenFeatures, *, candidates: Iterable[str | int] | None = None
    ) -> list[str]:
        """The live labels, or those among `candidates`, best first. Equal ones go by id."""
        return self.forecast_one(features, candidates=candidates).ranking

    def predict_many(
        self, features: Any, *, candidates: Iterable[str | int] | None = None
    ) -> list[list[str]]:
        """`predict_one` for each row of a DataFrame, an array or a list.

        What `read_events` gives has one result for each row of its table, in the table's order. It
        is empty for a row that could not be read.
        """
        wanted = None if candidates is None else list(item_ids(candidates))
        predict = partial(self.predict_one, candidates=wanted)
        if isinstance(features, EventList):
            return features.by_row(((event, predict(event["features"])) for event in features), [])
        rows = (
            (row for _, row in features.iterrows()) if hasattr(features, "iterrows") else features
        )
        return [*map(predict, rows)]

    def forecast_one(
        self, features: GivenFeatures, *, candidates: Iterable[str | int] | None = None
    ) -> Forecast:
        """As `predict_one`, with scores, confidence and a cautious partial order."""
        wanted = None if candidates is None else item_ids(candidates)
        return self._state.forecast(checked_features(features, self._state.columns), wanted)

    def learn_one(
        self,
        features: GivenFeatures,
        ranking: Ranking,
        *,
        ts: Time | None = None,
        truth: Ranking | None = None,
    ) -> None:
        """Score the prediction, then learn. A ranking may hold ties and leave labels out.

        `truth` is the true order, where a simulation knows it. It feeds `truth_error` alone.
        """
        train(self._state, [self._labelled(features, ranking, ts, truth)])

    def learn_many(
        self,
        features: Any,
        rankings: Iterable[Ranking] | None = None,
        *,
        ts: Iterable[Time] | None = None,
    ) -> None:
        """`learn_one` for each row of a DataFrame, an array or a list, with its ranking.

        Without `rankings`, it takes the records of `read_events`, and passes over queries.
        """
        rows: Iterable[Sequence[Any]]
        if rankings is None:
            records = as_records(features, {"features", "ranking", "ts"})
            rows = (
                (r.get("features"), r["ranking"], r.get("ts")) for r in records if "ranking" in r
            )
        else:
            points = list(features.to_dict("records") if hasattr(features, "to_dict") else features)
            labels = [record["ranking"] for record in as_records(rankings, {"ranking"})]
            times = list(repeat(None, len(points)) if ts is None else ts)
            if not len(points) == len(labels) == len(times):
                raise ValueError(
                    f"each of {len(points):,} rows needs one ranking, and one ts or none"
                )
            rows = zip(points, labels, times, strict=True)
        examples = (self._labelled(*row) for row in rows)
        # The first is learned alone, as the others are checked against it.
        while chunk := list(islice(examples, _CHUNK if self.events else 1)):
            train(self._state, chunk)

    @classmethod
    def restore(
        cls,
        data: bytes,
        forgetting: str | float | Kept = KEPT,
        *,
        rule: Rule | Kept = KEPT,
        size: float | Kept | None = KEPT,
        scale: Scale | Kept = KEPT,
        window: int | Kept = KEPT,
        max_labels: int | Kept = KEPT,
        relevance: bool | Kept = KEPT,
        max_features: int | Kept = KEPT,
    ) -> Self:
        """Continue from a snapshot, with its settings but for those given.

        The examples, labels and errors carry over, as far as `window` and `max_labels` allow. The
        tuner starts afresh if `forgetting`, `rule` or `size` changed. A half-life that replaces a
        factor takes all stored examples as new.
        """
        changes = given(forgetting=forgetting, rule=rule, size=size, scale=scale, window=window)
        changes |= given(max_labels=max_labels, relevance=relevance, max_features=max_features)
        if "rule" in changes:  # One rule's size means nothing to another.
            changes.setdefault("size", None)
        self = cls.__new__(cls)
        self._state = stored.decode(data, changes)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles and copies go through the snapshot, as kernels rely on the arrays' layout."""
        return type(self).restore, (self.snapshot(),)

    def _labelled(
        self,
        features: GivenFeatures,
        ranking: Ranking,
        ts: Time | None,
        truth: Ranking | None = None,
    ) -> Labelled:
        ordering, ties = flatten(ranking)
        if len(ordering) > (most := self._state.options.max_labels):
            raise ValueError(f"the ranking has more than max_labels = {most} labels")
        true_order, tied = (None, None) if truth is None else flatten(truth)
        if tied:
            raise ValueError("truth must be a ranking without ties")
        checked = checked_features(features, self._state.columns)
        return Labelled(checked, ordering, ties, milliseconds(ts), true_order)
