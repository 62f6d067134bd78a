"""A stream of label-ranking examples, queries and late labels."""

import logging
from math import isnan
from typing import Any

import msgspec

from rankdrift.codecs.examples import ExampleBatch
from rankdrift.engine.example_ids import DEFAULT_IDS, Content, ExampleIds, StoredIds
from rankdrift.engine.queries import Queries, Query
from rankdrift.engine.stream import Source, Stream, missing_time
from rankdrift.errors import RankdriftError
from rankdrift.messages.inputs import Example
from rankdrift.messages.outputs import Checked, Output, Prediction, Stay
from rankdrift.messages.rejections import BadRecordError, Reason
from rankdrift.models.clock import Clock
from rankdrift.models.kfc import KFCLearner, Labelled, Options
from rankdrift.models.kfc.columns import Features
from rankdrift.models.kfc.confidence import DIGITS
from rankdrift.models.runs import id_keys
from rankdrift.models.storage import Parts, split
from rankdrift.settings.stream import StreamSettings

logger = logging.getLogger(__name__)

UNUSED_FEATURES = "unused_features"
"""The key in `Source.counts` of the features that predictions could not use."""

FORMAT = 3

_NO_LISTS = -1
_OBJECT_BYTES = 14_000  # what a stream's Python objects take, here and in the worker


class _StoredExamples(msgspec.Struct):
    """A stream's snapshot, stored by name. A new field goes last, and needs only a default.

    Formats 1 and 2 stored the fields before `format` as an array, in this order.
    """

    last_offset: int
    repeats: int
    ids: StoredIds | list[str]
    """Formats 1 and 2 stored a list of the ids themselves, and nothing of their content."""
    list_length: int
    queries: list[tuple[str, msgspec.Raw]]
    model: bytes
    epoch: int = -1
    query_bytes: int = 0
    moved_from: list[Stay] = []
    format: int = FORMAT
    query_clock: Clock = msgspec.field(default_factory=Clock)


class _StoredAsArray(_StoredExamples, array_like=True):
    pass


class _Version(msgspec.Struct):
    format: int


def _decode(snapshot: bytes) -> _StoredExamples:
    version = msgspec.msgpack.decode(snapshot, type=_Version | list[msgspec.Raw])
    if isinstance(version, list):
        return msgspec.msgpack.decode(snapshot, type=_StoredAsArray)
    if version.format > FORMAT:
        raise RankdriftError(
            f"the stored stream has format {version.format}, but this rankdrift reads up to "
            f"{FORMAT}: upgrade rankdrift"
        )
    return msgspec.msgpack.decode(snapshot, type=_StoredExamples)


_Pending = tuple[int, Example, Labelled]
"""An example that is yet to be learned: its offset, its message, and what the model gets."""


class ExampleStream(Stream[ExampleBatch]):
    """`ids` holds the ids that have had their label.

    The first labelled features fix the length of a list, or, if they are named, rule lists out.
    """

    __slots__ = ("_list_length", "_queries", "ids", "model")

    def __init__(
        self, name: str, source: Source, settings: StreamSettings, snapshot: bytes | None = None
    ) -> None:
        super().__init__(name, source, settings)
        most_ids = DEFAULT_IDS if settings.recent_ids is None else settings.recent_ids
        self.ids = ExampleIds(most_ids)
        if snapshot is None:
            self.model = KFCLearner(Options(**self._model_options()))
            self._list_length, self._queries = 0, Queries(settings, [])
            return
        head, blocks = split(snapshot)
        stored = _decode(head)
        self.last_offset, self.repeats = stored.last_offset, stored.repeats
        self.epoch, self.moved_from = stored.epoch, stored.moved_from
        if isinstance(stored.ids, StoredIds):
            self.ids.load(stored.ids, blocks)
        else:
            for key in id_keys(stored.ids).tolist():
                self.ids.add(key, Content())
        self._queries = Queries(settings, stored.queries, stored.query_bytes, stored.query_clock)
        self.model = KFCLearner.restore(stored.model, **self._model_options())
        self._list_length = stored.list_length if self.model.events else 0

    @property
    def items(self) -> list[str]:
        """Its live labels."""
        return self.model.labels

    @property
    def journal_size(self) -> int:
        return self.ids.size

    def shrink_journal(self, most_bytes: int) -> None:
        self.ids.shrink(most_bytes)

    def measure(self) -> int:
        model = self.model.shape.size(self.source.limits.max_id_bytes)
        return _OBJECT_BYTES + self._queries.peak + model

    def growth(self, batch: ExampleBatch) -> int:
        id_bytes = self.source.limits.max_id_bytes
        asked = [(record, query) for record, query in batch if query.ordering is None and query.id]
        labelled = [example for _, example in batch if example.ordering]
        features = [example.features for example in labelled if example.features is not None]
        # A late label's features are those of a query: one that waits, or one of these.
        if late := [
            self._queries.find(label.id, None) for label in labelled if label.features is None
        ]:
            features += [query.features for query in late if query]
            features += [query.features for _, query in asked if query.features]
        orderings = [example.ordering for example in labelled if example.ordering]
        largest = self.model.largest_shape_after(features, orderings)
        answer = sum(len(label.encode()) + 3 for label in self.items) if asked else 0
        answer += (largest.labels - len(self.items)) * (id_bytes + 3)
        sent = sum(len(record.value or b"") for record, _ in asked)
        return (
            largest.size(id_bytes)
            - self.model.shape.size(id_bytes)
            + self._queries.growth(len(asked), sent, answer)
        )

    def retire(self, item: str) -> bool:
        if not self.model.retire(item):
            return False
        if not self.model.events:
            self._list_length = 0
        return True

    def take(self, batch: ExampleBatch) -> list[Output]:
        outputs: list[Output] = []
        pending: list[_Pending] = []
        full = self.source.budget.full
        self.model.allow_growth(not full)
        keys = id_keys([example.id for _, example in batch]).tolist()
        for (record, example), key in zip(batch, keys, strict=True):
            if full and pending:  # Whether the next one brings anything new depends on these.
                outputs += self._learn(pending)
                pending = []
            earlier = self.ids.find(key) if key else None
            try:
                if earlier and example.ordering is not None:
                    self._check_repeat(example, earlier)
                    self.last_offset = record.offset
                    self._count_repeats(1)
                    continue
                features, predicted = self._check(example)
            except BadRecordError as error:
                outputs.append(self.source.reject(record, error))
                continue
            if self.last_offset < 0:
                self._begin(record.offset)
            self.last_offset = record.offset
            if (ordering := example.ordering) is not None:
                self._note_label(example, key, features)
                labelled = Labelled(
                    features, ordering, example.ties, example.ts, example.truth, predicted
                )
                pending.append((record.offset, example, labelled))
                continue
            # A query's answer rests on every example before it.
            outputs += self._learn(pending)
            pending = []
            outputs.append(self._answer(record.offset, example, features, earlier))
        return outputs + self._learn(pending)

    def parts(self) -> Parts:
        ids, blocks = self.ids.parts()
        stored = _StoredExamples(
            last_offset=self.last_offset,
            repeats=self.repeats,
            ids=ids,
            list_length=self._list_length,
            queries=self._queries.stored(),
            model=self.model.snapshot(),
            epoch=self.epoch,
            query_bytes=self._queries.peak,
            moved_from=self.moved_from,
            query_clock=self._queries.clock,
        )
        return Parts(msgspec.msgpack.encode(stored), blocks)

    def _begin(self, offset: int) -> None:
        self.epoch = offset
        if self.model.collapses:
            logger.warning(
                "stream %r: the budget rule takes every point and ignores the features; "
                "lower kfc_size or raise forgetting",
                self.name,
            )

    def _check_repeat(self, example: Example, earlier: Content) -> None:
        """Raises `BadRecordError` unless it repeats the example that had its id."""
        features = example.features
        if features is None and (query := self._queries.find(example.id, example.ts)):
            features = query.features
        if not Content.of(example, features).repeats(earlier):
            detail = "An earlier example has this `id` and other content. Give each its own id."
            raise BadRecordError(Reason.ID_CONFLICT, detail, "id")

    def _check(self, example: Example) -> tuple[Features, list[str] | None]:
        """The example's features. For a late label, its query's features and answer."""
        if example.ordering is not None and example.ts is None and self.model.needs_time:
            raise missing_time()
        features, predicted = example.features, None
        if features is None:
            if (query := self._queries.find(example.id, example.ts)) is None:
                raise BadRecordError(Reason.UNKNOWN_QUERY, self._why_unknown())
            features, predicted = query.features, query.predicted
        if isinstance(features, list) and self._list_length not in (0, len(features)):
            expected = "named" if self._list_length == _NO_LISTS else self._list_length
            detail = (
                f"The stream has {expected} features; this example has a list of {len(features)}."
            )
            raise BadRecordError(Reason.FEATURE_COUNT_CHANGED, detail)
        if self.source.budget.full and example.ordering is not None:
            largest = self.model.largest_shape_after([features], [example.ordering])
            if largest[1:] != self.model.shape[1:]:
                raise self.source.budget.refusal("a new label or feature")
        return features, predicted

    def _why_unknown(self) -> str:
        time = self.settings.pending_for
        return (
            "No query with this id awaits a label. The last "
            f"{self.settings.pending_queries:,} do (pending_queries)"
            + (f", for up to {time} (pending_for)." if time else ".")
        )

    def _note_label(self, example: Example, key: int, features: Features) -> None:
        if not self._list_length:
            self._list_length = len(features) if isinstance(features, list) else _NO_LISTS
        if example.id is not None:
            self.ids.add(key, Content.of(example, features))
            self._queries.discard(example.id)

    def _answer(
        self, offset: int, query: Example, features: Features, earlier: Content | None
    ) -> Prediction:
        """A query is always answered. `earlier` is the example that already has its id, if any.

        If that had other features, the query still waits, so that its label is rejected and does
        not pass for a repeat.
        """
        forecast = self.model.forecast(features, query.candidates)
        if query.id is not None and earlier and Content.of(query, features).repeats(earlier):
            self._queries.discard(query.id)
        elif query.id is not None:
            waiting = Query(features, forecast.ranking, query.ts)
            self._queries.add(query.id, waiting, grow=not self.source.budget.full)
        self._count_unused(len(forecast.unused_features))
        error, constant = self.model.error, self.model.constant_error
        return Prediction(
            **self._identity(offset),
            id=query.id,
            ranking=forecast.ranking,
            distance=None,
            error=error.recent if error.scored else None,
            constant_error=constant.recent if constant.scored else None,
            scores={label: round(score, DIGITS) for label, score in forecast.scores.items()},
            confidence=[round(chance, DIGITS) for chance in forecast.confidence],
            unused_features=forecast.unused_features,
        )

    def _learn(self, pending: list[_Pending]) -> list[Output]:
        """Returns each example's prediction, and for a late label, how its query's one fared."""
        outcomes = self.model.learn_many([labelled for _, _, labelled in pending])
        self._count_unused(sum(len(outcome.unused_features) for outcome in outcomes))
        topic, partition, stream = self.place
        outputs: list[Output] = []
        for (offset, example, _), outcome in zip(pending, outcomes, strict=True):
            ranking, scores, confidence, distance, errors, unused = outcome
            error = None if isnan(errors[0]) else errors[0]
            constant_error = None if isnan(errors[1]) else errors[1]
            if example.features is not None:
                prediction = Prediction(
                    stream=stream,
                    topic=topic,
                    partition=partition,
                    offset=offset,
                    id=example.id,
                    ranking=ranking,
                    distance=distance,
                    error=error,
                    constant_error=constant_error,
                    scores=dict(zip(ranking, scores, strict=True)),
                    confidence=confidence,
                    unused_features=unused,
                )
                outputs.append(prediction)
            elif distance is not None:
                checked = Checked(
                    **self._identity(offset),
                    id=example.id,
                    distance=distance,
                    error=error,
                    constant_error=constant_error,
                )
                outputs.append(checked)
        return outputs

    def _count_unused(self, count: int) -> None:
        if count:
            self.source.counts[UNUSED_FEATURES] += count

    def _model_options(self) -> dict[str, Any]:
        settings = self.settings
        return {
            "forgetting": settings.forgetting,
            "rule": settings.kfc_rule,
            "size": settings.kfc_size,
            "scale": settings.scale,
            "window": settings.kfc_window,
            "max_labels": self.source.limits.max_labels,
            "relevance": settings.kfc_relevance,
            "max_features": self.source.limits.max_features,
        }
