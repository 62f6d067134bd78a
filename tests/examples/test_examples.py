import json
import signal

from support.processes import ROOT, run
from tests.programs import need_programs

EXAMPLES = ROOT / "examples"


def test_kcat_and_the_subscriber_talk_to_a_worker(pipeline, spawn):
    need_programs("kcat")
    connection = pipeline.connection
    env = {"RANKDRIFT_BROKERS": connection.brokers, "RANKDRIFT_PREFIX": connection.prefix}
    subscriber = spawn("python", EXAMPLES / "subscriber.py", env=env)
    worker = pipeline.start("worker")
    ballots = [{"ranking": ["tea", "coffee"]}] * 200 + [{"ranking": ["coffee", "tea"]}] * 100
    pipeline.send("rankings", [("drinks", ballot) for ballot in ballots])
    pipeline.drain(worker, 200)

    consensus = json.loads(run("sh", EXAMPLES / "kcat.sh", env=env, check=True).stdout)
    assert (consensus["stream"], consensus["ranking"]) == ("lunch", ["soup", "salad", "pie"])

    subscriber.wait_for_log(r"'drinks' is led by \['coffee', 'tea'\]")
    subscriber.wait_for_log(r"'drinks' drifted: the share for 'tea' over 'coffee' went from 100%")
    assert subscriber.stop(signal.SIGINT) == 0
