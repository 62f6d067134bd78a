"""A copy of a stream, from the records that a command gathers to the worker that takes it."""

import zlib

import msgspec
import pytest

from rankdrift.engine import copies
from rankdrift.engine.copies import StreamCopy
from rankdrift.engine.inspection import open_as_stored
from rankdrift.engine.partition import Partition
from rankdrift.kafka.state.facts import _details, _facts
from rankdrift.kafka.state.gathering import GatheredStream
from rankdrift.messages.changes import MARK, Ban, Delete, Hide, Rename, Retire, encode_change
from rankdrift.messages.records import Record
from rankdrift.settings.load import load_settings
from tests.engine.feeding import BALLOT, Feed, learned, restored, state
from tests.fuzzing import encode
from tests.traffic import Traffic

SETTINGS = {"forgetting": "1h", "recent_ids": 7, "kfc_window": 50, "history_every": "1m"}
KINDS = pytest.mark.parametrize(("kind", "name"), [("rankings", "b0"), ("examples", "e0")])


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(copies, "_BATCH_BYTES", 4000)


def copied(kind, name, saved):
    """A stream that took all its records, and its copy from when it had saved so many."""
    traffic, whole = Traffic(streams=1), Partition(kind, 0, load_settings(**SETTINGS))
    pairs = traffic.ballots(300) if kind == "rankings" else traffic.examples(300)
    pairs = [pair for pair in pairs if pair[0] == name.encode()]
    pairs.insert(280, encode_change(name, Retire("c")))
    records = [Record(n, 10**12 + n * 10_000, *pair) for n, pair in enumerate(pairs)]
    whole.apply(records[:saved])
    gathered = GatheredStream(kind, name, 0, copy=StreamCopy(state(whole).get(name, b"")))
    for record in records[saved:]:
        gathered.take(record, growing=False)
    whole.apply(records[saved:])
    assert gathered.copy.part_count > 3
    return whole.streams[name], gathered.copy


@KINDS
@pytest.mark.parametrize("saved", [0, 100])
def test_a_copy_becomes_the_stream_at_its_last_piece_and_publishes_nothing(kind, name, saved):
    (original, copy), send = copied(kind, name, saved), Feed(kind, **SETTINGS)
    for piece in copy.pieces(3000):
        assert not send.partition.streams
        assert send.change(piece) == []
        send.partition = restored(send.partition, load_settings(**SETTINGS))
    assert (learned(send.partition.streams["s"]), send.partition.upload) == (
        learned(original),
        None,
    )


@pytest.mark.parametrize("taken", [0, 1, 7])
def test_an_import_that_the_workers_have_not_finished_is_copied_whole(taken):
    (original, copy), first = copied("rankings", "b0", 100), Feed("rankings", **SETTINGS)
    pieces = list(copy.pieces(3000))
    for piece in pieces[:taken]:
        first.change(piece)
    gathered = GatheredStream("rankings", "s", 0, upload=first.partition.upload)
    for offset, piece in enumerate(pieces[taken:], taken):
        gathered.take(Record(offset, 0, *encode_change("s", piece)), growing=False)
    second = Feed("rankings", **SETTINGS)
    for piece in gathered.copy.pieces(3000):
        assert second.change(piece) == []
    assert learned(second.partition.streams["s"]) == learned(original)

    gathered.take(Record(99, 0, *encode_change("s", Delete())), growing=False)
    assert gathered.copy is None


def test_a_copy_that_lacks_a_part_or_has_anothers_changes_nothing():
    ours, theirs = (list(copied("rankings", "b0", saved)[1].pieces(10**6)) for saved in (0, 1))
    send = Feed("rankings")
    send(BALLOT)
    before = state(send.partition)
    for pieces in ours[:1] + ours[2:], ours[:1] + theirs[1:]:
        reasons = {rejected.reason for piece in pieces for rejected in send.change(piece)}
        assert (reasons, state(send.partition)) == ({"bad_change"}, before)


@pytest.mark.parametrize("saved", [0, 60, 62, 65])  # The last two are in the middle of a rewind.
def test_a_copy_carries_the_journal_and_every_correction(saved):
    def duel(n, **fields):
        ranking = ["abcd"[n % 4], "abcd"[(n + 1 + n % 3) % 4]]
        return {"ranking": ranking, "id": n, "voter": f"v{n % 5}", "ts": 10**12 + n} | fields

    pairs = [(b"s", encode(message)) for message in [*map(duel, range(60)), {"retract": 7}]]
    pairs += [encode_change("s", change) for change in (Ban("v1"), Rename("a", "z"), Hide("d"))]
    pairs.append((b"s", encode({"replaces": 8, "ranking": ["c", "b"]})))
    records, first = [Record(n, 0, *pair) for n, pair in enumerate(pairs)], Feed("rankings")
    first.partition.apply(records[:saved])
    snapshot = state(first.partition).get("s", b"")
    gathered = GatheredStream("rankings", "s", 0)
    opened = gathered.start_from(StreamCopy(snapshot))
    if saved > 60:
        assert (_facts(opened, "rankings", 0).events, _details(opened)["bans"]) == (None, 1)
        assert opened.rewinding
    for record in records[saved:]:
        gathered.take(record, growing=False)
    second = Feed("rankings")
    for piece in gathered.copy.pieces(3000):
        assert second.change(piece) == []

    assert [second(duel(n)) for n in range(60)] == [[]] * 60
    assert second({"retract": 9})[0].ballots == 1
    for n in range(60, 70):
        second(duel(n))
    clean = Feed("rankings")
    for n in range(70):
        ballot = duel(n, ranking=["c", "b"], voter=None) if n == 8 else duel(n)
        if n not in (7, 9) and ballot["voter"] != "v1":
            clean(ballot | {"ranking": [item.replace("a", "z") for item in ballot["ranking"]]})
    clean.change(Hide("d"))
    ours, theirs = second.partition.consensus("s"), clean.partition.consensus("s")
    assert (ours.events, ours.scores) == (theirs.events, theirs.scores)
    assert (ours.events, sorted(ours.ranking)) == (54, ["b", "c", "z"])


def test_a_piece_of_version_1_is_a_whole_import():
    source, target = Feed("rankings"), Feed("rankings").partition
    source(BALLOT)
    data = state(source.partition)["s"]
    piece = {"type": "import", "v": 1, "size": len(data), "crc": zlib.crc32(data), "start": 0}
    value = msgspec.json.encode(piece | {"data": data, "moving": False})
    assert target.apply([Record(0, 0, MARK + b"s", value)]) == []
    assert learned(target.streams["s"]) == learned(source.partition.streams["s"])


def test_a_stream_over_the_default_limits_opens_as_it_was_stored():
    partition = Feed("rankings", max_live_items=30_000, recent_ids=9000, forgetting="0.9").partition
    duels = [{"ranking": [f"a{n}", f"b{n}"], "id": n} for n in range(6000)]
    partition.apply(Record(n, 0, b"s", encode(duel)) for n, duel in enumerate(duels))
    snapshot = state(partition)["s"]
    opened = open_as_stored("rankings", "s", snapshot)
    assert (len(opened.items), opened.measure()) == (12_000, partition.streams["s"].measure())
    assert opened.snapshot() == snapshot


def test_examples_open_as_they_were_stored():
    send = Feed("examples", kfc_window=2000, forgetting="0.9", max_labels=150, scale="none")
    send({"features": [1], "ranking": list(range(120))})
    snapshot = state(send.partition)["s"]
    assert open_as_stored("examples", "s", snapshot).snapshot() == snapshot
