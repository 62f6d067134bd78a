from collections import Counter

import numpy as np
import pytest

from rankdrift import ConsensusRanker
from rankdrift.models.pairing import Contenders, PairChooser

SIZES = [12, 100_000]  # every pair is weighed, or only a sample


def field(size, logits=True):
    scores = np.linspace(4, -4, size)
    none = np.zeros(size, bool)
    groups, seen = np.zeros((2, size), int)
    return Contenders(scores, scores - 0.3, scores + 0.3, groups, seen, none, ~none, logits)


def draw(items, count=1, calls=1):
    rng = np.random.default_rng(0)
    return np.concatenate([PairChooser(items).draw(count, rng) for _ in range(calls)])


@pytest.mark.parametrize("logits", [True, False])
@pytest.mark.parametrize(
    ("size", "count", "expected"),
    [(0, 1, 0), (1, 1, 0), (2, 5, 1), (9, 0, 0), (9, 99, 36), (200, 1200, 1200), (9000, 50, 50)],
)
def test_pairs_are_distinct_and_as_many_as_can_be(size, count, expected, logits):
    items = field(size, logits)
    items.upper[:1] = np.inf
    items.upper[1:2] = items.lower[1:2]
    pairs = draw(items, count)
    assert pairs.shape == (expected, 2)
    assert len({frozenset(pair) for pair in pairs.tolist() if pair[0] != pair[1]}) == expected


def test_inactive_items_are_never_chosen():
    items = field(12)
    items.active[::2] = False
    assert set(draw(items, 99).flat) == set(range(1, 12, 2))


@pytest.mark.parametrize("logits", [True, False])
@pytest.mark.parametrize("size", SIZES)
def test_a_provisional_item_comes_first_but_does_not_take_every_pair(size, logits):
    items = field(size, logits)
    items.provisional[7] = True
    served = (draw(items, 5, calls=20) == 7).any(axis=1)
    assert served[::5].all()
    assert 0.7 < served.mean() < 0.95


@pytest.mark.parametrize("size", SIZES)
def test_an_uncertain_item_is_served_on_either_side(size):
    items = field(size)
    items.upper[5] += 5
    assert ((draw(items, 2, calls=30) == 5).mean(axis=0) > 0.1).all()


@pytest.mark.parametrize("size", SIZES)
def test_groups_that_never_met_are_linked(size):
    items = field(size)
    items.groups[-2:] = 9
    groups = items.groups[draw(items, 10, calls=5)]
    assert (groups[:, 0] != groups[:, 1]).mean() > 0.7


def test_an_item_far_ahead_of_the_rest_is_served_and_more_once_it_has_waited_longest():
    items = field(40)
    items.scores[0], items.last_seen[:] = 9, 100
    items.last_seen[0] = 0
    assert 90 < (draw(items, 10, calls=60) == 0).sum() < 150
    items.last_seen[0] = 100
    assert 3 < (draw(items, 10, calls=60) == 0).sum() < 20


def test_close_items_meet_but_not_under_fborda_whose_points_that_would_level():
    def lead(items):
        return np.median(np.abs(np.diff(items.scores[draw(items, 100, calls=5)])))

    assert lead(field(500)) < 0.7
    assert lead(field(500, logits=False)) == pytest.approx(8 * (1 - 0.5**0.5), rel=0.15)


def test_callers_differ():
    pairs = Counter(map(frozenset, draw(field(12), calls=100).tolist()))
    assert max(pairs.values()) < 20


def test_a_ranker_offers_its_newcomer_first_and_no_hidden_or_inactive_item():
    ranker, rng = ConsensusRanker(), np.random.default_rng(0)
    assert ranker.next_pairs(3) == []
    ranker.learn_one(["gone", "a"])
    ranker.learn_many({"ranking": rng.permutation([*"abcdefgh"])[:2].tolist()} for _ in range(600))
    ranker.learn_one(["new", "a"])
    ranker.hide("b")
    pairs = ranker.next_pairs(99, seed=1)
    assert (len(pairs), {item for pair in pairs for item in pair}) == (28, {*"acdefgh", "new"})
    assert all("new" in pair for pair in pairs[:7])
    assert pairs == ranker.next_pairs(99, seed=1) != ranker.next_pairs(99)
    with pytest.raises(ValueError, match="count"):
        ranker.next_pairs(-1)
