from itertools import combinations

from hypothesis import given
from hypothesis import strategies as st

from rankdrift.models.kendall import kendall_distance

RANKS = st.dictionaries(st.sampled_from("abcdefgh"), st.integers(0, 5))


def as_ranking(ranks):
    return [[item for item in ranks if ranks[item] == r] for r in sorted(set(ranks.values()))]


@given(RANKS, RANKS)
def test_counts_the_pairs_that_both_order_and_disagree_on(first, second):
    pairs = combinations(first.keys() & second.keys(), 2)
    expected = sum((first[a] - first[b]) * (second[a] - second[b]) < 0 for a, b in pairs)
    assert kendall_distance(as_ranking(first), as_ranking(second)) == expected


def test_a_reversal_disagrees_on_every_pair_and_integers_stand_for_their_text():
    assert kendall_distance(list(range(100)), [str(i) for i in range(99, -1, -1)]) == 4950
