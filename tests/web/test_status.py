"""What the page in Chromium and the API say when the results are not up to date."""

import re
import signal
import time
from contextlib import closing
from datetime import datetime

import pytest
from playwright.sync_api import expect

from deploy.kafka.local_kafka import Cluster, missing_programs
from support.pipeline import Pipeline
from support.server import Server
from tests.kafka.patching import patched
from tests.kafka.test_broker_faults import QUICK_FAILOVER
from tests.programs import need

BALLOT = {"ranking": ["a", "b"]}
SINCE = r"since \d\d:\d\d:\d\d UTC"
IMPATIENT = patched("rankdrift.web.freshness", PATIENCE_SECONDS=4)
SLOW_WORKER = """
import time
from rankdrift.cli.main import main
from rankdrift.engine.partition import Partition
apply = Partition.apply
Partition.apply = lambda self, records, **how: apply(
    self, [time.sleep(0.005) or r for r in records], **how
)
main()
"""


def open_screens(page, server):
    """The overview and the screen of the stream `s`."""
    screens = page, page.context.new_page()
    for screen, fragment in zip(screens, ("", "#stream=s"), strict=True):
        screen.goto(f"http://{server.address}/{fragment}")
    return screens


def expect_badge(screens, kind, words):
    for screen in screens:
        expect(screen.locator(f"#status.{kind}")).to_have_text(re.compile(words))


def status(server):
    return server.request("GET", "/api/v1/status").body


def test_a_stopped_worker_a_lagging_one_and_a_frozen_server(page, pipeline):
    worker = pipeline.start("worker", checkpoint_seconds=3600).wait_until_ready()
    server = Server(pipeline, program=IMPATIENT).wait_until_ready()
    screens = open_screens(page, server)

    # No output follows some of these records, no checkpoint follows any, and all are dated 1970.
    producer = pipeline.producer(**{"transactional.id": pipeline.name("test")})
    producer.init_transactions()
    for end in producer.commit_transaction, producer.abort_transaction:
        producer.begin_transaction()
        records = [("s", BALLOT | {"id": "1"}), ("s", BALLOT | {"id": "1"}), ("s", b"{")]
        pipeline.send("rankings", records, producer, partition=0, timestamp=1000)
        if end == producer.abort_transaction:
            server.wait_for(lambda: status(server)["state"] == "behind", "the open transaction")
        end()
    pipeline.send("rankings", [("calm", BALLOT)], partition=1)
    server.wait_for_ballots("s", 1)
    seen = time.time() + 2

    def is_all_counted():
        now = status(server)
        fresh = datetime.fromisoformat(now["as_of"]).timestamp() > seen
        return fresh and (now["state"], now["waiting_records"]) == ("live", 0)

    server.wait_for(is_all_counted, "the worker's word")
    assert pipeline.uncommitted() == 9
    expect_badge(screens, "live", "^Live$")

    assert worker.stop() == 0
    expect_badge(screens, "stale", "^No worker is responding. New votes will wait.$")
    sent_at = time.time()
    pipeline.send("rankings", [("s", BALLOT)] * 30_000, partition=0)
    expect_badge(screens, "stale", f"^Votes have been waiting {SINCE}. No worker is responding.$")
    expect(page.locator(".streams tr:has(.waiting) a")).to_have_text(["s"])
    server.wait_for(lambda: int(server.get("s").headers["Age"]) >= 6, "its age to grow")
    assert int(server.get("calm").headers["Age"]) < 6
    late_server = Server(pipeline).wait_until_ready()
    late_server.wait_for(lambda: int(late_server.get("s").headers["Age"]) >= 6, "the same age")
    for one in server, late_server:
        found = one.get("s").body["status"]
        assert (found["state"], found["waiting_records"]) == ("no_worker", 30_000)
        assert -1 < datetime.fromisoformat(found["waiting_since"]).timestamp() - sent_at < 5
    assert late_server.process.stop() == 0

    pipeline.start("worker", program=("python", "-c", SLOW_WORKER))
    expect_badge(screens, "stale", f"^Votes have been waiting {SINCE}.*The worker is behind.$")
    screens[1].goto(f"http://{server.address}/#stream=calm")
    expect_badge(screens[1:], "live", "^Live$")

    server.process.popen.send_signal(signal.SIGSTOP)
    expect_badge(screens, "lost", f"^Disconnected {SINCE}")
    server.process.popen.send_signal(signal.SIGCONT)
    expect_badge(screens[1:], "live", "^Live$")


@pytest.mark.faults
def test_with_kafka_away_reads_go_on_and_writes_fail(page, tmp_path, spawn):
    need(*missing_programs())
    with (
        Cluster(tmp_path / "kafka", properties=QUICK_FAILOVER) as cluster,
        closing(Pipeline(cluster.address, spawn)) as pipeline,
    ):
        (node,) = cluster.nodes
        pipeline.create_topics().send("rankings", [("s", BALLOT)])
        pipeline.start("worker")
        server = Server(pipeline).wait_until_ready()
        server.wait_for_ballots("s", 1)
        screens = open_screens(page, server)
        expect_badge(screens, "live", "^Live$")

        node.stop(signal.SIGKILL)
        assert server.post("s", "/ballots", BALLOT).status == 503
        expect_badge(screens, "stale", f"^Kafka does not answer. Votes may .* waiting {SINCE}")
        server.wait_for(lambda: int(server.get("s").headers["Age"]) >= 6, "its age to grow")
        assert "Nothing was sent" in server.post("s", "/ballots", BALLOT).body["detail"]
        answer = server.get("s").body
        assert (answer["events"], answer["status"]["state"]) == (1, "kafka_away")
        assert server.request("GET", "/readyz").status == 200

        node.start()
        node.wait_until_started()
        server.wait_for(lambda: server.post("s", "/ballots", BALLOT).status == 202, "a write")
        server.wait_for_ballots("s", 2)
        expect_badge(screens, "live", "^Live$")
        server.wait_for(lambda: int(server.get("s").headers["Age"]) < 3, "it to be current")
