import json
from contextlib import closing

from confluent_kafka.schema_registry import SchemaRegistryClient

from rankdrift.kafka.topics import SOURCE_HEADER
from tests.ingest.source import SourceTopic
from tests.ingest.stand_in import Registry
from tests.ingest.test_registry import MAPPING, send
from tests.web.messages import consensus, expired, history
from tests.web.test_api import publish


def test_current_prints_each_live_streams_latest_and_exits(pipeline):
    publish(pipeline, consensus("b", 1), consensus("gone", 2), consensus("a", 3), consensus("b", 9))
    publish(pipeline, consensus("b", 5), expired("gone", 10), history("a", 1), history("a", 2))

    def printed(kind):
        lines = pipeline.run("tail", kind, "--current", "--json", check=True).stdout.splitlines()
        return [(message["stream"], message["offset"]) for message in map(json.loads, lines)]

    assert printed("consensus") == [("a", 3), ("b", 9)]
    assert printed("history") == [("a", 1), ("a", 2)]


def test_a_stream_that_was_never_seen_is_named(pipeline):
    publish(pipeline, consensus("lunch", 1))
    done = pipeline.run("tail", "consensus", "--current", "--stream", "lnuch")
    assert (done.returncode, "nothing of a stream 'lnuch'" in done.stderr) == (1, True)
    waiting = pipeline.start("tail", "consensus", "--stream", "lnuch", "--count", 1)
    waiting.wait_for_log("nothing of a stream 'lnuch' so far")
    publish(pipeline, consensus("lnuch", 2))
    assert waiting.popen.wait(60) == 0


def test_original_shows_the_records_that_no_output_or_log_holds(pipeline, tmp_path):
    ballot = '{"ranking":["a","a"],"voter":"s3cr3t\x9b2J"}'
    values = [b"deleted s3cr3t", ballot.encode(), b"s3cr3t\x1b[2J\xff"]
    pipeline.send("rankings", [("lunch", value) for value in values], partition=0)
    source = SourceTopic(pipeline, tmp_path, partitions=1)
    with closing(Registry()) as registry:
        source.map(MAPPING, {"schema_registry": registry.url})
        client = SchemaRegistryClient({"url": registry.url})
        send(source, client, game={"first": "x", "second": "x"}, language="s3cr3t")
        worker, ingest = pipeline.start("worker", log_level="debug"), source.start()
        worker.wait_for(lambda: len(pipeline.read("rejected")) == 4, "the rejections")
        published = pipeline.messages("rejected")
        assert "s3cr3t" not in f"{published} {worker.log} {ingest.log}"

        pipeline.delete_records("rankings", 0, before=1)
        earlier = next(message for message in published if message["reason"] == "not_utf8")
        pipeline.send("rejected", [("lunch", earlier)], headers={SOURCE_HEADER: "an older id"})
        command = "tail", "rejected", "--original", "--current", "--config", source.config
        text, as_json = (pipeline.run(*command, *flag, check=True) for flag in ([], ["--json"]))

    shown = sorted(line.strip() for line in text.stdout.splitlines() if line.startswith(" "))
    assert shown[0] == r"s3cr3t\x1b[2J\xff"
    assert len(shown) == 3
    assert r'{"ranking":["a","a"],"voter":"s3cr3t\x9b2J"}' in shown
    assert any("language" in line and "s3cr3t" in line for line in shown)
    assert "no longer holds the record" in text.stderr
    assert "deleted and created again" in text.stderr
    assert as_json.stdout.isascii()
    assert ballot in [json.loads(line)["original"] for line in as_json.stdout.splitlines()]
