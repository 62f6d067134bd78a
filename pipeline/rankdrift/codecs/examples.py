"""JSON examples, queries and late labels. Predicting costs far more than decoding one by one."""

from collections import Counter

from rankdrift.codecs.codec import Refusal
from rankdrift.codecs.columns import IN_SECONDS, looks_like_seconds
from rankdrift.codecs.verdicts import parse_example
from rankdrift.messages.inputs import Example
from rankdrift.messages.records import Record
from rankdrift.messages.rejections import BadRecordError
from rankdrift.messages.times import usable_time
from rankdrift.settings.limits import Limits

ExampleBatch = list[tuple[Record, Example]]


class ExampleCodec:
    def __init__(self, limits: Limits, counts: Counter[str]) -> None:
        self._limits = limits
        self._counts = counts

    def decode(self, groups: list[list[Record]]) -> tuple[list[ExampleBatch], list[Refusal]]:
        batches: list[ExampleBatch] = [[] for _ in groups]
        refusals: list[Refusal] = []
        for batch, group in zip(batches, groups, strict=True):
            for record in group:
                try:
                    batch.append((record, self._example(record)))
                except BadRecordError as error:
                    refusals.append((record, error.with_traceback(None)))
        return batches, refusals

    def _example(self, record: Record) -> Example:
        message = parse_example(record.value, self._limits)
        example = message.check(self._limits)
        if example.ts is None:
            example.ts = usable_time(record.timestamp)
        if example.ts is not None and looks_like_seconds(example.ts):
            self._counts[IN_SECONDS] += 1
        if example.candidates is None and message.candidates is not None:
            self._counts["ignored_candidates"] += 1
        return example
