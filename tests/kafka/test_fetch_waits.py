"""The broker holds a fetch only while that gathers records."""

import asyncio
from types import SimpleNamespace

import pytest

from rankdrift.kafka.fetching.cursors import Answer, Fetch, FetchRequest
from rankdrift.kafka.fetching.slices import Backlog
from rankdrift.kafka.worker.faust_runtime.fetching import FetchThread


@pytest.mark.parametrize(
    ("counts", "busy", "held"),
    [([0, 0], False, False), ([1, 0], False, False), ([3, 3], False, True), ([0, 0], True, True)],
)
def test_a_lone_record_is_not_kept_waiting(counts, busy, held):
    requests = {("rankings", n): FetchRequest(100, 0, False) for n in range(2)}

    async def fetch(*_):
        fetches = (Answer(Fetch(100 + count, Backlog([])), None) for count in counts)
        return dict(zip(requests, fetches, strict=True))

    waits = []
    fetcher = SimpleNamespace(fetch=fetch, wait_for=waits.append)
    thread = SimpleNamespace(fetcher=fetcher, _full_fetch_bytes=1000)
    asyncio.run(FetchThread.fetch(thread, requests, busy))
    assert waits == [1000 if held else 1]
