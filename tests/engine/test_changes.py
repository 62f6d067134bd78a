import zlib

import pytest

from rankdrift.engine.mixtures.windows import Window
from rankdrift.engine.partition import Partition
from rankdrift.messages.changes import MARK, Delete, Piece, Retire, encode_change
from rankdrift.messages.records import Record
from rankdrift.settings.load import load_settings
from tests.engine.feeding import BALLOT, Feed, learned, restored, state
from tests.fuzzing import encode
from tests.traffic import Traffic


def pieces(snapshot, size=3000):
    whole = len(snapshot), zlib.crc32(snapshot)
    return [Piece(*whole, at, snapshot[at : at + size]) for at in range(0, len(snapshot), size)]


def busy(kind, **settings):
    send, traffic = Feed(kind, **settings), Traffic(streams=3, bad_share=0)
    pairs = traffic.ballots(600) if kind == "rankings" else traffic.examples(600)
    send.partition.apply(Record(n, n, *pair) for n, pair in enumerate(pairs))
    return send


def test_no_value_under_a_streams_name_is_a_change():
    send = Feed("rankings")
    send(BALLOT)
    key, value = encode_change("s", Delete())
    records = [(b"s", value), (key.decode(errors="replace").encode(), value), (key, encode(BALLOT))]
    outputs = send.partition.apply(Record(n, 0, *pair) for n, pair in enumerate(records, 1))
    assert [own.reason for own in outputs] == ["bad_field", "bad_field", "bad_change"]
    assert send.partition.streams["s"].model.events == 1
    with pytest.raises(UnicodeDecodeError):
        MARK.decode()


def test_a_deletion_takes_its_place_within_a_batch():
    send, ballot = Feed("rankings"), (b"s", encode(BALLOT))
    pairs = [ballot, ballot, encode_change("s", Delete()), ballot]
    (ended,) = send.partition.apply(Record(n, 0, *pair) for n, pair in enumerate(pairs))
    consensus = send.partition.consensus("s")
    assert (ended.type, ended.offset, consensus.epoch, consensus.events) == ("expired", 2, 3, 1)


@pytest.mark.parametrize("forgetting", ["auto", "1h"])
@pytest.mark.parametrize("name", ["b0", "b1", "b2"])  # complete ballots, top-k lists and subsets
def test_a_retired_item_leaves_the_others_in_their_order_and_may_return(name, forgetting):
    send = busy("rankings", forgetting=forgetting)
    before = send.partition.consensus(name).ranking
    assert send.change(Retire(before[2]), name) == []
    assert send.partition.consensus(name).ranking == before[:2] + before[3:]
    assert send.change(Retire(before[2]), name)[0].reason == "bad_change"

    twin = restored(send.partition, load_settings(forgetting=forgetting))
    later = Traffic(1, streams=3, bad_share=0).ballots(1500)[900:]
    records = [Record(n, n, *pair) for n, pair in enumerate(later, twin.position)]
    assert send.partition.apply(records) == twin.apply(records)
    assert state(send.partition) == state(twin)
    assert before[2] in twin.consensus(name).ranking


@pytest.mark.parametrize(("kind", "name"), [("rankings", "b2"), ("examples", "e0")])
def test_a_stream_outlives_the_retirement_of_all_its_items(kind, name):
    send, message = busy(kind), {"features": [0, 0], "ranking": ["x", "y"]}
    for item in list(send.partition.streams[name].items):
        assert send.change(Retire(item), name) == []
        assert item not in send.partition.streams[name].items
        assert state(restored(send.partition, load_settings())) == state(send.partition)
    send(message, name)
    assert send.partition.streams[name].items == ["x", "y"]


def test_a_window_forgets_a_retired_item_and_keeps_its_ties():
    partition = Partition("rankings", 0, settings := load_settings())
    rankings = [["x", "a", "b"], ["x"], ["a", ["b", "c", "x"]], ["c", ["x", "y"], "a"]]
    pairs = [(b"s", encode({"ranking": own})) for own in rankings]
    pairs += [encode_change("s", Retire("x"))]
    partition.apply(Record(n, 0, *pair) for n, pair in enumerate(pairs))
    ballots = Window.of(partition.streams["s"], settings.mixtures.default).selection.ballots
    spelled = ["=" * (own < 0) + ballots.names[max(own, ~own)] for own in ballots.entries.tolist()]
    assert (spelled, ballots.lengths.tolist()) == (
        ["a", "b", "a", "b", "=c", "c", "y", "a"],
        [2, 3, 3],
    )


@pytest.mark.parametrize(("kind", "name"), [("rankings", "b2"), ("examples", "e0")])
def test_an_import_survives_a_restart_and_other_records_between_its_pieces(kind, name):
    original, send = busy(kind).partition.streams[name], Feed(kind)
    for piece in pieces(original.snapshot()):
        send({"features": [0], "ranking": ["x", "y"]}, "copy")
        assert send.change(piece, "copy") == []
        send.partition = restored(send.partition, load_settings())
    copy = send.partition.streams["copy"]
    assert learned(copy) == learned(original)
    assert (copy.epoch, send.partition.upload) == (send.partition.position - 1, None)


def test_a_bad_import_changes_no_stream():
    snapshot, send = busy("rankings").partition.streams["b0"].snapshot(), Feed("rankings")
    send(BALLOT)
    before, (first, second, *_) = state(send.partition), pieces(snapshot)
    wrong_sum = Piece(3, 0, 0, b"abc")
    examples = busy("examples").partition.streams["e0"].snapshot()
    for piece in second, wrong_sum, *pieces(b"junk"), *pieces(examples, 10**6):
        assert [own.reason for own in send.change(piece)] == ["bad_change"]
    assert (send.change(first), state(send.partition)) == ([], before)
    small = Feed("rankings", max_state_megabytes=0.02)
    assert small.change(*pieces(snapshot, 10**6))[0].reason == "state_full"


@pytest.mark.parametrize("batch", [1, 3])
def test_an_import_that_was_cut_short_is_let_go(batch):
    snapshot, partition = (
        busy("rankings").partition.streams["b0"].snapshot(),
        Feed("rankings").partition,
    )
    first, second, *_ = [encode_change("s", own) for own in pieces(snapshot)]
    records = [Record(0, 0, *first), Record(10**6, 0, b"t", encode(BALLOT))]
    records += [Record(10**6 + 1, 0, *second)]
    outputs = [
        own for at in range(0, 3, batch) for own in partition.apply(records[at : at + batch])
    ]
    assert ([own.reason for own in outputs], partition.upload) == (["bad_change"], None)


def test_a_full_partition_takes_a_batch_whose_offsets_lie_far_apart():
    partition = Feed("rankings", max_state_megabytes=0.001).partition
    partition.apply(Record(n * 5000, 0, b"s", encode(BALLOT)) for n in range(1500))
    assert (partition.overflowed, partition.streams["s"].model.events) == (True, 1500)
