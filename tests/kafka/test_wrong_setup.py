"""A wrong set-up gets one quick message that names the fix."""

import json
import signal
import socket
import time
from concurrent.futures import Future
from contextlib import closing

import pytest
from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import NewPartitions, NewTopic
from msgspec.structs import replace

from rankdrift.errors import BrokerAwayError, RankdriftError
from rankdrift.kafka.topics import changelog, check_topics, describe_topics
from support.forking import run
from support.pipeline import Pipeline
from support.processes import wait_until
from tests.kafka.patching import patched

BALLOT = {"ranking": ["a", "b"]}


def last_words(worker):
    assert worker.popen.wait(120) == 1
    assert "Traceback" not in worker.log
    return worker.log.splitlines()[-1]


def learn_something(pipeline, **options):
    pipeline.send("rankings", [("s", BALLOT)] * 10, partition=0)
    worker = pipeline.start("worker", **options)
    pipeline.drain(worker)
    return worker


def topics(pipeline):
    return describe_topics(pipeline.connection, pipeline.admin)


def raise_partitions(pipeline, topic):
    name = pipeline.name(topic)
    pipeline.admin.create_partitions([NewPartitions(name, 3)])[name].result()
    wait_until(lambda: topics(pipeline)[topic].partitions == 3, "the new partition")


def recreate(pipeline, topic, **config):
    name = pipeline.name(topic)
    pipeline.admin.delete_topics([name])[name].result()
    wait_until(lambda: topic not in topics(pipeline), "the deletion")
    pipeline.admin.create_topics([NewTopic(name, 2, config=config)])[name].result()
    wait_until(lambda: topic in topics(pipeline), "the new topic")


@pytest.mark.parametrize("command", [["worker"], ["topics"], ["tail", "drift"]])
def test_an_unreachable_broker_is_named(command):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        env = {"RANKDRIFT_CONNECT_TIMEOUT": "0.5"}
        result = run("rankdrift", *command, "--brokers", address, env=env)
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert f"cannot reach Kafka at {address}" in line


def test_missing_topics_point_to_the_command_that_creates_them(kafka, spawn):
    with closing(Pipeline(kafka, spawn)) as pipeline:
        assert "create them with `rankdrift topics`" in last_words(pipeline.start("worker"))
        assert "`rankdrift topics`" in pipeline.run("tail", "drift").stderr

        name = pipeline.name("rankings")
        pipeline.admin.create_topics([NewTopic(name, 5)])[name].result()
        wait_until(lambda: "rankings" in topics(pipeline), "the user's own topic")
        assert "already has 5 partitions" in pipeline.run("topics", "--partitions", 2).stderr
        assert "created" in pipeline.run("topics").stdout
        assert "created" not in pipeline.run("topics").stdout
        assert topics(pipeline)[changelog("rankings")].partitions == 5

        name = pipeline.name("history")
        pipeline.admin.delete_topics([name])[name].result()
        wait_until(lambda: "history" not in topics(pipeline), "the deletion")
        assert f"missing topics {name}: " in last_words(pipeline.start("worker"))


def test_raised_partitions_stop_the_worker_and_point_at_growing(pipeline):
    worker = learn_something(pipeline)
    assert "stop the workers first" in pipeline.run("topics", "--reset-state", "rankings").stderr
    raise_partitions(pipeline, "rankings")
    assert "`rankdrift topics --grow 3`" in last_words(worker)

    raise_partitions(pipeline, changelog("rankings"))
    message = last_words(pipeline.start("worker"))
    assert "went from 2 to 3 partitions" in message
    assert "`rankdrift topics --grow 3`" in message

    assert pipeline.run("topics", "--reset-state", "rankings", "--yes").returncode == 0
    pipeline.send("rankings", [("s", BALLOT)], partition=0)
    pipeline.drain(pipeline.start("worker"))
    assert pipeline.messages("consensus")[-1]["events"] == 11


def test_a_recreated_input_is_not_skipped_in_silence(pipeline):
    worker = learn_something(pipeline)
    recreate(pipeline, "rankings")
    assert "rankdrift topics" in last_words(worker)

    pipeline.send("rankings", [("s", BALLOT)] * 3, partition=0)
    assert "was deleted and created again" in last_words(pipeline.start("worker"))

    reset = pipeline.run("topics", "--reset-state", "rankings", "--yes")
    assert (reset.returncode, "no longer holds 10 records" in reset.stdout) == (0, True)
    pipeline.drain(pipeline.start("worker"))
    # A subscriber does not take the new, lower offsets for stale ones.
    lines = pipeline.run("tail", "consensus", "--json", "--count", 3).stdout.splitlines()
    assert [json.loads(line).get("events") for line in lines] == [10, None, 3]


def test_a_recreated_input_that_a_fetch_meets_first_gets_one_line_too(pipeline):
    unwatched = patched("rankdrift.kafka.worker.topic_watch", CHECK_SECONDS=3600)
    worker = learn_something(pipeline, program=unwatched, session_seconds=60)
    worker.popen.send_signal(signal.SIGSTOP)  # so that it never sees the topic absent
    recreate(pipeline, "rankings")
    worker.popen.send_signal(signal.SIGCONT)
    assert "[0] no longer holds what was read from it before offset 10" in last_words(worker)


class LaggingAdmin:
    """Its first looks at the topics go to a broker that has heard of none of them."""

    def __init__(self, admin, stale_looks):
        self.create_topics = admin.create_topics
        self.looks = 0
        self._admin, self._stale_looks = admin, stale_looks

    def describe_topics(self, topics, **options):
        self.looks += 1
        if self.looks > self._stale_looks:
            return self._admin.describe_topics(topics, **options)
        unknown = Future()
        unknown.set_exception(KafkaException(KafkaError(KafkaError.UNKNOWN_TOPIC_OR_PART)))
        return dict.fromkeys(topics.topic_names, unknown)


def test_a_running_workers_check_uses_its_own_idle_client(pipeline):
    """Connecting anew would fail in an outage, and an idle client is false."""
    unreachable = replace(pipeline.connection, brokers="127.0.0.1:1", connect_timeout=1)
    assert not pipeline.admin
    assert check_topics(unreachable, pipeline.admin) == topics(pipeline)


def test_only_the_controller_can_call_a_topic_missing(pipeline):
    connection = pipeline.connection
    assert check_topics(connection, LaggingAdmin(pipeline.admin, 3)) == topics(pipeline)

    # A running worker rides this error out.
    with pytest.raises(BrokerAwayError, match="has not yet heard of"):
        check_topics(replace(connection, connect_timeout=1), LaggingAdmin(pipeline.admin, 10**6))

    admin = LaggingAdmin(pipeline.admin, 0)
    with pytest.raises(RankdriftError, match="missing topics"):
        check_topics(replace(connection, prefix="never-made."), admin)
    assert admin.looks == 1
    assert "never-made.rankings" not in pipeline.admin.list_topics(timeout=30).topics


def test_state_from_a_newer_format_asks_for_an_upgrade_and_is_left_alone(pipeline):
    pipeline.send(changelog("rankings"), [(b'[99,"whatever"]', b"?")], partition=0)
    pipeline.send("rankings", [("s", BALLOT)], partition=0)
    assert "upgrade rankdrift" in last_words(pipeline.start("worker"))
    assert "state of every stream?" in pipeline.run("topics", "--reset-state", "rankings").stderr
    assert len(pipeline.read(changelog("rankings"))) == 1


def test_a_changelog_that_would_age_out_is_refused(pipeline):
    recreate(pipeline, changelog("examples"))
    assert "set cleanup.policy=compact" in last_words(pipeline.start("worker"))


def test_a_compacted_input_is_refused_even_by_a_running_worker(pipeline):
    worker = learn_something(pipeline)
    pipeline.configure("rankings", {"cleanup.policy": "compact,delete"})
    refusals = pipeline.run("topics").stderr, pipeline.run("refit", "--once").stderr
    for words in *refusals, last_words(worker), last_words(pipeline.start("worker")):
        assert "keeps only the last record of each stream: set cleanup.policy=delete" in words


def test_a_stream_on_two_partitions_is_loud_and_neither_merged_nor_overwritten(pipeline):
    workers = [pipeline.start("worker"), pipeline.start("worker")]
    wait_until(lambda: all(len(w.samples("rankdrift_streams")) == 2 for w in workers), "a share")
    pipeline.send("rankings", [("s", {"ranking": ["a", "b"]})] * 3, partition=0)
    pipeline.send("rankings", [("s", {"ranking": ["b", "a"]})] * 5, partition=1)

    for worker in workers:
        worker.wait_for_log(r"ERROR .*'s' is split across partitions \[0, 1\].*partitioner")
        worker.wait_for(
            lambda w=worker: w.metric("rankdrift_split_stream", stream="s"), "its gauge"
        )

    def what_compaction_keeps():
        last = {r.partition(): json.loads(r.value()) for r in pipeline.read("consensus")}
        return {(m["partition"], m["events"], m["ranking"][0]) for m in last.values()}

    wait_until(lambda: what_compaction_keeps() == {(0, 3, "a"), (1, 5, "b")}, "both parts")


def test_a_split_that_ends_leaves_no_consensus_on_its_side_partition(pipeline):
    pipeline.send("drift", [("s", b"")])
    (home,) = (record.partition() for record in pipeline.read("drift"))  # where the key hashes to
    side, start = 1 - home, int(time.time() * 1000) - 10 * 3_600_000

    def what_compaction_keeps():
        last = {r.partition(): r.value() for r in pipeline.read("consensus") if r.key() == b"s"}
        return {number: json.loads(value)["events"] for number, value in last.items() if value}

    worker = pipeline.start("worker", expire_after="1h")
    pipeline.send("rankings", [("s", BALLOT)] * 3, partition=home, timestamp=start)
    pipeline.send("rankings", [("s", BALLOT)] * 5, partition=side, timestamp=start)
    worker.wait_for(lambda: what_compaction_keeps() == {home: 3, side: 5}, "both parts")

    later = start + 3 * 3_600_000
    pipeline.send("rankings", [("other", BALLOT)] * 3, partition=home, timestamp=later)
    worker.wait_for(lambda: what_compaction_keeps() == {home: 5}, "the survivor alone", 30)
