import pytest
from hypothesis import given
from hypothesis import strategies as st

from rankdrift.kafka.ingest.merge import PartitionBuffer, release
from rankdrift.kafka.ingest.translation import Translation


def buffers_of(*times):
    buffers = {number: PartitionBuffer(10**6) for number in range(len(times))}
    for buffer, partition in zip(buffers.values(), times, strict=True):
        for offset, time in enumerate(partition):
            buffer.add(Translation(offset, time, [(b"s", b"")]))
    return buffers


@given(st.lists(st.lists(st.integers(0, 50)).map(sorted), min_size=1, max_size=6), st.randoms())
def test_sorted_partitions_merge_alike_however_they_arrive(partitions, random):
    buffers, merged = buffers_of(*[[]] * len(partitions)), []
    left = {number: list(enumerate(times)) for number, times in enumerate(partitions)}
    while any(left.values()):
        number = random.choice([number for number, rest in left.items() if rest])
        buffers[number].add(Translation(*left[number].pop(0), [(b"s", bytes([number]))]))
        if random.random() < 0.3:
            merged += release(buffers, [number for number, rest in left.items() if not rest])
    merged += release(buffers, buffers)
    assert [record.time for record in merged] == sorted(
        time for times in partitions for time in times
    )
    for number, times in enumerate(partitions):
        assert [record.offset for record in merged if record.messages[0][1][0] == number] == [
            *range(len(times))
        ]


def test_a_partition_that_may_hold_earlier_events_is_waited_for():
    buffers = buffers_of([5, 6, 7], [])
    assert release(buffers, [0]) == []
    assert [record.time for record in release(buffers, [0, 1])] == [5, 6, 7]
    assert [buffer.position for buffer in buffers.values()] == [(3, -1), None]


def test_one_wild_time_holds_up_nothing():
    merged = release(buffers_of([1, 10**12, 3, None, 5], [2, 4, 6]), [0, 1])
    assert [record.time for record in merged] == [1, 2, 10**12, 3, None, 4, 5, 6]


@pytest.mark.parametrize("wild", [4 * 10**12, -(10**9)], ids=["future", "past"])
@pytest.mark.parametrize("count", [1, 2, 50])
@pytest.mark.parametrize("start", [0, 1990])
def test_the_order_recovers_after_a_run_of_wild_times(wild, count, start):
    partitions = [[*range(number, 18_000, 3)] for number in range(3)]
    partitions[0][start : start + count] = [wild + n * 7919 % 50 for n in range(count)]
    buffers, merged = buffers_of([], [], []), []
    for first in range(0, 6000, 1000):
        for buffer, times in zip(buffers.values(), partitions, strict=True):
            for offset in range(first, first + 1000):
                buffer.add(Translation(offset, times[offset], [(b"s", b"")]))
        merged += release(buffers, [])
    merged += release(buffers, buffers)

    times = [record.time for record in merged if 0 <= record.time < 18_000]
    assert len(merged) == 18_000
    # Times from the past let the records just before them go early, and no others.
    after = times if wild > 0 else [time for time in times if time >= 3 * (start + count)]
    assert after == sorted(after)
    assert max(abs(a - b) for a, b in zip(times, sorted(times), strict=True)) <= 6 * count


def test_a_few_events_after_wild_times_keep_their_places():
    merged = release(buffers_of([1, *[10**12] * 50, 3, 5, 7], [2, 4, 6]), [0, 1])
    assert [record.time for record in merged] == [1, 2, *[10**12] * 50, 3, 4, 5, 6, 7]


def test_a_buffer_is_full_past_its_room_and_has_room_at_half():
    buffer = PartitionBuffer(10_000)
    full = [buffer.add(Translation(offset, 0, [(b"s", bytes(700))])) for offset in range(11)]
    assert full == [False] * 10 + [True]
    buffer.take(5)
    assert not buffer.has_room
    buffer.take(1)
    assert buffer.has_room


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 9), st.integers(0, 5))), st.randoms())
def test_each_ballot_and_its_corrections_keep_their_order_across_partitions(events, random):
    left, seen = {number: [] for number in range(3)}, set()
    for step, (number, time, ballot) in enumerate(events):
        corrects = ballot in seen
        seen.add(ballot)
        fields = {"id": ballot, "corrects": corrects, "recorded": step}
        left[number].append(Translation(step, None if corrects else time, [], **fields))
    buffers, merged = buffers_of([], [], []), []
    while rest := [number for number in left if left[number]]:
        number = random.choice(rest)
        buffers[number].add(left[number].pop(0))
        merged += release(buffers, [number for number in left if not left[number]])
    merged += release(buffers, buffers)
    for ballot in seen:
        sent = [step for step, event in enumerate(events) if event[2] == ballot]
        assert [record.offset for record in merged if record.id == ballot] == sent


def test_a_correction_waits_for_a_ballot_that_an_idle_partition_had_yet_to_show():
    buffers = buffers_of([], [])
    buffers[0].add(correction := Translation(0, None, [], id="x", corrects=True))
    assert release(buffers, buffers) == []
    buffers[1].add(ballot := Translation(0, 5, [], id="x"))
    assert release(buffers, buffers) == [ballot, correction]
