"""Wrong timestamps lose nothing, and everything that goes by time recovers from them."""

import json

import pytest

from rankdrift.messages.records import Record
from tests.engine.feeding import Feed
from tests.engine.test_mixture_windows import filled, held

BALLOT = {"ranking": ["a", "b"]}
HOUR = 3_600_000
MONTH, DECADES = 31 * 24, 600_000


def expired(send, stream, hours):
    return [message.stream for hour in hours for message in send(BALLOT, stream, hour)]


@pytest.mark.parametrize("count", [2, 50])
def test_records_dated_a_month_ahead_expire_nothing(count):
    send = Feed("rankings", expire_after="7d", history_every="never")
    assert expired(send, "idle", [0] * 100) == []
    assert expired(send, "busy", [MONTH] * count + [1, 2, 3, 160, 160]) == []
    assert expired(send, "busy", [175, 175]) == ["idle"]


@pytest.mark.parametrize("before", [0, 50])
def test_expiry_goes_on_after_wrong_times_were_believed(before):
    send = Feed("rankings", expire_after="10h", history_every="never")
    expired(send, "busy", [0] * before + [DECADES] * (150 if before else 2) + [1] * 100)
    expired(send, "idle", [1])
    assert expired(send, "busy", [9, 9]) == []
    assert expired(send, "busy", [12, 12]) == ["idle"]


def test_loading_old_records_expires_no_live_stream():
    send = Feed("rankings", expire_after="10h", history_every="never")
    expired(send, "live", [1000] * 30)
    assert expired(send, "backfill", [n / 2 for n in range(2000)] + [1001] * 200) == []


def test_two_queries_dated_a_month_ahead_end_no_others_wait():
    send = Feed("examples", pending_for="1h")
    for key, hour in enumerate([0] * 5 + [MONTH] * 2):
        send({"id": key, "features": [0]}, hour=hour)
    assert send({"id": 0, "ranking": ["x", "y"]}, hour=0.5) == []


@pytest.mark.parametrize(("wrong", "kept"), [(2, 302), (50, 50 + 200 - 32)])
def test_a_window_goes_on_after_future_times(wrong, kept):
    times = [n * 1000 for n in range(300)]
    times[100:100] = [MONTH * HOUR] * wrong
    lines = [json.dumps(BALLOT | {"ts": ts}).encode() for ts in times]
    schedule = filled(
        (Record(n, None, b"s", line) for n, line in enumerate(lines)), window_age="12h"
    )
    assert len(held(schedule)["s"]) >= kept
