"""Avro, Protobuf and JSON Schema from real serialisers, with a stand-in for the registry."""

import json
import re
from contextlib import closing
from datetime import UTC, datetime

import pytest
from confluent_kafka.schema_registry import (
    Schema,
    SchemaRegistryClient,
    header_schema_id_serializer,
    prefix_schema_id_serializer,
)
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from support.arenas import battles
from support.processes import ROOT
from tests.ingest import serialisers
from tests.ingest.stand_in import Registry
from tests.kafka.test_security import make_certificates
from tests.programs import need_programs

MAPPING = {
    "format": "registry",
    "pair": ["game.first", "game.second"],
    "winner": "winner",
    "winner_values": serialisers.WINNERS,
    "time": "at",
    "streams": ["arena", "arena-{language}"],
}
# Protobuf leaves an enum's first value off the wire.
BATTLE = {
    "game": {"first": "Zoë", "second": "bo"},
    "winner": "MODEL_A",
    "at": datetime(2024, 3, 14, 18, tzinfo=UTC),
}
BALLOT = {"ranking": ["Zoë", "bo"], "ts": 1_710_439_200_000}


@pytest.fixture
def registry(source):
    with closing(Registry()) as registry:
        source.map(MAPPING, {"schema_registry": registry.url})
        yield registry


def send(source, client, write=serialisers.avro, ids=prefix_schema_id_serializer, **changes):
    serialise = write(client, {"schema.id.serializer": ids}, "language" in changes)
    context = SerializationContext(source.topic, MessageField.VALUE, [])
    value = serialise(BATTLE | changes, context)
    source.send([value], partition=0, headers=context.headers)
    return value


@pytest.mark.parametrize("write", [serialisers.avro, serialisers.protobuf, serialisers.json_schema])
def test_each_format_evolves_with_its_id_in_the_prefix_or_the_header(
    source, pipeline, registry, write
):
    client = SchemaRegistryClient({"url": registry.url})
    for ids in prefix_schema_id_serializer, header_schema_id_serializer:
        send(source, client, write, ids)
        send(source, client, write, ids, language="de", winner="MODEL_B")
    source.copy()
    assert pipeline.messages("rejected") == []
    lost = BALLOT | {"ranking": ["bo", "Zoë"]}
    assert (source.ballots(), source.ballots("arena-de")) == ([BALLOT, lost] * 2, [lost] * 2)


def test_a_record_that_fits_no_schema_is_rejected(source, pipeline, registry):
    good = send(source, SchemaRegistryClient({"url": registry.url}))
    faults = {
        good[:4] + b"\x63" + good[5:]: "no schema 99",
        good[:9]: "does not fit its schema",
        b'{"winner": "a"}': 'set format = "json"',
        b"": "no schema id",
    }
    source.send([*faults, good], partition=0)
    source.copy()
    for message, cause in zip(pipeline.messages("rejected"), faults.values(), strict=True):
        assert (message["reason"], cause in message["detail"]) == ("bad_schema", True), message
    assert source.ballots() == [BALLOT] * 2


def test_an_operator_sees_the_original_of_a_rejection(source, pipeline, registry):
    client = SchemaRegistryClient({"url": registry.url})
    send(source, client, serialisers.avro, winner="TIE", language="klingon")
    source.map(MAPPING, {"schema_registry": registry.url}, weight="language")
    source.copy()
    assert "klingon" not in json.dumps(pipeline.messages("rejected"))
    shown = pipeline.run("tail", "rejected", "--original", "--count", 1, "--config", source.config)
    assert "klingon" in shown.stdout and "TIE" in shown.stdout, shown.stderr


def test_while_the_registry_is_away_it_waits_and_rejects_nothing(source, pipeline, registry):
    client = SchemaRegistryClient({"url": registry.url})
    ingest = source.start().wait_until_ready()
    outages = [
        (serialisers.avro, 503, b""),
        (serialisers.protobuf, 404, b"<html>A proxy's page</html>"),
        (serialisers.json_schema, 200, b"<html>Log in</html>"),
    ]
    for done, (write, *outage) in enumerate(outages):
        context = SerializationContext(source.topic, MessageField.VALUE)
        value = write(client, {}, False)(BATTLE, context)
        registry.outage = outage
        source.send([value], partition=0)
        ingest.wait_for(lambda: ingest.metric("rankdrift_ingest_registry_away"), "the wait")
        ingest.wait_for(lambda: ingest.status("/readyz") == 503, "it to be unready")
        assert (ingest.status("/livez"), len(source.ballots())) == (200, done)
        registry.outage = None
        source.drain(ingest.wait_until_ready())
    assert (source.ballots(), pipeline.messages("rejected")) == ([BALLOT] * 3, [])

    send(source, client, language="de")
    assert ingest.stop() == 0
    registry.close()
    late = source.start()
    late.wait_for_log("waits: cannot get a schema")
    assert (late.stop(), pipeline.messages("rejected")) == (0, [])


def test_a_registry_too_old_for_protobuf_is_waited_for_or_stops_the_start(
    source, pipeline, registry
):
    registry.text_routes = ("/subjects",)
    send(source, SchemaRegistryClient({"url": registry.url}), serialisers.protobuf)
    refused = source.run()
    assert (refused.returncode, "registry 7.8" in refused.stderr) == (2, True)

    ingest = source.start("--no-check")
    ingest.wait_for_log("waits: .* ignores format=serialized")
    registry.text_routes = ()
    source.drain(ingest)
    assert (source.ballots(), pipeline.messages("rejected")) == ([BALLOT], [])


def test_a_registry_behind_tls_and_a_password(source, tmp_path):
    need_programs("openssl")
    make_certificates(tmp_path)
    (tmp_path / "password").write_text("s3cret\n")
    authority = str(tmp_path / "ca.pem")
    with closing(Registry(tmp_path / "keystore.pem", b"me:s3cret")) as registry:
        config = {"basic.auth.user.info": "me:s3cret", "ssl.ca.location": authority}
        send(source, SchemaRegistryClient({"url": registry.url} | config))
        settings = {
            "schema_registry": registry.url,
            "schema_registry_ca_file": authority,
            "schema_registry_username": "me",
            "schema_registry_password_file": str(tmp_path / "password"),
        }
        for key, wrong in (("username", "you"), ("ca_file", str(tmp_path / "other-ca.pem"))):
            source.map(MAPPING, settings | {f"schema_registry_{key}": wrong})
            done = source.run()
            assert (done.returncode, f"check schema_registry_{key}" in done.stderr) == (2, True)
        source.map(MAPPING, settings)
        assert "s3cret" not in source.copy(log_level="debug").log
    assert source.ballots() == [BALLOT]


def test_the_manual_takes_an_avro_topic_to_leaderboards(source, pipeline, registry):
    page = (ROOT / "docs/ingest.md").read_text(encoding="utf-8")
    table = re.search(r"```toml\n(.*?)```", page, re.S)[1]
    table = table.replace("https://registry.example.com", registry.url)
    source.config.write_text(table.replace("arena.votes", source.topic))
    events = list(battles(1200))[:600]
    fields = [{"name": n, "type": "double" if n == "tstamp" else "string"} for n in events[0]]
    schema = Schema(json.dumps({"type": "record", "name": "Battle", "fields": fields}), "AVRO")
    serialise = AvroSerializer(SchemaRegistryClient({"url": registry.url}), schema)
    context = SerializationContext(source.topic, MessageField.VALUE)
    source.spread(serialise(event, context) for event in events)

    source.copy()
    pipeline.drain(pipeline.start("worker"))

    boards = {message["stream"]: message for message in pipeline.messages("consensus")}
    assert {name: message["events"] for name, message in boards.items()} == {
        "arena": 600,
        **{f"arena-{language}": 200 for language in ("en", "de", "ja")},
    }
    assert all(message["ranking"][0] in ("m000", "m001", "m002") for message in boards.values())
