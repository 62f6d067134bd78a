"""A stream of label-ranking examples, queries and late labels."""

import logging
from collections import OrderedDict
from math import isnan
from typing import Any

import msgspec

from rankdrift.codecs.examples import ExampleBatch
from rankdrift.engine.recent_ids import RecentIds
from rankdrift.engine.stream import Source, Stream, missing_time
from rankdrift.messages.inputs import Example
from rankdrift.messages.outputs import Output, Prediction
from rankdrift.messages.rejections import BadRecordError, Reason
from rankdrift.models.kfc.ranker import KFC, Labelled
from rankdrift.settings.stream import StreamSettings

logger = logging.getLogger(__name__)


class _Query(msgspec.Struct, array_like=True):
    """A query that awaits its label, and the answer on which it will be scored."""

    features: list[float]
    predicted: list[str]


class _Stored(msgspec.Struct, array_like=True):
    last_offset: int
    repeats: int
    ids: list[str]
    feature_count: int
    queries: list[tuple[str, _Query]]
    model: bytes


_Lesson = tuple[int, Example, Labelled]  # after its offset

_decode_stored = msgspec.msgpack.Decoder(_Stored).decode


class ExampleStream(Stream[ExampleBatch]):
    """`ids` holds the ids that have had their label."""

    __slots__ = ("_feature_count", "_queries", "model")

    def __init__(self, name: str, source: Source, settings: StreamSettings) -> None:
        super().__init__(name, source, settings)
        self.model = KFC(settings.forgetting, **self._model_options())
        self._feature_count = 0
        self._queries: OrderedDict[str, _Query] = OrderedDict()

    def take(self, batch: ExampleBatch) -> list[Output]:
        outputs: list[Output] = []
        lessons: list[_Lesson] = []
        for record, example in batch:
            try:
                features = self._admit(example, record.offset)
            except BadRecordError as error:
                outputs.append(self.source.reject(record, error))
                continue
            if features is None:
                continue
            if example.ordering is not None:
                labelled = self._labelled(example, features, example.ordering)
                lessons.append((record.offset, example, labelled))
                continue
            # A query's answer rests on every example before it.
            outputs += self._learn(lessons)
            lessons = []
            outputs.append(self._answer(record.offset, example.id, features))
        return outputs + self._learn(lessons)

    def _admit(self, example: Example, offset: int) -> list[float] | None:
        """The example's features, or its query's. None for a repeat."""
        if example.ordering is not None and example.id in self.ids:
            self.last_offset = offset
            self._count_repeats(1)
            return None
        features = self._check(example)
        if self.last_offset < 0 and self.model.collapses:
            logger.warning(
                "stream %r: the budget rule takes every point and ignores the features; "
                "lower kfc_size or raise forgetting",
                self.name,
            )
        self.last_offset = offset
        self._feature_count = len(features)
        return features

    def snapshot(self) -> bytes:
        return msgspec.msgpack.encode(
            _Stored(
                self.last_offset,
                self.repeats,
                list(self.ids),
                self._feature_count,
                list(self._queries.items()),
                self.model.snapshot(),
            )
        )

    def restore(self, snapshot: bytes) -> None:
        stored = _decode_stored(snapshot)
        self.last_offset, self.repeats = stored.last_offset, stored.repeats
        self.ids = RecentIds(self.settings.recent_ids, stored.ids)
        self._feature_count = stored.feature_count
        self._queries = OrderedDict(stored.queries[-self.settings.pending_queries :])
        self.model = KFC.restore(stored.model, self.settings.forgetting, **self._model_options())

    def _check(self, example: Example) -> list[float]:
        """Refuse what this stream cannot use."""
        if example.ordering is not None and example.ts is None and self.model.needs_time:
            raise missing_time()
        if example.features is None:
            if example.id is None or example.id not in self._queries:
                raise BadRecordError(
                    Reason.UNKNOWN_QUERY,
                    f"No query with id {example.id!r} is among the last "
                    f"{self.settings.pending_queries:,} that await a label.",
                )
            return self._queries[example.id].features
        if self._feature_count not in (0, len(example.features)):
            raise BadRecordError(
                Reason.FEATURE_COUNT_CHANGED,
                f"The stream has {self._feature_count} features; "
                f"this example has {len(example.features)}.",
            )
        return example.features

    def _answer(self, offset: int, query_id: str | None, features: list[float]) -> Prediction:
        predicted = self.model.predict_one(features)
        if query_id is not None and query_id not in self.ids:
            self._queries[query_id] = _Query(features, predicted)
            self._queries.move_to_end(query_id)
            if len(self._queries) > self.settings.pending_queries:
                self._queries.popitem(last=False)
        error, constant = self.model.error, self.model.constant_error
        return Prediction(
            **self._identity(offset),
            id=query_id,
            ranking=predicted,
            distance=None,
            error=error.recent if error.scored else None,
            constant_error=constant.recent if constant.scored else None,
        )

    def _labelled(self, example: Example, features: list[float], ordering: list[str]) -> Labelled:
        predicted = None
        if example.id is not None:
            self.ids.add(example.id)
            query = self._queries.pop(example.id, None)
            if query is not None and example.features is None:
                predicted = query.predicted
        return Labelled(features, ordering, example.ties, example.ts, example.truth, predicted)

    def _learn(self, lessons: list[_Lesson]) -> list[Prediction]:
        """A late label has no prediction of its own."""
        outcomes = self.model._update_many([labelled for _, _, labelled in lessons])
        topic, partition, stream = self.place
        return [
            Prediction(
                stream=stream,
                topic=topic,
                partition=partition,
                offset=offset,
                id=example.id,
                ranking=ranking,
                distance=distance,
                error=None if isnan(errors[0]) else errors[0],
                constant_error=None if isnan(errors[1]) else errors[1],
            )
            for (offset, example, _), (ranking, distance, errors) in zip(
                lessons, outcomes, strict=True
            )
            if example.features is not None
        ]

    def _model_options(self) -> dict[str, Any]:
        settings = self.settings
        return {
            "rule": settings.kfc_rule,
            "size": settings.kfc_size,
            "scale": settings.scale,
            "window": settings.kfc_window,
            "max_labels": self.source.limits.max_labels,
        }
