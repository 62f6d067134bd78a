"""The broker holds a fetch only while that gathers records, and fetches share a size."""

import asyncio
from types import SimpleNamespace

import pytest

from rankdrift.kafka.fetching.cursors import Answer, Fetch, FetchRequest
from rankdrift.kafka.fetching.slices import Backlog
from rankdrift.kafka.worker.faust_runtime.fetching import FetchThread


def asked(requests, fetch, busy, users_bytes=None):
    told = {}
    fetcher = SimpleNamespace(
        fetch=fetch,
        wait_for=lambda size: told.update(wait=size),
        limit_partitions=lambda size: told.update(limit=size),
    )
    thread = SimpleNamespace(
        fetcher=fetcher, _full_fetch_bytes=1000, _users_partition_bytes=users_bytes
    )
    asyncio.run(FetchThread.fetch(thread, requests, busy))
    return told


@pytest.mark.parametrize(
    ("counts", "busy", "held"),
    [([0, 0], False, False), ([1, 0], False, False), ([3, 3], False, True), ([0, 0], True, True)],
)
def test_a_lone_record_is_not_kept_waiting(counts, busy, held):
    requests = {("rankings", n): FetchRequest(100, 0, False) for n in range(2)}

    async def fetch(*_):
        fetches = (Answer(Fetch(100 + count, Backlog([])), None) for count in counts)
        return dict(zip(requests, fetches, strict=True))

    assert asked(requests, fetch, busy)["wait"] == (1000 if held else 1)


@pytest.mark.parametrize(
    ("partitions", "users", "megabytes"), [(0, None, 8), (16, None, 4), (500, None, 1), (2, 3, 3)]
)
def test_many_partitions_get_smaller_fetches(partitions, users, megabytes):
    requests = {("rankings", n): FetchRequest(100, 0, False) for n in range(partitions)}

    async def fetch(*_):
        return {}

    assert asked(requests, fetch, False, users and users << 20)["limit"] == megabytes << 20
