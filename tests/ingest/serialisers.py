"""confluent-kafka's own serialisers, for two versions of a battle's schema in each format.

The second adds a language. In all, the two models are a type that the schema refers to.
"""

import json

from confluent_kafka.schema_registry import Schema, SchemaReference
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from google.protobuf import descriptor_pool, message_factory, text_format, timestamp_pb2
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.json_format import ParseDict

WINNERS = ["MODEL_A", "MODEL_B", "TIE"]


def avro(client, conf, evolved):
    sides = [{"name": name, "type": "string"} for name in ("first", "second")]
    game = {"type": "record", "name": "Game", "fields": sides}
    client.register_schema("game-avro", Schema(json.dumps(game), "AVRO"))
    types = {
        "game": "Game",
        "winner": {"type": "enum", "name": "Winner", "symbols": WINNERS},
        "at": {"type": "long", "logicalType": "timestamp-micros"},
    } | ({"language": ["null", "string"]} if evolved else {})
    fields = [{"name": name, "type": kind} for name, kind in types.items()]
    text = json.dumps({"type": "record", "name": "Battle", "fields": fields})
    schema = Schema(text, "AVRO", [SchemaReference("Game", "game-avro", 1)])
    return AvroSerializer(client, schema, conf=conf)


def json_schema(client, conf, evolved):
    client.register_schema("game-json", Schema('{"type": "object"}', "JSON"))
    fields = {"game": {"$ref": "game.json"}} | ({"language": {}} if evolved else {})
    text = json.dumps({"title": "Battle", "type": "object", "properties": fields})
    schema = Schema(text, "JSON", [SchemaReference("game.json", "game-json", 1)])
    serialise = JSONSerializer(schema, client, conf=conf)
    return lambda event, context: serialise(event | {"at": event["at"].isoformat()}, context)


def protobuf(client, conf, evolved):
    def field(name, number, kind=None):
        typed = f'type_name: ".{kind}"' if kind else "type: TYPE_STRING"
        return f'field {{ name: "{name}" number: {number} label: LABEL_OPTIONAL {typed} }}'

    winners = " ".join(f'value {{ name: "{name}" number: {n} }}' for n, name in enumerate(WINNERS))
    game = f"""name: "game.proto" package: "arena" syntax: "proto3"
        message_type {{ name: "Game" {field("first", 1)} {field("second", 2)} }}"""
    battle = f"""name: "battle.proto" package: "arena" syntax: "proto3"
        dependency: ["game.proto", "google/protobuf/timestamp.proto"]
        enum_type {{ name: "Winner" {winners} }}
        message_type {{ name: "Other" }}
        message_type {{ name: "Events" nested_type {{
            name: "Battle" {field("game", 1, "arena.Game")} {field("winner", 2, "arena.Winner")}
            {field("at", 3, "google.protobuf.Timestamp")} {field("language", 4) * evolved}
        }} }}"""
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(timestamp_pb2.DESCRIPTOR.serialized_pb)
    for text in game, battle:
        pool.Add(text_format.Parse(text, FileDescriptorProto()))
    kind = message_factory.GetMessageClass(pool.FindMessageTypeByName("arena.Events.Battle"))
    serialise = ProtobufSerializer(kind, client, conf)
    return lambda event, context: serialise(
        ParseDict(event | {"at": event["at"].isoformat()}, kind()), context
    )
