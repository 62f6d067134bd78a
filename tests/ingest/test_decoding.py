"""What becomes of the types of Avro and Protobuf, and what a rejection shows. Needs no broker."""

import base64
import io
import json
import struct
import uuid
from contextlib import closing
from decimal import Decimal

import fastavro
import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.confluent.type import decimal_pb2
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import (
    any_pb2,
    descriptor_pool,
    message_factory,
    struct_pb2,
    text_format,
    timestamp_pb2,
    wrappers_pb2,
)
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from rankdrift.kafka.fetching.unpacking import Fetched
from rankdrift.kafka.ingest import survey
from rankdrift.kafka.ingest.decoding import RegistryAwayError
from rankdrift.kafka.ingest.translation import Translator
from rankdrift.messages.outputs import encode_output
from rankdrift.settings.load import load_settings
from tests.ingest import serialisers
from tests.ingest.stand_in import Registry
from tests.ingest.test_registry import BATTLE

SECRET = "s3cret"
NOW = 1_700_000_000_000
LONG_MAX = 2**63 - 1
ITEMS = {"type": "array", "items": "string"}
MILLIS = {"type": "long", "logicalType": "timestamp-millis"}


@pytest.fixture
def registry():
    with closing(Registry()) as registry:
        yield registry


@pytest.fixture
def translator(registry, tmp_path):
    def make(**table):
        table = {"topic": "votes", "format": "registry"} | table
        lines = [f"{key} = {json.dumps(value)}" for key, value in table.items()]
        head = f'schema_registry = "{registry.url}"', "[sources.s]"
        (path := tmp_path / "rankdrift.toml").write_text("\n".join([*head, *lines]))
        return Translator("s", load_settings(path))

    return make


def translate(translator, value):
    """The message, or the rejection."""
    translation = translator.translate(0, Fetched(7, NOW, SECRET.encode(), value, []))
    return translation.rejected or json.loads(translation.messages[0][1])


def register(registry, schema, kind="AVRO", subject="votes-value", references=()):
    """Returns the prefix of its records."""
    text = schema if isinstance(schema, str) else json.dumps(schema)
    client = SchemaRegistryClient({"url": registry.url})
    return struct.pack(">bI", 0, client.register_schema(subject, Schema(text, kind, references)))


def avro_record(name="Vote", **types):
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": n, "type": types[n]} for n in types],
    }


def avro_bytes(schema, event):
    fastavro.schemaless_writer(data := io.BytesIO(), schema, event)
    return data.getvalue()


def avro(registry, **fields):
    """Each field is a pair of its type and its value."""
    schema = avro_record(**{name: kind for name, (kind, _) in fields.items()})
    event = {name: value for name, (_, value) in fields.items()}
    return register(registry, schema) + avro_bytes(schema, event)


def protobuf(registry, text):
    """A message in Protobuf's text format, of a type with fields of many kinds."""
    imports = [any_pb2, struct_pb2, timestamp_pb2, wrappers_pb2, decimal_pb2]

    def fields(**types):
        for number, (name, kind) in enumerate(types.items(), start=1):
            label = "REPEATED" if kind.endswith("*") else "OPTIONAL"
            kind = kind.rstrip("*")
            typed = f'type_name: ".{kind}"' if "." in kind else f"type: TYPE_{kind.upper()}"
            yield f'field {{ name: "{name}" number: {number} label: LABEL_{label} {typed} }}'

    vote = fields(
        order="string*",
        user="a.User",
        counts="a.Vote.CountsEntry*",
        id="bytes",
        extra="google.protobuf.Any",
        at="google.protobuf.Timestamp",
        loose="google.protobuf.Value",
    )
    user = fields(
        visits="int64",
        big="uint64",
        height="float",
        zip="string",
        age="google.protobuf.Int64Value",
        spent="confluent.type.Decimal",
    )
    entry = " ".join(fields(key="string", value="sint64"))
    file = text_format.Parse(
        f"""name: "vote.proto" package: "a" syntax: "proto3"
        dependency: {[module.DESCRIPTOR.name for module in imports]}
        message_type {{ name: "Vote" {" ".join(vote)}
            nested_type {{ name: "CountsEntry" {entry} options {{ map_entry: true }} }} }}
        message_type {{ name: "User" {" ".join(user)} }}""",
        FileDescriptorProto(),
    )
    pool = descriptor_pool.DescriptorPool()
    for module in imports:
        pool.AddSerializedFile(module.DESCRIPTOR.serialized_pb)
    pool.Add(file)
    message = message_factory.GetMessageClass(pool.FindMessageTypeByName("a.Vote"))()
    prefix = register(registry, base64.b64encode(file.SerializeToString()).decode(), "PROTOBUF")
    return (
        prefix + b"\0" + text_format.Parse(text, message, descriptor_pool=pool).SerializeToString()
    )


def test_protobufs_numbers_are_numeric_features(registry, translator):
    user = rf"""visits: 3 big: {2**63} height: 1.8 zip: "02139" age {{ value: 41 }}
        spent {{ value: "\x04\xe2" scale: 2 }}"""
    features = {"visits": 3, "big": 2**63, "height": 1.8, "zip": "02139", "age": 41, "spent": 12.5}
    value = protobuf(registry, f'user {{ {user} }} counts {{ key: "clicks" value: -5 }}')
    assert translate(translator(features="user"), value)["features"] == features
    assert translate(translator(features="counts"), value)["features"] == {"clicks": -5}
    packed = protobuf(registry, f"extra {{ [type.googleapis.com/a.User] {{ {user} }} }}")
    assert translate(translator(features="extra"), packed)["features"] == features


def test_avros_decimals_are_numeric_features_and_whole_ids(registry, translator):
    money = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}
    value = avro(
        registry,
        user=({"type": "map", "values": money}, {"spent": Decimal("12.50")}),
        id=(money | {"precision": 38, "scale": 0}, Decimal(10**30 + 1)),
    )
    message = translate(translator(features="user", id="id"), value)
    assert (message["features"], message["id"]) == ({"spent": 12.5}, str(10**30 + 1))


def test_binary_ids_stay_apart(registry, translator):
    ids = [bytes([0xFF] * 15 + [last]) for last in (0xFE, 0xFF)]
    fixed = {"type": "fixed", "name": "Id", "size": 16}

    def read(kind):
        mapping = translator(ranking="order", id="id")
        values = [avro(registry, order=(ITEMS, ["a", "b"]), id=(kind, one)) for one in ids]
        return [translate(mapping, value)["id"] for value in values]

    assert read("bytes") == read(fixed) == [f"0x{one.hex()}" for one in ids]
    assert read(fixed | {"logicalType": "uuid"}) == [str(uuid.UUID(bytes=one)) for one in ids]
    value = avro(registry, order=({"type": "array", "items": "bytes"}, ids))
    assert len(set(translate(translator(ranking="order"), value)["ranking"])) == 2
    values = [protobuf(registry, f'order: ["a", "b"] id: "\\{byte}"') for byte in (376, 377)]
    assert [translate(translator(ranking="order", id="id"), v)["id"] for v in values] == [
        "/g==",
        "/w==",
    ]


def test_an_odd_field_rejects_a_record_only_if_it_is_mapped(registry, translator):
    in_avro = avro(
        registry,
        order=(ITEMS, ["a", "b"]),
        at=(MILLIS, LONG_MAX),
        far=(MILLIS, 1_700_000_000_000_000),  # As microseconds it would be a likely time.
        day=({"type": "int", "logicalType": "date"}, 2**31 - 1),
        key=({"type": "string", "logicalType": "uuid"}, nil := str(uuid.UUID(int=0))),
        prompt=("string", "caf?"),
    )
    # The writer would refuse these, so they are put in afterwards.
    in_avro = in_avro.replace(b"caf?", b"caf\xe9").replace(nil.encode(), b"x" * len(nil))
    in_protobuf = protobuf(
        registry,
        f"""order: ["a", "b"] extra {{ type_url: "example.com/b.Unknown" value: "x" }}
        at {{ seconds: {LONG_MAX} }} loose {{ number_value: nan }}""",
    )
    in_json = register(registry, "{}", "JSON") + b'{"order":["a","b"],"prompt":"caf\xe9","x":NaN}'
    for value in in_avro, in_protobuf, in_json:
        assert translate(translator(ranking="order"), value) == {
            "ranking": ["a", "b"],
            "recorded": NOW,
        }
    for value, field in (in_avro, "at"), (in_avro, "far"), (in_protobuf, "at"):
        assert translate(translator(ranking="order", time=field), value).reason == "bad_time"
    for value in in_avro, in_json:
        assert translate(translator(ranking="order", id="prompt"), value).reason == "not_utf8"


def test_a_default_of_the_wrong_type_is_no_obstacle(registry, translator):
    schema = avro_record(order=ITEMS, note="string")
    payload = avro_bytes(schema, {"order": ["a", "b"], "note": ""})
    schema["fields"][1]["default"] = None
    value = register(registry, schema) + payload
    assert translate(translator(ranking="order"), value)["ranking"] == ["a", "b"]


def test_a_schema_and_its_references_are_found_in_their_context(registry, translator):
    for context, fields in ("", ["loser", "winner"]), (":.linked:", ["winner", "loser"]):
        game = avro_record("Game", **dict.fromkeys(fields, "string"))
        register(registry, game, subject=f"{context}game")
    register(registry, avro_record(other="int"), subject="other-value")
    uses_game = [SchemaReference("Game", "game", 1)]
    prefix = register(registry, ["Game"], subject=":.linked:votes-value", references=uses_game)
    value = prefix + avro_bytes([game], {"winner": "a", "loser": "b"})
    assert translate(translator(ranking=["winner", "loser"]), value)["ranking"] == ["a", "b"]


def test_a_schema_under_another_subject_is_found(registry, translator):
    registry.checks_subjects, schema = True, avro_record(order=ITEMS)
    value = register(registry, schema, subject="a.Vote") + avro_bytes(schema, {"order": ["a", "b"]})
    assert translate(translator(ranking="order"), value)["ranking"] == ["a", "b"]


@pytest.mark.parametrize("route", ["/schemas", "/subjects"])
def test_protobuf_as_text_is_the_registrys_fault_until_it_is_upgraded(registry, translator, route):
    serialise = serialisers.protobuf(SchemaRegistryClient({"url": registry.url}), {}, False)
    value = serialise(BATTLE, SerializationContext("votes", MessageField.VALUE))
    mapping, registry.text_routes = translator(ranking=["game.first", "game.second"]), (route,)
    with pytest.raises(RegistryAwayError, match="ignores format=serialized"):
        translate(mapping, value)
    registry.text_routes = ()
    assert translate(mapping, value)["ranking"] == ["Zoë", "bo"]


def test_a_schema_that_cannot_be_used_is_the_registrys_fault(registry, translator):
    lost = register(registry, ["Game"], references=[SchemaReference("Game", "gone", 1)])
    for prefix in lost, register(registry, "{"), register(registry, "AAAA", "PROTOBUF"):
        with pytest.raises(RegistryAwayError):
            translate(translator(ranking="order"), prefix + b"\0\0")


def test_a_rejection_shows_the_items_and_nothing_else_of_a_record(registry, translator, caplog):
    roles = {"time": "at", "id": "id", "voter": "who", "weight": "w", "streams": ["s-{place}"]}
    duels = translator(format="json", pair=["left", "right"], winner="won", **roles)
    duel = {"left": "a", "right": "b", "won": "b", "at": NOW, SECRET: SECRET}
    duel |= dict.fromkeys(["id", "who", "place"], SECRET)
    scores = translator(format="json", pair=["left", "right"], scores=["id", "who"])
    examples = translator(format="json", features="user", ranking="order")
    example = {"order": ["a", "b"], "prompt": SECRET}
    framed = translator(ranking="order", time="at")
    in_avro = avro(registry, order=(ITEMS, ["a", "b"]), at=("string", SECRET))
    in_protobuf = protobuf(registry, f'order: ["a", "a"] user {{ zip: "{SECRET}" }}')
    cases = [
        (duels, duel | {"won": SECRET}, "won", "ab"),
        (duels, duel | {"right": "a", "won": "a"}, "left", "aa"),
        (duels, duel | {"at": SECRET}, "at", "ba"),
        (duels, duel | {"w": SECRET}, "w", "ba"),
        (duels, duel | {"w": 31337e9}, "w", "ba"),
        (duels, duel | {"id": SECRET * 999}, "id", "ba"),
        (duels, duel | {"place": SECRET * 999}, "place", "ba"),
        (duels, duel | {"left": SECRET * 999}, "left", None),
        (duels, json.dumps(duel).encode()[:-1], None, None),
        (duels, json.dumps([duel]).encode(), None, None),
        (scores, duel, "id", "ab"),
        (examples, example | {"user": {SECRET: [SECRET]}}, "user", "ab"),
        (examples, example | {"user": [1, SECRET]}, "user", "ab"),
        (examples, example | {"user": {SECRET: 31337e300}}, "user", "ab"),
        (examples, example | {"user": {SECRET * 999: 1}}, "user", "ab"),
        (examples, {"user": [1], "order": [{"who": SECRET}]}, "order", None),
        (framed, in_avro, "at", "ab"),
        (framed, in_avro[:-1], None, None),
        (framed, in_protobuf, "order", "aa"),
        (framed, in_protobuf[:-1], None, None),
        (framed, b"\1" + SECRET.encode() * 3, None, None),
    ]
    for mapping, event, field, items in cases:
        value = event if isinstance(event, bytes) else json.dumps(event).encode()
        rejected = translate(mapping, value)
        shown = rejected.value and json.loads(rejected.value)
        assert (rejected.field, shown) == (field, items and {"ranking": [*items]})
        survey.check_mapping(mapping, [(0, Fetched(7, NOW, None, value, []))])
        published = encode_output(rejected).decode() + caplog.text
        for private in SECRET, SECRET.encode().hex()[:8], "1337":
            assert private not in published
    assert "sampled do not fit" in caplog.text


def test_debeziums_avro_envelope_is_followed(registry, translator):
    row_type = avro_record("Value", id="long", order=ITEMS)
    schema = avro_record(
        "Envelope", before=["null", row_type], after=["null", "Value"], op="string"
    )
    prefix, row = register(registry, schema), {"id": 7, "order": ["a", "b"]}
    events = {"before": row, "after": row, "op": "u"}, {"before": row, "after": None, "op": "d"}
    mapped = translator(ranking="order", id="id")
    assert [translate(mapped, prefix + avro_bytes(schema, event)) for event in events] == [
        {"ranking": ["a", "b"], "replaces": "7", "upsert": True, "recorded": NOW},
        {"retract": "7"},
    ]
