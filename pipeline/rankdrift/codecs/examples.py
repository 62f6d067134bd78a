"""JSON examples, queries and late labels, decoded a column at a time."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain, islice, repeat
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Raw

from rankdrift.codecs import checks, columns
from rankdrift.codecs.codec import Refusal
from rankdrift.codecs.names import NULL, read_rankings
from rankdrift.codecs.verdicts import LenientExample, check_example
from rankdrift.messages.inputs import MAX_FEATURE, Example, ItemId
from rankdrift.messages.records import Record
from rankdrift.messages.rejections import BadRecordError
from rankdrift.models.runs import NO_TIME
from rankdrift.settings.limits import Limits

ExampleBatch = list[tuple[Record, Example]]

_Feature = Annotated[float, Meta(ge=-MAX_FEATURE, le=MAX_FEATURE)]


class _Unopened(LenientExample):
    """The message with its rankings left as text, for `read_rankings`, and its time parsed."""

    features: (
        Annotated[list[_Feature], Meta(min_length=1)]
        | dict[str, _Feature | bool | str | None]
        | None
    ) = None
    ranking: Raw = NULL  # type: ignore[assignment]
    ts: columns.Time = None  # type: ignore[assignment]
    truth: Raw = NULL  # type: ignore[assignment]


_decode_ids = msgspec.json.Decoder(list[ItemId] | None).decode
_unopened = msgspec.json.Decoder(_Unopened)


class ExampleCodec:
    def __init__(self, limits: Limits, counts: Counter[str]) -> None:
        self._limits = limits
        self._counts = counts

    def decode(self, groups: list[list[Record]]) -> tuple[list[ExampleBatch], list[Refusal]]:
        records, limits = list(chain.from_iterable(groups)), self._limits
        doubtful: set[int] = set()
        values = columns.screened_values(records, self._limits.record_bytes, doubtful)
        messages = columns.each(_unopened.decode, values, _Unopened(), doubtful)

        features = [message.features for message in messages]
        doubtful.update(
            index
            for index, numbers in enumerate(features)
            if numbers is None
            or len(numbers) > limits.max_features
            or (
                type(numbers) is dict
                and 4 * max(map(len, numbers), default=0) > limits.max_id_bytes
            )
        )
        stamps = columns.times([message.ts for message in messages], records, doubtful)
        if in_seconds := columns.count_seconds(stamps):
            self._counts[columns.IN_SECONDS] += in_seconds
        times = np.where(stamps == NO_TIME, np.array(None), stamps).tolist()
        event_ids = columns.ids([m.id for m in messages], limits.max_id_bytes, doubtful)
        orderings, ties = self._rankings([message.ranking for message in messages], doubtful)
        truths, truth_ties = self._rankings([message.truth for message in messages], doubtful)
        truths = [None if tied else truth for truth, tied in zip(truths, truth_ties, strict=True)]

        candidates = self._candidates([message.candidates for message in messages])
        examples = map(Example, features, orderings, ties, times, event_ids, truths, candidates)
        decoded = zip(records, examples, strict=True)
        batches = [list(islice(decoded, len(group))) for group in groups]
        refusals = [(records[i], error) for i in doubtful if (error := self._fault(records[i]))]
        if refused := {record.offset for record, _ in refusals}:
            batches = [[pair for pair in own if pair[0].offset not in refused] for own in batches]
        return batches, refusals

    def _candidates(self, texts: list[Raw]) -> Iterable[list[str] | None]:
        """Unusable ones are ignored and counted."""
        if not any(texts):
            return repeat(None)
        unusable: set[int] = set()
        lists = columns.each(_decode_ids, [text or NULL for text in texts], None, unusable)
        self._counts["ignored_candidates"] += len(unusable)
        return (own if own is None else [*map(str, own)] for own in lists)

    def _rankings(self, texts: list[Raw], doubtful: set[int]) -> tuple[list[Any], list[Any]]:
        """Each ordering and its ties, with None for either where there is none."""
        orderings: list[Any] = [None] * len(texts)
        ties = orderings.copy()
        if given := [index for index, text in enumerate(texts) if text != NULL]:
            limits, one_group = self._limits, np.array([0, len(given)])
            read = read_rankings([texts[i] for i in given], one_group, limits.max_labels, limits)
            for index, ordering in zip(given, read.orderings(), strict=True):
                orderings[index] = ordering
            for ranking in np.flatnonzero(read.tied).tolist():
                ties[given[ranking]] = read.ties(ranking)
            doubtful.update(given[ranking] for ranking in np.flatnonzero(read.faulty).tolist())
        return orderings, ties

    def _fault(self, record: Record) -> BadRecordError | None:
        try:
            check_example(record.value, self._limits)
            # This fails only for a field that is given twice, of which the first is bad.
            checks.message(_unopened, record.value)
        except BadRecordError as error:
            return error.with_traceback(None)
        return None
