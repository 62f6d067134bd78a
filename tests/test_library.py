"""The library, as used in a notebook."""

from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pytest

import rankdrift
from rankdrift import (
    KFC,
    ConsensusRanker,
    fit_mixture,
    kendall_distance,
    ranking_from_ranks,
    read_events,
)
from support.mixtures import draw

RANKS = {"a": 3, "b": 1, "c": 2}
TAKERS = {
    "consensus": lambda ranking: ConsensusRanker().learn_one(ranking),
    "many": lambda ranking: ConsensusRanker().learn_many([ranking]),
    "kfc": lambda ranking: KFC().learn_one([1], ranking),
    "kendall": lambda ranking: kendall_distance(["a", "b"], ranking),
    "mixture": lambda ranking: fit_mixture([["a", "b"], ranking]),
}


@pytest.mark.parametrize("take", TAKERS.values(), ids=TAKERS)
@pytest.mark.parametrize(
    ("given", "advice"),
    [
        (RANKS, "ranking_from_ranks"),
        (pd.Series(RANKS), "ranking_from_ranks"),
        (set(RANKS), "no order"),
        (3, "list of item ids"),
    ],
)
def test_what_is_no_ranking_is_refused(take, given, advice):
    with pytest.raises(TypeError, match=advice):
        take(given)


def test_ranks_become_a_ranking_and_a_column_of_items_is_one():
    assert ranking_from_ranks(pd.Series(RANKS | {"d": None, "e": 1})) == [["b", "e"], "c", "a"]
    assert kendall_distance(pd.Series([7, 8, 9]), pd.Series(["9", "8"], ["x", "y"])) == 1


def test_a_series_of_features_is_matched_by_name():
    frame = pd.DataFrame({"x": [0.0, 9] * 20, "y": [5, np.nan] * 20, "kind": ["p", "q"] * 20})
    model = KFC()
    model.learn_many(frame, [["a", "b"], ["b", "a"]] * 20)
    assert model.predict_one(pd.Series({"y": 0, "x": 9, "kind": pd.NA})) == ["b", "a"]
    listed = KFC()
    listed.learn_many(frame[["x"]].to_numpy(), np.array([[1, 2], [2, 1]] * 20))
    assert listed.predict_one(frame[["x"]].iloc[1]) == ["2", "1"]
    assert repr(listed) == "<KFC(): 40 examples, 1 features>"


def test_restore_without_arguments_gives_the_same_model():
    kfc, ranker = (
        KFC(0.99, window=3000, rule="count"),
        ConsensusRanker("7d", model="pairwise", max_items=5),
    )
    kfc.learn_many(np.arange(2000)[:, None], [["a", "b"]] * 2000)
    ranker.learn_one(["a", "b"], ts=0)
    for model in kfc, ranker:
        twin = type(model).restore(model.snapshot())
        assert (twin.snapshot(), repr(twin)) == (model.snapshot(), repr(model))
    assert "window=3000" in repr(KFC.restore(kfc.snapshot(), forgetting=1))


def test_a_data_frame_goes_to_a_leaderboard_as_its_rows_would_one_by_one():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        [rng.permutation(list("abcd"))[:2] for _ in range(1200)], columns=["home", "away"]
    )
    frame["winner"], frame["date"] = (
        frame.min(axis=1),
        pd.date_range("2024-01-01", periods=1200, freq="h"),
    )
    many, one = ConsensusRanker(), ConsensusRanker()
    many.learn_many(read_events(frame))
    for row in frame.itertuples():
        one.learn_one(sorted([row.home, row.away]), home=row.home, ts=row.date)
    assert many.snapshot() == one.snapshot()
    table = pd.DataFrame(many.summary().records())
    assert (list(table["item"]), table["ballots"].sum()) == (list("abcd"), 2400)
    assert repr(many) == "<ConsensusRanker(): 1,200 ballots, a > b > c > ...>"


def test_a_file_goes_to_kfc_with_its_categories_and_gaps(tmp_path):
    rows = "Oslo,31,a,b\nLima,NA,b,a\n" * 20 + "Lima,old,a,b\nOslo,3,a,a\n"
    (path := tmp_path / "shop.csv").write_text(f"city,age,first,second\n{rows}")
    with pytest.warns(UserWarning) as warned:
        events = read_events(path, features=["city", "age"], in_order=True)
    assert [" 'old' " in str(warning.message) for warning in warned] == [True, False]
    assert events[1]["features"] == {"city": "Lima", "age": None}
    model = KFC()
    model.learn_many(events)
    assert (model.events, model.forecast_one({"city": "Lima"}).records()[0]["label"]) == (40, "b")


@pytest.mark.parametrize(
    "ts",
    [date(2024, 3, 1), datetime(2024, 3, 1, tzinfo=UTC), "2024-03-01", np.datetime64("2024-03-01")],
)
def test_times_may_be_dates(ts):
    ranker = ConsensusRanker("1d")
    ranker.learn_one(["a", "b"], ts=ts)
    assert ranker.summary().ts == 1_709_251_200_000


def test_incomplete_rankings_get_a_warning_and_a_fit_is_a_table():
    with pytest.warns(UserWarning, match="incomplete"):
        fit = fit_mixture([ranking[:3] for ranking in draw(100)], 2)
    assert pd.DataFrame(fit.records()).groupby("camp")["strength"].sum().tolist() == pytest.approx(
        [1, 1]
    )


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: fit_mixture(3), "list of rankings"),
        (lambda: fit_mixture(pd.DataFrame({"a": [1]})), "read_events"),
        (lambda: fit_mixture([[1, 2]], previous=3), "earlier fit"),
        (lambda: ConsensusRanker(None), "forgetting must be"),
        (lambda: ConsensusRanker().learn_one([1, 2], ts=pd.NaT), "ts must be"),
        (lambda: ConsensusRanker().learn_one([1, 2], weight="2"), "`weight` must be"),
        (
            lambda: ConsensusRanker().learn_many({"ranking": [1], "stream": s} for s in "ab"),
            "two streams",
        ),
        (lambda: KFC(window="9"), "window must be"),
        (lambda: KFC().learn_many([[1], [2]], [["a"]]), "one ranking"),
        (lambda: KFC().predict_one({"x": [1]}), "the feature 'x'"),
        (lambda: read_events("x.csv", colums="a"), "unknown option 'colums'"),
    ],
)
def test_a_wrong_argument_is_named(call, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        call()


def test_it_has_a_version():
    assert rankdrift.__version__[0].isdigit()


def test_a_table_of_numbers_gives_features_by_name():
    frame = pd.DataFrame({"age": [20, 60] * 20, "1st": ["a", "b"] * 20, "2nd": ["b", "a"] * 20})
    model = KFC()
    model.learn_many(read_events(frame, features=["age"]))
    assert [model.predict_one(query)[0] for query in ({"age": 22}, {"age": 58}, [22])] == [
        "a",
        "b",
        "a",
    ]
