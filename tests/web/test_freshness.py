"""The verdict on waiting votes, from made-up looks at the workers' progress."""

from rankdrift.kafka.progress import Heartbeat, InputProgress
from rankdrift.web.freshness import Freshness

BUSY, QUIET = ("in", 0), ("in", 1)


def look(freshness, now, saved, applied, end, heard=None):
    """The worker of BUSY last reported at `heard`, or else now. That of QUIET is always well."""
    busy = InputProgress(saved, Heartbeat(applied, now if heard is None else heard), end)
    return freshness.update({BUSY: busy, QUIET: InputProgress(7, Heartbeat(7, now), 7)}, now)


def verdict(freshness, now, *places, read_at=None):
    status = freshness.status(places, now, read_at=read_at or now, kafka_away=False)
    return status.state, status.age, status.waiting_since and status.waiting_since.timestamp()


def test_a_busy_worker_is_live_however_rare_its_checkpoints():
    freshness = Freshness()
    for now in range(5000):
        look(freshness, now, 0, max(now - 1, 0) * 100, now * 100)
        assert verdict(freshness, now) == ("live", 0, None)


def test_a_slow_worker_is_behind_since_the_first_record_that_it_has_not_reached():
    freshness = Freshness()
    for now in range(61):
        look(freshness, now, 0, now * 50, now * 100)
    assert verdict(freshness, 60) == verdict(freshness, 60, BUSY) == ("behind", 29, 31)
    assert verdict(freshness, 60, QUIET) == ("live", 0, None)
    look(freshness, 61, 0, 6000, 6000)
    assert verdict(freshness, 61) == ("live", 0, None)


def test_what_a_dead_worker_did_not_store_waits_however_long():
    freshness = Freshness()
    for now in range(9000):
        look(freshness, now, 3, min(now, 5), now, heard=min(now, 5))
    assert verdict(freshness, 8999) == ("no_worker", 8995, 4)


def test_a_backlog_at_the_first_look_is_never_live():
    freshness = Freshness()
    assert verdict(freshness, 1000) == ("catching_up", 0, None)
    assert look(freshness, 1000, 0, 0, 30_000) == {}
    assert verdict(freshness, 1000) == ("catching_up", 0, 1000)


def test_a_new_server_dates_the_wait_by_the_record_but_not_before_the_workers_end():
    for timestamp, since in (400, 400), (1, 100), (9e9, 1000):
        freshness = Freshness()
        assert look(freshness, 1000, 5, 5, 9, heard=100) == {BUSY: 5}
        freshness.backdate({BUSY: timestamp})
        assert verdict(freshness, 1000) == ("no_worker", 1000 - since, since)


def test_it_is_not_live_without_fresh_word_of_the_workers_and_the_outputs():
    freshness = Freshness()
    look(freshness, 100, 5, 5, 5)
    assert verdict(freshness, 130) == ("kafka_away", 30, None)
    assert verdict(freshness, 100, read_at=80) == ("catching_up", 20, None)
