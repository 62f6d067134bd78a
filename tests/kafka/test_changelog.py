"""The stored form of state, without a broker: a list stands in for one changelog partition."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rankdrift.engine.partition import Shared
from rankdrift.kafka.state.changelog import CHUNK_BYTES, Changelog
from rankdrift.kafka.state.manifest import DamagedStateError, Manifest, steps_between
from rankdrift.messages.records import Record
from tests.kafka import audit


def truth(position):
    """Record n belongs to stream n % 5, but for stream 0, which is deleted and comes back."""
    last = {str(n % 5): n for n in range(position) if n % 5 or n <= 10 or n >= 60}
    return {name: at for name, at in last.items() if name != "0" or not 30 < position <= 60}


def snapshot(name, offset):
    return f"{name}@{offset};".encode() * (CHUNK_BYTES // 3 if name == "1" else 1)


def recover(log):
    changelog, manifest, snapshots = audit.recover([Record(0, None, *entry) for entry in log])
    return changelog, manifest.position if manifest else 0, snapshots


def checkpoint(changelog, start, position):
    streams = truth(position)
    for name, offset in streams.items():
        if offset >= start:
            yield from changelog.write_stream(name, offset, snapshot(name, offset))
    manifest = Manifest(position, 0, "id", "id", 1, Shared(), steps_between(streams.values()))
    yield from changelog.write_manifest(manifest)
    yield from changelog.tombstones()


def worker(log, chance):
    """The entries that a worker would write, from the state it recovers now."""
    changelog, start, _ = recover(log)

    def entries(start):
        while True:
            position = start + chance.randint(1, 9)
            yield from checkpoint(changelog, start, position)
            start = position

    return entries(start)


def compacted(log):
    return [(key, value) for key, value in dict(log).items() if value is not None]


@given(st.integers(0, 10**6))
def test_any_interleaving_of_crashed_and_stalled_workers_recovers_one_exact_position(seed):
    chance, log, workers, reached = random.Random(seed), [], [], 0
    for _ in range(25):
        if not workers or chance.random() < 0.2:
            workers.append(worker(log, chance))
        writer = chance.choice(workers[-3:])
        log += [next(writer) for _ in range(chance.randint(1, 15))]
        if chance.random() < 0.5:
            log = compacted(log)

        _, position, snapshots = recover(log)
        assert position >= reached
        assert snapshots == {n: snapshot(n, offset) for n, offset in truth(position).items()}
        reached = position


def test_only_the_current_versions_outlive_compaction_even_after_a_crash():
    log = list(checkpoint(Changelog(), 0, 12))
    log += list(checkpoint(recover(log)[0], 12, 20))[:2]
    log += checkpoint(recover(log)[0], 12, 40)
    assert sorted(compacted(log)) == sorted(checkpoint(Changelog(), 0, 40))


def test_missing_or_altered_state_is_an_error_not_a_fresh_start():
    log = list(checkpoint(Changelog(), 0, 12))
    with pytest.raises(DamagedStateError, match="missing"):
        recover(log[1:])
    with pytest.raises(DamagedStateError, match="checksum"):
        recover([(log[0][0], b"other"), *log[1:]])
    with pytest.raises(DamagedStateError, match="foreign key"):
        recover([*log, (b"hello", b"")])


def test_reading_holds_each_stream_once_and_reads_again_only_after_a_cut():
    writer = Changelog()
    first, second = list(checkpoint(writer, 0, 12)), list(checkpoint(writer, 12, 20))
    for log, readings in (first + second, 0), (first + second[:3], 1):
        records, changelog, again = [Record(0, None, *entry) for entry in log], Changelog(), []
        for record in records:
            changelog.read(record)
            held = [version.stream for version in changelog._data if version.stream]
            assert len(held) == len(set(held))
        changelog.recover(lambda records=records, again=again: again.append(1) or records)
        assert len(again) == readings
    assert writer.end == len(first + second)
