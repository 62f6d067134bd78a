"""Nothing is lost or counted twice when brokers restart or die."""

import signal
from contextlib import closing

import pytest

from deploy.kafka.local_kafka import Cluster, free_port, missing_programs
from support.pipeline import Pipeline
from support.processes import wait_until
from tests.kafka.audit import SCALE, audit, live_traffic, send_traffic
from tests.programs import need
from tests.traffic import Traffic

pytestmark = [pytest.mark.faults, pytest.mark.timeout(300 * SCALE)]

QUICK_FAILOVER = {"broker.session.timeout.ms": 4000, "broker.heartbeat.interval.ms": 500}


@pytest.fixture(autouse=True)
def _java():
    need(*missing_programs())


def wait_for_work(worker):
    before = worker.metric("rankdrift_events_total")
    worker.wait_for(
        lambda: worker.metric("rankdrift_events_total") > before + 500, "some work", 150
    )


def test_the_worker_outlives_a_broker_restart(tmp_path, spawn):
    with (
        Cluster(tmp_path / "kafka", properties=QUICK_FAILOVER) as cluster,
        closing(Pipeline(cluster.address, spawn)) as pipeline,
    ):
        (node,) = cluster.nodes
        worker = pipeline.create_topics().start("worker")
        with live_traffic(pipeline, Traffic(corrected_share=0.002)):
            for how in [signal.SIGKILL, signal.SIGTERM][:SCALE] * SCALE:
                wait_for_work(worker)
                node.stop(how)
                worker.wait_for(lambda: worker.status("/readyz") == 503, "it to be unready")
                assert worker.status("/livez") == 200
                node.start()
                node.wait_until_started()
            wait_for_work(worker)
        pipeline.drain(worker.wait_until_ready())
        audit(pipeline)


def test_the_worker_outlives_one_broker_of_three(tmp_path, spawn):
    ports = [free_port() for _ in range(3)]
    with (
        Cluster(tmp_path / "kafka", ports, QUICK_FAILOVER) as cluster,
        closing(Pipeline(cluster.address, spawn)) as pipeline,
    ):
        wait_until(lambda: len(pipeline.admin.list_topics(timeout=30).brokers) == 3, "all brokers")
        worker = pipeline.create_topics(partitions=3).start("worker")
        with live_traffic(pipeline, Traffic(streams=12)):
            wait_for_work(worker)
            cluster.nodes[2].stop()
            wait_for_work(worker)
        pipeline.drain(worker)
        audit(pipeline)


def test_an_outage_longer_than_the_delivery_time_stops_the_worker_and_loses_nothing(
    tmp_path, spawn
):
    with (
        Cluster(tmp_path / "kafka", properties=QUICK_FAILOVER) as cluster,
        closing(Pipeline(cluster.address, spawn)) as pipeline,
    ):
        (node,) = cluster.nodes
        send_traffic(pipeline.create_topics(), Traffic(bad_share=0), 2000)
        worker = pipeline.start("worker", delivery_seconds=8, checkpoint_seconds=3600)
        worker.wait_for(lambda: worker.metric("rankdrift_events_total") == 2500, "all events")
        node.stop()

        assert worker.stop() == 1
        assert "cannot write to" in worker.log

        node.start()
        node.wait_until_started()
        pipeline.drain(pipeline.start("worker"))
        audit(pipeline)
