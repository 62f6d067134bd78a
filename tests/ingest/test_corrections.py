"""A source's updates and deletions, from its events to the ballots that count."""

import json
import random
from collections import Counter

import pytest

from rankdrift.engine.partition import Partition
from rankdrift.kafka.fetching.unpacking import Fetched
from rankdrift.kafka.ingest import survey
from rankdrift.kafka.ingest.translation import Translator
from rankdrift.messages.outputs import Rejected
from rankdrift.messages.records import Record
from rankdrift.settings.load import Settings
from rankdrift.settings.sources import SourceSettings
from support.forking import run
from tests.ingest.source import final_consensus

NOW = 1_700_000_000_000
MATCHES = {"pair": ("a", "b"), "winner": "winner"}
ROW = {"id": 7, "a": "ada", "b": "bo", "winner": "ada", "league": "north"}
FIXED = ROW | {"winner": "bo"}
BY_LEAGUE = {"streams": ["all", "in-{league}"]}


def envelope(op, before, after):
    return {"before": before, "after": after, "source": {"table": "matches"}, "op": op, "ts_ms": 1}


def wrapped(payload):
    return {"schema": {"type": "struct", "fields": []}, "payload": payload}


def key_only(row):
    return dict.fromkeys(row) | {"id": row["id"], "a": ""}


FORMS = {
    "whole rows": envelope,
    "with a schema": lambda *change: wrapped(envelope(*change)),
    "keys only": lambda op, old, new: envelope(op, old and key_only(old), new),
    "no before": lambda op, old, new: envelope(op, None, new),
    "flat": lambda op, old, new: (new or key_only(old)) | {"__op": op},
    "flat, marked": lambda op, old, new: (new or old) | {"__deleted": json.dumps(not new)},
    "flat, with tombstones": lambda op, old, new: new,
}


class Copy:
    """A source's translator, which writes straight to a partition."""

    def __init__(self, **table):
        settings = Settings(sources={"all": SourceSettings(**table)})
        self.translator = Translator("all", settings)
        self.partition = Partition(self.translator.kind, 0, settings)
        self.sample = []

    def __call__(self, event, key=None):
        """Returns the rejections, of ingest and of the worker."""
        key = json.dumps(key).encode() if isinstance(key, dict) else key
        value = None if event is None else json.dumps(event).encode()
        record = Fetched(len(self.sample), NOW + len(self.sample), key, value, [])
        self.sample.append((0, record))
        result = self.translator.translate(0, record)
        messages = enumerate(result.messages, self.partition.position)
        outputs = self.partition.apply(Record(n, 2 * NOW, *message) for n, message in messages)
        return [out for out in (result.rejected, *outputs) if isinstance(out, Rejected)]

    def winners(self):
        return Counter(
            (name, ballots.ids[ballots.items(number)[0]])
            for name, stream in self.partition.streams.items()
            for ballots in stream.journaled.counted_runs()
            for number in range(len(ballots.headers))
        )


def reasons(rejections):
    return [rejected.reason for rejected in rejections]


@pytest.mark.parametrize("mapped_id", ["id", None])
@pytest.mark.parametrize("form", FORMS)
def test_the_streams_count_a_table_as_it_now_stands(form, mapped_id):
    whole = form in ("whole rows", "with a schema")
    table = MATCHES | (BY_LEAGUE if whole else {}) | {"upsert": "tombstones" in form}
    copy, rng, rows = Copy(**table, id=mapped_id, deleted="void"), random.Random(form), {}
    for _ in range(200):
        number = rng.randrange(4)
        key, old = {"id": number}, rows.get(number)
        key = wrapped(key) if form == "with a schema" else key
        new = {"id": number, "a": f"a{number}", "b": f"b{number}", "void": rng.random() < 0.1}
        new |= {"winner": rng.choice([new["a"], new["b"], None])}
        new |= {"league": rng.choice(["north", "north", "south", None])}
        op = rng.choice("uuurd" if old else "ccr")
        rows[number] = new = None if op == "d" else new
        if op == "r" and old:  # A snapshot cannot say that a row has moved.
            new["league"], old = old["league"], None
        rejections = copy(FORMS[form](op, old, new), key)
        if op == "d" and "tombstones" not in form:
            assert copy(None, key) == []

        counted = [row for row in rows.values() if row and row["winner"] and not row["void"]]
        expected = [("all", row["winner"]) for row in counted]
        expected += [(f"in-{r['league']}", r["winner"]) for r in counted if whole and r["league"]]
        assert copy.winners() == Counter(expected)
        assert not (new in counted and rejections)
        assert rejections or not new or new["winner"] or new["void"]


@pytest.mark.parametrize("prefix", ["after.", "payload.after."])
def test_a_table_that_reaches_into_the_envelope_follows_it_too(prefix):
    a, b, winner, row_id = (prefix + name for name in ("a", "b", "winner", "id"))
    copy = Copy(pair=(a, b), winner=winner, id=row_id, streams=["{source.table}"])
    assert copy(wrapped(envelope("c", None, ROW))) + copy(wrapped(envelope("u", ROW, FIXED))) == []
    assert copy.winners() == {("matches", "bo"): 1}
    assert (copy(wrapped(envelope("d", FIXED, None))), copy.winners()) == ([], {})
    survey.check_mapping(copy.translator, copy.sample)


def test_what_cannot_be_followed_is_rejected_with_its_cause(caplog):
    copy = Copy(**MATCHES, **BY_LEAGUE)
    copy(envelope("c", None, ROW), b"\0\0\0\0\1\x0e")
    (no_id,) = copy(envelope("u", ROW, FIXED))
    (truncated,) = copy({"source": {"table": "matches"}, "op": "t", "ts_ms": 1})
    (tombstone,) = copy(None, b"8")
    assert "row's id" in no_id.detail and "truncated" in truncated.detail
    assert "upsert = true" in tombstone.detail
    assert copy(envelope("u", None, FIXED), b"\0\0\0\0\1\x0e") == []
    assert "REPLICA IDENTITY FULL" in caplog.text
    (partly,) = copy(envelope("d", key_only(ROW), None), b"\0\0\0\0\1\x0e")
    assert (partly.field, "REPLICA IDENTITY FULL" in partly.detail) == ("league", True)
    assert copy.winners() == {("in-north", "bo"): 1}


def test_an_update_of_a_row_that_the_journal_has_dropped_is_no_second_ballot():
    copy = Copy(**MATCHES, id="id")
    copy(envelope("c", None, ROW))
    copy.partition.streams["all"].shrink_journal(0)
    assert reasons(copy(envelope("u", None, FIXED))) == ["unknown_ballot"]
    assert copy.partition.streams["all"].model.events == 1


def test_plain_fields_correct_and_delete():
    copy = Copy(**MATCHES, id="id", replaces="corrects", retract="cancels", deleted="gone")
    assert copy(ROW) + copy(ROW) + copy(FIXED | {"id": 8, "corrects": 7, "gone": "N"}) == []
    assert copy.winners() == {("all", "bo"): 1}
    assert copy.partition.streams["all"].journaled.reach() == (1, NOW)
    assert reasons(copy(ROW | {"id": 9, "gone": "perhaps"})) == ["bad_field"]
    assert copy(ROW | {"id": 9}) + copy({"id": 9, "gone": "2026-01-02T03:04:05Z"}) == []
    assert (copy({"cancels": 7}), copy.winners()) == ([], {})


def test_a_sources_duplicate_of_an_example_is_a_repeat_and_none_can_be_changed():
    copy, row = Copy(features=["x"], ranking="order"), {"x": 1, "order": ["a", "b"]}
    assert copy(envelope("c", None, row), b"1") + copy(envelope("r", None, row), b"1") == []
    assert reasons(copy(envelope("u", row, row | {"x": 2}), b"1")) == ["id_conflict"]
    assert reasons(copy(envelope("d", row, None), b"1")) == ["bad_field"]
    assert copy.partition.streams["all"].model.events == 1


def test_a_worker_ends_as_a_replay_of_the_table_that_debezium_left(source, pipeline, tmp_path):
    rng, rows = random.Random(1), {}
    for number in range(300):
        a, b = rng.sample("pqrstu", 2)
        rows[number] = {"id": number, "a": a, "b": b, "winner": min(a, b), "league": number % 2}
        rows[number]["played"] = NOW + number * 1000
    changes = [(number, envelope("r", None, row)) for number, row in rows.items()]
    for number in rng.sample(range(300), 40):
        changes.append((number, envelope("u", rows[number], rows[number] | {"winner": "tie"})))
        rows[number] = rows[number] | {"winner": "tie"}
    for number in rng.sample(range(300), 20):
        changes += [(number, envelope("d", rows.pop(number), None)), (number, None)]
    changes += [(number, envelope("r", None, row)) for number, row in rows.items()]
    keyed = [(json.dumps(wrapped({"id": n})), event and wrapped(event)) for n, event in changes]
    pipeline.send("votes", keyed)
    source.map(MATCHES | BY_LEAGUE, time="played")

    source.copy()
    pipeline.drain(pipeline.start("worker"))
    (file := tmp_path / "table.jsonl").write_text("\n".join(map(json.dumps, rows.values())))
    flags = "--config", source.config, "--source", "arena", "--json"
    replayed = run("rankdrift", "replay", file, *flags, check=True).stdout.splitlines()
    published = final_consensus(pipeline.messages("consensus"))
    assert published == final_consensus(map(json.loads, replayed))
    assert (len(published), pipeline.read("rejected")) == (3, [])
    assert len(pipeline.read("corrections")) == 2 * 60

    pipeline.send("votes", [(keyed[0][0], envelope("d", ROW, None))])
    assert '→ in-north: {"retract":"0"}' in source.run("--dry-run").stdout
