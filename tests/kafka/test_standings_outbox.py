"""When a worker publishes pages of standings, with a list in place of Kafka."""

import json
from types import SimpleNamespace

from rankdrift.kafka.topics import OUTPUTS, Topic
from rankdrift.kafka.worker.outbox import Outbox
from rankdrift.kafka.worker.owned import OwnedPartition
from rankdrift.messages.changes import Retire, encode_change
from rankdrift.messages.records import Record
from rankdrift.monitoring.worker_metrics import WorkerMetrics
from rankdrift.settings.load import load_settings
from tests.fuzzing import encode


class Worker:
    def __init__(self, items):
        settings, self._sent = load_settings(top=3, min_ballots=0), []
        topics = {short: Topic(short, 1, "id") for short in OUTPUTS.values()}
        publisher = SimpleNamespace(send=lambda *record: self._sent.append(record[:3]))
        claims = SimpleNamespace(claim=lambda *_: None, split=set())
        limits = dict.fromkeys(topics, 4000)  # A page holds two items.
        metrics = WorkerMetrics(settings.service)
        self.outbox = Outbox(settings, topics, limits, publisher, claims, metrics)
        self.owned = OwnedPartition("rankings", 0, Topic("in", 1, "id"), settings, 4000)
        for n in range(3):
            self.take(b"s", encode({"ranking": [*items], "id": n}))
        self.outbox.repeat_all(self.owned)
        self.outbox.send_repeats([self.owned])

    def take(self, key, value):
        engine = self.owned.engine
        self.outbox.send(self.owned, engine.apply([Record(engine.position, 0, key, value)]))

    def repeats(self):
        """The streams whose consensus is published again in one turn."""
        self._sent.clear()
        self.outbox.send_repeats([self.owned])
        return [key for _, key, _ in self._sent]

    def round(self):
        """The offset of each consensus, and the offset and items of each page or else None."""
        self._sent.clear()
        self.outbox.standings.finish([self.owned])
        values = [value and json.loads(value) for *_, value in self._sent]
        return [v and (v["offset"], "".join(v.get("columns", {}).get("item", ""))) for v in values]


def test_pages_follow_changes_alone_and_go_once_the_consensus_holds_all():
    worker = Worker("abcde")
    assert worker.round() == [(2, "ab"), (2, "cd"), (2, "e")]
    assert worker.round() == []
    worker.take(*encode_change("s", Retire(item="b")))
    assert worker.round() == [(3, "ac"), (3, ""), (3, "de"), None]
    worker.take(*encode_change("s", Retire(item="c")))
    worker.outbox.send_pending(worker.owned)
    assert worker.round() == [None, None]
    assert worker.round() == []


def test_a_stream_that_is_rewinding_at_every_turn_is_still_published():
    worker = Worker("abcd")
    worker.take(b"s", encode({"retract": 0}))
    assert worker.round() == []
    worker.owned.engine.streams["s"].catch_up(10**6)
    worker.outbox.send_withheld(worker.owned)
    worker.take(b"s", encode({"retract": 1}))
    assert worker.owned.engine.streams["s"].rewinding
    assert worker.round() == [(3, "ab"), (3, "cd")]


def test_many_consensuses_are_repeated_bit_by_bit_and_no_page_is_deleted_meanwhile():
    worker, names = Worker("abcde"), [b"%d" % n for n in range(600)]
    for name in names:
        worker.take(name, encode({"ranking": ["a", "b"]}))
    worker.owned.resume()
    worker.outbox.repeat_all(worker.owned)
    first = worker.repeats()
    assert (len(first), worker.owned.announced, worker.round()) == (500, False, [])
    worker.outbox.repeat_all(worker.owned)  # A short `republish_seconds` must not start it again.
    assert first + worker.repeats() == [b"s", *names]
    assert worker.round() == [(2, "ab"), (2, "cd"), (2, "e")]
