"""Where to start EM, and how many camps to fit. Both are decided on samples of the ballots."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rankdrift.models.arrays import Floats
from rankdrift.models.mixture.em import (
    Expectation,
    PreciseMixture,
    climb,
    expect,
    log_joint,
    softmax,
)
from rankdrift.models.mixture.matching import cheapest_pairs
from rankdrift.models.mixture.priors import Prior, PseudoCounts
from rankdrift.models.mixture.table import BallotTable

_STARTS = 10
# The sizes of the samples, in entries, which bound the search's cost for any number of ballots.
_START_ENTRIES = 30_000
_VALIDATION_ENTRIES = 100_000
_FEWEST_TO_VALIDATE = 10
_SCARCE = 200
_SPLIT_ENTRIES, _MOST_SPLITS = 8000, 5
# Held-out nats a ranking that one more camp must gain. It stays while it gains half of that.
_WORTH_A_CAMP = 0.01


class Gain(NamedTuple):
    """What the last of this many camps adds to the held-out log-likelihood, in nats a ballot, and
    the standard error of that.
    """

    camps: int
    gain: float
    error: float

    @property
    def margin(self) -> float:
        """How far the gain exceeds what a new camp needs."""
        return self.gain - max(_WORTH_A_CAMP, self.error)


@dataclass(frozen=True)
class Search:
    items: list[str]
    prior: Prior
    rng: np.random.Generator

    def start(
        self, table: BallotTable, camps: int, hint: PreciseMixture | None, starts: int = _STARTS
    ) -> PreciseMixture:
        """A point near the best mode found. That is the hint's, unless another is higher."""
        prior = self.prior.pseudo_counts(camps, self.items)
        if camps == 1:
            return _even(table) if hint is None else self._resize(table, hint, 1)
        sample = table.sample(_START_ENTRIES, self.rng)
        best, cold = self._best_cold_start(sample, prior, starts)
        if hint is None:
            return cold
        warm = _match_prior(self._resize(sample, hint, camps), prior)
        if climb(sample, prior, warm, 1e-4, 60)[0] > best - 0.1:
            return warm
        # The cold start may be ahead only on this sample, so all the ballots decide.
        runs = [climb(table, prior, point, 1e-4, 25) for point in (warm, cold)]
        return runs[0][1] if runs[0][0] > runs[1][0] - 0.1 else runs[1][1]

    def choose_camps(
        self, table: BallotTable, most: int, hint: PreciseMixture | None
    ) -> tuple[int, list[Gain]]:
        """From the hint's count, or from 1, add or drop camps while cross-validation gains."""
        sample = table.sample(_VALIDATION_ENTRIES, self.rng)
        if sample.units < _FEWEST_TO_VALIDATE:
            return 1, []
        # Half of a few ballots may not show a camp, so those get five folds. One split of a small
        # sample is noisy, so it is split several times.
        scarce = sample.units < _SCARCE
        splits = min(max(_SPLIT_ENTRIES // int(sample.lengths @ sample.counts), 1), _MOST_SPLITS)
        folds = [fold for _ in range(splits) for fold in sample.folds(5 if scarce else 2, self.rng)]
        weights = np.concatenate([test.weights for test, _ in folds])
        squares = np.concatenate([test.squares for test, _ in folds])
        scores: dict[int, Floats] = {}
        smallest: dict[int, float] = {}
        gains: dict[int, Gain] = {}

        def gain(camps: int) -> Gain:
            for count in (camps - 1, camps):
                if count not in scores:
                    tests = [self._validate(*fold, count, hint) for fold in folds]
                    scores[count] = np.concatenate([test.log_likelihoods for test in tests])
                    smallest[count] = sum(test.members.min() for test in tests) / splits
            by_unit = (scores[camps] - scores[camps - 1]) * (sample.units / sample.ballots)
            mean = float(np.average(by_unit, weights=weights))
            error = math.sqrt(splits * squares @ (by_unit - mean) ** 2) / weights.sum()
            # An empty camp can gain only by how it shifts the prior.
            gains[camps] = Gain(camps, *((mean, float(error)) if smallest[camps] >= 1 else (0, 0)))
            return gains[camps]

        camps = held = 1 if hint is None else min(len(hint.weights), most)
        while camps < min(most, sample.units // 2) and gain(camps + 1).margin >= 0:
            camps += 1
        while 1 < camps <= held and gain(camps).gain < _WORTH_A_CAMP / 2:
            camps -= 1
        return camps, sorted(gains.values())

    def held_out(self, table: BallotTable, point: PreciseMixture) -> float | None:
        """Refit on four fifths of a sample, from `point`; the mean log-likelihood of the rest."""
        sample = table.sample(_VALIDATION_ENTRIES, self.rng)
        if sample.units < _FEWEST_TO_VALIDATE:
            return None
        test, training = sample.split(sample.units // 5, self.rng)
        prior = self.prior.pseudo_counts(len(point.weights), self.items)
        point = climb(training, prior, point, 1e-4, 60)[1]
        mean = np.average(expect(test, point).log_likelihoods, weights=test.weights)
        return float(mean * test.units / test.ballots)

    def _validate(
        self, test: BallotTable, training: BallotTable, camps: int, hint: PreciseMixture | None
    ) -> Expectation:
        point = self.start(training, camps, hint, _STARTS // 2 if hint is None else 2)
        point = climb(training, self.prior.pseudo_counts(camps, self.items), point, 1e-3, 45)[1]
        return expect(test, point)

    def _best_cold_start(
        self, table: BallotTable, prior: PseudoCounts, starts: int
    ) -> tuple[float, PreciseMixture]:
        camps = len(prior.members)
        pooled = climb(table, Prior().pseudo_counts(1, self.items), _even(table), 1e-2, 8)[1]
        short_runs = []
        for attempt in range(starts):
            if attempt % 2:
                noise = self.rng.normal(size=(camps, table.items))
                point = PreciseMixture(
                    np.full(camps, 1 / camps), softmax(np.log(pooled.strengths) + noise)
                )
            else:
                first = PreciseMixture(np.ones(1), self._like_a_ballot(table, table.weights)[None])
                point = self._resize(table, first, camps)
            short_runs.append(climb(table, prior, _match_prior(point, prior), 1e-3, 10))
        short_runs.sort(key=lambda run: -run[0])
        long_runs = [
            climb(table, prior, _match_prior(point, prior), 1e-4, 40)
            for _, point in short_runs[: (starts + 1) // 3]
        ]
        return max(long_runs, key=lambda run: run[0])

    def _resize(self, table: BallotTable, point: PreciseMixture, camps: int) -> PreciseMixture:
        """Drop the lightest camps, or seed new ones on ill-explained ballots, as k-means++ does."""
        if len(point.weights) > camps:
            return point.take(np.argsort(-point.weights)[:camps])
        for count in range(len(point.weights), camps):
            surprise = -log_joint(table, point).max(axis=1) / table.lengths
            odds = table.weights * (surprise - surprise.min() + 1e-6) ** 2
            point = PreciseMixture(
                np.append(point.weights * count, 1) / (count + 1),
                np.vstack([point.strengths, self._like_a_ballot(table, odds)]),
            )
        return point

    def _like_a_ballot(self, table: BallotTable, odds: Floats) -> Floats:
        unit = table.take(np.array([self.rng.choice(len(odds), p=odds / odds.sum())]))
        logs, listings = self.rng.normal(scale=0.1, size=table.items), np.zeros(table.items)
        for start, end in zip(unit.rows.starts, unit.rows.ends, strict=True):
            slope = np.linspace(1.5, -1.5, end - start)
            last = slope[-int(table.rows.sizes[end - 1]) :]
            last[:] = last.mean()
            logs[table.rows.orderings[start:end]] += slope
            listings[table.rows.orderings[start:end]] += 1
        logs /= np.maximum(listings, 1)
        return softmax(logs)


def _even(table: BallotTable) -> PreciseMixture:
    return PreciseMixture(np.ones(1), np.full((1, table.items), 1 / table.items))


def _match_prior(point: PreciseMixture, prior: PseudoCounts) -> PreciseMixture:
    """Order the camps to suit a prior that tells them apart. EM alone cannot swap them."""
    suits = np.column_stack([prior.wins, prior.members]) @ point.logs.T
    return point.take(np.array([camp for _, camp in cheapest_pairs(-suits)]))
