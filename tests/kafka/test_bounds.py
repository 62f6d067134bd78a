"""Legal input cannot take a process past its bounds."""

import re
import signal
import time
from pathlib import Path

import pytest

from tests.ingest.source import SourceTopic
from tests.kafka.audit import audit

pytestmark = pytest.mark.faults

BALLOT = {"ranking": ["a", "b"]}


def peak_megabytes(process):
    status = Path(f"/proc/{process.popen.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1000


def new_items(stream, number, count=1000):
    return stream, {"ranking": [f"{stream}-{number}-{item}" for item in range(count)]}


def test_records_that_unpack_to_a_gigabyte_are_refused_by_every_consumer(pipeline, tmp_path):
    source = SourceTopic(pipeline, tmp_path, 1)
    source.map({"ranking": "ranking"})
    bomb = b'{"ranking":[' + b"[1]," * 20_000_000 + b"[1]]}"
    producer = pipeline.producer(**{"compression.type": "zstd", "message.max.bytes": 10**8})
    for topic in "rankings", "votes":
        for record in [("s", BALLOT), ("s", bomb)] * 12 + [("s", BALLOT)]:
            pipeline.send(topic, [record], producer, partition=0)
    worker, refit = pipeline.start("worker"), pipeline.start("refit")
    ingest = source.start()
    source.drain(ingest)
    pipeline.drain(worker)
    refit.wait_for(lambda: refit.metric("rankdrift_refit_window_ballots") == 26, "the ballots")

    assert [message["reason"] for message in pipeline.messages("rejected")] == ["too_large"] * 24
    events = {message["stream"]: message["events"] for message in pipeline.messages("consensus")}
    assert events == {"s": 13, "arena": 13}
    assert max(map(peak_megabytes, (worker, refit, ingest))) < 700


def test_a_full_partition_refuses_growth_exactly_as_replay_does_across_a_kill(pipeline):
    settings = {"max_state_megabytes": 2}
    for turn in range(2):
        ballots = [new_items(f"s{n % 3 + turn}", n, 150) for n in range(12)]
        pipeline.send("rankings", [("known", BALLOT), *ballots, ("known", BALLOT)], partition=0)
        worker = pipeline.start("worker", **settings)
        pipeline.drain(worker)
        worker.wait_for(
            lambda w=worker: w.metric("rankdrift_state_bytes", input="rankings") > 2e6, "the gauge"
        )
        worker.stop(signal.SIGKILL)
    replayed = audit(pipeline, **settings)
    assert {message["reason"] for message in replayed if message["type"] == "rejected"} == {
        "state_full"
    }
    assert [message["events"] for message in replayed if message["stream"] == "known"] == [4]


def test_votes_on_large_streams_keep_to_the_rate_and_hold_up_no_small_partition(pipeline):
    pipeline.send("rankings", [new_items(f"s{n % 4}", n) for n in range(12)], partition=0)
    first = pipeline.start("worker", changelog_megabytes_per_second=1000)
    pipeline.drain(first)
    assert first.stop() == 0

    worker = pipeline.start("worker", changelog_megabytes_per_second=0.05).wait_until_ready()
    votes = [(f"s{n}", {"ranking": [f"s{n}-{n}-9", f"s{n}-{n}-0"]}) for n in range(4)]
    pipeline.send("rankings", votes, partition=0)
    for _ in range(3):
        pipeline.send("rankings", [("small", BALLOT)], partition=1)
        worker.wait_for(lambda: pipeline.uncommitted() == 4, "the small one's checkpoint")
    assert worker.metric("rankdrift_checkpoint_bytes_total") < 100_000
    assert {message["stream"]: message["events"] for message in pipeline.messages("consensus")}[
        "s3"
    ] == 4
    assert worker.stop() == 0
    audit(pipeline)


def test_far_future_timestamps_clear_no_memory_and_expire_no_stream(pipeline):
    settings, now = {"forgetting": "1h", "expire_after": "1d"}, int(time.time() * 1000)
    pipeline.configure("rankings", {"message.timestamp.after.max.ms": 2**62})
    pipeline.send("rankings", [("idle", BALLOT)] + [("s", BALLOT)] * 50, partition=0)
    wild = [("s", {"ranking": ["b", "a"]})] * 5
    pipeline.send("rankings", wild, partition=0, timestamp=now + 10**12)
    pipeline.drain(pipeline.start("worker", **settings))
    final = {m["stream"]: m for m in audit(pipeline, **settings) if m["type"] == "consensus"}
    assert (final.keys(), final["s"]["ranking"]) == ({"idle", "s"}, ["a", "b"])
    assert final["s"]["effective_events"] > 50


def test_a_rebalance_keeps_a_partition_unless_another_has_written_its_state(pipeline):
    for number in 0, 1:
        pipeline.send("rankings", [(f"s{number}", BALLOT)], partition=number)
    first = pipeline.start("worker")
    pipeline.drain(first)
    second = pipeline.start("worker").wait_until_ready()
    kept = int(first.wait_for_log(r"kept partitions \[(\d)\] of \S+rankings")[1])
    assert len(re.findall(r"recovered .* of \S+rankings", first.log)) == 1

    # Its session ends, and the other worker saves a newer state of its partition.
    first.popen.send_signal(signal.SIGSTOP)
    pipeline.send("rankings", [(f"s{kept}", BALLOT)] * 2, partition=kept)
    pipeline.drain(second)
    assert second.stop() == 0
    first.popen.send_signal(signal.SIGCONT)
    first.wait_for_log(r"(?s)kept partitions.*recovered 2 streams on partitions \[0, 1\]")
    pipeline.send("rankings", [(f"s{kept}", BALLOT)], partition=kept)
    pipeline.drain(first)
    # At the turn of an hour there is also history.
    assert sum(m["events"] for m in audit(pipeline) if m["type"] == "consensus") == 5
