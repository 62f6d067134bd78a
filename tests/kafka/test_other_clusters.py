"""Clusters whose policies, limits and history are not ours."""

import shutil
import signal
from contextlib import closing
from pathlib import Path

import pytest
from confluent_kafka.admin import ConfigResource

from deploy.kafka.local_kafka import Cluster, fetch_jars, free_port, missing_programs
from rankdrift.kafka.clients import connect
from rankdrift.kafka.topics import NO_TOPIC_ID, changelog, describe_topics
from rankdrift.settings.connection import Connection
from support.forking import run
from support.pipeline import Pipeline
from support.processes import wait_until
from tests.ingest.source import SourceTopic
from tests.kafka.audit import audit, stored_state
from tests.kafka.test_broker_faults import QUICK_FAILOVER
from tests.kafka.test_wrong_setup import BALLOT, last_words
from tests.programs import need, need_programs
from tests.traffic import Traffic

WITHOUT_IDS = f"""
from dataclasses import replace
from rankdrift.kafka.topics import lookup
describe = lookup.describe_topics
lookup.describe_topics = lambda *own: {{
    short: replace(topic, id={NO_TOPIC_ID!r}) for short, topic in describe(*own).items()
}}
from rankdrift.cli.main import main
main()
"""


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    """Two brokers that compact by default, keep one replica, and police new topics."""
    need(*missing_programs())
    need_programs("javac")
    folder, policy = (
        tmp_path_factory.mktemp("strict"),
        Path(__file__).with_name("StrictPolicy.java"),
    )
    run("javac", "-cp", f"{fetch_jars()}/*", "-d", folder, policy, check=True)
    properties = {
        "create.topic.policy.class.name": policy.stem,
        "log.cleanup.policy": "compact",
        "default.replication.factor": 1,
        "min.insync.replicas": 1,
    }
    with Cluster(folder, [free_port(), free_port()], properties, classes=folder) as cluster:
        admin = connect(Connection(brokers=cluster.address))
        wait_until(lambda: len(admin.list_topics(timeout=30).brokers) == 2, "both brokers")
        yield cluster.address


def test_topics_are_created_as_far_as_a_policy_allows_and_with_replicas(strict):
    def create(prefix, *flags):
        done = run("rankdrift", "topics", "--brokers", strict, "--prefix", prefix, *flags)
        connection = Connection(brokers=strict, prefix=prefix)
        return done, connection, connect(connection)

    for prefix, refused in (
        ("cloud.", "without segment.ms=60000,"),
        ("serverless.", "segment.bytes"),
    ):
        done, connection, admin = create(prefix, "--partitions", 1)
        assert (done.returncode, refused in done.stderr) == (0, True), done.stderr
        state = describe_topics(connection, admin)[changelog("rankings")]
        resources = [ConfigResource("topic", name) for name in (state.name, f"{prefix}rankings")]
        answers = admin.describe_configs(resources)
        policies = [answers[own].result()["cleanup.policy"].value for own in resources]
        assert (policies, state.replicas) == (["compact", "delete"], 2)
    assert "no cleanup.policy here" in create("closed.")[0].stderr
    assert "keep one replica, on a cluster of 2" in create("lone.", "--replicas", 1)[0].stderr


def test_batches_chunks_and_outputs_fit_the_topics_or_the_cause_is_named(pipeline):
    for topic in changelog("rankings"), "consensus":
        pipeline.configure(topic, {"max.message.bytes": 70_000})
    large = "large", {"ranking": [f"{n:0250}" for n in range(300)]}
    pipeline.send("rankings", [large, *Traffic(streams=150, bad_share=0).ballots(900)])
    worker = pipeline.start("worker")
    pipeline.drain(worker)
    stored = [name for _, own in stored_state(pipeline, "rankings").values() for name in own]
    published = {own["stream"]: own["truncated"] for own in pipeline.messages("consensus")}
    assert (sorted(stored), published["large"]) == (sorted(published), True)

    pipeline.configure(changelog("rankings"), {"max.message.bytes": 2000})
    pipeline.send("rankings", [large])
    words = last_words(worker)
    assert all(own in words for own in (changelog("rankings"), "too large", "max.message.bytes"))
    pipeline.drain(pipeline.start("worker"))


def test_topics_that_gain_their_first_ids_keep_their_state_and_their_source(pipeline):
    for program in ("python", "-c", WITHOUT_IDS), ("rankdrift",):
        pipeline.send("rankings", [("s", BALLOT)], partition=0)
        worker = pipeline.start("worker", program=program)
        pipeline.drain(worker)
        assert worker.stop() == 0
    assert [m["events"] for m in audit(pipeline) if m["type"] == "consensus"] == [2]
    sources = {dict(record.headers())["source"] for record in pipeline.read("consensus")}
    assert sources == {NO_TOPIC_ID.encode()}
    assert stored_state(pipeline, "rankings")[0][0].topic_id != NO_TOPIC_ID


def test_client_properties_reach_both_clients(pipeline):
    worker = pipeline.start("worker", client_properties="client.id=ours,linger.ms=1")
    worker.wait_until_ready()
    group = pipeline.name("worker")
    (member,) = pipeline.admin.describe_consumer_groups([group])[group].result().members
    assert (member.client_id, "WARNING" in worker.log) == ("ours", False)
    for given, words in ("no.such=1", "check client_properties"), ("acks=0", "cannot set acks"):
        assert words in pipeline.run("topics", env={"RANKDRIFT_CLIENT_PROPERTIES": given}).stderr


@pytest.mark.faults
def test_a_log_that_lost_its_end_and_grew_again_is_noticed(tmp_path, spawn):
    need(*missing_programs())
    with (
        Cluster(tmp_path / "kafka", properties=QUICK_FAILOVER) as cluster,
        closing(Pipeline(cluster.address, spawn)) as pipeline,
    ):
        (node,) = cluster.nodes
        source = SourceTopic(pipeline.create_topics(1), tmp_path, 1)
        source.map({"ranking": "ranking", "features": ["x"]})
        folders = [node.data / f"{pipeline.name(topic)}-0" for topic in ("rankings", "votes")]

        def send(count):
            for topic in "rankings", "votes":
                pipeline.send(topic, [("s", BALLOT | {"x": 1})] * count)

        send(10)
        for folder in folders:
            shutil.copytree(folder, tmp_path / folder.name)
        send(10)
        worker, ingest = pipeline.start("worker"), source.start(session_seconds=60)
        source.drain(ingest)
        pipeline.drain(worker)
        assert worker.stop() == 0
        ingest.popen.send_signal(signal.SIGSTOP)

        # As a replica that had fallen behind would have it, under a new leader epoch
        node.stop(signal.SIGTERM)
        for folder in folders:
            shutil.rmtree(folder)
            shutil.copytree(tmp_path / folder.name, folder)
        node.start()
        node.wait_until_started()
        send(30)

        words = last_words(pipeline.start("worker"))
        assert "no longer holds what was read from it before offset 20" in words
        assert "`rankdrift streams export FILE`" in words
        ingest.popen.send_signal(signal.SIGCONT)
        ingest.wait_for(lambda: len(pipeline.read("examples")) == 50, "each event once")
        assert (
            "2 streams"
            in run("rankdrift", "streams", "export", tmp_path / "b", *pipeline.flags).stdout
        )
