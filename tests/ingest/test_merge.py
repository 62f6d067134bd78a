from hypothesis import given
from hypothesis import strategies as st

from rankdrift.kafka.ingest.merge import Lane, release
from rankdrift.kafka.ingest.translation import Translation


def lanes_of(*times):
    lanes = {number: Lane(10**6) for number in range(len(times))}
    for lane, own in zip(lanes.values(), times, strict=True):
        for offset, time in enumerate(own):
            lane.add(Translation(offset, time, [b"s"], b""))
    return lanes


@given(st.lists(st.lists(st.integers(0, 50)).map(sorted), min_size=1, max_size=6), st.randoms())
def test_sorted_partitions_merge_alike_however_they_arrive(partitions, random):
    lanes, merged = lanes_of(*[[]] * len(partitions)), []
    left = {number: list(enumerate(times)) for number, times in enumerate(partitions)}
    while any(left.values()):
        number = random.choice([number for number, own in left.items() if own])
        lanes[number].add(Translation(*left[number].pop(0), [b"s"], bytes([number])))
        if random.random() < 0.3:
            merged += release(lanes, [number for number, own in left.items() if not own])
    merged += release(lanes, lanes)
    assert [own.time for own in merged] == sorted(time for own in partitions for time in own)
    for number, times in enumerate(partitions):
        assert [own.offset for own in merged if own.value[0] == number] == [*range(len(times))]


def test_a_partition_that_may_hold_earlier_events_is_waited_for():
    lanes = lanes_of([5, 6, 7], [])
    assert release(lanes, [0]) == []
    assert [own.time for own in release(lanes, [0, 1])] == [5, 6, 7]
    assert [lane.position for lane in lanes.values()] == [3, None]


def test_one_wild_time_holds_up_nothing():
    merged = release(lanes_of([1, 10**12, 3, None, 5], [2, 4, 6]), [0, 1])
    assert [own.time for own in merged] == [1, 2, 10**12, 3, None, 4, 5, 6]


def test_a_lane_is_full_past_its_room_and_has_room_at_half():
    lane = Lane(10_000)
    full = [lane.add(Translation(offset, 0, [b"s"], bytes(700))) for offset in range(11)]
    assert full == [False] * 10 + [True]
    lane.take(5)
    assert not lane.has_room
    lane.take(1)
    assert lane.has_room
