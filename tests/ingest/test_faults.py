"""Each source record counts once when instances die, stall, join and leave, or brokers restart."""

import re
import signal
from contextlib import closing

import pytest
from confluent_kafka import IsolationLevel
from confluent_kafka.admin import OffsetSpec

from deploy.kafka.local_kafka import Cluster, free_port, missing_programs
from support.arenas import battles
from support.pipeline import Pipeline
from support.processes import wait_until
from tests.ingest import dying_ingest
from tests.ingest.source import SourceTopic
from tests.kafka.audit import SCALE, repeating
from tests.kafka.test_broker_faults import QUICK_FAILOVER
from tests.programs import need

pytestmark = [pytest.mark.faults, pytest.mark.timeout(300 * SCALE)]

PROMPT_ABORTS = {"transaction.abort.timed.out.transaction.cleanup.interval.ms": 500}


def live_votes(source):
    """About 400 events a second, of which one in twenty is bad."""

    def send(turn):
        bad, *good = battles(20, start=20 * turn)
        source.send([*good, bad | {"winner": "nobody"}], partition=turn % source.partitions)

    return repeating(send)


def share_of(ingest):
    taken = re.findall(r"took partitions \[(.*?)\]", ingest.log)
    return len(re.findall(r"\d+", taken[-1])) if taken else 0


def wait_for_work(ingest):
    before = ingest.metric("rankdrift_ingest_events_total")
    ingest.wait_for(
        lambda: ingest.metric("rankdrift_ingest_events_total") > before + 100, "some work", 150
    )


def armed(how, stage):
    return "python", dying_ingest.__file__, f"{how}:{stage}"


def finish(source, ingest):
    """Readers see nothing past a dead instance's open transaction until that times out."""
    source.drain(ingest)
    pipeline = source.pipeline
    places = [*pipeline.partitions("rankings"), *pipeline.partitions("rejected")]

    def ends(level):
        latest = dict.fromkeys(places, OffsetSpec.latest())
        answers = pipeline.admin.list_offsets(latest, isolation_level=level)
        return {place: answer.result().offset for place, answer in answers.items()}

    stable, written = IsolationLevel.READ_COMMITTED, IsolationLevel.READ_UNCOMMITTED
    wait_until(lambda: ends(stable) == ends(written), "no open transaction")
    source.audit()


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    """A broker of their own, which ends a dead instance's transaction promptly."""
    need(*missing_programs())
    with Cluster(tmp_path_factory.mktemp("kafka"), properties=PROMPT_ABORTS) as cluster:
        yield cluster.address


def test_kill_at_each_stage_of_a_transaction(source):
    with live_votes(source):
        for stage in dying_ingest.STAGES * SCALE:
            assert source.start(program=armed("SIGKILL", stage)).popen.wait(150) == -signal.SIGKILL
    finish(source, source.start())


def test_instances_share_the_partitions_and_hand_them_over(source):
    with live_votes(source):
        old = source.start()
        for how in [signal.SIGTERM, signal.SIGKILL] * SCALE:
            wait_for_work(old)
            both = old, source.start()
            wait_until(lambda both=both: [*map(share_of, both)] == [3, 3], "a fair share")
            for ingest in both:
                wait_for_work(ingest)
            assert old.stop(how) == (0 if how == signal.SIGTERM else -how)
            old = both[1]
    finish(source, old)


@pytest.mark.parametrize("stage", dying_ingest.STAGES)
def test_an_instance_resumed_after_its_session_ended_does_no_harm(source, stage):
    with live_votes(source):
        stalled = source.start(program=armed("SIGSTOP", stage))
        stalled.wait_for_log("signalling")
        steady = source.start()
        steady.wait_for(lambda: share_of(steady) == 6, "the takeover")
        if stage != "commit_transaction":  # its pending offsets hold the new owner back
            wait_for_work(steady)
        stalled.popen.send_signal(signal.SIGCONT)
        wait_until(lambda: share_of(steady) == 3, "the stalled one's return")
        wait_for_work(stalled)
    finish(source, steady)


@pytest.mark.parametrize("brokers", [1, 3])
def test_brokers_die_and_return(tmp_path, spawn, brokers):
    need(*missing_programs())
    ports = [free_port() for _ in range(brokers)]
    with (
        Cluster(tmp_path / "kafka", ports, QUICK_FAILOVER | PROMPT_ABORTS) as cluster,
        closing(Pipeline(cluster.address, spawn)) as pipeline,
    ):
        admin = pipeline.admin
        wait_until(lambda: len(admin.list_topics(timeout=30).brokers) == brokers, "all brokers")
        source = SourceTopic(pipeline.create_topics(), tmp_path)
        ingest = source.start()
        with live_votes(source):
            for how in [signal.SIGKILL, signal.SIGTERM][:SCALE] * SCALE:
                wait_for_work(ingest)
                group = pipeline.name("ingest-arena")
                coordinator = admin.describe_consumer_groups([group])[group].result().coordinator
                # The first of three is the only controller, and must stay.
                node = cluster.nodes[coordinator.id - 1 or -1]
                node.stop(how)
                if brokers == 1:
                    ingest.wait_for(lambda: ingest.status("/readyz") == 503, "it to be unready")
                    assert ingest.status("/livez") == 200
                else:
                    wait_for_work(ingest)
                node.start()
                node.wait_until_started()
            wait_for_work(ingest)
        finish(source, ingest.wait_until_ready())


def test_a_call_that_never_returns_is_left_behind(source):
    with live_votes(source):
        ingest = source.start(program=armed("hang", "send_offsets_to_transaction"))
        ingest.wait_for_log("resumes from its last commit: Kafka gave no answer")
        wait_for_work(ingest)
    finish(source, ingest)
    assert ingest.stop() == 0
