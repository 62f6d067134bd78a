"""The papers' synthetic streams and an arena, as endless generators. A seed fixes each."""

import math
from collections.abc import Iterator, Sequence
from itertools import count, cycle, islice, repeat
from string import ascii_uppercase
from typing import Literal, get_args

import numpy as np

from rankdrift.messages.inputs import BallotMessage, ExampleMessage
from rankdrift.models.mallows import Mallows, Seed, evolving_mallows, paper_theta, reversal_path

Drift = Literal["gradual", "abrupt", "none", "spread"]
Items = int | Sequence[str]
"""The items' names, or how many to name A, B, C and so on."""

_CENTRES = ((0.0, 0.0), (1.0, 1.0))
_FEATURE_VARIANCE = 0.1
_FIRST_CAMP_SHARE = 0.6
_TREES = "alder beech cedar elm fir hazel larch maple oak pine rowan spruce willow yew".split()  # noqa: SIM905
_REGRESSION, _NEWCOMER_LEAD = 1.8, 0.5


def item_names(items: Items) -> list[str]:
    """The names that `items` stands for."""
    names = [_column_name(i) for i in range(items)] if isinstance(items, int) else list(items)
    if len(names) < 2 or len(set(names)) < len(names) or not all(names):
        raise ValueError("a scenario needs at least 2 items, with distinct, non-empty names")
    return names


def mallows_ballots(
    items: Items = 7,
    *,
    drift: Drift = "gradual",
    every: int = 100,
    theta: float | None = None,
    seed: Seed = 0,
) -> Iterator[BallotMessage]:
    """Ballots around a random consensus, given as `truth`, that changes after `every` ballots.

    `gradual` is Section 5.1 of the FBorda paper: one adjacent pair swaps, until the order is
    reversed, and then it sets off back. `abrupt` reverses the order. `spread` keeps the order and
    alternates between θ and θ/2.
    """
    rng = np.random.default_rng(seed)
    models = _drifting_models(item_names(items), drift, every, theta, rng)
    return (
        BallotMessage(list(ordering), truth=list(model.consensus))
        for ordering, model in evolving_mallows(models, every, rng)
    )


def label_examples(
    items: Items = 7,
    *,
    drift: Drift = "gradual",
    every: int = 100,
    theta: float | None = None,
    seed: Seed = 0,
) -> Iterator[ExampleMessage]:
    """Algorithm 2 of the FBorda paper: two populations, each drifting as `mallows_ballots` does.

    Their two features are Gaussian around (0, 0) and (1, 1), with variance 0.1.
    """
    rng = np.random.default_rng(seed)
    populations = [_drifting_models(item_names(items), drift, every, theta, rng) for _ in _CENTRES]

    def examples() -> Iterator[ExampleMessage]:
        for models in zip(*populations, strict=True):
            sources = [evolving_mallows([model], every, rng) for model in models]
            for _ in range(every):
                population = int(rng.random() * len(_CENTRES))
                features = rng.normal(_CENTRES[population], math.sqrt(_FEATURE_VARIANCE))
                ordering, model = next(sources[population])
                yield ExampleMessage(
                    features=features.round(6).tolist(),
                    ranking=list(ordering),
                    truth=list(model.consensus),
                )

    return examples()


def mixture_ballots(items: Items = 8, *, seed: Seed = 0) -> Iterator[BallotMessage]:
    """Section 3 of the Plackett-Luce paper: two opposed camps, so there is no one `truth`.

    The p items have strengths p..1 in 60% of the ballots, and 1..p in the rest.
    """
    names = item_names(items)
    rng = np.random.default_rng(seed)
    rising = np.arange(1.0, len(names) + 1)

    def draw() -> BallotMessage:
        strengths = rising[::-1] if rng.random() < _FIRST_CAMP_SHARE else rising
        # Plackett-Luce is the finishing order of a race with exponential times.
        times = rng.standard_exponential(len(names)) / strengths
        return BallotMessage([names[i] for i in times.argsort().tolist()])

    return iter(draw, None)


def arena_duels(*, every: int = 2500, seed: Seed = 0) -> Iterator[BallotMessage]:
    """Bradley-Terry votes on ten models. After every `every` votes, in turn, the best regresses or
    a strong newcomer replaces the worst.
    """
    if every < 1:
        raise ValueError(f"every must be at least 1, not {every}")
    rng = np.random.default_rng(seed)
    names = (f"{tree}-{version}" for version in count(1) for tree in _TREES)
    models = {next(names): strength for strength in np.linspace(1.6, -1.6, 10).tolist()}

    def votes() -> Iterator[BallotMessage]:
        for regression in cycle([True, False]):
            playing, strengths = list(models), np.array(list(models.values()))
            for _ in range(every):
                pair = rng.choice(len(playing), 2, replace=False)
                places = np.argsort(-strengths[pair] - rng.gumbel(size=2))
                yield BallotMessage([playing[index] for index in pair[places].tolist()])
            if regression:
                models[playing[strengths.argmax()]] -= _REGRESSION
            else:
                del models[playing[strengths.argmin()]]
                models[next(names)] = float(strengths.max()) + _NEWCOMER_LEAD

    return votes()


def _drifting_models(
    names: list[str], drift: Drift, every: int, theta: float | None, rng: np.random.Generator
) -> Iterator[Mallows]:
    if drift not in get_args(Drift):
        raise ValueError(f"drift must be one of {', '.join(get_args(Drift))}, not {drift!r}")
    if every < 1:
        raise ValueError(f"every must be at least 1, not {every}")
    start = [names[i] for i in rng.permutation(len(names))]
    first = Mallows(start, paper_theta(len(names)) if theta is None else theta)
    if drift == "gradual":
        return (Mallows(ordering, first.theta) for ordering in _there_and_back(start, rng))
    if drift == "abrupt":
        return cycle([first, Mallows(start[::-1], first.theta)])
    if drift == "spread":
        return cycle([first, Mallows(start, first.theta / 2)])
    return repeat(first)


def _there_and_back(start: list[str], rng: np.random.Generator) -> Iterator[list[str]]:
    yield start
    for end in cycle([start, start[::-1]]):
        yield from islice(reversal_path(end, rng), 1, None)


def _column_name(index: int) -> str:
    """A to Z, then AA, as in a spreadsheet."""
    stem, letter = divmod(index, len(ascii_uppercase))
    return (_column_name(stem - 1) if stem else "") + ascii_uppercase[letter]
