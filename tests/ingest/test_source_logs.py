"""Each source record counts once, whatever Kafka does to the source's log and to the offsets."""

import signal
import struct
from contextlib import closing, suppress

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions, TopicPartition
from confluent_kafka.admin import NewTopic

from deploy.kafka.local_kafka import Cluster, free_port, missing_programs
from rankdrift.kafka.fetching.cursors import Cursor
from rankdrift.kafka.fetching.reader import Reader
from rankdrift.settings.load import load_settings
from support.arenas import battles
from support.pipeline import Pipeline
from support.processes import wait_until
from tests.ingest.source import SourceTopic
from tests.programs import need

pytestmark = [pytest.mark.faults, pytest.mark.timeout(400)]

LOST = "rankdrift_ingest_lost_records_total"
BATCH_HEAD = struct.Struct(">21xh34xi")  # the attributes, and the number of records
CONTROL_BIT = 0x20


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A broker of their own, whose files they read and cut."""
    need(*missing_programs())
    properties = {"log.cleaner.backoff.ms": 100}
    with Cluster(tmp_path_factory.mktemp("kafka"), properties=properties) as cluster:
        yield cluster


@pytest.fixture
def kafka(cluster):
    return cluster.address


def segments(cluster, source, partition=0):
    return sorted((cluster.nodes[0].data / f"{source.topic}-{partition}").glob("*.log"))


def send(source, start, end, partition=0):
    """With a new producer, as an idempotent one does not survive the loss of its records."""
    events = [(None, event) for event in battles(end - start, start=start)]
    source.pipeline.send("votes", events, partition=partition)


def copied(source):
    return sorted(int(ballot["id"][1:]) for ballot in source.ballots())


def test_a_compacted_source_that_was_written_in_transactions(cluster, source, pipeline):
    config = {"cleanup.policy": "compact", "min.cleanable.dirty.ratio": 0.0, "segment.ms": 50}
    pipeline.configure("votes", config | {"delete.retention.ms": 0})
    # The second producer aborts the first one's transaction. The marker is then all that is known
    # of that producer's new epoch, so the cleaner keeps its batch when it removes its record.
    first, second = (pipeline.producer(**{"transactional.id": source.topic}) for _ in range(2))
    first.init_transactions(60)
    first.begin_transaction()
    pipeline.send("votes", [("aborted", *battles(1))], first, partition=0)
    second.init_transactions(60)
    steady = pipeline.producer()

    def has_an_empty_control_batch():
        pipeline.send("votes", [("key", *battles(1, start=1))], steady, partition=0)
        with suppress(OSError, IndexError, struct.error):  # The cleaner may be swapping the files.
            attributes, count = BATCH_HEAD.unpack_from(segments(cluster, source)[0].read_bytes())
            return attributes & CONTROL_BIT and count == 0
        return False

    wait_until(has_an_empty_control_batch, "the cleaner")
    pipeline.send("votes", [("last", *battles(1, start=2))], partition=0)
    source.copy()
    assert set(copied(source)) == {1, 2}


def test_a_source_that_lost_its_tail_is_read_from_where_it_diverged(cluster, source, pipeline):
    """The first partition stays shorter than it was, and the second grows past its old end."""
    sizes = {}
    for number in 0, 1:
        send(source, 100 * number, 100 * number + 10, number)
        (file,) = segments(cluster, source, number)
        sizes[file] = file.stat().st_size
        send(source, 100 * number + 10, 100 * number + 20, number)
    source.copy()

    (node,) = cluster.nodes
    node.stop(signal.SIGKILL)
    for file, size in sizes.items():  # as after a power cut, before these bytes were flushed
        file.write_bytes(file.read_bytes()[:size])
    node.start()
    node.wait_until_started()
    send(source, 20, 25, 0)
    send(source, 120, 140, 1)
    assert pipeline.ends(pipeline.partitions("votes"))[:2] == [15, 30]

    assert source.copy().log.count("going on from offset 10") == 2
    assert copied(source) == [*range(25), *range(100, 140)]


def test_positions_outlast_the_groups_offsets_and_real_loss_is_reported(source, pipeline):
    group = pipeline.name("ingest-arena")
    send(source, 0, 10)
    pipeline.delete_records("votes", 0, 4)  # A new source has lost nothing by this.
    ingest = source.start()
    source.drain(ingest)
    assert (ingest.metric(LOST), ingest.stop()) == (0, 0)

    pipeline.admin.delete_consumer_groups([group])[group].result()  # as their expiry does
    send(source, 10, 15)
    send(source, 100, 110, partition=1)
    pipeline.delete_records("votes", 1, 7)
    ingest = source.start()
    source.drain(ingest)
    assert copied(source) == [*range(4, 15), *range(107, 110)]
    assert (ingest.metric(LOST), ingest.stop()) == (7, 0)
    assert f"{source.topic}[1] offsets 0 to 6 were deleted before they were copied" in ingest.log

    # An operator's offsets come first. They have no leader epoch, and one is past the log's end.
    places = [TopicPartition(source.topic, 0, 1000), TopicPartition(source.topic, 1, 9)]
    change = ConsumerGroupTopicPartitions(group, places)
    pipeline.admin.alter_consumer_group_offsets([change])[group].result()
    source.copy()
    assert copied(source) == [*range(4, 15), 107, 108, 109, 109]


@pytest.mark.parametrize("end", [25, 50], ids=["shorter", "longer"])
def test_a_source_that_is_created_again_is_copied_from_its_start(source, pipeline, end):
    send(source, 0, 20)
    ingest = source.start(session_seconds=30)
    source.drain(ingest)
    ingest.popen.send_signal(signal.SIGSTOP)
    pipeline.admin.delete_topics([source.topic])[source.topic].result()
    source = SourceTopic(pipeline, source.config.parent)
    send(source, 20, end)
    ingest.popen.send_signal(signal.SIGCONT)
    source.drain(ingest)
    assert copied(source) == [*range(end)]


def test_an_offset_that_a_follower_lacks_is_read_at_the_leader(tmp_path, spawn):
    need(*missing_programs())
    selector = "org.apache.kafka.common.replica.RackAwareReplicaSelector"
    shared = {"replica.selector.class": selector, "min.insync.replicas": 1}
    cluster = Cluster(tmp_path / "kafka", [free_port(), free_port()], shared)
    # The second broker fetches once in ten minutes, and the first soon stops waiting for it.
    slow = "replica.fetch.wait.max.ms", "replica.socket.timeout.ms", "replica.lag.time.max.ms"
    extras = [
        {"broker.rack": "far", "replica.lag.time.max.ms": 2000},
        {"broker.rack": "near", "replica.fetch.min.bytes": 10**8} | dict.fromkeys(slow, 600_000),
    ]
    for node, extra in zip(cluster.nodes, extras, strict=True):
        with (node.data.parent / "server.properties").open("a") as file:
            file.writelines(f"{key}={value}\n" for key, value in extra.items())

    with cluster, closing(Pipeline(cluster.address, spawn)) as pipeline:
        admin, place = pipeline.admin, (pipeline.name("votes"), 0)
        wait_until(lambda: len(admin.list_topics(timeout=30).brokers) == 2, "both brokers")
        admin.create_topics([NewTopic(place[0], 1, replica_assignment=[[1, 2]])])[place[0]].result()
        wait_until(lambda: pipeline.ends([TopicPartition(*place)]), "the leader")
        settings = load_settings(brokers=cluster.address, client_properties={"client.rack": "near"})
        with Reader(settings) as reader:
            followers = reader._consumer._fetcher._preferred_read_replica
            wait_until(lambda: reader.fill({place: Cursor()}, 0.2) or followers, "the redirection")
            pipeline.send("votes", [(None, b"vote")] * 9)
            assert followers
            assert [record.offset for record in reader.read(place, Cursor(5), 9)] == [5, 6, 7, 8]
