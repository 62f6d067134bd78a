"""The stored form of state, without a broker: a list stands in for one changelog partition."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rankdrift.engine.partition import Shared
from rankdrift.kafka.state.changelog import Changelog
from rankdrift.kafka.state.manifest import DamagedStateError, Manifest, steps_and_revisions
from rankdrift.kafka.state.versions import CHUNK_BYTES, parse_key
from rankdrift.messages.records import Record
from rankdrift.models.storage import Parts
from tests.kafka import audit


def truth(position):
    """Record n belongs to stream n % 5, but for stream 0, which is deleted and comes back."""
    last = {str(n % 5): n for n in range(position) if n % 5 or n <= 10 or n >= 60}
    return {name: at for name, at in last.items() if name != "0" or not 30 < position <= 60}


def revision(name, position):
    """Stream 2 is cut at every third record, whichever stream that belongs to."""
    return position // 3 if name == "2" else 0


def parts(name, position, rewinding=False):
    """Blocks come and go, and stream 0 uses their names again. A rewind leaves one out."""
    offset, cuts = truth(position)[name], revision(name, position)
    age = offset % 60 if name == "0" else offset
    names = [f"words {n}" for n in range(age // 25, age // 10 + 1)] + [f"first {cuts}"]
    names += [] if rewinding else [f"state {age // 15}"]
    head = f"{name}@{offset}.{cuts}{'?' * rewinding};".encode()
    blocks = {n: f"{name} {epoch(name, offset)} {n}".encode for n in names}
    return Parts(head * (CHUNK_BYTES // 5 if name == "1" else 1), blocks)


def epoch(name, offset):
    return 60 if name == "0" and offset >= 60 else 0


def recover(log):
    changelog, manifest, snapshots = audit.recover([Record(0, None, *entry) for entry in log])
    return changelog, manifest.position if manifest else 0, snapshots


def checkpoint(changelog, start, position, rewinding=frozenset(), was_rewinding=()):
    stamps = {name: (at, revision(name, position)) for name, at in truth(position).items()}
    for name, stamp in stamps.items():
        if stamp[0] >= start or stamp[1] > revision(name, start) or name in was_rewinding:
            state = parts(name, position, name in rewinding)
            yield from changelog.write_stream(
                name, stamp, state, epoch=epoch(name, stamp[0]), position=position
            )
    streams = steps_and_revisions(stamps.values())
    yield from changelog.write_manifest(Manifest(position, 0, "id", "id", 1, Shared(), *streams))
    yield from changelog.tombstones(rewinding)


def worker(log, chance):
    """The entries that a worker would write, from the state it recovers now."""
    changelog, start, snapshots = recover(log)

    def entries(start):
        rewinding = {name for name, snapshot in snapshots.items() if b"?;" in snapshot}
        while True:
            position, before = start + chance.randint(0 if rewinding else 1, 9), rewinding
            # As after a correction, a rewind begins only where its saved state is new.
            old, new = truth(start).get("3", -99), truth(position).get("3", -99)
            may = before or old // 15 < new // 15
            rewinding = {"3"} if may and chance.random() < 0.6 else set()
            yield from checkpoint(changelog, start, position, rewinding, before)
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
        log += [next(writer) for _ in range(chance.randint(1, 30))]
        if chance.random() < 0.5:
            log = compacted(log)

        _, position, snapshots = recover(log)
        assert position >= reached
        assert snapshots.keys() == truth(position).keys()
        for name, snapshot in snapshots.items():
            assert snapshot == parts(name, position, b"?;" in snapshot).joined()
        reached = position


def test_only_the_current_versions_outlive_compaction_even_after_a_crash():
    log = list(checkpoint(Changelog(), 0, 12))
    log += list(checkpoint(recover(log)[0], 12, 20))[:2]
    log += checkpoint(recover(log)[0], 12, 40)

    def contents(entries):
        versions = [parse_key(key)[0] for key, _ in entries]
        return sorted((v.stream or "", v.block, -1 if v.block else v.offset) for v in versions)

    assert contents(compacted(log)) == contents(checkpoint(Changelog(), 0, 40))


def test_a_worker_spares_the_later_revision_that_a_stalled_one_is_about_to_name():
    log = list(checkpoint(Changelog(), 0, 13))
    stalled = list(checkpoint(recover(log)[0], 13, 16))
    manifest_at = [parse_key(key)[0].stream for key, _ in stalled].index(None)
    log += stalled[:manifest_at]
    log += checkpoint(recover(log)[0], 13, 14)
    _, position, snapshots = recover(log + stalled[manifest_at:])
    assert (position, snapshots["2"]) == (16, parts("2", 16).joined())


def test_a_block_is_written_once_unless_other_settings_gave_it_other_bytes():
    log = list(checkpoint(Changelog(), 0, 12))

    def blocks_written(changelog, offset, **blocks):
        state = Parts(b"head", parts("4", 12).blocks | blocks)
        entries = changelog.write_stream("4", (offset, 0), state, epoch=0, position=offset + 1)
        return {parse_key(key)[0].block for key, _ in entries} - {""}

    changelog = recover(log)[0]
    assert blocks_written(changelog, 14, new=b"x".lower) == {"0 new"}
    assert blocks_written(changelog, 19, new=b"x".lower) == set()
    assert blocks_written(recover(log)[0], 14, **{"words 0": b"other".lower}) == {"0 words 0"}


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
    cut = second[: [parse_key(key)[0].stream for key, _ in second].index(None)]
    for log, readings in (first + second, 0), (first + cut, 1):
        records, changelog, again = [Record(0, None, *entry) for entry in log], Changelog(), []
        for record in records:
            changelog.read(record)
            held = [
                version.stream
                for version in changelog._data
                if version.stream and not version.block
            ]
            assert len(held) == len(set(held))
        changelog.recover(lambda records=records, again=again: again.append(1) or records)
        assert len(again) == readings
    assert writer.end == len(first + second)
