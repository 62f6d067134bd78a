"""A stream of label-ranking examples, queries and late labels."""

import logging
from collections import OrderedDict
from typing import Any

import msgspec

from rankdrift.engine.recent_ids import RecentIds
from rankdrift.engine.stream import Source, Stream, missing_time
from rankdrift.messages.inputs import Example
from rankdrift.messages.outputs import Prediction
from rankdrift.messages.rejections import BadRecordError, Reason
from rankdrift.models.kfc import KFC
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


_decode_stored = msgspec.msgpack.Decoder(_Stored).decode


class ExampleStream(Stream):
    """`ids` holds the ids that have had their label."""

    __slots__ = ("_feature_count", "_queries", "model")

    def __init__(self, name: str, source: Source, settings: StreamSettings) -> None:
        super().__init__(name, source, settings)
        self.model = KFC(settings.forgetting, **self._model_options())
        self._feature_count = 0
        self._queries: OrderedDict[str, _Query] = OrderedDict()

    def apply(self, value: bytes | None, timestamp: int | None, offset: int) -> Prediction | None:
        example = self.source.decoder.example(value, timestamp)
        if example.ordering is not None and example.id in self.ids:
            self._drop_repeat(offset)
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
        if example.ordering is None:
            ranking, distance = self._answer(example.id, features), None
        else:
            ranking, distance = self._learn(example, features, example.ordering)
        if example.features is None:
            return None
        return Prediction(
            **self._identity(offset), id=example.id, ranking=ranking, distance=distance
        )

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
        """Refuse what this stream cannot use; return the example's features, or its query's."""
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

    def _answer(self, query_id: str | None, features: list[float]) -> list[str]:
        predicted = self.model.predict_one(features)
        if query_id is not None and query_id not in self.ids:
            self._queries[query_id] = _Query(features, predicted)
            self._queries.move_to_end(query_id)
            if len(self._queries) > self.settings.pending_queries:
                self._queries.popitem(last=False)
        return predicted

    def _learn(
        self, example: Example, features: list[float], ordering: list[str]
    ) -> tuple[list[str], int | None]:
        predicted = None
        if example.id is not None:
            self.ids.add(example.id)
            query = self._queries.pop(example.id, None)
            if query is not None and example.features is None:
                predicted = query.predicted
        return self.model.update(
            features, ordering, example.ties, example.ts, example.truth, predicted
        )

    def _model_options(self) -> dict[str, Any]:
        settings = self.settings
        return {
            "rule": settings.kfc_rule,
            "size": settings.kfc_size,
            "scale": settings.scale,
            "window": settings.kfc_window,
            "max_labels": self.source.limits.max_labels,
        }
