"""Decides which outputs go out, and to which topic and partition."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

from rankdrift.engine.ballots import BallotStream
from rankdrift.engine.partition import AnyStream
from rankdrift.kafka.clients import Publisher
from rankdrift.kafka.topic_configs import largest_value
from rankdrift.kafka.topics import EXPIRED_HEADER, OUTPUTS, SOURCE_HEADER, Topic
from rankdrift.kafka.worker.claims import Claims
from rankdrift.kafka.worker.owned import OwnedPartition
from rankdrift.kafka.worker.standings import StandingsOutbox
from rankdrift.messages.outputs import (
    Corrected,
    Expired,
    ItemHistory,
    Moved,
    Output,
    encode_output,
    fit_output,
)
from rankdrift.messages.standings import history_pages
from rankdrift.monitoring.worker_metrics import WorkerMetrics
from rankdrift.settings.load import Settings

_BY_KEY = -1
_REPEATS_AT_ONCE = 500  # about 60 ms, for which new records wait


_kind: Callable[[Output], type[Output]] = type


def _in_pages(outputs: Iterable[Output], most_bytes: int) -> Iterator[Output]:
    for output in outputs:
        assert isinstance(output, ItemHistory)
        yield from history_pages(output, most_bytes)


class Outbox:
    def __init__(
        self,
        settings: Settings,
        topics: dict[str, Topic],
        limits: dict[str, int],
        publisher: Publisher,
        claims: Claims,
        metrics: WorkerMetrics,
    ) -> None:
        self._topics = {kind: topics[short] for kind, short in OUTPUTS.items() if short in limits}
        self._most_bytes = {kind: largest_value(limits[OUTPUTS[kind]]) for kind in self._topics}
        self._publisher = publisher
        topic, most = self._topics["standings"], self._most_bytes["standings"]
        self.standings = StandingsOutbox(settings, topic, most, publisher, metrics, self._refresh)
        self._claims = claims
        self._metrics = metrics
        self._kept_apart: set[tuple[str, str]] = set()
        self._sent_apart: set[tuple[str, str]] = set()
        """Since the last look at the splits, which may miss one that is brief."""

    def send(self, owned: OwnedPartition, outputs: list[Output]) -> None:
        """Publish predictions, history, alerts, corrections, rejections and expiries."""
        headers = [(SOURCE_HEADER, owned.source.encode())]
        send = self._publisher.send
        for kind, run in groupby(outputs, _kind):
            if issubclass(kind, Expired):
                for expired in run:
                    assert isinstance(expired, Expired)
                    self._send_expiry(owned, expired)
                continue
            tag = str(kind.__struct_config__.tag)
            topic, most = self._topics[tag].name, self._most_bytes[tag]
            for output in _in_pages(run, most) if kind is ItemHistory else run:
                if kind is Corrected and output.stream is not None:
                    owned.withheld.setdefault(output.stream, output.offset)
                if output.stream is None:
                    # Keyless rejections share a partition, so that they stay in order.
                    send(topic, None, encode_output(output, most), 0, headers)
                else:
                    send(
                        topic, output.stream.encode(), encode_output(output, most), _BY_KEY, headers
                    )
        self._metrics.count_outputs(owned.kind, outputs)

    def send_withheld(self, owned: OwnedPartition) -> None:
        """Publish the consensus of each corrected stream that has no rewind left to do."""
        for name in list(owned.withheld):
            if isinstance(stream := owned.engine.streams.get(name), BallotStream):
                self._send_consensus(owned, stream)
            else:
                del owned.withheld[name]

    def send_reordered(self, owned: OwnedPartition) -> None:
        """Publish the consensus of each stream whose order is not the one last published."""
        for stream in self._claim(owned, owned.take_touched()):
            last = owned.published.get(stream.name)
            top = stream.settings.top
            if last is None or stream.rewinding or last[1] != stream.model.predict_one(top):
                self._send_consensus(owned, stream)

    def send_pending(self, owned: OwnedPartition) -> None:
        """Publish the consensus of each stream that has had ballots since its last one."""
        owned.take_touched()
        for stream in self._claim(owned, owned.unsaved_streams()):
            self._refresh(owned, stream)

    def repeat_all(self, owned: OwnedPartition) -> None:
        """Have every consensus sent again, so that a stalled worker's late one is not the last."""
        self.standings.repeat(owned)
        owned.to_repeat = owned.to_repeat or [*owned.engine.streams]
        for stream in self._claim(owned, owned.engine.rewinding.values()):
            self._send_consensus(owned, stream)  # This holds the committed offset back.

    def send_repeats(self, partitions: list[OwnedPartition]) -> None:
        """Publish some of those. A partition is `announced` once all of its own have gone out."""
        left = _REPEATS_AT_ONCE
        for owned in partitions:
            names, owned.to_repeat = owned.to_repeat[:left], owned.to_repeat[left:]
            for stream in self._claim(owned, filter(None, map(owned.engine.streams.get, names))):
                self._send_consensus(owned, stream)
            left -= len(names)
            owned.announced |= not owned.to_repeat

    def send_split_changes(self, partitions: list[OwnedPartition]) -> None:
        """Move a consensus to its own partition when its stream splits, and back when that ends."""
        split = self._claims.split
        for kind, name in (split ^ self._kept_apart) | (self._sent_apart - split):
            for owned in partitions:
                stream = owned.engine.streams.get(name)
                if owned.kind == kind and isinstance(stream, BallotStream):
                    if (kind, name) not in split:
                        self._clear_side_partition(owned, name)
                    self._send_consensus(owned, stream)
        self._kept_apart, self._sent_apart = set(split), set()

    def _claim(self, owned: OwnedPartition, streams: Iterable[AnyStream]) -> list[BallotStream]:
        """Claim the streams, and return those that have a consensus."""
        ballot_streams = []
        for stream in streams:
            self._claims.claim(owned.kind, stream.name, owned.number)
            if isinstance(stream, BallotStream):
                ballot_streams.append(stream)
        return ballot_streams

    def _refresh(self, owned: OwnedPartition, stream: BallotStream) -> None:
        last = owned.published.get(stream.name)
        if last is None or last[0] != stream.last_offset:
            self._send_consensus(owned, stream)

    def _send_consensus(self, owned: OwnedPartition, stream: BallotStream) -> None:
        if stream.rewinding:
            owned.withheld.setdefault(stream.name, stream.last_offset)
            return
        owned.withheld.pop(stream.name, None)
        consensus = stream.consensus()
        owned.published[stream.name] = consensus.offset, consensus.ranking
        sent, value = fit_output(consensus, self._most_bytes["consensus"])
        self.standings.note(owned, stream, complete=sent.complete)
        self._send_compacted(owned, stream.name, value, [])
        self._metrics.count_consensus()

    def _send_expiry(self, owned: OwnedPartition, expired: Expired) -> None:
        name, header = expired.stream, (EXPIRED_HEADER, encode_output(expired))
        owned.published.pop(name, None)
        if isinstance(expired, Moved):
            # Its new partition's consensus takes the place of this one's, but for one kept apart.
            if (
                owned.kind == "rankings"
                and (owned.kind, name) in self._kept_apart | self._sent_apart
            ):
                self._clear_side_partition(owned, name)
        elif owned.kind == "rankings":
            self._send_compacted(owned, name, None, [header])
        else:  # readers of predictions expect no null
            history = self._topics["history"]
            headers = [header, (SOURCE_HEADER, owned.source)]
            self._publisher.send(history.name, name.encode(), None, _BY_KEY, headers)
        self._claims.release(owned.kind, name, owned.number)

    def _clear_side_partition(self, owned: OwnedPartition, name: str) -> None:
        topic = self._topics["consensus"]
        self._publisher.send(topic.name, name.encode(), None, owned.number % topic.partitions)

    def _send_compacted(
        self,
        owned: OwnedPartition,
        name: str,
        value: bytes | None,
        headers: list[tuple[str, str | bytes]],
    ) -> None:
        topic = self._topics["consensus"]
        # The parts of a split stream go to different partitions, where compaction keeps both.
        split = (owned.kind, name) in self._claims.split
        partition = owned.number % topic.partitions if split else _BY_KEY
        if split:
            self._sent_apart.add((owned.kind, name))
        headers.append((SOURCE_HEADER, owned.source))
        self._publisher.send(topic.name, name.encode(), value, partition, headers)
