import json
import subprocess

from confluent_kafka import Producer

from rankdrift.kafka.embedded import embedded_broker
from rankdrift.messages.records import Record
from tests.programs import need_programs


def dumped(offset, payload, topic="rankdrift.rankings", **fields):
    line = {"topic": topic, "partition": 0, "offset": offset, "key": "s", "payload": payload}
    return json.dumps(line | fields) + "\n"


def test_a_real_dump_gives_back_what_was_produced(read):
    need_programs("kcat")
    sent = [
        (b"caf\xc3\xa9", '{"ranking": ["é", "\\n"]}\n'.encode()),
        (None, b'{"ranking": ["a"]}'),
        (b"s", None),
        (b"", b""),
        (b"\xff", bytes(range(256))),
    ]
    with embedded_broker("shop.") as address:
        producer = Producer({"bootstrap.servers": address})
        for number, (key, value) in enumerate(sent):
            producer.produce("shop.examples", value, key, partition=2, timestamp=1000 + number)
        assert producer.flush(30) == 0
        command = ["kcat", "-C", "-J", "-e", "-q", "-b", address, "-t", "shop.examples"]
        dump = subprocess.run(command, capture_output=True, check=True, timeout=60).stdout
    events = read(dump).events
    assert [event.record for event in events] == [
        Record(number, 1000 + number, key, value) for number, (key, value) in enumerate(sent)
    ]
    assert {(e.kind, e.topic, e.partition) for e in events} == {("examples", "shop.examples", 2)}


def test_other_topics_and_broken_lines_are_skipped(read):
    result = read(dumped(5, "x") + dumped(6, "x", "rankdrift.drift") + '{"topic": "ra\n')
    assert [event.record.offset for event in result.events] == [5]
    assert "line 2: skipped, not an input topic" in result.warnings[0]
    assert "line 3: skipped, not a line of kcat -J" in result.warnings[1]


def test_an_unknown_timestamp_is_none(read):
    result = read(dumped(0, "x", ts=-1) + dumped(1, "x", ts=0, tstype="unknown"))
    assert [event.record.timestamp for event in result.events] == [None, None]


def test_unranked_fills_in_payloads(read):
    result = read(dumped(0, '{"ranking": [1]}\n') + dumped(1, None), unranked="below")
    assert result.values == [b'{"ranking": [1],"unranked":"below"}', None]


def test_a_stream_name_cannot_replace_the_keys(refusal):
    assert "--stream" in refusal(dumped(0, "x"), stream="other")
