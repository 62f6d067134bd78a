import pickle
import zlib
from itertools import islice
from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rankdrift.engine.examples import FORMAT as STREAM_FORMAT
from rankdrift.engine.partition import Partition, Shared
from rankdrift.errors import RankdriftError
from rankdrift.messages.records import Record
from rankdrift.models.kfc import KFC, KFCLearner, Labelled, Options
from rankdrift.models.kfc.stored import FORMAT
from rankdrift.settings.load import load_settings
from rankdrift_producers.scenarios import label_examples
from tests.models.kfc.write_samples import (
    QUERIES,
    STREAM_SETTINGS,
    numbered_records,
    path_of,
    stream_records,
)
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
    forecast = model.forecast_one(features)
    model.learn_one(features, ranking, ts=ts, truth=list("abc"))
    return forecast


def samples(number, kind="all"):
    return msgspec.msgpack.decode(zlib.decompress(path_of(number, kind).read_bytes()))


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
    straight, interrupted = KFC(**settings), KFCLearner(Options(**settings))
    for features, ranking, ts in examples:
        interrupted = KFCLearner.restore(interrupted.snapshot(), **settings)
        answer = interrupted.predict_one(features)
        ordering = [label for tie in ranking for label in sorted(tie, reverse=True)]
        example = Labelled(features, ordering, [*map(len, ranking)], ts, list("abc"))
        (outcome,) = interrupted.learn_many([example])
        assert answer == outcome.ranking == feed(straight, features, ranking, ts).ranking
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
    sample = samples(number)[index]
    model = KFC.restore(sample["snapshot"])
    assert (model.events, list(model.error)) == (50, sample["error"])
    assert [*map(model.predict_one, QUERIES)] == sample["answers"]
    given = KFC.restore(sample["snapshot"], **sample["settings"])
    for step, lesson in enumerate(islice(label_examples(4, drift="none", seed=5), 50, 150), 50):
        example = lesson.features, lesson.ranking, step * 1000
        assert feed(model, *example) == feed(given, *example)
    assert model.error.mean < model.constant_error.mean


def opened(snapshot, **settings):
    partition = Partition("examples", 0, load_settings(**settings))
    partition.restore(0, Shared(), [("s", snapshot)])
    return partition, partition.streams["s"]


@pytest.mark.parametrize("number", range(2, STREAM_FORMAT + 1))
@pytest.mark.parametrize("index", range(len(STREAM_SETTINGS)))
def test_a_stored_stream_opens_whole_and_goes_on(number, index):
    sample = samples(number, "streams")[index]
    partition, stream = opened(sample["snapshot"], **sample["settings"])
    model, query = stream.model, stream_records()[-1]
    assert (stream.epoch, stream.last_offset, stream.repeats) == (7, query.offset, 1)
    assert model.events == len(stream.ids) == 60
    assert [*map(list, (model.error, model.constant_error, model.truth_error))] == sample["errors"]
    assert model.feature_weights == sample["weights"]
    forecast, answer = model.forecast({"city": "Lima", "age": 0.5}), sample["answer"]
    assert forecast.ranking[0] == answer["ranking"][0] == "d"
    assert forecast.scores == pytest.approx(answer["scores"], abs=0.05)
    assert forecast.confidence == pytest.approx(answer["confidence"], abs=0.05)

    label = Record(query.offset + 1, 70_000, b"s", b'{"id": "waiting", "ranking": ["d", "a"]}')
    assert ([output.type for output in partition.apply([label])], model.events) == (["checked"], 61)
    again = [
        msgspec.structs.replace(record, offset=record.offset + 100)
        for record in stream_records()[:60]
    ]
    assert (partition.apply(again), model.events, stream.repeats) == ([], 61, 61)


@pytest.mark.parametrize("index", range(len(STREAM_SETTINGS)))
def test_format_2_loses_no_byte_of_what_was_learned(index):
    old = msgspec.msgpack.decode(samples(2, "streams")[index]["snapshot"])[5]
    before, after = map(msgspec.msgpack.decode, (old, KFC.restore(old).snapshot()))
    assert list(after["fitted"].values())[:10] == before["fitted"]
    arrays = [name for name, value in before.items() if isinstance(value, bytes)]
    assert [after[name] for name in arrays] == [before[name] for name in arrays]


def test_a_stored_streams_sealed_ids_still_tell_a_repeat_from_a_conflict():
    (sample,) = samples(STREAM_FORMAT, "ids")
    partition, stream = opened(sample["snapshot"], **sample["settings"])
    *same, other = numbered_records(2000)
    other = msgspec.structs.replace(other, value=other.value.replace(b'"b"', b'"c"'))
    (rejected,) = partition.apply([*same, other])
    assert (rejected.reason, stream.repeats) == ("id_conflict", len(same))


def test_a_field_that_a_snapshot_lacks_takes_its_default():
    sample = samples(STREAM_FORMAT, "streams")[0]
    stream = msgspec.msgpack.decode(sample["snapshot"])
    model = msgspec.msgpack.decode(stream["model"])
    del stream["epoch"], model["calibration"], model["options"]["max_features"]
    del model["fitted"]["relevance.weights"]
    stream["model"] = msgspec.msgpack.encode(model)
    _, restored = opened(msgspec.msgpack.encode(stream), **sample["settings"])
    assert (restored.epoch, restored.model.feature_weights) == (-1, {"city": 1, "age": 1})
    assert restored.model.predict_one({"city": "Lima"}) == list("dcba")


def test_newer_or_damaged_state_is_refused():
    data = trained(5).snapshot()
    with pytest.raises(RankdriftError, match="upgrade"):
        KFC.restore(msgspec.msgpack.encode({"format": FORMAT + 1}))
    with pytest.raises(RankdriftError, match="upgrade"):
        opened(msgspec.msgpack.encode({"format": STREAM_FORMAT + 1}))
    for damaged in (
        b"\x80",
        b"\x90",
        data[:-9],
        msgspec.msgpack.encode(msgspec.msgpack.decode(data) | {"count": 6}),
    ):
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
