import numpy as np
import pytest

from rankdrift.models.mixture.ballots import BallotLog
from rankdrift.models.mixture.table import tabulate
from support.mixtures import table_of
from tests.models.mixture.reference import messy_rankings


def rows_of(table):
    rows = {}
    for start, end, count in zip(table.rows.starts, table.rows.ends, table.counts, strict=True):
        groups = []
        while start < end:
            groups.append(
                tuple(table.rows.orderings[start : start + table.rows.sizes[start]].tolist())
            )
            start += table.rows.sizes[start]
        assert tuple(groups) not in rows
        rows[tuple(groups)] = count
    return rows


def plain_rows(rankings, items, below):
    rows = {}
    for ranking in rankings:
        groups = [sorted(item for item in group if item < items) for group in ranking]
        if below:
            groups.append(sorted(set(range(items)).difference(*ranking)))
        if len(row := tuple(tuple(group) for group in groups if group)) > 1:
            rows[row] = rows.get(row, 0) + 1
    return rows


@pytest.mark.parametrize("below", [False, True])
@pytest.mark.parametrize("kept", [3, 6])
def test_rows_match_the_plain_twin_when_items_are_struck_out(kept, below):
    rankings = messy_rankings(600, 6)
    assert rows_of(table_of(rankings, kept, below)) == plain_rows(rankings, kept, below)


def test_every_spelling_of_a_ranking_is_one_row():
    log = BallotLog()
    log.extend([[0, 1, 2], ("0", "1", "2")], below=False)
    log.extend(np.array([[0, 1, 2]]), below=False)
    log.extend([[np.int64(0), [1], 2]], below=False)
    log.extend([[0, 1]], below=True)
    assert rows_of(tabulate(log.freeze(), ["0", "1", "2"])) == {((0,), (1,), (2,)): 5}


def test_evidence_follows_chains_of_wins():
    table = table_of([[[0, 1], 2], [2, 3], [4, 5]], 6)
    expected = [[0, 2], [0, 3], [1, 2], [1, 3], [2, 3], [4, 5]]
    assert np.argwhere(table.evidence()).tolist() == expected


def test_a_split_shares_out_every_ballot():
    table = table_of(messy_rankings(300, 3), 3)
    part, rest = table.split(100, np.random.default_rng(0))
    assert (part.ballots, rest.ballots) == (100, 200)
    parts = rows_of(part), rows_of(rest)
    assert all(sum(p.get(row, 0) for p in parts) == n for row, n in rows_of(table).items())
    np.testing.assert_allclose(part.weights, part.counts)
