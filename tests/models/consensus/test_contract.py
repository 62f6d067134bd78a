"""What every consensus model must do, under every kind of forgetting."""

import copy
import pickle
import random
from dataclasses import astuple
from typing import get_args

import pytest

from rankdrift.engine.partition import Partition
from rankdrift.messages.records import Record
from rankdrift.model_names import ModelName
from rankdrift.models.consensus import ConsensusRanker
from rankdrift.settings.load import load_settings
from tests.fuzzing import encode
from tests.models.consensus.voters import SEVEN, messy_ballots, names, votes


@pytest.fixture(params=get_args(ModelName))
def model(request):
    return request.param


@pytest.fixture(params=["auto", 0.9, "1s"])
def settings(request, model):
    return {"forgetting": request.param, "model": model}


def test_it_works_before_any_data(settings):
    ranker = ConsensusRanker(**settings)
    for one in ranker, pickle.loads(pickle.dumps(ranker)):
        assert one.predict_one() == []
        assert astuple(one.summary())[:5] == ([], [], [], settings["model"], 0.0)
        assert one.error.mean is None
        assert one.win_probability("a", "b") == 0.5


def test_it_learns_an_order(settings):
    ranker = ConsensusRanker(**settings)
    for step, ordering in enumerate(votes(SEVEN, 200, theta=3)):
        ranker.learn_one(ordering, ts=10 * step)
    assert ranker.predict_one() == SEVEN
    chance = ranker.win_probability(SEVEN[0], SEVEN[3])
    assert 0.9 < chance == pytest.approx(1 - ranker.win_probability(SEVEN[3], SEVEN[0]))


def test_predicting_changes_nothing(settings):
    ranker = ConsensusRanker(**settings)
    for ballot in messy_ballots(1):
        ranker.learn_one(**ballot)
        before = ranker.snapshot()
        assert ranker.predict_one() == ranker.summary(None).ordering
        ranker.win_probability(ballot["ranking"][0][0], "unseen", ts=10**13)
        assert ranker.snapshot() == before


@pytest.mark.parametrize("way", ["snapshot", "pickle", "deepcopy"])
def test_a_copy_goes_on_exactly_as_the_original(settings, way):
    ranker, twin = ConsensusRanker(**settings), ConsensusRanker(**settings)
    for ballot in messy_ballots(2):
        if way == "snapshot":
            twin = ConsensusRanker.restore(twin.snapshot(), **settings)
        else:
            twin = pickle.loads(pickle.dumps(twin)) if way == "pickle" else copy.deepcopy(twin)
        assert twin.learn_one(**ballot) == ranker.learn_one(**ballot)
    assert (twin.snapshot(), twin.summary()) == (ranker.snapshot(), ranker.summary())


def test_memory_is_bounded_while_items_come_and_go(settings):
    ranker = ConsensusRanker(**settings, max_items=40, journal_ballots=0)
    rng, sizes = random.Random(0), []
    for step in range(3000):
        ranker.learn_one([f"new{step:04}", *rng.sample(names(20), 3)], ts=step)
        if step in (999, 2999):
            sizes.append(len(ranker.snapshot()))
    assert sizes[1] < 1.05 * sizes[0]


@pytest.mark.parametrize("seed", range(4))
def test_batch_borders_change_nothing(settings, seed):
    records = []
    for offset, ballot in enumerate(messy_ballots(seed, 400)):
        ordering = [item for tie in ballot["ranking"] for item in tie]
        home = ordering[offset % len(ordering)]
        message = ballot | {"voter": offset % 50 // 3 or None, "home": home}
        records.append(Record(offset, None, b"s", encode(message)))

    def learned(size):
        partition = Partition("rankings", 0, load_settings(**settings, max_live_items=35))
        batches = [records[start : start + size] for start in range(0, len(records), size)]
        outputs = [output for batch in batches for output in partition.apply(batch)]
        assert partition.consensus("s").events == len(records)
        return outputs, partition.streams["s"].snapshot()

    assert learned(1) == learned(7) == learned(400)
