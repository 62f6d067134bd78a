"""A stream of label-ranking examples, queries and late labels."""

import logging
from math import isnan
from typing import Any

import msgspec

from rankdrift.codecs.examples import ExampleBatch
from rankdrift.engine.queries import Queries, Query
from rankdrift.engine.recent_ids import RecentIds
from rankdrift.engine.stream import Source, Stream, missing_time
from rankdrift.messages.inputs import Example
from rankdrift.messages.outputs import Output, Prediction
from rankdrift.messages.rejections import BadRecordError, Reason
from rankdrift.models.kfc import KFC
from rankdrift.models.kfc.columns import Features
from rankdrift.models.kfc.confidence import DIGITS
from rankdrift.models.kfc.learner import Labelled
from rankdrift.settings.stream import StreamSettings

logger = logging.getLogger(__name__)

_NO_LISTS = -1


class _Stored(msgspec.Struct, array_like=True):
    last_offset: int
    repeats: int
    ids: list[str]
    list_length: int
    queries: list[tuple[str, msgspec.Raw]]
    model: bytes


_Lesson = tuple[int, Example, Labelled]  # after its offset

_decode_stored = msgspec.msgpack.Decoder(_Stored).decode


class ExampleStream(Stream[ExampleBatch]):
    """`ids` holds the ids that have had their label.

    The first labelled features fix the length of a list, or, if they are named, rule lists out.
    """

    __slots__ = ("_list_length", "_queries", "model")

    def __init__(self, name: str, source: Source, settings: StreamSettings) -> None:
        super().__init__(name, source, settings)
        self.model = KFC(settings.forgetting, **self._model_options())
        self._list_length = 0
        self._queries = Queries(settings, [])

    def take(self, batch: ExampleBatch) -> list[Output]:
        outputs: list[Output] = []
        lessons: list[_Lesson] = []
        for record, example in batch:
            if example.ordering is not None and example.id in self.ids:
                self.last_offset = record.offset
                self._count_repeats(1)
                continue
            try:
                features, predicted = self._check(example)
            except BadRecordError as error:
                outputs.append(self.source.reject(record, error))
                continue
            if self.last_offset < 0 and self.model.collapses:
                logger.warning(
                    "stream %r: the budget rule takes every point and ignores the features; "
                    "lower kfc_size or raise forgetting",
                    self.name,
                )
            self.last_offset = record.offset
            if (ordering := example.ordering) is not None:
                self._note_label(example.id, features)
                labelled = Labelled(
                    features, ordering, example.ties, example.ts, example.truth, predicted
                )
                lessons.append((record.offset, example, labelled))
                continue
            # A query's answer rests on every example before it.
            outputs += self._learn(lessons)
            lessons = []
            outputs.append(self._answer(record.offset, example, features))
        return outputs + self._learn(lessons)

    def snapshot(self) -> bytes:
        counts, queries = (self.last_offset, self.repeats), self._queries.stored()
        stored = _Stored(*counts, list(self.ids), self._list_length, queries, self.model.snapshot())
        return msgspec.msgpack.encode(stored)

    def restore(self, snapshot: bytes) -> None:
        stored = _decode_stored(snapshot)
        self.last_offset, self.repeats = stored.last_offset, stored.repeats
        self.ids = RecentIds(self.settings.recent_ids, stored.ids)
        self._queries = Queries(self.settings, stored.queries)
        self.model = KFC.restore(stored.model, self.settings.forgetting, **self._model_options())
        self._list_length = stored.list_length if self.model.events else 0

    def _check(self, example: Example) -> tuple[Features, list[str] | None]:
        """The example's features; or a late label's query's, and the answer that it got."""
        if example.ordering is not None and example.ts is None and self.model.needs_time:
            raise missing_time()
        features, predicted = example.features, None
        if features is None:
            if (query := self._queries.find(example.id, example.ts)) is None:
                raise BadRecordError(Reason.UNKNOWN_QUERY, self._why_unknown(example.id))
            features, predicted = query.features, query.predicted
        if isinstance(features, list) and self._list_length not in (0, len(features)):
            own = "named" if self._list_length == _NO_LISTS else self._list_length
            detail = f"The stream has {own} features; this example has a list of {len(features)}."
            raise BadRecordError(Reason.FEATURE_COUNT_CHANGED, detail)
        return features, predicted

    def _why_unknown(self, query_id: str | None) -> str:
        time = self.settings.pending_for
        return (
            f"No query with id {query_id!r} awaits a label. The last "
            f"{self.settings.pending_queries:,} do (pending_queries)"
            + (f", for up to {time} (pending_for)." if time else ".")
        )

    def _note_label(self, event_id: str | None, features: Features) -> None:
        if not self._list_length:
            self._list_length = len(features) if isinstance(features, list) else _NO_LISTS
        if event_id is not None:
            self.ids.add(event_id)
            self._queries.discard(event_id)

    def _answer(self, offset: int, query: Example, features: Features) -> Prediction:
        forecast = self.model._learner.forecast(features, query.candidates)
        if query.id is not None and query.id not in self.ids:
            self._queries.add(query.id, Query(features, forecast.ranking, query.ts))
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
        )

    def _learn(self, lessons: list[_Lesson]) -> list[Prediction]:
        """A late label has no prediction of its own."""
        outcomes = self.model._learner.learn_many([labelled for _, _, labelled in lessons])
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
                scores=dict(zip(ranking, scores, strict=True)),
                confidence=confidence,
            )
            for (offset, example, _), (ranking, scores, confidence, distance, errors) in zip(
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
            "relevance": settings.kfc_relevance,
            "max_features": self.source.limits.max_features,
        }
