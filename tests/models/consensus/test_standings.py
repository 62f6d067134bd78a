import pickle

import numpy as np
import pytest
from scipy import special

from rankdrift.models.consensus import ConsensusRanker
from support import leagues
from support.arenas import covered, expected_points, learn_all, name, races
from tests.models.consensus.voters import SEVEN, feed, taught, votes
from tests.shared_data import data_file


@pytest.mark.parametrize("walk", [0, 0.1])
@pytest.mark.parametrize(("length", "step"), [(2, 200), (5, 60), (25, 20)])
def test_intervals_and_rank_ranges_cover_the_truth(walk, length, step):
    hits = []
    for seed in range(10):
        rng, ranker = np.random.default_rng(seed), ConsensusRanker(alerts=False)
        strengths = rng.normal(0, 0.5, 25)
        for _ in range(50):
            strengths += rng.normal(0, walk, 25)
            learn_all(ranker, races(strengths, step, length, rng))
            truth = expected_points(strengths) if length == 25 else strengths
            hits += covered(ranker.summary(), truth, centred=length < 25)
    assert all(0.93 <= share <= 0.99 for share in np.mean(hits, axis=0))


def test_the_leaders_standings_allow_for_those_not_shown():
    rng, ranker = np.random.default_rng(0), ConsensusRanker()
    learn_all(ranker, races(np.zeros(40), 500, 2, rng))
    assert ranker.summary(3).standings == ranker.summary(None).standings[:3]
    assert ranker.summary(3).standings[0].worst_rank > 3


def test_results_pickle_whole():
    ranker = taught([SEVEN] * 100)
    (change,) = feed(ranker, [SEVEN[::-1]] * 20)
    assert pickle.loads(pickle.dumps(ranker.summary())) == ranker.summary()
    assert pickle.loads(pickle.dumps(change)).items == change.items != []


@pytest.mark.parametrize(
    ("read", "file", "most"),
    [
        (leagues.matches, leagues.NFL, 0.619),
        (leagues.llmfao, leagues.LLMFAO, 0.585),
        (leagues.formula_1, leagues.FORMULA_1, 0.455),
    ],
)
def test_forecasts_on_public_data(read, file, most):
    ballots = read(data_file(file))
    chances = leagues.forecast_and_learn(ConsensusRanker(), ballots)
    assert -np.log(chances) @ leagues.pair_weights(ballots) <= most


@pytest.mark.parametrize("length", [2, 4, 9])
def test_a_lead_is_sure_just_when_the_range_of_ranks_says_so(length):
    verdicts = set()
    for seed in range(10):
        rng, ranker = np.random.default_rng(seed), ConsensusRanker()
        strengths = rng.normal(0, 1, 9)
        for _ in range(30):
            learn_all(ranker, races(strengths, 150 // length**2, length, rng))
            summary = ranker.summary()
            for rank, confidence in enumerate(summary.confidence, 1):
                sure, line = confidence >= 0.95, summary.standings[rank - 1]
                assert sure == (line.worst_rank == rank) and line.best_rank <= rank
                assert sure or summary.standings[rank].best_rank <= rank
                verdicts.add(sure)
            assert (summary.standings[1].best_rank == 2) == (summary.confidence[0] >= 0.95)
    assert verdicts == {False, True}


def test_ranges_of_ranks_are_the_expected_numbers_above_each_interval():
    rng, ranker = np.random.default_rng(0), ConsensusRanker()
    learn_all(ranker, races(rng.normal(0, 1, 400), 20_000, 2, rng))
    summary = ranker.summary(None)
    _, lower, upper, best, worst, *_ = map(np.array, zip(*summary.standings, strict=True))
    for ranks, bound in (best, upper), (worst, lower):
        above = special.ndtr((summary.scores - bound[:, None]) / ((upper - lower) / 3.92))
        assert ranks == pytest.approx(1 + above.sum(axis=1) - above.diagonal(), abs=1.5)
    assert ranker._learner.table().lines["worst_rank"].tolist() == worst.tolist()


@pytest.mark.parametrize("count", [20, 30_000])
def test_groups_that_never_met_are_counted_and_widen_the_ranges(count):
    rng, ranker = np.random.default_rng(0), ConsensusRanker()
    learn_all(
        ranker, races(np.linspace(3, -3, 4), count, 2, rng) + np.arange(count)[:, None] % 2 * 4
    )
    summary = ranker.summary()
    assert summary.groups == 2 == len({line.group for line in summary.standings})
    for line in summary.standings:
        assert line.worst_rank - line.best_rank >= 4 and line.upper - line.lower > 3
    ranker._consensus.retire([name(0)])
    assert ranker.summary().groups == 2
    ranker.learn_one([name(3), name(7)])
    assert ranker.summary().groups == 1


def test_a_write_in_and_one_accounts_invention_are_provisional_until_others_vote():
    rng, ranker = np.random.default_rng(0), ConsensusRanker()
    for number, duel in enumerate(races(np.linspace(1, -1, 10), 2000, 2, rng).tolist()):
        ranker.learn_one([*map(name, duel)], voter=number % 300)
    ranker.learn_one(["write-in", name(0)])
    feed(
        ranker, [["invented", name(n % 10)][:: 1 if n % 9 else -1] for n in range(200)], voter="me"
    )
    summary = ranker.summary()
    assert [(line.item, line.ballots) for line in summary.provisional_items] == [
        ("invented", 200),
        ("write-in", 1),
    ]
    assert (len(summary.ordering), summary.provisional, summary.items) == (10, 2, 12)
    assert len(ConsensusRanker.restore(ranker.snapshot(), min_ballots=0).predict_one()) == 12
    assert len(ConsensusRanker.restore(ranker.snapshot(), min_ballots=999).predict_one()) == 0
    feed(ranker, [["invented", name(n % 10)] for n in range(20)])
    assert "invented" in ranker.predict_one()


@pytest.mark.parametrize(
    "rankings",
    [
        [["a", "b"]] * 10 + [["c", "a"]],
        [["a", "b"]] * 40 + [["c", "a"], ["b", "d"], ["d", "c"]] * 2,
        [["baseline", f"new {n % 50}"] for n in range(500)],
    ],
    ids=["young", "small", "one baseline"],
)
def test_a_young_or_small_stream_ranks_everyone(rankings):
    assert not taught(rankings).summary().provisional


def test_a_guest_who_wins_every_race_entered_is_first():
    rankings = votes(SEVEN, 20)
    for race in rankings[2::5]:
        race.insert(0, "guest")
    assert taught(rankings).predict_one(1) == ["guest"]


def test_a_large_fields_ranges_of_ranks_count_the_items_expected_above():
    """Regulars have narrow intervals and the rest wide ones, which are counted on two grids."""
    rng, ranker = np.random.default_rng(0), ConsensusRanker(min_ballots=0, inactive_after="never")
    strengths = rng.normal(size=1500)
    learn_all(ranker, races(strengths, 9000, 2, rng))
    learn_all(ranker, races(strengths[:40], 9000, 2, rng))
    summary = ranker.summary(None)
    scores = np.array(summary.scores)
    lower, upper, best, worst = np.array([line[1:5] for line in summary.standings]).T
    ranks, errors = np.arange(1, len(scores) + 1), (upper - scores) / 1.96
    assert summary.groups == 1 and len(scores) > 1400

    def expected_rank(bounds):
        leads = (scores - bounds[:, None]) / errors
        above = special.betainc(5, 5, (leads / 6 + 0.5).clip(0, 1))  # the polynomial for Φ
        assert abs(above - special.ndtr(leads)).max() < 0.02
        return 1 + above.sum(axis=1) - above.diagonal()

    assert best == pytest.approx(np.minimum(expected_rank(upper), ranks), rel=0.01, abs=2)
    assert worst == pytest.approx(np.maximum(expected_rank(lower), ranks), rel=0.01, abs=2)
