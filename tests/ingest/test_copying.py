"""What `rankdrift ingest` makes of a JSON topic."""

import json

import pytest

from support.arenas import battles
from support.forking import run
from tests.ingest.source import ARENA, final_consensus
from tests.kafka.patching import patched
from tests.schemas.validation import check_output

(BATTLE,) = battles(1, start=1)


@pytest.mark.parametrize("held_bytes", [48 << 20, 600_000], ids=["roomy", "cramped"])
def test_a_backfill_ends_as_a_replay_of_the_sorted_events(source, pipeline, tmp_path, held_bytes):
    events = list(battles(6000))
    # As an unkeyed producer does it: long runs in one partition. The last stays empty.
    for n, start in enumerate(range(0, len(events), 250)):
        source.send(events[start : start + 250], partition=n * n % 7 % 5)
    source.copy(program=patched("rankdrift.kafka.ingest.merge", HELD_BYTES=held_bytes))
    assert [message["id"] for message in source.ballots()] == [
        event["battle_id"] for event in events
    ]

    pipeline.drain(pipeline.start("worker"))
    (file := tmp_path / "votes.jsonl").write_text("".join(f"{json.dumps(e)}\n" for e in events))
    flags = "--config", source.config, "--source", "arena", "--json"
    replayed = run("rankdrift", "replay", file, *flags, check=True).stdout.splitlines()
    published = final_consensus(pipeline.messages("consensus"))
    assert published == final_consensus(map(json.loads, replayed))
    assert published.keys() == {"arena", "arena-en", "arena-de", "arena-ja"}
    assert published["arena"][0][0] in ("m010", "m011")


def test_live_events_pass_idle_partitions_and_show_in_the_metrics(source):
    ingest = source.start().wait_until_ready()
    for count in (1, 2):
        source.send([BATTLE, b"oops"], partition=count)
        ingest.wait_for(lambda count=count: len(source.ballots()) == count, "the ballot")
    ingest.wait_for(lambda: ingest.metric("rankdrift_ingest_events_total") == 4, "the count")
    assert ingest.metric("rankdrift_ingest_outputs_total", source="arena") == 4
    assert ingest.metric("rankdrift_ingest_rejected_total", reason="not_json") == 2
    ingest.wait_for(lambda: ingest.metric("rankdrift_ingest_lag_records") == 0, "no lag")
    assert source.ballots("arena-de")[0] == {
        "ranking": [BATTLE["model_a"], BATTLE["model_b"]],
        "ts": 1_700_000_060_250,
        "id": "b1",
        "voter": "user-1",
    }


def test_an_event_that_does_not_fit_is_rejected_with_its_place_and_field(source, pipeline):
    faults = [
        (BATTLE | {"winner": "nobody"}, "bad_field", "winner"),
        (BATTLE | {"model_b": None}, "bad_field", "model_b"),
        (BATTLE | {"model_b": BATTLE["model_a"]}, "repeated_item", "model_a"),
        (BATTLE | {"tstamp": "soon"}, "bad_time", "tstamp"),
        (BATTLE | {"battle_id": "x" * 9000}, "id_too_long", "battle_id"),
        (BATTLE | {"model_a": "\ud83d"}, "not_utf8", None),
        (b"[1]", "bad_field", None),
        (b"\xff", "not_utf8", None),
        (b"[" * 100_000, "too_deep", None),
        (None, "null_value", None),
    ]
    odd = BATTLE | {"language": None, "judge": {"no": "name"}, "cost": float("nan")}
    source.send([*(event for event, _, _ in faults), odd], partition=4)
    log = source.copy(log_level="debug").log

    rejected = pipeline.messages("rejected")
    assert [(r["reason"], r.get("field")) for r in rejected] == [fault[1:] for fault in faults]
    for offset, message in enumerate(rejected):
        check_output(message)
        place = message["source"], message["topic"], message["partition"], message["offset"]
        assert place == ("arena", source.topic, 4, offset)
    for private in BATTLE["judge"], "nobody", "soon", "xxx":
        assert private not in json.dumps(rejected) + log
    assert [record.key() for record in pipeline.read("rankings")] == [b"arena"]
    shown = pipeline.run("tail", "rejected", "--count", len(faults)).stdout
    assert f"{source.topic}" in shown and "`winner`" in shown


def test_only_committed_events_are_copied(source, pipeline):
    producer = pipeline.producer(**{"transactional.id": pipeline.name("theirs")})
    producer.init_transactions(60)
    for name, end in (("lost", producer.abort_transaction), ("kept", producer.commit_transaction)):
        producer.begin_transaction()
        pipeline.send("votes", [(None, BATTLE | {"battle_id": name})], producer, partition=0)
        end(60)
    source.copy()
    assert [message["id"] for message in source.ballots()] == ["kept"]


def test_features_make_examples_and_a_record_lends_its_time(source):
    source.map({"features": ["user.age", "user.visits"], "ranking": "clicks.page"})
    user = {"user": {"age": 31, "visits": "2.5"}}
    events = [user | {"clicks": [{"page": "b"}, {"page": "a"}]}, user]
    source.send(events, partition=0, timestamp=1_700_000_000_000)
    source.copy()
    query = {"features": {"user.age": 31, "user.visits": 2.5}, "recorded": 1_700_000_000_000}
    assert source.ballots(topic="examples") == [query | {"ranking": ["b", "a"]}, query]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"winner": "winer"}, "the field 'winer'; the nearest is 'winner'"),
        ({"winner": "judge"}, "`judge`: unknown winner"),
        ({"time": "language"}, "`language`: not a date"),
        ({"topic": "nowhere"}, "there is no topic nowhere"),
        ({"topic": None}, "needs a topic"),
        ({"format": "registry"}, "needs the setting schema_registry"),
    ],
)
def test_a_wrong_mapping_is_caught_at_start(source, pipeline, changes, cause):
    source.spread(battles(30))
    source.map(ARENA, **changes)
    done = source.run()
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
    assert not pipeline.read("rejected")


def test_a_dry_run_shows_the_newest_ballots_and_writes_nothing(source, pipeline):
    source.send(battles(100), partition=3)
    shown = source.run("--dry-run").stdout.splitlines()
    assert len(shown) == 20
    assert shown[-2].startswith(f"{source.topic}[3] offset 99 → arena: ")
    lines = source.run("--dry-run", "--json").stdout
    assert "arena-en" in run("rankdrift", "replay", "-", input=lines, check=True).stdout
    assert not pipeline.read("rankings")
    source.copy()
    assert len(source.ballots()) == 100
