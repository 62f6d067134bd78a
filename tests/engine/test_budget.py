import gc
import random
import tracemalloc

import pytest

from rankdrift.engine.partition import Partition
from rankdrift.messages.changes import Delete, Retire
from rankdrift.messages.records import Record
from rankdrift.settings.load import load_settings
from tests.engine.feeding import BALLOT, Feed, restored, state
from tests.fuzzing import encode


def growing(kind, count, seed=0, streams=12, name=str):
    """Streams that gain items, voters, ids, labels, features and waiting queries."""
    rng = random.Random(seed)
    for n in range(count):
        items = [name(own) for own in rng.sample(range(4 + n // 40), 3)]
        message = {"ranking": items, "id": f"{n:036}"}
        if kind == "rankings":
            message["voter"] = rng.randrange(500)
        elif n % 4 == 3:
            message["id"] = f"{n - 2:036}"
        else:
            message["features"] = {f"f{rng.randrange(2 + n // 200)}": rng.random(), "c": "x"}
            message |= {"ranking": None} if n % 4 else {}
        rng_stream = random.Random(n // 4).randrange(1 + min(n // 30, streams))
        yield Record(n, n * 1000, f"s{rng_stream}".encode(), encode(message))


@pytest.mark.parametrize("kind", ["rankings", "examples"])
@pytest.mark.parametrize("megabytes", [0.3, 0.9])
def test_a_partition_fills_at_the_same_record_whatever_its_batches_and_restarts(kind, megabytes):
    settings, records = load_settings(max_state_megabytes=megabytes), list(growing(kind, 5200))
    whole, single, outputs = Partition(kind, 0, settings), Partition(kind, 0, settings), []
    expected = whole.apply(records)
    for record in records:
        outputs += single.apply([record])
        if record.offset % 701 == 0:
            used, single = single.source.budget.used, restored(single, settings)
            assert single.source.budget.used == used
    assert (outputs, state(single)) == (expected, state(whole))
    assert "state_full" in {getattr(output, "reason", None) for output in outputs}
    assert 0.95 < whole.source.budget.used / (megabytes * 1e6) < 1.15


def test_known_streams_go_on_in_a_full_partition_until_a_deletion_makes_room():
    send = Feed("rankings", max_state_megabytes=0.1)
    send(BALLOT, "known")
    assert send({"ranking": list(range(100))}, "large") == []
    for stream, ballot in ("new", BALLOT), ("known", {"ranking": ["a", "c"]}):
        assert [own.reason for own in send(ballot | {"id": "again"}, stream)] == ["state_full"]
    for number in range(2000):
        assert send(BALLOT | {"id": number, "voter": number}, "known") == []
    known = send.partition.streams["known"]
    assert (known.model.events, known.size < 25_000) == (2001, True)
    send.change(Delete(), "large")
    assert send({"ranking": ["a", "c"], "id": "again"}, "known") == send(BALLOT, "new") == []
    assert known.model.events == 2002


def test_a_retire_that_makes_room_ends_a_full_partition_at_once():
    send, items = Feed("rankings"), [f"item {n}" for n in range(40)]
    send({"ranking": items})
    send.partition.source.budget.limit = send.partition.source.budget.used
    newcomer = {"ranking": ["item 39", "new"]}
    assert [rejected.reason for rejected in send(newcomer)] == ["state_full"]
    for item in items[:30]:
        assert send.change(Retire(item)) == []
    assert send(newcomer) == []


def test_known_examples_are_learned_and_answered_in_a_full_partition():
    send = Feed("examples", max_state_megabytes=0.001)
    send({"features": {"x": 0}, "ranking": ["a", "b"]})
    for new in {"features": {"y": 1}}, {"ranking": ["c"]}:
        assert send({"features": {"x": 0}, "ranking": ["a"]} | new)[0].reason == "state_full"
    for number in range(300):
        send({"features": {"x": number % 2}, "ranking": ["a", "b"][:: 1 - number % 2 * 2]})
    for features in {"x": 1, "y": 1}, {"x": 1}:
        assert send({"features": features, "id": "q"})[0].ranking == ["b", "a"]
    assert send({"id": "q", "ranking": ["a", "b"]})[0].type == "checked"
    assert send.partition.streams["s"].size < 25_000


def test_state_over_the_budget_opens_whole():
    send = Feed("rankings")
    for stream in "abc":
        send({"ranking": list(range(100))}, stream)
    before = state(send.partition)
    send.partition = restored(send.partition, load_settings(max_state_megabytes=0.01))
    assert state(send.partition) == before
    assert (send({"ranking": [2, 1]}, "a"), send(BALLOT, "d")[0].reason) == ([], "state_full")


def held_by(make, records):
    make().apply(records[:300])  # loads the kernels
    gc.collect()
    tracemalloc.start()
    partition = make()
    for start in range(0, len(records), 500):
        partition.apply(records[start : start + 500])
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return partition, held


@pytest.mark.parametrize("kind", ["rankings", "examples"])
@pytest.mark.parametrize("shape", ["many small", "few large"])
def test_the_count_errs_high_but_not_by_much(kind, shape):
    records = list(growing(kind, 2400, streams=2, name=lambda item: f"{item:0200}"))
    if shape == "many small":
        records = [Record(r.offset, 0, b"%d" % (r.offset // 8), r.value) for r in records]
    partition, held = held_by(lambda: Partition(kind, 0, load_settings()), records)
    journals = sum(stream.journal_size for stream in partition.streams.values())
    assert held < partition.source.budget.used + journals < 3.5 * held
