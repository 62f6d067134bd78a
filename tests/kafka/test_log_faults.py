"""Nothing is lost or counted twice, whatever Kafka does to its logs and offsets."""

import asyncio
import json
import os
import signal
import time
from contextlib import suppress

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions, TopicPartition

from rankdrift import Expired, Subscriber
from rankdrift.errors import RankdriftError
from rankdrift.kafka.topics import WORKER_GROUP, changelog
from rankdrift.kafka.worker import Worker
from rankdrift.settings.load import load_settings
from support.processes import run, wait_until
from tests.kafka.audit import SCALE, audit, live_traffic, send_traffic, stored_state
from tests.programs import need_programs
from tests.traffic import Traffic

pytestmark = [pytest.mark.faults, pytest.mark.timeout(300 * SCALE)]


def test_state_recovers_from_a_changelog_that_was_compacted(pipeline):
    log = changelog("rankings")
    pipeline.configure(log, {"segment.ms": 200, "delete.retention.ms": 100})
    traffic = Traffic()
    pipeline.send("rankings", [("quiet", {"ranking": ["x", "y"]})])

    def mostly_removed():
        records = pipeline.read(log)
        written = sum({r.partition(): r.offset() + 1 for r in records}.values())
        return written > 200 * SCALE and len(records) < written / 3

    with live_traffic(pipeline, traffic):
        worker = pipeline.start("worker", checkpoint_seconds=0.1)
        worker.wait_for(mostly_removed, "compaction", 120 * SCALE)
        worker.stop(signal.SIGKILL)
    send_traffic(pipeline, traffic, 400)
    pipeline.configure(log, {"min.compaction.lag.ms": 3_600_000})  # still, for the audit
    pipeline.drain(pipeline.start("worker"))
    assert "quiet" in {message["stream"] for message in audit(pipeline)}


def test_a_window_above_the_message_limit_comes_back_whole(pipeline):
    traffic = Traffic(streams=1, features=600, bad_share=0)
    for _ in range(1 + SCALE):
        pipeline.send("examples", traffic.examples(700))
        worker = pipeline.start("worker")
        pipeline.drain(worker)
        worker.stop(signal.SIGKILL)

    sizes = [
        len(s) for _, state in stored_state(pipeline, "examples").values() for s in state.values()
    ]
    assert max(sizes) > 2 * 2**20
    audit(pipeline)


def test_idle_streams_expire_and_free_their_place_across_a_kill(pipeline):
    settings = {"expire_after": "1h", "max_streams": 2}
    start = int(time.time() * 1000) - 10 * 3_600_000

    def send(hour, *streams):
        ballots = [(stream, {"ranking": ["a", "b"]}) for stream in streams]
        pipeline.send("rankings", ballots, partition=0, timestamp=start + int(hour * 3_600_000))

    def work():
        worker = pipeline.start("worker", **settings)
        pipeline.drain(worker)
        return worker

    send(0, "idle", "busy", "third", "idle")
    send(0.7, "busy", "busy")
    work().stop(signal.SIGKILL)
    send(1.4, "busy", "busy", "third")
    worker = work()
    shown = {"busy", "third"}
    worker.wait_for(
        lambda: {s.labels["stream"] for s in worker.samples("rankdrift_consensus_events")} == shown,
        "the idle stream's series to leave",
    )
    worker.stop(signal.SIGKILL)
    send(3, "busy", "busy", "idle")
    work()

    replayed = audit(pipeline, **settings)
    final = {m["stream"]: (m["events"], m["epoch"]) for m in replayed if m["type"] == "consensus"}
    assert final == {"busy": (7, 1), "idle": (1, 11)}
    assert [m["reason"] for m in replayed if m["type"] == "rejected"] == ["too_many_streams"]
    connection = pipeline.connection
    with Subscriber(Expired, brokers=connection.brokers, prefix=connection.prefix) as subscriber:
        seen = set()
        wait_until(
            lambda: seen.update(m.stream for m in subscriber.poll()) or len(seen) == 2, "both"
        )
    assert seen == {"idle", "third"}


def test_aborted_transactions_are_never_counted(pipeline):
    producer = pipeline.producer(**{"transactional.id": pipeline.name("writer")})
    producer.init_transactions(60)
    traffic = Traffic(bad_share=0)
    for _ in range(1 + SCALE):
        worker = pipeline.start("worker", recent_ids=0)
        for commit in [True, False, True, True, False, False]:
            producer.begin_transaction()
            send_traffic(pipeline, traffic, 300, producer)
            (producer.commit_transaction if commit else producer.abort_transaction)(60)
        pipeline.drain(worker)
        assert worker.metric("rankdrift_lost_records_total") == 0
        worker.stop(signal.SIGKILL)

    replayed = audit(pipeline, recent_ids=0)
    assert sum(m["events"] for m in replayed if m["type"] == "consensus") == 900 * (1 + SCALE)


def test_committed_offsets_that_are_lost_or_wrong_change_nothing(pipeline):
    group, traffic = pipeline.name(WORKER_GROUP), Traffic()

    def work():
        send_traffic(pipeline, traffic, 1000)
        worker = pipeline.start("worker").wait_until_ready()
        worker.wait_for(lambda: worker.metric("rankdrift_checkpoint_bytes_total"), "a checkpoint")
        pipeline.drain(worker)
        assert worker.stop() == 0

    work()
    pipeline.admin.delete_consumer_groups([group])[group].result()
    work()
    far_ahead = [TopicPartition(pipeline.name("rankings"), number, 10**6) for number in (0, 1)]
    change = ConsumerGroupTopicPartitions(group, far_ahead)
    pipeline.admin.alter_consumer_group_offsets([change])[group].result()
    work()
    audit(pipeline)


def test_retention_passing_the_offsets_keeps_the_state_and_reports_real_loss(pipeline):
    group = pipeline.name(WORKER_GROUP)

    def send(count):
        pipeline.send("rankings", [("s", {"ranking": ["a", "b"]})] * count, partition=0)

    def work():
        worker = pipeline.start("worker")
        pipeline.drain(worker)
        lost = worker.metric("rankdrift_lost_records_total")
        assert worker.stop() == 0
        return pipeline.messages("consensus")[-1]["events"], lost, worker.log

    send(100)
    work()
    stale = ConsumerGroupTopicPartitions(group, [TopicPartition(pipeline.name("rankings"), 0, 10)])
    pipeline.admin.alter_consumer_group_offsets([stale])[group].result()
    pipeline.delete_records("rankings", 0, 100)
    send(50)
    assert work()[:2] == (150, 0)

    send(50)
    pipeline.delete_records("rankings", 0, 170)
    events, lost, log = work()
    assert (events, lost) == (180, 20)
    assert "offsets 150 to 169 were deleted before they were read" in log


def test_no_output_overtakes_one_that_the_broker_refused(pipeline):
    async def workers_publisher():
        connection = pipeline.connection
        worker = Worker(load_settings(brokers=connection.brokers, prefix=connection.prefix))
        worker._claims.close()
        return worker._publisher

    publisher, topic = asyncio.run(workers_publisher()), pipeline.name("drift")
    pipeline.configure("drift", {"max.message.bytes": 1000})
    publisher.send(topic, b"s", b"before")
    publisher.flush()
    publisher.send(topic, b"s", b"x" * 2000)
    with pytest.raises(RankdriftError, match="cannot write"):
        publisher.flush()

    # A worker goes on sending until it next checks.
    with suppress(RankdriftError):
        publisher.send(topic, b"s", b"after")
        publisher.flush()
    assert [record.value() for record in pipeline.read("drift")] == [b"before"]


def test_compressed_input_is_read(pipeline):
    codecs = ["gzip", "snappy", "lz4", "zstd"]
    for name in codecs:
        ballots = [(name, json.dumps({"ranking": list("abcdef")}))] * 200
        pipeline.send("rankings", ballots, pipeline.producer(**{"compression.type": name}))
    pipeline.drain(pipeline.start("worker"))
    events = {m["stream"]: m["events"] for m in pipeline.messages("consensus")}
    assert events == dict.fromkeys(codecs, 200)


def test_a_header_whose_name_is_not_utf8_does_not_stop_the_worker(pipeline):
    need_programs("kcat")
    votes = "".join(
        f"{key}|{value}\n" for key, value in [("s", '{"ranking":[1,2]}'), ("s", "")] * 9
    )
    for codec in ("none", "gzip"):
        place = ["-b", pipeline.connection.brokers, "-t", pipeline.name("rankings"), "-p", 0]
        flags = ["-K", "|", "-Z", "-z", codec, "-H", os.fsdecode(b"caf\xe9=1")]
        assert run("kcat", "-P", *place, *flags, input=votes).returncode == 0
    pipeline.drain(pipeline.start("worker"))
    assert [m["events"] for m in audit(pipeline) if m["type"] == "consensus"] == [18]
