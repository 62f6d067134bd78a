"""Nothing is lost or counted twice when workers die, stall, join and leave."""

import signal
import time
from collections import Counter
from contextlib import closing

import pytest

from rankdrift.kafka.topics import WORKER_GROUP
from rankdrift.messages.rejections import Reason
from support.pipeline import Pipeline
from support.processes import wait_until
from tests.kafka import dying_worker
from tests.kafka.audit import SCALE, audit, live_traffic, send_traffic
from tests.traffic import Traffic

pytestmark = [pytest.mark.faults, pytest.mark.timeout(300 * SCALE)]


def partitions_of(worker):
    return len(worker.samples("rankdrift_streams", input="rankings"))


def wait_for_work(worker):
    before = worker.metric("rankdrift_events_total")
    worker.wait_for(lambda: worker.metric("rankdrift_events_total") > before + 200, "some work")


def test_kill_at_each_stage_of_a_checkpoint_loses_nothing(pipeline):
    often = {"history_every": "1s"}
    with live_traffic(pipeline, Traffic(bad_share=0.15, corrected_share=0.01)):
        for stage in dying_worker.STAGES * SCALE:
            program = ("python", dying_worker.__file__, stage)
            worker = pipeline.start("worker", program=program, checkpoint_seconds=0.2, **often)
            assert worker.popen.wait(150) == -signal.SIGKILL, stage
    pipeline.drain(pipeline.start("worker", **often))

    replayed = audit(pipeline, **often)
    assert set(Counter(m["type"] for m in replayed)) == {
        "consensus",
        "history",
        "prediction",
        "checked",
        "drift",
        "corrected",
        "rejected",
    }
    # The other codes need a half-life without times, ingest, full partitions, and so on.
    reasons = {m["reason"] for m in replayed if m["type"] == "rejected"}
    rare = {"no_time", "bad_schema", "too_many_streams", "state_full", "too_large"}
    assert reasons == set(Reason) - rare


def test_restarts_with_a_backlog_count_every_event_once(pipeline):
    traffic = Traffic(bad_share=0)
    for how in [signal.SIGKILL, signal.SIGTERM] * SCALE:
        send_traffic(pipeline, traffic, 20_000)
        worker = pipeline.start("worker", recent_ids=0, checkpoint_seconds=0.05)
        worker.wait_for(
            lambda w=worker: w.metric("rankdrift_checkpoint_bytes_total"), "a checkpoint"
        )
        assert worker.stop(how) == (0 if how == signal.SIGTERM else -how)
    send_traffic(pipeline, traffic, 20_000)
    pipeline.drain(pipeline.start("worker", recent_ids=0))

    replayed = audit(pipeline, recent_ids=0)
    assert sum(m["events"] for m in replayed if m["type"] == "consensus") == 20_000 * (
        2 * SCALE + 1
    )


def test_sigterm_saves_everything_without_waiting_for_a_checkpoint(pipeline):
    send_traffic(pipeline, Traffic(bad_share=0), 2000)
    worker = pipeline.start("worker", checkpoint_seconds=3600)
    worker.wait_for(lambda: worker.metric("rankdrift_events_total") == 2500, "all events")
    assert pipeline.uncommitted() == 2500

    assert worker.stop() == 0

    assert pipeline.uncommitted() == 0
    audit(pipeline)


def test_workers_joining_and_leaving_hand_their_streams_over(pipeline):
    with live_traffic(pipeline, Traffic(streams=12, corrected_share=0.01)):
        old = pipeline.start("worker")
        for how in [signal.SIGTERM, signal.SIGKILL] * SCALE:
            wait_for_work(old)
            new = pipeline.start("worker")
            both = old, new
            wait_until(lambda both=both: [partitions_of(w) for w in both] == [1, 1], "a fair share")
            streams = [
                {s.labels["stream"] for s in w.samples("rankdrift_consensus_events")} for w in both
            ]
            assert not streams[0] & streams[1], "a stream's series left with it"
            wait_for_work(new)
            old.stop(how)
            old = new
    pipeline.drain(old)
    audit(pipeline)


def test_a_spare_worker_stays_in_its_group_and_takes_over(kafka, spawn):
    idle_limit = 2  # seconds without a fetch, after which aiokafka leaves the group
    with closing(Pipeline(kafka, spawn)) as pipeline:
        group = pipeline.create_topics(partitions=1).name(WORKER_GROUP)

        def members():
            return len(pipeline.admin.describe_consumer_groups([group])[group].result().members)

        def shares():
            return sorted(len(worker.samples("rankdrift_streams")) for worker in workers)

        workers = [
            pipeline.start("worker", faust_broker_max_poll_interval=idle_limit) for _ in range(2)
        ]
        for worker in workers:
            worker.wait_until_ready()
        wait_until(lambda: shares() == [0, 2] and members() == 2, "one worker to be spare")
        spare, active = sorted(workers, key=partitions_of)
        outlasted = time.monotonic() + 2 * idle_limit
        wait_until(lambda: members() < 2 or time.monotonic() > outlasted, "the limit to pass")
        assert members() == 2

        assert active.stop() == 0
        pipeline.send("rankings", [("s", {"ranking": ["a", "b"]})])
        pipeline.drain(spare)


def test_a_worker_resumed_after_its_session_ended_does_no_harm(pipeline):
    settings = {"republish_seconds": 1}
    with live_traffic(pipeline, Traffic(streams=12, corrected_share=0.01)):
        stalled, steady = pipeline.start("worker", **settings), pipeline.start("worker", **settings)
        for _ in range(SCALE):
            wait_until(lambda: partitions_of(stalled) == partitions_of(steady) == 1, "a fair share")
            wait_for_work(stalled)
            stalled.popen.send_signal(signal.SIGSTOP)
            wait_until(lambda: partitions_of(steady) == 2, "the takeover")
            wait_for_work(steady)
            stalled.popen.send_signal(signal.SIGCONT)
            wait_until(lambda: partitions_of(steady) == 1, "the stalled worker's return")
            wait_for_work(stalled)
    pipeline.drain(steady)
    assert stalled.stop() == steady.stop() == 0
    audit(pipeline)
