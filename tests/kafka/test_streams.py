"""`rankdrift streams`, a reset and more partitions, with the workers and the server following."""

import json
import signal
from contextlib import closing

import pytest
from confluent_kafka.admin import NewPartitions

from rankdrift.engine.inspection import open_as_stored
from rankdrift.engine.partition import Partition
from rankdrift.kafka.state.deployment import Deployment
from rankdrift.kafka.state.placement import partition_of
from rankdrift.kafka.topics import INPUTS, describe_topics
from rankdrift.messages.changes import Retire
from rankdrift.messages.records import Record
from rankdrift.settings.load import Settings, load_settings
from support.forking import run
from support.pipeline import Pipeline
from support.processes import http_get, wait_until
from tests.engine.feeding import learned
from tests.kafka.audit import audit, repeating, stored_state
from tests.programs import need_programs
from tests.traffic import Traffic

HOUR = 3_600_000
# The workers' settings are not the commands', and both differ from the defaults.
WORKERS = {"forgetting": "0.99", "model": "pairwise", "recent_ids": 5000, "kfc_window": 2000}
COMMANDS = {
    "RANKDRIFT_FORGETTING": "1h",
    "RANKDRIFT_MODEL": "fborda",
    "RANKDRIFT_RECENT_IDS": "0",
    "RANKDRIFT_KFC_WINDOW": "3",
    "RANKDRIFT_PENDING_QUERIES": "1",
    "RANKDRIFT_MAX_LIVE_ITEMS": "2",
    "RANKDRIFT_MAX_BALLOT_ITEMS": "2",
    "RANKDRIFT_MAX_LABELS": "2",
    "RANKDRIFT_MAX_STREAMS": "1",
    "RANKDRIFT_EXPIRE_AFTER": "1ms",
}


def streams(pipeline, *arguments, status=0, **options):
    done = run("rankdrift", "streams", *arguments, *pipeline.flags, env=COMMANDS, **options)
    assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr
    return done.stdout + done.stderr


def page(server, path=""):
    status, body = http_get(f"http://{server.address}/api/v1/streams{path}")
    return json.loads(body) if status == 200 else None


def listed(server):
    return {own["name"]: own for own in page(server)["streams"]}


class Sent:
    """Dated traffic, and the models that it gives when each stream is learned whole."""

    def __init__(self, streams, **settings):
        self._traffic, self._time = Traffic(streams=streams, bad_share=0), 0
        self._whole = {kind: Partition(kind, 0, load_settings(**settings)) for kind in INPUTS}

    def more(self, pipeline, count, **producer):
        pairs = self._traffic.ballots(count), self._traffic.examples(count // 2)
        for kind, own in zip(INPUTS, pairs, strict=True):
            dated = []
            for key, value in own:
                self._time += HOUR // 50
                dated.append((key, json.dumps(json.loads(value) | {"ts": self._time}).encode()))
            pipeline.send(kind, dated, pipeline.producer(**producer))
            whole = self._whole[kind]
            whole.apply(Record(n, 0, *pair) for n, pair in enumerate(dated, whole.position))

    def assert_stored_in(self, pipeline):
        for kind, whole in self._whole.items():
            stored = [
                (name, learned(open_as_stored(kind, name, snapshot)))
                for _, snapshots in stored_state(pipeline, kind).values()
                for name, snapshot in snapshots.items()
            ]
            expected = [(name, learned(stream)) for name, stream in whole.streams.items()]
            assert sorted(name for name, _ in stored) == sorted(whole.streams)
            assert dict(stored) == dict(expected)


def test_changes_survive_a_kill_and_replay_the_refit_worker_and_the_page_follow(pipeline, tmp_path):
    Sent(2).more(pipeline, 400, partitioner="consistent_random")
    worker = pipeline.start("worker")
    refit = pipeline.start("refit", refit_seconds=0.1, components=1)
    server = pipeline.start("serve", "--port", 0).wait_until_ready()
    wait_until(lambda: page(server, "/b0/mixture") and page(server, "/b1/mixture"), "the camps")
    pipeline.drain(worker)
    rows = [json.loads(line) for line in streams(pipeline, "list", "--json").splitlines()]
    assert [(own["stream"], own["items"]) for own in rows] == [
        (n, 8) for n in ("b0", "b1", "e0", "e1")
    ]
    assert "fborda" in streams(pipeline, "show", "b0")
    assert "Pass --yes" in streams(pipeline, "delete", "b1", status=2, input="y\n")
    assert "no item 'aa'; the nearest is 'a'" in streams(pipeline, "retire", "b0", "aa", status=2)
    assert streams(pipeline, "retire", "b0", "a", "--yes") == "retired 'a' from 'b0'\n"

    assert worker.stop() == 0
    for name in "b1", "e1":
        assert "once they reach it" in streams(pipeline, "delete", name, "--yes")
    assert "no stream 'b1'" in streams(pipeline, "delete", "b1", "--yes", status=2)
    worker = pipeline.start("worker", checkpoint_seconds=3600)
    wait_until(lambda: listed(server).keys() == {"b0", "e0"}, "the page to drop them")
    worker.stop(signal.SIGKILL)
    pipeline.drain(pipeline.start("worker"))

    def items_of_camps():
        return set(page(server, "/b0/mixture")["components"][0]["ranking"])

    refit.wait_for(lambda: items_of_camps() == set("bcdefgh"), "a fit without the item")
    assert set(page(server, "/b0")["ranking"]) == set("bcdefgh")
    current = pipeline.run("tail", "mixture", "--current", "--json").stdout.splitlines()
    assert [json.loads(line)["stream"] for line in current] == ["b0"]
    audit(pipeline)

    need_programs("kcat")
    place = ["-b", pipeline.connection.brokers, "-t", pipeline.name("rankings")]
    dump = run("kcat", "-C", "-J", "-e", "-q", *place, errors="surrogateescape").stdout
    (tmp_path / "dump").write_text(dump, errors="surrogateescape")
    replayed = run("rankdrift", "replay", tmp_path / "dump", "--json").stdout.splitlines()
    assert json.loads(replayed[-1]) == page(server, "/b0")
    copied = run("rankdrift-produce", "file", tmp_path / "dump", *pipeline.flags)
    assert copied.stderr.count("is no event, and is skipped") == 2


def test_an_export_moves_all_that_was_sent_to_other_topics(pipeline, kafka, spawn, tmp_path):
    sent, backup, crc = (
        Sent(6, **WORKERS),
        tmp_path / "backup.zip",
        {"partitioner": "consistent_random"},
    )
    sent.more(pipeline, 900, **crc)
    worker = pipeline.start("worker", **WORKERS)
    pipeline.drain(worker)
    assert worker.stop() == 0
    sent.more(pipeline, 300, **crc)  # which no worker has seen
    assert "exported 12 streams" in streams(pipeline, "export", backup)

    with closing(Pipeline(kafka, spawn)) as other:
        other.create_topics(5).configure("examples", {"max.message.bytes": 65_536})
        worker = other.start("worker", **WORKERS).wait_until_ready()
        assert streams(other, "import", backup) == "imported 12 streams\n"
        assert "Replace 1 stream" in streams(other, "import", backup, "b0", status=2)
        sent.more(other, 300, **crc)
        other.drain(worker)
        sent.assert_stored_in(other)
        audit(other, **WORKERS)
        assert worker.stop() == 0

        other.start("worker", max_state_megabytes=0.001).wait_until_ready()
        assert "(state_full)" in streams(other, "import", backup, "b0", "--yes", status=1)
    backup.write_bytes(backup.read_bytes()[:-100])
    assert "is damaged" in streams(pipeline, "import", backup, status=2)


def test_an_import_to_another_partition_ends_the_old_stream_only_if_it_is_taken(pipeline, tmp_path):
    home, backup = partition_of("s", "murmur2", 2), tmp_path / "backup.zip"
    vote, elsewhere = [("s", {"ranking": ["a", "b"]})], ("--partitioner", "murmur2", "--yes")

    def events():
        rows = map(json.loads, streams(pipeline, "list", "--json").splitlines())
        return {own["partition"]: own["events"] for own in rows}

    pipeline.send("rankings", vote * 10, partition=1 - home)
    streams(pipeline, "export", backup)
    pipeline.send("rankings", vote * 20, partition=1 - home)
    worker = pipeline.start("worker", max_state_megabytes=0.001)
    pipeline.drain(worker)
    assert "(state_full)" in streams(pipeline, "import", backup, *elsewhere, status=1)
    assert (events(), worker.stop()) == ({1 - home: 30}, 0)

    assert "keeps an old part" in streams(pipeline, "import", backup, *elsewhere)
    pipeline.drain(pipeline.start("worker"))
    server = pipeline.start("serve", "--port", 0).wait_until_ready()
    assert streams(pipeline, "import", backup, *elsewhere) == "imported 1 stream\n"
    assert events() == {home: 10}
    server.wait_for(
        lambda: (listed(server)["s"]["events"], listed(server)["s"]["split"]) == (10, False),
        "the page",
    )


def test_growing_twice_before_any_worker_has_run_keeps_every_stream_whole(pipeline):
    sent = Sent(8, **WORKERS)
    pipeline.configure("rankings", {"max.message.bytes": 16_384})  # so that a state takes pieces
    sent.more(pipeline, 800, **{"batch.size": 8000})
    for count in 3, 5:
        grown = pipeline.run("topics", "--grow", count, env=COMMANDS)
        assert "as murmur2 places them" in grown.stdout, grown.stderr
    sent.more(pipeline, 200, **{"batch.size": 8000})
    pipeline.drain(pipeline.start("worker", **WORKERS))
    sent.assert_stored_in(pipeline)
    for line in pipeline.run("tail", "consensus", "--current", "--json").stdout.splitlines():
        stays = [(own["partition"], own["first"]) for own in json.loads(line).get("moved_from", [])]
        assert len(stays) == len(set(stays))


def test_growing_asks_for_a_partitioner_that_it_cannot_tell_and_changes_nothing(pipeline):
    name = next(
        name
        for name in "abcdefghijklmnop"
        if partition_of(name, "murmur2", 2) == partition_of(name, "crc32", 2)
        and 1 < partition_of(name, "crc32", 5) != partition_of(name, "murmur2", 5)
    )
    pipeline.send("rankings", [(name, {"ranking": ["a", "b"]})])
    asked = pipeline.run("topics", "--grow", 5)
    assert (asked.returncode, "Pass --partitioner" in asked.stderr) == (2, True)
    assert (len(pipeline.partitions("rankings")), stored_state(pipeline, "rankings")) == (2, {})
    assert pipeline.run("topics", "--grow", 5, "--partitioner", "crc32").returncode == 0
    pieces = {r.partition() for r in pipeline.read("rankings") if b'"import"' in r.value()}
    assert pieces == {partition_of(name, "crc32", 5)}


def test_a_retire_that_the_workers_refuse_is_reported(pipeline):
    pipeline.send("rankings", [("s", {"ranking": ["a", "b"]})])
    pipeline.drain(pipeline.start("worker"))
    with Deployment(Settings(pipeline.connection), "rankings", print) as deployment:
        found = deployment.find_item("s", "a")
        assert deployment.change(found, Retire("a")) == []
        # As when another operator was quicker
        (refused,) = deployment.change(found, Retire("a"))
    assert (refused.stream, refused.reason) == ("s", "bad_change")


@pytest.mark.parametrize("planned", [True, False])
def test_growing_keeps_every_stream_whole_and_its_past_on_the_page(pipeline, planned):
    sent = Sent(8)
    sent.more(pipeline, 1200)
    worker, server = pipeline.start("worker"), pipeline.start("serve", "--port", 0)
    pipeline.drain(worker)
    server.wait_until_ready()
    moved = next(n for n in listed(server) if n[0] == "b" and partition_of(n, "murmur2", 5) > 1)
    past = wait_until(lambda: page(server, f"/{moved}/history"), "some history")
    assert "stop the workers first" in pipeline.run("topics", "--grow", 5).stderr
    assert worker.stop() == 0
    sent.more(pipeline, 200)
    if not planned:
        name = pipeline.name("rankings")
        pipeline.admin.create_partitions([NewPartitions(name, 5)])[name].result()
        wait_until(
            lambda: (
                describe_topics(pipeline.connection, pipeline.admin)["rankings"].partitions == 5
            ),
            "the partitions",
        )
        sent.more(pipeline, 200)
        producer = pipeline.producer()
        with repeating(lambda _: pipeline.send("rankings", [(moved, b"bad")], producer)):
            assert "Pause them" in pipeline.run("topics", "--grow", 5).stderr
        assert pipeline.start("worker").popen.wait(120) == 1

    grown = pipeline.run("topics", "--grow", 5, env=COMMANDS)
    assert (grown.returncode, "as murmur2 places them" in grown.stdout) == (0, True), grown.stderr
    sent.more(pipeline, 200)
    worker = pipeline.start("worker")
    pipeline.drain(worker)
    sent.assert_stored_in(pipeline)
    worker.wait_for(lambda: not worker.samples("rankdrift_split_stream"), "no split")
    for own in server, pipeline.start("serve", "--port", 0).wait_until_ready():

        def whole(own=own):
            found = [one for one in listed(own).values() if one["name"][0] == "b"]
            return sum(one["events"] for one in found), any(one["split"] for one in found)

        events = sum(own.model.events for own in sent._whole["rankings"].streams.values())
        wait_until(lambda whole=whole, events=events: whole() == (events, False), "the page")
        assert page(own, f"/{moved}/history")[: len(past)] == past
    assert len(pipeline.run("tail", "consensus", "--current").stdout.splitlines()) == 8


@pytest.mark.parametrize(
    ("ours", "theirs"), [("murmur2", "murmur2"), ("crc32", "consistent"), ("fnv1a", "fnv1a")]
)
def test_each_partitioner_places_keys_as_librdkafkas_does(kafka, spawn, ours, theirs):
    with closing(Pipeline(kafka, spawn)) as pipeline:
        names = [f"ström {n * 'x'}" for n in range(40)]
        producer = pipeline.create_topics(7).producer(partitioner=theirs)
        pipeline.send("rankings", [(name, b"") for name in names], producer)
        placed = {own.key().decode(): own.partition() for own in pipeline.read("rankings")}
        assert placed == {name: partition_of(name, ours, 7) for name in names}


def test_a_reset_leaves_no_old_consensus_and_the_page_shows_what_is_learned_again(pipeline):
    for number, name in enumerate(["gone", "kept"]):
        pipeline.send("rankings", [(name, {"ranking": ["a", "b"]})] * 30, partition=number)
    worker, server = pipeline.start("worker"), pipeline.start("serve", "--port", 0)
    pipeline.drain(worker)
    assert worker.stop() == pipeline.run("refit", "--once", "--components", 1).returncode == 0
    server.wait_for(lambda: page(server, "/gone/mixture"), "the camps")
    pipeline.delete_records("rankings", 0, 30)

    asked = pipeline.run("topics", "--reset-state", "rankings", input="y\n")
    assert asked.returncode == 2
    assert "no longer holds 30 records" in asked.stderr
    assert "Discard the state of 2 streams? Pass --yes" in asked.stderr
    assert len(stored_state(pipeline, "rankings")) == 2
    assert pipeline.run("topics", "--reset-state", "rankings", "--yes").returncode == 0
    server.wait_for(lambda: listed(server) == {}, "an empty page")
    assert pipeline.run("tail", "consensus", "--current").stdout == ""
    pipeline.start("worker")
    server.wait_for(lambda: listed(server).keys() == {"kept"}, "the stream that is left")
