"""One pipeline, run from the Compose file and watched by a real Prometheus."""

import json
import math
import re
import threading
from collections import defaultdict
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import combinations

import pytest
from confluent_kafka import Producer, TopicPartition

from deploy.kafka.local_kafka import missing_programs
from rankdrift.kafka.clients import new_consumer
from rankdrift.kafka.topics import OUTPUTS, check_topics
from rankdrift.settings.connection import Connection
from support.processes import ROOT, run, wait_until
from tests.deploy.compose import ALERTMANAGER, Stack, queries_of
from tests.programs import need, need_programs
from tests.schemas.validation import check_output, load
from tests.shared_data import data_file

AWKWARD = 'l\'été "25" a\\b (x|y)* $stream {z}/'
DECOY = AWKWARD.replace("(x|y)*", "x")


@pytest.fixture(scope="module")
def receiver():
    """A server on loopback. Its `posts` are the bodies that it was sent, by path."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            self.server.posts[self.path].append(json.loads(body))
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts = defaultdict(list)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def stack(tmp_path_factory, receiver):
    need(*missing_programs())
    need_programs("prometheus", "promtool", ALERTMANAGER, "amtool")
    with closing(Stack(tmp_path_factory.mktemp("stack"))) as stack:
        stack.start_kafka()
        assert stack.start("topics").popen.wait(120) == 0
        demos = [name for name in stack.services if name.startswith("demo-")]
        for name in (*demos, "worker", "worker", "refit", "serve"):
            stack.start(name)
        stack.start_alertmanager(f"127.0.0.1:{receiver.server_port}")
        stack.start_prometheus()
        for process in (*stack.processes["worker"], *stack.processes["refit"]):
            process.wait_until_ready()
        yield stack


def send(stack, topic, stream, messages):
    config = {"bootstrap.servers": stack.published_brokers, "partitioner": "murmur2_random"}
    producer = Producer(config)
    for message in messages:
        producer.produce(f"rankdrift.{topic}", json.dumps(message), stream)
    assert producer.flush(60) == 0


@pytest.fixture(scope="module")
def busy(stack):
    """Adds what the demo has not shown in its first seconds: a drift, and bad input."""
    ballots = [{"ranking": list("abcd")}, {"ranking": list("bacd")}] * 100
    ballots += [{"ranking": list("dcba")}, {"ranking": list("cdba")}] * 100
    send(stack, "rankings", AWKWARD, [ballot | {"truth": list("dcba")} for ballot in ballots])
    send(stack, "rankings", DECOY, [{"ranking": ["decoy", "other"]}])
    example = {"features": [1], "ranking": ["a", "b"], "truth": ["a", "b"]}
    send(stack, "examples", AWKWARD, [example] * 20)
    wait_until(lambda: len(stack.query("rankdrift_ready == 1")) == 2, "scrapes of both workers")
    send(stack, "rankings", "demo-market", [{"ranking": []}])
    return stack


def interpolate(query, stream):
    """As Grafana does it."""
    escaped = re.sub(r"[\\^$*+?.()|\[\]{}/]", r"\\\g<0>", stream)
    query = query.replace("${item:regex}", ".*")
    return query.replace("$__rate_interval", "5m").replace("${stream:regex}", escaped)


def has_data(stack, query):
    return any(math.isfinite(float(series["value"][1])) for series in stack.query(query))


def test_the_f1_file_goes_through_kafka_to_an_alert_that_fires(stack):
    races = data_file("streams/f1_race_results_2000_2025.csv")
    firing = 'ALERTS{alertname="RankdriftDrift", alertstate="firing", stream="f1"}'
    assert not stack.query(firing)
    flags = ["--stream", "f1", "--brokers", stack.published_brokers]
    with races.open() as file:
        run("rankdrift-produce", "file", "-", *flags, stdin=file, check=True)
    fired, *_ = wait_until(lambda: stack.query(firing), "the alert", 200)
    assert fired["metric"]["item"] in races.read_text()
    wait_until(lambda: stack.query('rankdrift_consensus_events{stream="f1"} == 503'), "every race")
    alert = json.loads(run("rankdrift", "tail", "drift", "--json", "--count", 1, *flags).stdout)
    assert "2000" < alert["ts"] < "2026"
    assert alert["pairs"][0]["before"] > alert["pairs"][0]["after"]


def test_a_new_leader_reaches_both_receivers_with_its_name_as_text(stack, receiver):
    name = "<!channel> R&D"

    def duels(*ordering):
        return [{"ranking": pair} for pair in combinations(ordering, 2)]

    send(stack, "rankings", "ladder", duels("ada", name, "cy") * 40)
    remembered = 'stream:rankdrift_last_leader:max{stream="ladder"}'
    wait_until(lambda: stack.query(remembered), "the first leader")
    send(stack, "rankings", "ladder", duels(name, "ada", "cy") * 200)

    def announced():
        labels = [a["labels"] for post in receiver.posts["/webhook"] for a in post["alerts"]]
        wanted = {"alertname": "RankdriftNewLeader", "stream": "ladder"}
        return {own["item"] for own in labels if wanted.items() <= own.items()}

    assert wait_until(announced, "the webhook") == {name}
    sentence = "&lt;!channel&gt; R&amp;D has taken a clear lead in ladder."
    wait_until(lambda: sentence in str(receiver.posts["/slack"]), "the message for Slack")
    assert "<!channel>" not in str(receiver.posts["/slack"])


@pytest.mark.parametrize(
    ("dashboard", "stream"), [("drift", "demo-market"), ("drift", AWKWARD), ("operations", "")]
)
def test_every_query_of_the_dashboards_returns_data(busy, dashboard, stream):
    for title, query in queries_of(dashboard):
        if (title, stream) != ("Drift alerts", "demo-market"):  # its first change is yet to come
            query = interpolate(query, stream)
            wait_until(lambda query=query: has_data(busy, query), f"{title}: {query}", 120)


def test_the_stream_variable_offers_every_name_and_selects_only_one(busy):
    board = json.loads((ROOT / "deploy/grafana/dashboards/drift.json").read_text())
    (variable,) = (v for v in board["templating"]["list"] if v["name"] == "stream")
    selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
    names = {"demo-market", "demo-voters", AWKWARD, DECOY}
    wait_until(
        lambda: names <= set(busy.ask(f"label/{label}/values", **{"match[]": selector})), names
    )
    ranks = busy.query(interpolate(dict(queries_of("drift"))["Leading items"], AWKWARD))
    assert {series["metric"]["item"] for series in ranks} == set("abcd")


def test_a_sound_pipeline_raises_no_alarm_and_every_rule_evaluates(busy):
    alarms = 'ALERTS{severity!="info", alertname!~"Rankdrift(Rejections|Lag)"}'
    wait_until(lambda: not busy.query(alarms), "no pending or firing alarm")
    rules = [rule for group in busy.ask("rules")["groups"] for rule in group["rules"]]
    assert {rule["health"] for rule in rules} == {"ok"}


def test_health_checks_pass_and_can_fail(stack):
    for name in ("worker", "refit", "serve"):
        address = stack.processes[name][0].address
        wait_until(lambda name=name, address=address: stack.healthy(name, address), name)
    assert stack.healthy("prometheus", stack.prometheus_address)
    assert stack.healthy("alertmanager", stack.alertmanager_address)
    assert not stack.healthy("alertmanager", stack.prometheus_address)
    assert not stack.healthy("worker", stack.prometheus_address)  # answers, but with a 404


@pytest.mark.parametrize(
    "kind", ["consensus", "history", "prediction", "drift", "mixture", "rejected"]
)
def test_what_the_topics_hold_fits_the_schemas(busy, kind):
    connection = Connection(brokers=busy.published_brokers)
    with closing(new_consumer(connection, "test")) as consumer:
        topic = check_topics(connection)[OUTPUTS[kind]]
        consumer.assign([TopicPartition(topic.name, p, 0) for p in range(topic.partitions)])
        records = wait_until(lambda: consumer.consume(50, 0.2), kind)
    described = load("asyncapi")["channels"][OUTPUTS[kind]]["messages"][kind]
    for record in records:
        message = json.loads(record.value())
        check_output(message)
        assert record.key().decode() == message["stream"]
        assert dict(record.headers() or ()).keys() <= described["headers"]["properties"].keys()


def test_series_follow_their_streams_when_workers_are_scaled_down(busy):
    def owners():
        return {
            series["metric"]["instance"]
            for series in busy.query('rankdrift_consensus_events{stream="demo-market"}')
        }

    workers = {worker.address: worker for worker in busy.processes["worker"]}
    for address in workers:
        wait_until(lambda a=address: busy.query(f'rankdrift_streams{{instance="{a}"}}'), address)
    wait_until(lambda: len(owners()) == 1, "one owner")
    (leaving,) = owners()
    assert workers.pop(leaving).stop() == 0
    wait_until(lambda: owners() == workers.keys(), "the other worker's series alone")
