import json
import re
import signal

from support.processes import ROOT, run
from tests.programs import need_programs

EXAMPLES = ROOT / "examples"


def test_the_library_example_finds_what_it_planted():
    done = run("python", EXAMPLES / "library.py", check=True)
    seen, began = map(int, re.search(r"ballot (\d+), which began near (\d+)", done.stdout).groups())
    assert 600 < seen < 650
    assert abs(began - 600) < 20
    assert "Consensus now: melon salad curry pie soup" in done.stdout
    assert "Predicted at 3 degrees: soup pie curry salad melon" in done.stdout
    shares = re.findall(r"Camp of \d+% \((\d+)% to (\d+)%\): (\w+)", done.stdout)
    for (lower, upper, leader), planted in zip(shares, [(60, "soup"), (40, "melon")], strict=True):
        assert int(lower) <= planted[0] <= int(upper)
        assert leader == planted[1]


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
