"""Compares all that workers published and stored with a replay of the same records."""

import json
import os
import threading
from collections import defaultdict
from contextlib import contextmanager
from itertools import groupby

from aiokafka.partitioner import murmur2

from rankdrift.engine.partition import Partition
from rankdrift.kafka.state.changelog import Changelog
from rankdrift.kafka.topics import INPUTS, changelog
from rankdrift.messages.changes import MARK, is_change
from rankdrift.messages.outputs import encode_output
from rankdrift.settings.load import load_settings
from support.forking import run
from support.pipeline import to_record

# `make faults` raises this: more records, and more rounds of each fault.
SCALE = int(os.environ.get("FAULT_SCALE", "1"))


def send_traffic(pipeline, traffic, count, producer=None):
    producer, ballots = producer or pipeline.producer(), traffic.ballots(count)
    for of_change, pairs in groupby(ballots, lambda pair: is_change(pair[0]) and pair[0]):
        # A change has a key of its own, but belongs on its stream's partition.
        place = {"partition": _home(pipeline, of_change.removeprefix(MARK))} if of_change else {}
        pipeline.send("rankings", pairs, producer, **place)
    pipeline.send("examples", traffic.examples(count // 4), producer)


@contextmanager
def repeating(send, seconds=280):
    """Calls `send` with the turn's number about 20 times a second, while the block runs."""
    done, failures = threading.Event(), []

    def feed():
        try:
            for turn in range(seconds * SCALE * 20):
                if done.wait(0.05):
                    return
                send(turn)
        except Exception as error:
            failures.append(error)

    thread = threading.Thread(target=feed)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
    assert not failures


def live_traffic(pipeline, traffic):
    """About 500 events a second."""
    producer = pipeline.producer()
    return repeating(lambda _: send_traffic(pipeline, traffic, 20, producer))


def audit(pipeline, **settings):
    """None missing or invented, repeats identical, state exact. Returns the replay's messages."""
    inputs = {kind: pipeline.read(kind) for kind in INPUTS}
    replayed = _replay(pipeline, inputs, settings)
    for kind, topic in {
        "prediction": "predictions",
        "checked": "checks",
        "history": "history",
        "drift": "drift",
        "corrected": "corrections",
        "rejected": "rejected",
    }.items():
        expected = _by_identity(m for m in replayed if m["type"] == kind)
        assert _by_identity(pipeline.messages(topic)) == expected

    last_words = {}
    for record in pipeline.read("consensus"):
        last_words[record.key()] = record.value() and json.loads(record.value())
    final = {m["stream"].encode(): m for m in replayed if m["type"] == "consensus"}
    assert {key: message for key, message in last_words.items() if message} == final

    consensuses = _by_identity(pipeline.messages("consensus"))
    for kind, records in inputs.items():
        _check_state(pipeline, kind, records, consensuses, settings)
    return replayed


def stored_state(pipeline, kind):
    """Each partition's manifest and snapshots, as a worker would recover them."""
    logs = defaultdict(list)
    for record in pipeline.read(changelog(kind)):
        logs[record.partition()].append(to_record(record))
    return {number: recover(records)[1:] for number, records in logs.items()}


def recover(records):
    log = Changelog()
    for record in records:
        log.read(record)
    return log, log.recover(lambda: records), dict(log.snapshots())


def _home(pipeline, key):
    return (murmur2(key) & 0x7FFFFFFF) % len(pipeline.partitions("rankings"))


def _by_identity(messages):
    found = {}
    for message in messages:
        identity = message["stream"], message["topic"], message["partition"], message["offset"]
        assert found.setdefault(identity, message) == message, "a repeat differs"
    return found


def _replay(pipeline, inputs, settings):
    def text(data):
        return None if data is None else data.decode(errors="surrogateescape")

    dump = "".join(
        json.dumps(
            {
                "topic": record.topic(),
                "partition": record.partition(),
                "offset": record.offset(),
                "tstype": "create",
                "ts": record.timestamp()[1],
                "key": text(record.key()),
                "payload": text(record.value()),
            }
        )
        + "\n"
        for records in inputs.values()
        for record in records
    )
    env = {f"RANKDRIFT_{key.upper()}": str(value) for key, value in settings.items()}
    prefix = pipeline.connection.prefix
    result = run("rankdrift", "replay", "-", "--json", "--prefix", prefix, input=dump, env=env)
    assert result.returncode == 0, result.stderr[-2000:]
    return [json.loads(line) for line in result.stdout.splitlines()]


def _check_state(pipeline, kind, records, consensuses, settings):
    """Stored state is equal byte for byte, and so was every consensus along the way."""
    loaded = load_settings(prefix=pipeline.connection.prefix, **settings)
    published = {identity[1:]: message for identity, message in consensuses.items()}
    engines, waiting = {}, defaultdict(list)
    for record in records:
        number = record.partition()
        if number not in engines:
            engines[number] = Partition(kind, number, loaded)
        waiting[number].append(to_record(record))
        if message := published.get((record.topic(), number, record.offset())):
            engines[number].apply(waiting.pop(number))
            actual = engines[number].consensus(message["stream"])
            assert json.loads(encode_output(actual)) == message
    for number, rest in waiting.items():
        engines[number].apply(rest)
    stored = stored_state(pipeline, kind)
    for number, engine in engines.items():
        snapshots = stored[number][1].items()
        assert {name: _settled(engine.open(name, data)) for name, data in snapshots} == {
            name: _settled(stream) for name, stream in engine.streams.items()
        }


def _settled(stream):
    """Its snapshot once any rewind is over."""
    stream.catch_up(2**62)
    return stream.snapshot()
