"""After any corrections, a stream equals one that never held the mistakes."""

import random

import msgspec
import numpy as np
import pytest

from rankdrift import Consensus, Drift, History, Rejected
from rankdrift.engine.partition import Partition
from rankdrift.messages import changes
from rankdrift.messages.outputs import Corrected
from rankdrift.messages.records import Record
from rankdrift.models.consensus import ConsensusLearner
from rankdrift.models.consensus.journal import retention
from rankdrift.models.consensus.learning import refits
from rankdrift.models.runs import voter_key, voter_keys
from rankdrift.models.storage import split
from rankdrift.settings.load import load_settings
from tests.fuzzing import encode
from tests.models.consensus.voters import messy_ballots, with_teams_and_covariates


def records_of(events, stream="s", first=0):
    pairs = (
        (stream.encode(), encode(event))
        if isinstance(event, dict)
        else changes.encode_change(stream, event)
        for event in events
    )
    return [Record(offset, 10**12 + offset, *pair) for offset, pair in enumerate(pairs, first)]


def learned(events, **settings):
    partition = Partition("rankings", 0, load_settings(**settings))
    return partition, partition.apply(records_of(events))


def restarted(old, settings):
    new, streams = Partition("rankings", 0, settings), old.streams.items()
    shared = msgspec.json.decode(msgspec.json.encode(old.shared), type=type(old.shared))
    new.restore(old.position, shared, [(name, stream.snapshot()) for name, stream in streams])
    return new


def as_a_worker(records, settings, rng):
    """In slices of any length, with rewinds done bit by bit and restarts in their midst."""
    partition, outputs = Partition("rankings", 0, settings), []
    while records or partition.rewinding:
        outputs += partition.apply(records[: rng.choice([1, 3, 40])], until_rewind=True)
        count = sum(record.offset < partition.position for record in records[:40])
        records = records[count:]
        for stream in partition.rewinding.values():
            stream.catch_up(rng.choice([1, 300]))
        if not count and rng.random() < 0.3:
            partition.catch_up()
        if rng.random() < 0.1:
            partition = restarted(partition, settings)
    return partition, outputs


class Truth:
    """The ballots as they should have been sent, kept in the plainest way."""

    def __init__(self):
        self.ballots, self.retracted, self.banned, self.names = {}, set(), set(), {}

    def clean(self):
        for key, ballot in self.ballots.items():
            if key in self.retracted or ballot["voter"] in self.banned:
                continue
            ranking, teams = self._renamed(ballot["ranking"], ballot["teams"])
            if len(teams) == 1 < sum(map(len, ballot["ranking"])) and ballot["unranked"] != "below":
                continue
            truth = dict.fromkeys(self.names.get(item, item) for item in ballot["truth"] or [])
            home = ballot["home"]
            if (
                home
                and home not in teams
                and max(map(len, ballot["teams"].values()), default=1) == 1
            ):
                (item,) = ballot["teams"].get(home, [home])
                home = next(side for side in teams if teams[side] == [self.names.get(item, item)])
            # A side may now have the name of an item that it no longer holds.
            name = "the {}".format
            yield ballot | {
                "ranking": [[*map(name, tie)] for tie in ranking],
                "teams": {name(side): members for side, members in teams.items()},
                "covariates": {
                    covariate: {name(side): values[side] for side in values if side in teams}
                    for covariate, values in ballot["covariates"].items()
                },
                "truth": [*truth] or None,
                "home": home and name(home),
            }

    def _renamed(self, ranking, teams):
        """The ranking of the sides that are left, and their members."""
        seen, left = set(), {}
        for tie in ranking:
            for members, side in sorted((sorted(teams.get(side, [side])), side) for side in tie):
                if members := {self.names.get(item, item) for item in members} - seen:
                    left[side] = sorted(members)
                    seen |= members
        ties = ([side for side in tie if side in left] for tie in ranking)
        return [tie for tie in ties if tie], left


def mistakes_and_corrections(seed, count, reach):
    """The events, and the truth. Bans and renames are made only if the journal keeps everything."""
    rng, truth, events = random.Random(seed), Truth(), []
    spare = messy_ballots(seed, 2 * count)

    def dressed(ballot):
        ballot = with_teams_and_covariates(ballot, rng)
        home = rng.choice([None, ballot["ranking"][0][0]])
        return ballot | {"voter": rng.choice([None, *"uvwxyz"]), "home": home}

    for key, ballot in enumerate(messy_ballots(seed, count)):
        truth.ballots[key] = dressed(ballot)
        events.append(truth.ballots[key] | {"id": key} | rng.choice([{}, {"upsert": True}]))
        while rng.random() < 0.25:
            target = rng.randrange(max(key - reach, 0), key + 1)
            old, draw = truth.ballots[target], rng.random()
            if draw < 0.2:
                first = next(e for e in events if type(e) is dict and e.get("id") == target)
                events.append(first | {"upsert": None})
            elif draw < 0.5:
                events.append({"retract": target})
                truth.retracted.add(target)
            elif draw < 0.8:
                new = rng.choice([old, dressed(next(spare))]) | rng.choice([{}, {"ts": None}])
                ways = [{"id": target, "upsert": True}, {"replaces": target, "upsert": True}]
                ways += [{"replaces": target}] * (target not in truth.retracted)
                events.append(new | rng.choice(ways))
                truth.retracted.discard(target)
                truth.ballots[target] = new | {"ts": old["ts"] if new["ts"] is None else new["ts"]}
            elif reach < count or target in truth.retracted:
                continue
            elif draw < 0.9 and (voter := old["voter"]):
                events.append((changes.Unban if voter in truth.banned else changes.Ban)(voter))
                truth.banned ^= {voter}
            else:
                sides = old["ranking"][0][0], rng.choice(old["ranking"])[-1]
                item, other = (rng.choice(old["teams"].get(side, [side])) for side in sides)
                name, taken = truth.names.get(item, item), truth.names.get(other, other)
                to = rng.choice([f"{rng.choice('az')}{len(events)}", taken])
                if to != name:
                    events.append(changes.Rename(name, to))
                    truth.names = {name: name} | truth.names
                    truth.names = {a: to if b == name else b for a, b in truth.names.items()}
    return events, truth


def counted_ballots(partition):
    runs = partition.streams["s"].journaled.counted_runs()
    return [ballot for run in runs for ballot in run.ballots()]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("forgetting", ["auto", 1, 0.9, "1s"])
@pytest.mark.parametrize("model", ["auto", "fborda", "pairwise"])
def test_a_corrected_stream_equals_one_that_never_held_the_mistakes(
    model, forgetting, seed, monkeypatch
):
    monkeypatch.setattr(retention, "_MOST_SPACING", 200)
    monkeypatch.setattr(refits, "_BALLOTS_PER_ITEM", 0)  # so that a short journal's windows move
    options = {"model": model, "forgetting": forgetting, "max_live_items": 35}
    limit, reach = (40, 28) if seed % 3 == 2 else (1000, 1000)
    events, truth = mistakes_and_corrections(f"{model}{forgetting}{seed}", 100, reach)
    settings = load_settings(**options, journal_ballots=limit)
    corrected, outputs = as_a_worker(records_of(events), settings, random.Random(seed))
    assert [output.detail for output in outputs if isinstance(output, Rejected)] == []

    clean, _ = learned(truth.clean(), **options, journal_ballots=limit)
    assert corrected.streams["s"].model.snapshot() == clean.streams["s"].model.snapshot()

    if limit > 100:
        assert counted_ballots(corrected) == counted_ballots(clean)

    at_once = Partition("rankings", 0, settings)
    assert at_once.apply(records_of(events)) == outputs
    assert at_once.consensus("s") == corrected.consensus("s")
    assert at_once.streams["s"].snapshot() == corrected.streams["s"].snapshot()
    assert at_once.source.budget.used == corrected.source.budget.used


def duels(count, first=0):
    rng = random.Random(first)
    return [
        {"ranking": rng.sample("abcdef", 2), "id": n, "voter": n % 90, "ts": 10**12 + 1000 * n}
        for n in range(first, first + count)
    ]


def test_a_retirement_and_a_change_of_settings_keep_their_place_in_a_rewind():
    def after(early, corrections):
        partition, _ = learned([*early, changes.Retire("a"), *duels(50, 100)])
        partition = restarted(partition, load_settings(forgetting=0.9))
        partition.apply(records_of(duels(50, 200) + corrections, first=1000))
        return partition.streams["s"].model.snapshot()

    assert after(duels(100), [{"retract": 0}]) == after(duels(100)[1:], [])


def test_a_rewind_publishes_no_alerts_or_history_again():
    ballots = [
        {"ranking": list(o), "id": n, "ts": n * 10**5}
        for n, o in enumerate(["abc"] * 100 + ["cba"] * 30)
    ]
    partition, before = learned(ballots)
    assert {Drift, History} == set(map(type, before))
    (corrected,) = partition.apply(records_of([{"retract": 0}, ballots[5]], first=200))
    assert (corrected.change, corrected.ballots, corrected.offset) == ("retract", 1, 200)
    consensus = partition.consensus("s")
    assert isinstance(consensus, Consensus)
    assert (consensus.events, consensus.journal.ballots, consensus.offset) == (129, 129, 201)


@pytest.mark.parametrize(
    ("event", "reason"),
    [
        ({"ranking": ["a", "z"], "id": 3}, "id_conflict"),
        ({"retract": "3x"}, "unknown_ballot"),
        ({"ranking": ["a", "z"], "replaces": "3x"}, "unknown_ballot"),
        ({"retract": ""}, "bad_field"),
        ({"retract": ["3"]}, "bad_field"),
        ({"retract": 3, "ranking": ["a", "b"]}, "bad_field"),
        ({"replaces": 3}, "bad_field"),
        ({"replaces": 3, "ranking": ["a", "a"]}, "repeated_item"),
        (changes.Ban("secret"), "bad_change"),
        (changes.Rename("a", "x" * 300), "id_too_long"),
    ],
)
def test_a_bad_correction_is_rejected_and_changes_nothing(event, reason):
    partition, (rejected,) = learned([*duels(10), event])
    assert (rejected.reason, "secret" in repr(rejected)) == (reason, False)
    assert partition.streams["s"].snapshot() == learned(duels(10))[0].streams["s"].snapshot()


def test_a_correction_starts_no_stream():
    partition, outputs = learned([{"retract": 1}, changes.Hide("a")])
    assert ([output.reason for output in outputs], partition.streams) == (
        ["unknown_ballot", "bad_change"],
        {},
    )


def test_a_ballot_resent_at_a_later_record_time_is_a_repeat():
    partition, outputs = learned([{"ranking": ["a", "b"], "id": n % 1001} for n in range(2002)])
    assert (outputs, partition.consensus("s").events) == ([], 1001)


@pytest.mark.parametrize(("recent_ids", "events"), [(0, 9), (2, 9), (3, 3)])
def test_recent_ids_limits_which_ids_mark_a_repeat(recent_ids, events):
    ballots = [{"ranking": ["a", "b"], "id": n % 3} for n in range(9)]
    settings = load_settings(recent_ids=recent_ids)
    partition, _ = as_a_worker(records_of(ballots), settings, random.Random(1))
    assert partition.consensus("s").events == events


def test_a_run_of_corrections_waits_for_one_rewind_and_holds_up_no_other_stream():
    partition, _ = learned(duels(5000))
    records = records_of([{"retract": n} for n in range(100)], first=5000)
    records += records_of(duels(5), "other", 5100) + records_of(duels(1, 5000), first=5200)
    outputs = partition.apply(records, until_rewind=True)
    assert partition.position == 5105
    assert sum(isinstance(output, Corrected) for output in outputs) == 100
    steps = 0
    while partition.position < 5200:
        partition.catch_up()
        partition.apply(records, until_rewind=True)
        steps += 1
    assert (steps, partition.consensus("s").events) == (2, 4901)


def test_a_blocks_name_never_stands_for_other_bytes_and_new_ballots_add_few():
    partition, written = Partition("rankings", 0, load_settings(journal_ballots=20_000)), {}
    for first in range(0, 40_000, 500):
        events = [*duels(500, first), {"retract": first}, {"retract": first - 3000}]
        partition.apply(records_of(events, first=2 * first))
        partition.consensus("s")
        head, blocks = split(partition.streams["s"].snapshot())
        assert len(head) < len(partition.streams["s"].model.snapshot()) + 6000
        for name, data in blocks.items():
            assert written.setdefault(name, data) == data
    words = sum(len(data) for name, data in written.items() if name.startswith("words"))
    assert words < 4 * 36 * 40_000


@pytest.mark.parametrize(("streams", "megabytes"), [(3, 0.6), (31, 1.8), (61, 1.5)])
def test_journals_make_room_and_fill_no_partition(streams, megabytes):
    names = [f"s{n % streams}" if n % 3 else "s0" for n in range(30_000)]
    records = [
        records_of([ballot], name, n)[0]
        for n, (name, ballot) in enumerate(zip(names, duels(30_000), strict=True))
    ]
    settings = load_settings(max_state_megabytes=megabytes)
    none = load_settings(journal_ballots=0, max_state_megabytes=megabytes)
    without = Partition("rankings", 0, none)
    partition = Partition("rankings", 0, settings)
    rejected = [
        [o for o in p.apply(records) if isinstance(o, Rejected)] for p in (partition, without)
    ]
    assert rejected[0] == rejected[1]
    budget = partition.source.budget
    assert partition.source.counts["journal_cuts"] > 0
    journals = sum(stream.journal_size for stream in partition.streams.values())
    assert budget.used + journals < 1.4 * budget.limit

    sliced = Partition("rankings", 0, settings)
    for start in range(0, len(records), 1777):
        sliced.apply(records[start : start + 1777])
        sliced = restarted(sliced, settings)
    for name, stream in partition.streams.items():
        assert sliced.streams[name].snapshot() == stream.snapshot()
    # Even a journal that was cut knows its latest ballots.
    assert partition.apply([msgspec.structs.replace(records[-3], offset=10**6)]) == []
    assert partition.streams["s0"].repeats == 1


def test_new_ballots_can_be_corrected_where_only_one_saved_state_has_room():
    rng, partition = (
        random.Random(0),
        Partition("rankings", 0, load_settings(max_state_megabytes=4)),
    )
    for first in range(0, 100_000, 2000):
        pairs = (rng.sample(range(1500), 2) for _ in range(2000))
        ballots = [{"ranking": pair, "id": n} for n, pair in enumerate(pairs, first)]
        events = [*ballots, {"retract": first + 1999}]
        *_, answer = partition.apply(records_of(events, first=partition.position))
        assert isinstance(answer, Corrected), (first, answer)
    assert partition.source.counts["journal_cuts"] > 1


def test_the_worker_and_the_library_give_a_voter_one_key():
    voters = ["ada", None, "7", "é" * 99]
    assert voter_keys(voters).tolist() == [voter_key(v) if v else 0 for v in voters]


@pytest.mark.parametrize("change", [changes.Rename("Ada", "p1"), changes.Hide("Ada")])
def test_a_rejection_holds_no_name_that_was_renamed_or_hidden(change):
    bad = [{"ranking": ["Ada", "Ada"]}, {"ranking": ["Ada", "b"], "weight": 0}]
    bad += [{"ranking": ["x"], "teams": {"x": ["Ada", "Ada"]}}]
    _, outputs = learned([{"ranking": ["Ada", "b"]}, change, *bad, {"ranking": ["b", "b"]}])
    assert "Ada" not in repr(outputs[1:])
    values = [None, None, '{"ranking":["x"]}', '{"ranking":["b","b"]}']
    assert [rejected.value for rejected in outputs[1:]] == values


def test_a_new_upsert_waits_for_the_rewind_that_a_known_one_began():
    partition, _ = learned(duels(100))
    events = [{"ranking": ["a", "z"], "upsert": True, "id": n} for n in (100, 0, 1, 101)]
    partition.apply(records_of(events, first=100), until_rewind=True)
    assert partition.position == 103


@pytest.mark.parametrize(
    "correction",
    [{"retract": 0}, {"ranking": ["z", "a"], "upsert": True, "id": 0}, changes.Rebuild()],
)
@pytest.mark.parametrize("waiting", [{"ranking": ["a", "b"]}, changes.Retire("a")])
def test_a_stream_waits_for_a_rewind_that_begins_in_its_first_batch(correction, waiting):
    partition = Partition("rankings", 0, load_settings())
    events = [{"ranking": ["a", "b"], "id": n} for n in range(2)] + [correction, waiting]
    for _ in range(2):
        partition.apply(records_of(events), until_rewind=True)
        assert (partition.position, partition.streams["s"].rewinding) == (3, True)


def test_a_full_partition_takes_corrections_that_need_no_room():
    partition, _ = learned([{"ranking": [*range(400)]}, *duels(20), changes.Retire("a")])
    partition = restarted(partition, load_settings(max_state_megabytes=0.4))
    events = [
        {"retract": 0},
        {"ranking": ["b", "c"], "replaces": 1},
        {"ranking": ["b", "new"], "replaces": 2},
        {"ranking": ["b", "c"], "id": 50, "upsert": True},
        {"ranking": ["b", "a"], "id": 51, "upsert": True},
    ]
    outputs = partition.apply(records_of(events, first=100))
    refused = [(o.offset, o.reason) for o in outputs if isinstance(o, Rejected)]
    assert refused == [(102, "state_full"), (104, "state_full")]
    assert partition.consensus("s").events == 21


def test_corrections_keep_their_reach_when_room_runs_short():
    """A saved state is of no use once the window before it is cut."""
    partition = Partition("rankings", 0, load_settings(max_state_megabytes=1.5))
    records, reaches = records_of(duels(70_000)), []
    for start in range(0, len(records), 1000):
        partition.apply(records[start : start + 1000])
        reaches.append(partition.consensus("s").journal.ballots)
    assert partition.source.counts["journal_cuts"] > 2 and min(reaches[10:]) > 3000
    assert partition.streams["s"].model.window_start is not None


@pytest.mark.parametrize("pace", [2, 20])
def test_a_full_partition_forgets_its_longest_inactive_items_and_says_so(caplog, pace):
    rng, oldest = random.Random(0), np.arange(600).repeat(pace).tolist()
    seasons = [{"ranking": rng.sample(range(n, n + 10), 2)} for n in oldest]
    partition, outputs = learned(seasons, max_state_megabytes=0.5)
    kept = sorted(map(int, partition.streams["s"].items))
    assert not any(isinstance(output, Rejected) for output in outputs)
    assert len(kept) > 300 and kept[50] > 100
    assert partition.source.counts["forgotten_items"] == len(
        {n for b in seasons for n in b["ranking"]}
    ) - len(kept)
    assert caplog.text.count("max_state_megabytes") == 1

    sliced, _ = as_a_worker(records_of(seasons), partition._settings, rng)
    assert sliced.streams["s"].snapshot() == partition.streams["s"].snapshot()


def test_no_item_is_forgotten_by_default_and_a_limit_on_them_is_reported(caplog):
    ballots = [{"ranking": [n, n + 1]} for n in range(0, 10_200, 2)]
    assert len(learned(ballots)[0].streams["s"].items) == 10_200 and not caplog.text
    partition, _ = learned(ballots[:60], max_live_items=100)
    assert partition.source.counts["forgotten_items"] == 20 and "max_live_items" in caplog.text


def test_a_large_catalogue_gives_up_saved_states_before_it_gives_up_reach():
    rng = random.Random(0)
    ballots = [{"ranking": rng.sample(range(500), 2), "id": n} for n in range(5000)]
    partition, _ = learned(ballots, max_state_megabytes=1.2, journal_ballots=8000)
    assert partition.source.counts["journal_cuts"] > 0
    assert partition.consensus("s").journal.ballots == 5000


@pytest.mark.parametrize("first_event", [{"retract": 3}, {"ranking": ["x", "y"]}])
def test_recovery_opens_a_learner_only_when_it_is_read(first_event, monkeypatch):
    events = [{"ranking": ["a", "bcd"[n % 3]], "id": n, "voter": f"v{n}"} for n in range(300)]
    (old, _), opened = learned(events), []
    restore = ConsensusLearner.restore
    monkeypatch.setattr(ConsensusLearner, "restore", lambda *a: opened.append(a) or restore(*a))

    new = restarted(old, load_settings())
    assert not opened and not new.rewinding
    assert new.source.budget.used == old.source.budget.used

    later = records_of([first_event], first=len(events))
    assert new.apply(later) == old.apply(later)
    assert new.consensus("s") == old.consensus("s")
    assert new.streams["s"].snapshot() == old.streams["s"].snapshot()


def test_recovery_under_other_settings_counts_the_size_that_they_give():
    old, _ = learned([{"ranking": [f"a{n}", f"b{n}"]} for n in range(3000)])
    new = restarted(old, load_settings(max_live_items=1000))
    assert new.source.budget.used < old.source.budget.used / 2
