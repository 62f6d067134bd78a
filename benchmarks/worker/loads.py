"""The shapes of input that the worker is measured on. Each yields keys and values."""

import itertools
from datetime import UTC, datetime

import msgspec
import numpy as np

from rankdrift_producers.scenarios import mallows_ballots

STREAMS = 32


def complete_ballots(streams, total, dress=None):
    """Ten items. Two neighbours swap after every 1,000 of a stream's ballots."""
    scenario = mallows_ballots([f"item-{n}" for n in range(10)], every=1000)
    # There and back: it repeats seamlessly.
    pool = [ballot.ranking for ballot in itertools.islice(scenario, 90_000)]
    keys = [f"stream-{n}".encode() for n in range(streams)]
    for n in range(total):
        turn, stream = divmod(n, streams)
        ranking = pool[(turn + stream * 2801) % len(pool)]
        ballot = dress(ranking, n) if dress else {"ranking": ranking}
        yield keys[stream], msgspec.json.encode(ballot)


def with_id_and_time(ranking, n):
    time = datetime.fromtimestamp(1_750_000_000 + n / 1000, UTC)
    return {"ranking": ranking, "id": f"ballot-{n}", "ts": time}


def signed_duel(ranking, n):
    return with_id_and_time(ranking[n % 9 :][:2], n) | {"voter": f"voter-{n % 50_021}"}


def with_a_tie(ranking, n):
    at = n % 9
    return {"ranking": [*ranking[:at], ranking[at : at + 2], *ranking[at + 2 :]]}


def partial_ballots(catalogue, length, total, unranked=None):
    """Drawn evenly from the catalogue, whose items' strengths span four logits."""
    rng, names = np.random.default_rng(0), [f"item-{item:04}" for item in range(catalogue)]
    meaning = {"unranked": unranked} if unranked else {}
    for start in range(0, total, 100_000):
        shape = min(100_000, total - start), length
        # Steps that add up to less than the catalogue never meet the same item twice.
        steps = rng.integers(1, (catalogue - 1) // (length - 1) + 1, shape)
        steps[:, 0] = rng.integers(catalogue, size=len(steps))
        shown = steps.cumsum(axis=1) % catalogue
        places = np.argsort(4 * shown / catalogue - rng.gumbel(size=shape), axis=1)
        for n, ordering in enumerate(np.take_along_axis(shown, places, 1).tolist(), start):
            ballot = {"ranking": [names[item] for item in ordering], **meaning}
            yield f"stream-{n % STREAMS}".encode(), msgspec.json.encode(ballot)


def examples(total):
    """24 features and 7 labels, on 8 streams."""
    rng = np.random.default_rng(0)
    for n in range(total):
        features = rng.normal(size=24).round(3)
        ranking = [f"label-{i}" for i in np.argsort(features[:7] + rng.normal(0, 0.3, 7))]
        example = {"features": features.tolist(), "ranking": ranking}
        yield f"stream-{n % 8}".encode(), msgspec.json.encode(example)
