import pickle

import numpy as np
import pytest

from rankdrift.models.consensus import ConsensusRanker
from support import leagues
from support.arenas import covered, expected_points, learn_all, races
from tests.models.consensus.voters import SEVEN, feed, taught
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
