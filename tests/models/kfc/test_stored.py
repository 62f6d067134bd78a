import pickle
import zlib
from itertools import islice
from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rankdrift.errors import RankdriftError
from rankdrift.models.kfc import KFC
from rankdrift.models.kfc.stored import FORMAT
from rankdrift.models.rankings import flatten
from rankdrift_producers.scenarios import label_examples
from tests.models.kfc.write_samples import QUERIES, path_of
from tests.models.kfc.write_samples import SETTINGS as SAMPLED

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

FORMAT_1 = Path(__file__).with_name("format_1.msgpack")

SETTINGS = st.fixed_dictionaries(
    {
        "forgetting": st.sampled_from(["auto", 1, 0.5, 5e-324, "1ms", "7d"]),
        "rule": st.sampled_from(["fraction", "count", "budget"]),
        "size": st.sampled_from([None, 5e-324, 0.3, 1]),
        "scale": st.sampled_from(["standard", "none"]),
        "window": st.sampled_from([1, 2, 7, 1400]),
        "max_labels": st.sampled_from([4, 5, 100]),
    }
)
FEATURE = st.floats(-1e30, 1e30) | st.sampled_from([0.0, 1.0, 5e-324, 1e-299, 1e30, -1e30])
RANKS = st.dictionaries(st.sampled_from("abcdefg"), st.integers(0, 3), min_size=1, max_size=4)
RANKING = RANKS.map(lambda r: [[a for a in r if r[a] == rank] for rank in sorted(set(r.values()))])
TIME = st.integers(0, 20) | st.integers(-62_135_596_800_000, 253_402_300_799_999)
EXAMPLES = st.lists(
    st.tuples(st.lists(FEATURE, min_size=2, max_size=2), RANKING, TIME), max_size=45
)


def feed(model, features, ranking, ts):
    return model.update(features, *flatten(ranking), ts, list("abc"))


def trained(count, *arguments, **options):
    model = KFC(*arguments, **options)
    for step, example in enumerate(islice(label_examples(4, drift="none", seed=5), count)):
        feed(model, example.features, example.ranking, step * 1000)
    return model


def test_a_pickle_goes_on_exactly_as_the_original():
    model = trained(60, "7d", rule="count", window=40)
    twin = pickle.loads(pickle.dumps(model))
    for example in islice(label_examples(4, seed=6), 30):
        arguments = example.features, example.ranking, 10**6
        assert feed(twin, *arguments) == feed(model, *arguments)
    assert twin.snapshot() == model.snapshot()


@given(SETTINGS, EXAMPLES)
def test_restoring_predicting_and_the_order_within_a_tie_change_nothing(settings, examples):
    straight, interrupted = KFC(**settings), KFC(**settings)
    for features, ranking, ts in examples:
        interrupted = KFC.restore(interrupted.snapshot(), **settings)
        answer = interrupted.predict_one(features)
        ordering = [label for tie in ranking for label in sorted(tie, reverse=True)]
        result = interrupted.update(features, ordering, [*map(len, ranking)], ts, list("abc"))
        assert result == feed(straight, features, ranking, ts)
        assert answer == result[0]
        assert len(set(answer)) == len(answer)
    assert interrupted.snapshot() == straight.snapshot()
    assert straight.rho is None or 0 < straight.rho <= 1


@given(SETTINGS, SETTINGS, EXAMPLES)
def test_any_settings_can_take_over_from_any_other(before, after, examples):
    model = KFC(**before)
    for example in examples:
        feed(model, *example)
    changed = KFC.restore(model.snapshot(), **after)
    assert (changed.events, changed.error) == (model.events, model.error)
    assert set(changed.predict_one([0, 0])) <= set(model.predict_one([0, 0]))
    for example in examples:
        again = KFC.restore(changed.snapshot(), **after)
        assert feed(changed, *example) == feed(again, *example)
        assert changed.snapshot() == again.snapshot()


@pytest.mark.parametrize(
    "after",
    [
        {"forgetting": 0.99},
        {"forgetting": "1h"},
        {"rule": "count"},
        {"scale": "none"},
        {"window": 200},
    ],
    ids=str,
)
def test_changed_settings_keep_what_was_learned(after):
    model = trained(400)
    changed = KFC.restore(model.snapshot(), **after)
    assert model.predict_one([0, 0]) != model.predict_one([1, 1])
    for query in [0, 0], [1, 1]:
        assert changed.predict_one(query) == model.predict_one(query)


def test_a_snapshot_holds_only_the_filled_part_of_the_window():
    sizes = [len(trained(count, window=100).snapshot()) for count in (10, 100, 300)]
    assert sizes[1] - sizes[0] == pytest.approx(90 * (2 * 8 + 4 * 4), abs=4)
    assert sizes[2] - sizes[1] < 10


def test_format_1_stays_readable():
    model, fresh = KFC.restore(FORMAT_1.read_bytes(), "1m"), trained(40, "1m", relevance=False)
    assert (model.events, model.error.scored) == (40, 39)
    for query in [0, 0], [1, 1]:
        assert model.predict_one(query) == fresh.predict_one(query)


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
@pytest.mark.parametrize("index", range(len(SAMPLED)))
def test_a_stored_sample_opens_whole_and_goes_on(number, index):
    sample = msgspec.msgpack.decode(zlib.decompress(path_of(number).read_bytes()))[index]
    model = KFC.restore(sample["snapshot"])
    assert (model.events, list(model.error)) == (50, sample["error"])
    assert [*map(model.predict_one, QUERIES)] == sample["answers"]
    given = KFC.restore(sample["snapshot"], **sample["settings"])
    for step, own in enumerate(islice(label_examples(4, drift="none", seed=5), 50, 150), 50):
        example = own.features, own.ranking, step * 1000
        assert feed(model, *example) == feed(given, *example)
    assert model.error.mean < model.constant_error.mean


def test_newer_or_damaged_state_is_refused():
    data = trained(5).snapshot()
    with pytest.raises(RankdriftError, match="upgrade"):
        KFC.restore(msgspec.msgpack.encode({"format": FORMAT + 1}))
    for damaged in data[:-9], msgspec.msgpack.encode(msgspec.msgpack.decode(data) | {"count": 6}):
        with pytest.raises(RankdriftError, match="damaged"):
            KFC.restore(damaged)


def test_a_restore_changes_nothing_in_a_full_default_window():
    rng, straight, interrupted = np.random.default_rng(0), KFC(), KFC()
    for step in range(2100):
        if step % 331 == 0:
            interrupted = KFC.restore(interrupted.snapshot())
        example = rng.normal(size=9).tolist(), rng.permutation(5)[: 4 + step // 300].tolist(), None
        assert feed(interrupted, *example) == feed(straight, *example)
    assert interrupted.snapshot() == straight.snapshot()
