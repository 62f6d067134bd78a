"""The pipeline as its users drive it: rankdrift's own commands, and kcat."""

import json

from support.processes import run
from tests.programs import need_programs
from tests.shared_data import data_file


def lines(result):
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_a_file_gives_the_same_consensus_through_kafka_as_in_replay(pipeline):
    path = data_file("preflib/00009-00000001.soc")
    assert run("rankdrift-produce", "file", path, *pipeline.flags).returncode == 0
    pipeline.drain(pipeline.start("worker", "--forgetting", "1"))

    live = pipeline.messages("consensus")[-1]
    replayed = lines(run("rankdrift", "replay", path, "--forgetting", "1", "--json"))[-1]
    assert live.pop("alerts") and not replayed.pop("alerts")  # The file's rows have no order.
    for field in ("topic", "partition", "ts"):
        del live[field], replayed[field]
    assert live["journal"]["since"]
    live["journal"]["since"] = None
    for standing in live["standings"]:  # like `ts`, from Kafka's timestamps
        assert standing["last_seen"]
        standing["last_seen"] = None
    assert live == replayed
    assert (live["events"], live["ranking"][0]) == (146, "Course 9")


def test_kcat_produces_subscribes_and_dumps(pipeline):
    need_programs("kcat")

    def kcat(mode, topic, *arguments, **options):
        return run(
            "kcat", mode, "-b", pipeline.connection.brokers, "-t", pipeline.name(topic), *arguments,
            **options,
        )  # fmt: skip

    votes = 'lunch|{"ranking":["soup","pie"]}\nlunch|oops\nlunch|{"ranking":["soup","pie"]}\n'
    assert kcat("-P", "rankings", "-K", "|", input=votes).returncode == 0
    worker = pipeline.start("worker")
    pipeline.drain(worker)

    consensus = lines(kcat("-C", "consensus", "-e", "-q"))[-1]
    assert (consensus["ranking"], consensus["events"]) == (["soup", "pie"], 2)
    dump = kcat("-C", "rankings", "-e", "-q", "-J").stdout
    prefix = ["--prefix", pipeline.connection.prefix]
    replayed = lines(run("rankdrift", "replay", "-", "--json", *prefix, input=dump))
    assert replayed == [*lines(pipeline.run("tail", "rejected", "--json", "--count", 1)), consensus]
    assert worker.metric("rankdrift_rejected_total", reason="not_json") == 1
    assert "soup > pie" in pipeline.run("tail", "consensus", "--count", 1).stdout


def test_variables_meant_for_other_programs_do_not_redirect_faust(pipeline, monkeypatch):
    monkeypatch.setenv("BROKER_URL", "amqp://127.0.0.1")
    monkeypatch.setenv("STORE_URL", "nonsense://")
    worker = pipeline.start("worker", log_format="json").wait_until_ready()
    assert worker.stop() == 0
    assert {json.loads(line)["level"] for line in worker.log.splitlines()} == {"info"}
