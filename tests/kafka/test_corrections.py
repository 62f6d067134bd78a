"""A worker saves journals by their changes, and rewinds while it does its other work."""

import random
import signal
from contextlib import closing

import pytest

from rankdrift.kafka.fetching.cursors import Fetch
from rankdrift.kafka.fetching.slices import Backlog
from rankdrift.kafka.progress import ProgressReader
from rankdrift.kafka.topics import Topic
from rankdrift.kafka.worker import owned as owning
from rankdrift.messages.changes import Delete, Hide, Rebuild, encode_change
from rankdrift.messages.records import Record
from rankdrift.settings.load import Settings, load_settings
from tests.engine.feeding import state
from tests.fuzzing import encode
from tests.kafka import dying_worker
from tests.kafka.audit import audit, stored_state


def duels(count, first=0, stream=b"s", items=40):
    chance = random.Random(first)
    return [
        (stream, encode({"id": n, "ranking": sorted(chance.sample(range(items), 2))}))
        for n in range(first, first + count)
    ]


def retraction(number):
    return b"s", encode({"retract": number})


class Worker:
    """One partition, with a list for its changelog."""

    def __init__(self, log=(), **settings):
        self.log = list(log)
        topic = Topic("in", 1, "id")
        self.owned = owned = owning.OwnedPartition(
            "rankings", 0, topic, load_settings(**settings), 10**6
        )
        records = [Record(offset, None, *entry) for offset, entry in enumerate(self.log)]
        owned.cursor.target = len(records)
        owned.cursor.fetch = Fetch(len(records), Backlog([records]))
        owned.read_changelog()
        owned.finish_recovery(lambda: records)

    @property
    def rewinding(self):
        return self.owned.engine.streams["s"].rewinding

    def fetch(self, pairs):
        start = self.owned.cursor.position
        records = [Record(at, at, *pair) for at, pair in enumerate(pairs, start)]
        self.owned.cursor.fetch = Fetch(start + len(records), Backlog([records]))

    def work(self, pairs=()):
        if pairs:
            self.fetch(pairs)
        while self.owned.has_work:
            self.owned.apply_slice(1)

    def save(self):
        """Returns the bytes written."""
        owned = self.owned
        owned.take_touched()
        entries = [*owned.stream_entries(), *owned.manifest_entries()]
        owned.mark_saved()
        self.log += [*entries, *owned.tombstones()]
        return sum(len(value) for _, value in entries)

    def stored(self):
        return [(key, value) for key, value in dict(self.log).items() if value is not None]


@pytest.fixture(scope="module")
def long_journal():
    worker = Worker()
    worker.work(duels(40_000))
    worker.save()
    return worker.log


def test_a_checkpoint_writes_what_is_new_and_expects_as_much(long_journal):
    worker, written, expected = Worker(long_journal), 0, 0
    for first in range(40_000, 42_000, 200):
        worker.work(duels(200, first))
        worker.owned.take_touched()
        expected += worker.owned.unsaved_bytes()
        written += worker.save()
    assert written / 10 < worker.owned.engine.streams["s"].journal_size / 10
    assert 0.5 < expected / written < 2
    assert state(Worker(worker.stored()).owned.engine) == state(worker.owned.engine)


def test_a_journal_that_keeps_growing_does_not_put_its_checkpoint_off(long_journal):
    worker, owed = Worker(long_journal), set()
    for first in 40_000, 45_000:
        worker.work(duels(5000, first))
        worker.owned.take_touched()
        owed.add(worker.owned.unsaved_bytes())
    assert len(owed) == 1


def test_a_stream_that_starts_again_shares_no_block_with_its_past(long_journal):
    worker = Worker(long_journal)
    worker.work(duels(1, 40_000))
    worker.save()
    worker.work([encode_change("s", Delete()), *duels(40_000, 7)])
    worker.save()
    assert state(Worker(worker.stored()).owned.engine) == state(worker.owned.engine)
    worker.work([encode_change("s", Delete())])
    worker.save()
    assert len(worker.stored()) == 1, "only the manifest is left"


def test_a_journal_that_is_cut_for_another_streams_sake_is_saved():
    small = {"max_state_megabytes": 1.5}
    worker, revisions = Worker(**small), [0]
    worker.work(duels(20_000))
    for number in range(6):
        worker.work(duels(8000, stream=b"t%d" % number, items=5))
        worker.save()
        before, worker = worker.owned.engine, Worker(worker.stored(), **small)
        assert state(worker.owned.engine) == state(before)
        revisions.append(worker.owned.engine.streams["s"].revision)
    assert revisions == sorted(revisions)
    assert revisions[-1] > 1


def test_a_rewind_and_a_backlog_take_turns(long_journal):
    worker = Worker(long_journal)
    worker.fetch([retraction(0), *duels(300, stream=b"other"), *duels(1, 40_000)])
    worker.owned.apply_slice(0)
    positions = []
    while worker.rewinding:
        positions.append(worker.owned.cursor.position)
        worker.owned.apply_slice(0)
    assert len(positions) > 3
    assert positions == sorted(set(positions)), "records were applied between its steps"
    assert worker.owned.cursor.fetch, "it did not wait for the backlog's end"


def test_a_run_of_corrections_costs_one_rewind_and_an_endless_one_is_shown(
    long_journal, monkeypatch
):
    one, many = Worker(long_journal), Worker(long_journal)
    one.work([retraction(0)])
    for first in range(1000, 0, -100):
        many.fetch([retraction(n) for n in range(first - 100, first)])
        while many.owned.cursor.fetch:
            many.owned.apply_slice(1)
    many.work()
    assert many.owned.rewind_steps == one.owned.rewind_steps

    monkeypatch.setattr(owning, "_REWIND_PATIENCE_SECONDS", 0)
    one.fetch([retraction(n) for n in range(1, 1000)])
    one.owned.apply_slice(0)
    while one.rewinding:
        one.owned.apply_slice(0)
    assert one.owned.cursor.fetch


def test_a_rewind_goes_on_after_a_restart_and_its_end_is_saved(long_journal):
    steady, stopped = Worker(long_journal), Worker(long_journal)
    steady.work([retraction(0)])
    stopped.fetch([retraction(0)])
    stopped.owned.apply_slice(0)
    stopped.save()
    restarted = Worker(stopped.stored())
    assert restarted.rewinding
    restarted.work()
    assert restarted.owned.changed
    restarted.save()
    assert state(Worker(restarted.stored()).owned.engine) == state(steady.owned.engine)


@pytest.mark.faults
def test_a_worker_killed_in_a_rewind_publishes_its_result_after_the_restart(pipeline):
    def last_consensus():
        return [m for m in pipeline.messages("consensus") if m["stream"] == "s"][-1]

    def start(*stage, **settings):
        return pipeline.start(
            "worker", program=("python", dying_worker.__file__, *stage), **settings
        )

    pipeline.send("rankings", duels(20_000))
    pipeline.send("examples", [("e", {"features": [0], "ranking": ["a", "b"]})])
    worker = start("stalled:rewind", checkpoint_seconds=0.1)
    pipeline.drain(worker)
    pipeline.send("rankings", [retraction(0), retraction(0)])
    worker.wait_for(lambda: worker.metric("rankdrift_rewinding_streams") == 1, "the rewind")

    # Meanwhile other records are answered, and the rewind itself is saved.
    pipeline.send("examples", [("e", {"features": [1]})])
    worker.wait_for(lambda: len(pipeline.messages("predictions")) == 1, "the prediction")
    worker.wait_for(lambda: saved_position(pipeline) == 20_002, "a checkpoint in mid-rewind")
    assert [m["changed"] for m in pipeline.messages("corrections")] == [True, False]
    assert worker.metric("rankdrift_corrections_total", change="retract") == 2
    assert last_consensus()["events"] == 20_000
    with closing(ProgressReader(Settings(pipeline.connection))) as reader:
        waiting = [p for p in reader.read(30).values() if p.end == 20_002]
    assert [(p.saved, p.heartbeat.applied) for p in waiting] == [(20_000, 20_000)]
    assert worker.stop(signal.SIGKILL) == -signal.SIGKILL

    worker = start("stalled:rewind")
    worker.wait_for(lambda: worker.metric("rankdrift_rewinding_streams") == 1, "the rewind")
    assert worker.stop() == 0

    # With no checkpoint due, only the correction itself can cause a consensus.
    worker = pipeline.start("worker", checkpoint_seconds=3600)
    worker.wait_for(lambda: last_consensus()["events"] == 19_999, "the corrected consensus")
    home = last_consensus()["partition"]
    pipeline.send("rankings", [encode_change("s", Rebuild())], partition=home)
    worker.wait_for(lambda: last_consensus()["offset"] == 20_002, "the same order again")
    pipeline.send("rankings", [encode_change("s", Hide(item="0"))], partition=home)
    worker.wait_for(lambda: "0" not in last_consensus()["ranking"], "the item to be hidden")
    assert worker.stop() == 0
    audit(pipeline)


def saved_position(pipeline):
    return max(manifest.position for manifest, _ in stored_state(pipeline, "rankings").values())
