"""The mixture's speed beside choix and scipy, and its growth to a million rankings.

OMP_NUM_THREADS=1 python -m benchmarks.mixture_speed
"""

import resource
import sys
import time

import choix
import numpy as np

from benchmarks.report import exit_status
from rankdrift.models.mixture import Prior, fit_mixture
from rankdrift.models.mixture.ballots import BallotLog
from rankdrift.models.mixture.box_bounds import log_probability_bounds
from rankdrift.models.mixture.em import PreciseMixture, climb
from rankdrift.models.mixture.table import tabulate
from support.mixtures import draw, random_strengths, scipy_bound, table_of

FOUR_CAMPS = random_strengths(4, 10), [0.4, 0.3, 0.2, 0.1]
MOST_MEGABYTES = 1000


def seconds(*works, rounds=3):
    """The median CPU time of each. They take turns, so that load on the machine hits all alike."""
    times = np.empty((rounds, len(works)))
    for turn, column in np.ndindex(times.shape):
        start = time.process_time()
        works[column]()
        times[turn, column] = time.process_time() - start
    return np.median(times, axis=0)


def against_choix():
    """Both start from rankings of item numbers, and stop at choix's default tolerance, 1e-8."""
    rankings = draw(10_000, 0, random_strengths(1, 10), [1])
    log, items = BallotLog(), [str(item) for item in range(10)]
    log.extend(rankings, below=False)
    ballots, flat = log.freeze(), Prior(shape=(1 + 1e-12, 1 + 1e-12)).pseudo_counts(1, items)
    even = PreciseMixture(np.ones(1), np.full((1, 10), 0.1))

    def precise():
        return climb(tabulate(ballots, items), flat, even, 1e-8, 1000)[1].strengths[0]

    theirs = np.exp(choix.ilsr_rankings(10, rankings))
    np.testing.assert_allclose(precise(), theirs / theirs.sum(), rtol=1e-7)
    fit_mixture(rankings, 1)
    (mm,) = seconds(lambda: choix.mm_rankings(10, rankings), rounds=1)
    ilsr, ours, whole = seconds(
        lambda: choix.ilsr_rankings(10, rankings),
        lambda: [precise() for _ in range(20)],
        lambda: [fit_mixture(rankings, 1) for _ in range(20)],
        rounds=7,
    ) / [1, 20, 20]
    best = min(ilsr, mm)
    print(f"choix, 10,000 rankings of 10: ilsr_rankings {ilsr:.2f} s, mm_rankings {mm:.2f} s")
    for what, spent, least in ("the same precise fit", ours, 65), ("fit_mixture", whole, 33):
        yield f"  {what}: {spent * 1e3:.1f} ms, {best / spent:.0f}×", best / spent >= least


def against_scipy():
    """The unit of work: both bounds of each of 200 orderings, over one box, as a fit needs them."""
    rng = np.random.default_rng(0)
    table = table_of([rng.permutation(8).tolist() for _ in range(200)], 8)
    lower = rng.uniform(0.1, 1, 8)
    upper = lower * rng.uniform(1, 3, 8)
    orderings = table.rows.orderings.reshape(-1, 8)

    def with_scipy():
        return [[scipy_bound(lower[o], upper[o], sign) for o in orderings] for sign in (1, -1)]

    (least, greatest), found = log_probability_bounds(table, lower, upper), np.array(with_scipy())
    np.testing.assert_allclose(greatest, found[1], atol=1e-4)
    assert (least <= found[0] + 1e-9).all()  # scipy may stop at a local minimum
    theirs, ours = seconds(
        with_scipy, lambda: [log_probability_bounds(table, lower, upper) for _ in range(100)]
    ) / [1, 100]
    print(
        f"Both bounds of 200 orderings of 8: scipy {theirs * 1e3:.0f} ms, exact {ours * 1e3:.2f} ms"
    )
    yield f"  {theirs / ours:.0f}×", theirs / ours >= 750


def warm_refit():
    """A tenth of the window is new since the previous fit."""
    rankings = draw(110_000, 1, *FOUR_CAMPS)
    previous, window = fit_mixture(rankings[:100_000], 4), rankings[10_000:]
    given, chosen, cold = seconds(
        lambda: fit_mixture(window, 4, previous=previous, held_out=True),
        lambda: fit_mixture(window, previous=previous, held_out=True),
        lambda: fit_mixture(window, held_out=True),
    )
    print(f"Warm refit with intervals, 100,000 rankings of 10, 4 camps: {given:.2f} s")
    line = f"  choosing the number of camps too: {chosen:.2f} s; and from cold: {cold:.2f} s"
    yield line, given <= 0.8 * cold


def assignment():
    """As many top-k lists, of as many items, as Dublin West has."""
    full = draw(30_000, 0, random_strengths(8, 9), np.full(8, 1 / 8))
    rankings = [ranking[: 1 + n % 9] for n, ranking in enumerate(full)]
    fit = fit_mixture(rankings, 8, unranked="below")
    (spent,) = seconds(lambda: fit.assign(rankings, "below"))
    yield f"Assigning 30,000 top-k lists of 9 items to 8 camps: {spent:.2f} s", True


def growth():
    rankings = [r for seed in range(10) for r in draw(100_000, seed, *FOUR_CAMPS)]
    counts = [250_000, 500_000, 1_000_000]
    times = seconds(*(lambda n=n: fit_mixture(rankings[:n], 4) for n in counts))
    peak = peak_megabytes()
    for count, spent in zip(counts, times, strict=True):
        print(f"Cold fit of {count:,} rankings: {spent:.2f} s")
    ratio = times[-1] / times[0]
    yield f"  4× the rankings take {ratio:.1f}× the time", ratio <= 5
    yield f"  peak memory of the process, input included: {peak:.0f} MB", peak <= MOST_MEGABYTES


def largest_fit():
    """Last, as the process's peak only rises."""
    rankings = draw(3000, 0, random_strengths(16, 200), np.full(16, 1 / 16))
    (spent,) = seconds(lambda: fit_mixture(rankings, 16, max_items=200), rounds=1)
    peak = peak_megabytes()
    yield f"16 camps of 200 items: {spent:.0f} s, peak {peak:.0f} MB", peak <= MOST_MEGABYTES


def peak_megabytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def main():
    parts = against_choix, against_scipy, warm_refit, assignment, growth, largest_fit
    return exit_status(result for part in parts for result in part())


if __name__ == "__main__":
    sys.exit(main())
