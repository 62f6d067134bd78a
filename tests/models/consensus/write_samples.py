"""Stores samples of the current format: those of the one before, after 500 more ballots."""

import zlib
from pathlib import Path

import msgspec
import numpy as np

from rankdrift import ConsensusRanker, Mallows
from rankdrift.models.consensus.storage.snapshot import FORMAT
from tests.models.consensus.voters import ballots_of

FIELDS = "ordering", "model", "ts", "scores", "confidence", "effective_events"


def continued(sample):
    ranker = ConsensusRanker.restore(sample["snapshot"], sample["forgetting"])
    before, rng = ranker.summary(), np.random.default_rng(0)
    for step, ranking in enumerate(Mallows(before.ordering, 1.0).sample(500, rng)):
        if before.model == "pairwise":
            ranking = [ranking[n] for n in sorted(rng.choice(len(ranking), 2, replace=False))]
        ranker.learn_one(ranking, ts=before.ts + step * 1000, voter=step % 97, id=step)
    ranker.retract(3), ranker.ban(5), ranker.learn_one(before.ordering[:2], replaces=4)
    ranker.rename(before.ordering[-1], "renamed")
    after = ranker.summary()
    return {
        "forgetting": sample["forgetting"],
        "snapshot": ranker.snapshot(),
        "summary": {field: getattr(after, field) for field in FIELDS},
        "events": ranker.events,
        "alerts": ranker.alert_count,
        "error": list(ranker.error),
        "listings": {item: [ballots] for item, ballots in ballots_of(ranker).items()},
    }


if __name__ == "__main__":
    old, new = (
        Path(__file__).with_name(f"format{n}-all.msgpack.zlib") for n in (FORMAT - 1, FORMAT)
    )
    samples = [*map(continued, msgspec.msgpack.decode(zlib.decompress(old.read_bytes())))]
    with new.open("xb") as file:
        file.write(zlib.compress(msgspec.msgpack.encode(samples)))
