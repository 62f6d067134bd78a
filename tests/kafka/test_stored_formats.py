"""State that a release stored opens in every later one.

A sample is two changelog partitions, and the consensus and prediction that each stream gave when it
was written. Never change one. For a new format, run this file as a module to add its sample.
"""

import json
from pathlib import Path

import msgspec
import pytest

from rankdrift.engine.inspection import open_as_stored
from rankdrift.kafka.fetching.cursors import Fetch
from rankdrift.kafka.fetching.slices import Backlog
from rankdrift.kafka.state.backup import BackupFile
from rankdrift.kafka.state.versions import FORMAT
from rankdrift.kafka.topics import INPUTS, Topic
from rankdrift.kafka.worker.owned import OwnedPartition
from rankdrift.messages.changes import Ban, Hide, Rename, encode_change
from rankdrift.messages.outputs import Rejected
from rankdrift.messages.records import Record
from rankdrift.settings.load import load_settings
from tests.engine.feeding import Feed
from tests.fuzzing import encode
from tests.traffic import Traffic

FOLDER = Path(__file__).with_name("stored")
COUNT = 1500
FIRST_END = 501, 499_000  # the position and the clock of the samples that do not state theirs


def recovered(kind, entries, relevance=False):
    settings = load_settings(expire_after="1h", kfc_relevance=relevance)
    owned = OwnedPartition(kind, 0, Topic("in", 1, "id"), settings, 10**6)
    records = [Record(offset, None, *entry) for offset, entry in enumerate(entries)]
    owned.cursor.target = len(records)
    owned.cursor.fetch = Fetch(len(records), Backlog([records]))
    owned.read_changelog()
    owned.finish_recovery(lambda: records)
    assert owned.recovered
    return owned


def apply(owned, pairs):
    start = owned.cursor.position
    records = [Record(at, at * 1000, *pair) for at, pair in enumerate(pairs, start)]
    owned.cursor.fetch, outputs = Fetch(start + len(records), Backlog([records])), []
    while owned.cursor.fetch:
        outputs += owned.apply_slice(1)
    return outputs


def what_it_knows(owned):
    known = {}
    for name, stream in owned.engine.streams.items():
        known[name] = {"events": stream.model.events, "repeats": stream.repeats}
        known[name] |= {"error": stream.model.error.total}
        if owned.kind == "rankings":
            consensus = stream.consensus()
            fields = "ranking", "scores", "model", "epoch", "offset", "effective_events", "rho"
            known[name] |= {field: getattr(consensus, field) for field in fields}
            known[name] |= {"journal": consensus.journal.ballots}
        else:
            known[name] |= {"ranking": stream.model.predict_one([0.2, 0.7])}
    return known


@pytest.mark.parametrize("relevance", [False, True])
@pytest.mark.parametrize("kind", INPUTS)
@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_stored_sample_opens_whole_and_goes_on(kind, number, relevance):
    sample = msgspec.msgpack.decode((FOLDER / f"format{number}.msgpack").read_bytes())[kind]
    owned = recovered(kind, sample["changelog"], relevance)

    (timeline,) = owned.engine.timelines.values()
    assert (owned.cursor.position, timeline.clock) == tuple(sample.get("end", FIRST_END))
    known = what_it_knows(owned)
    assert known.keys() == sample["known"].keys()
    for name, facts in sample["known"].items():
        for fact in facts.keys() & {"events", "repeats", "model", "epoch", "offset"}:
            assert known[name][fact] == facts[fact], (name, fact)
        assert known[name].get("journal", 0) == facts.get("journal", 0)
        assert known[name]["error"] == pytest.approx(facts["error"])
        if relevance and kind == "examples":  # other experts now order the labels
            assert sorted(known[name]["ranking"]) == sorted(facts["ranking"])
        else:
            assert known[name]["ranking"] == facts["ranking"]
        # A later model took over format 1's duels, as tests/models/consensus/test_stored.py checks.
        if kind == "rankings" and not (number == 1 and facts["model"] == "pairwise"):
            # Loosely, as these also depend on constants that may be tuned.
            for fact in "scores", "effective_events", "rho":
                # Format 2's experts for duels hand their memories to filters of other sizes.
                resized = (number, facts["model"]) == (2, "pairwise") and fact != "scores"
                margin = 0.15 if resized else 0.02
                assert known[name][fact] == pytest.approx(facts[fact], rel=margin, abs=0.01)

    # Formats 1 and 2 stored ids without their content, so anything under one is a repeat.
    resent = sample.get("resent") or [
        (name.encode(), encode({"id": stored_id, "ranking": ["b", "a"]}))
        for name, facts in sample["known"].items()
        for stored_id in facts["ids"]
    ]
    assert apply(owned, resent) == []
    assert owned.engine.source.counts["repeats"] == len(resent)

    # A ballot, or the label of a query that was waiting.
    name = "b0" if kind == "rankings" else "e0"
    outputs = apply(owned, [(name.encode(), encode({"id": "late", "ranking": ["b", "a"]}))])
    assert [output.type for output in outputs] == ["checked"] * (kind == "examples")
    assert what_it_knows(owned)[name]["events"] == known[name]["events"] + 1
    if kind == "rankings":
        new, old = apply(owned, [(b"b0", encode({"retract": which})) for which in ("late", 2)])
        assert (new.changed, isinstance(old, Rejected)) == (True, number < 3)
        assert what_it_knows(owned)[name]["events"] == known[name]["events"] - (number >= 3)


def test_an_export_of_format_1_imports_whole():
    """Commit 7d0a5d4 wrote it, with every model and kind of forgetting."""
    expected, found = json.loads((FOLDER / "export1.json").read_text()), {}
    with BackupFile(FOLDER / "export1.zip") as backup:
        for index, entry in enumerate(backup.entries):
            model, forgetting = entry.name.split("-")
            copy, model = backup.copy(index), model.replace("kfc", "auto")
            shown = open_as_stored(entry.input, entry.name, copy.snapshot)
            assert str(shown.settings.forgetting) == forgetting
            send = Feed(entry.input, forgetting=forgetting, model=model)
            for piece in copy.pieces(4000):
                assert send.change(piece) == []
            stream = send.partition.streams["s"]
            found[entry.name] = {
                "events": stream.model.events,
                "repeats": stream.repeats,
                "ids": stream.journaled.ballots.held
                if entry.input == "rankings"
                else len(stream.ids),
                "ranking": stream.consensus().ranking
                if entry.input == "rankings"
                else stream.model.predict_one([0.2, 0.7]),
            }
    assert found == expected


def write_sample():
    """It has blocks, corrections of several kinds, and a stream in mid-rewind."""
    traffic, sample = Traffic(streams=3, bad_share=0), {}
    ballots = [
        (b"b0", encode({"id": f"v{n}", "voter": n % 3, "ranking": ["a", "b"]})) for n in range(9)
    ]
    corrections = [
        (b"b0", encode({"replaces": 5, "ranking": ["h", "a"]})),
        encode_change("b0", Ban(voter="1")),
        encode_change("b1", Rename(item="a", to="z")),
        encode_change("b1", Hide(item="b")),
        (b"b2", encode({"ranking": ["a", "b"]})),
        (b"b1", encode({"ranking": ["a", "c"]})),
        (b"b0", encode({"ranking": ["a", "c"]})),
        (b"b2", encode({"retract": 7})),
    ]
    examples = [
        (b"e1", encode({"id": n, "features": [n % 7, n % 5], "ranking": ["a", "b"]}))
        for n in range(1100)
    ]
    query = b"e0", encode({"id": "late", "features": [0.1, 0.1]})
    inputs = {
        "rankings": ([*traffic.ballots(COUNT), *ballots, *corrections], ballots),
        "examples": ([*examples, *traffic.examples(COUNT // 3), query], examples[::100]),
    }
    for kind, (pairs, resent) in inputs.items():
        owned = recovered(kind, [])
        apply(owned, pairs)
        owned.take_touched()
        entries = [*owned.stream_entries(), *owned.manifest_entries()]
        (timeline,) = owned.engine.timelines.values()
        sample[kind] = {"changelog": entries, "known": what_it_knows(owned), "resent": resent}
        sample[kind]["end"] = owned.cursor.position, timeline.clock
    with (FOLDER / f"format{FORMAT}.msgpack").open("xb") as file:
        file.write(msgspec.msgpack.encode(sample))


if __name__ == "__main__":
    write_sample()
