"""Where a stream goes when the number of partitions changes."""

import pytest

from rankdrift.errors import UsageError
from rankdrift.kafka.state.placement import partition_of, place

NAMES = [f"stream {n}" for n in range(30)]


def sent(names, partitioner, count):
    return {name: [partition_of(name, partitioner, count)] for name in names}


@pytest.mark.parametrize("partitioner", ["murmur2", "crc32", "fnv1a"])
@pytest.mark.parametrize("before", [1, 2, 8])
def test_it_asks_or_is_right_and_with_many_streams_need_not_ask(partitioner, before):
    asked = []
    for names in [NAMES, *([name] for name in NAMES)]:
        try:
            homes, _ = place(sent(names, partitioner, before), [before], 12, None)
        except UsageError:
            asked.append(names)
        else:
            assert homes == {name: partition_of(name, partitioner, 12) for name in names}
    assert (bool(asked), NAMES in asked) == (True, before == 1)


def test_streams_that_no_partitioner_explains_stay_only_if_the_count_does():
    held = {name: [0] for name in NAMES}
    assert place(held, [8], 8, None)[0] == dict.fromkeys(NAMES, 0)
    with pytest.raises(UsageError, match="Pass --partitioner"):
        place(held, [8], 12, None)
