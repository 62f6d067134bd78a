import json
import re
import signal
import time

import pytest

from rankdrift.files import read_events
from rankdrift_producers import cli
from support.pipeline import Pipeline


@pytest.fixture
def produce(monkeypatch, capfdbinary):
    """Runs the command in this process. Returns its exit status, stdout's lines and stderr."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["rankdrift-produce", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        out, err = capfdbinary.readouterr()
        return ended.value.code, out.splitlines(), err.decode()

    yield run
    for number, handler in handlers.items():
        signal.signal(number, handler)


def test_streams_take_turns_and_more_of_them_leave_the_first_alone(produce):
    status, lines, _ = produce("mallows", "--count", 7, "--streams", 3, "--items", "x, y,z")
    events = [json.loads(line) for line in lines]
    assert status == 0
    assert [event["stream"] for event in events] == [f"mallows-{i}" for i in "1231231"]
    assert {"".join(sorted(event["ranking"])) for event in events} == {"xyz"}
    alone = produce("mallows", "--count", 3, "--stream", "mallows-1", "--items", "x,y,z")[1]
    assert alone == lines[::3]


def test_the_rate_holds_events_back(produce):
    produce("mixture", "--count", 1)
    start = time.monotonic()
    assert len(produce("mixture", "--count", 21, "--rate", 100)[1]) == 21
    assert time.monotonic() - start >= 0.2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["mallows", "--items", 1], "--items"),
        (["labels", "--items", 101], "2 to 100"),
        (["mixture", "--items", "a,b,a"], "distinct"),
        (["mallows", "--items", "a," + "b" * 257], "256 bytes"),
        (["mallows", "--items", "a,\udcff"], "UTF-8"),
        (["mallows", "--rate", 0], "--rate"),
        (["mallows", "--rate", "nan"], "--rate"),
        (["mallows", "--theta", "inf"], "theta"),
        (["mallows", "--stream", ""], "--stream"),
        (["file", "absent.csv"], "absent.csv"),
    ],
)
def test_bad_usage_gets_one_line(produce, arguments, message):
    status, lines, err = produce(*arguments, "--count", 1)
    assert (status, lines, err.count("\n")) == (2, [], 1)
    assert message in err


def test_printed_lines_route_as_the_file_did_and_bad_ones_pass_through(produce, tmp_path):
    given, printed = tmp_path / "given.jsonl", tmp_path / "printed.jsonl"
    given.write_text(
        '{"ranking": ["a", "b"], "stream": 7, "weight": 1e999}\n'
        '{"id": "q", "features": [1.10]}\n'
        '{"id": "q", "ranking": ["a"], "topic": "examples"}\n'
        "not json\n{}\n"
    )
    status, lines, _ = produce("file", given)
    printed.write_bytes(b"\n".join(lines))
    routes = [[(e.kind, e.record.key) for e in read_events(path)] for path in (given, printed)]
    assert (status, routes[0]) == (0, routes[1])
    assert lines[0] == b'{"stream":"7","ranking":["a", "b"],"weight":1e999}'
    assert lines[3] == b"not json"


def write_dump(path):
    records = [
        {"key": "s", "payload": '{"ranking": [\n"a", "b"]}'},
        {"key": "s", "payload": '{"ranking": ["b", "a"], "ts": 5}'},
        {"key": None, "payload": '{"ranking": ["b", "a"]}'},
    ]
    common = {"topic": "old.rankings", "partition": 0, "ts": 1000}
    path.write_text(
        "\n".join(json.dumps(common | {"offset": i} | r) for i, r in enumerate(records))
    )
    return path


def test_a_dump_keeps_its_times_in_print(produce, tmp_path):
    _, lines, err = produce("file", write_dump(tmp_path / "dump.json"))
    assert [json.loads(line)["ts"] for line in lines] == [1000, 5]
    assert "without a UTF-8 key" in err


def test_a_dump_keeps_its_times_and_its_bad_records_on_kafka(produce, pipeline, tmp_path):
    assert produce("file", write_dump(tmp_path / "dump.json"), *pipeline.flags)[0] == 0
    sent = {(r.key(), json.loads(r.value())["ts"]) for r in pipeline.read("rankings")}
    assert sent == {(b"s", 1000), (b"s", 5), (None, 1000)}


def test_kafka_gets_what_stdout_would(produce, pipeline, monkeypatch):
    arguments = ["labels", "--count", 60, "--streams", 4, "--seed", 9]
    printed = [json.loads(line) for line in produce(*arguments)[1]]
    monkeypatch.setenv("RANKDRIFT_BROKERS", pipeline.connection.brokers)
    status, lines, err = produce(*arguments, "--prefix", pipeline.connection.prefix)
    assert (status, lines) == (0, [])
    assert "sent 60 events" in err
    sent = [
        {"stream": r.key().decode(), **json.loads(r.value())} for r in pipeline.read("examples")
    ]
    assert sorted(sent, key=lambda e: e["stream"]) == sorted(printed, key=lambda e: e["stream"])


def test_a_missing_topic_is_named_and_not_created(produce, kafka, spawn):
    bare = Pipeline(kafka, spawn)
    status, _, err = produce("mallows", *bare.flags)
    bare.close()
    assert status == 1
    assert "`rankdrift topics`" in err
    assert bare.name("rankings") not in bare.admin.list_topics(timeout=30).topics


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_flushes_and_ends_cleanly(pipeline, spawn, how):
    producer = spawn("rankdrift-produce", "mallows", "--rate", 2000, *pipeline.flags)
    producer.wait_for(lambda: pipeline.read("rankings"), "the first ballots")
    assert producer.stop(how) == 0
    sent = re.fullmatch(r"stopped after ([\d,]+) events to \S+\n", producer.log)[1]
    assert len(pipeline.read("rankings")) == int(sent.replace(",", ""))
