import random
from itertools import pairwise

import choix
import numpy as np
import pytest
from pytest import approx

from rankdrift.models.consensus import ConsensusRanker
from rankdrift.models.kendall import kendall_distance
from tests.models.consensus import twins
from tests.models.consensus.voters import SEVEN, feed, names, scores, subsets, taught, votes


def duels(items, pairs, gap):
    """Bradley-Terry results between these places, whose strengths fall by `gap` a place."""
    rng = random.Random("results")
    for a, b in pairs:
        won = rng.random() < 1 / (1 + np.exp(gap * (a - b)))
        yield [items[a], items[b]] if won else [items[b], items[a]]


@pytest.mark.parametrize(("items", "size"), [(14, 2), (9, 4)])
def test_it_matches_its_twin(items, size):
    orderings = subsets(votes(names(items), 300, 0.3), size)
    ranker = taught(orderings, model="pairwise")
    assert scores(ranker) == approx(twins.bradley_terry(orderings, twins.RHOS), abs=1e-9)


def test_without_forgetting_it_is_near_the_batch_estimate():
    items, rng = names(20), random.Random(0)
    results = list(duels(items, (rng.sample(range(20), 2) for _ in range(5000)), 0.15))
    batch = choix.ilsr_pairwise(20, [tuple(map(items.index, result)) for result in results])
    online = np.array([*map(scores(taught(results, 1)).get, items)])
    assert online - online.mean() == approx(batch, abs=0.1)


def test_a_stream_of_pairs_is_right_from_the_start():
    ranker = ConsensusRanker()
    for count, pair in enumerate(pairwise(SEVEN), 1):
        ranker.learn_one(pair)
        assert (ranker.predict_one()[0], ranker.predict_one()[-1]) == (SEVEN[0], SEVEN[count])
    assert ranker.model == "pairwise"


def test_the_move_from_fborda_keeps_the_order():
    ranker = taught(votes(SEVEN, 500))
    for ranking in subsets(votes(SEVEN, 100, seed=1), 3):
        ranker.learn_one(ranking)
        assert ranker.predict_one() == SEVEN
    assert ranker.model == "pairwise"


def test_it_orders_items_that_meet_only_their_neighbours():
    items, rng = names(20), random.Random(0)
    pairs = [(a, a + 1) for a in rng.choices(range(19), k=8000)]
    assert kendall_distance(taught(duels(items, pairs, 0.4)).predict_one(), items) <= 3


def test_frequent_exposure_is_not_preference():
    items, rng = names(8), random.Random(0)
    pairs = [(5, other) for other in rng.choices([0, 1, 2, 3, 4, 6, 7], k=4000)]
    pairs += [rng.sample(range(8), 2) for _ in range(1000)]
    rng.shuffle(pairs)
    assert taught(duels(items, pairs, 0.6)).predict_one() == items


@pytest.mark.parametrize("size", [5, 12, 60])
def test_it_orders_subsets_of_any_length(size):
    items = names(80)
    ranker = taught(subsets(votes(items, 30_000 // size, 0.3), size))
    assert kendall_distance(ranker.predict_one(), items) < 32  # of 3,160 pairs


@pytest.mark.parametrize("size", [3, 50])
def test_items_that_are_always_tied_get_one_score(size):
    tied = names(size)
    found = scores(taught([["first", tied, "last"]] * 30, model="pairwise"))
    assert [found[item] for item in tied] == approx([found[tied[0]]] * size, abs=1e-9)
    assert found["first"] > found[tied[0]] > found["last"]


def test_top_k_lists_among_pairs_count_against_unlisted_items():
    items = names(12)
    ranker = ConsensusRanker()
    for index, ordering in enumerate(votes(items, 4000, 0.6)):
        if index % 2:
            ranker.learn_one(ordering[:3], unranked="below")
        else:
            ranker.learn_one(subsets([ordering], 2, index)[0])
    assert ranker.model == "pairwise"
    assert kendall_distance(ranker.predict_one(), items) <= 2
    ranker.learn_one(["unheard-of", *items[:2]], unranked="below")
    assert ranker.predict_one(2) == items[:2]
    feed(ranker, [items[1:4]] * 300, unranked="below")
    assert ranker.predict_one(3) == items[1:4]


def test_groups_that_never_meet_get_no_confidence_between_them():
    summary = taught([["a", "b"], ["x", "y", "z"]] * 200).summary()
    for (higher, lower), level in zip(pairwise(summary.ordering), summary.confidence, strict=True):
        assert (level == 0.5) == ((higher < "m") != (lower < "m"))
