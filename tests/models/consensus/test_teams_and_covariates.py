import numpy as np
import pytest
from pytest import approx
from scipy import optimize, special

from rankdrift.models.consensus import ConsensusRanker
from support.arenas import name, scores_of

ITEMS = 12


def games(count, seed=0):
    """Teams of one to three, a home side and two covariates. Returns the ballots and their rows."""
    rng, ballots, rows = np.random.default_rng(seed), [], np.zeros((count, ITEMS + 3))
    truth = np.append(np.linspace(1.2, -0.2, ITEMS), [0.4, 0.002, -0.5])
    for row in rows:
        players, (first, second) = rng.permutation(ITEMS), rng.integers(1, 4, 2)
        teams = {"x": players[:first], "y": players[first : first + second]}
        lengths, late = rng.gamma(3, 100, 2) + 30 * players[[0, first]], rng.random(2) < 0.3
        row[teams["x"]], row[teams["y"]] = 1, -1
        row[ITEMS:] = 1, lengths @ [1, -1], late @ [1, -1]
        won = rng.logistic() < row @ truth
        row *= 1 if won else -1
        values = {"length": lengths.tolist(), "late": late.tolist()}
        ballots.append(
            {
                "ranking": ["x", "y"] if won else ["y", "x"],
                "teams": {side: [*map(name, team)] for side, team in teams.items()},
                "home": "x",
                "covariates": {
                    key: dict(zip("xy", pair, strict=True)) for key, pair in values.items()
                },
            }
        )
    return ballots, rows


def learned(ballots, **settings):
    ranker = ConsensusRanker(**settings)
    ranker.learn_many(ballots)
    return ranker


def logistic_regression(rows):
    """The estimates and their covariance."""
    units = rows.std(axis=0)
    scaled = rows / units
    fit = optimize.minimize(
        lambda b: -special.log_expit(scaled @ b).sum(),
        np.zeros(len(units)),
        jac=lambda b: -special.expit(-scaled @ b) @ scaled,
    ).x
    chances = special.expit(scaled @ fit)
    return fit / units, np.linalg.inv(rows.T @ (rows * (chances * (1 - chances))[:, None]))


@pytest.mark.parametrize("forgetting", ["auto", 1])
def test_scores_and_effects_are_those_of_a_logistic_regression(forgetting):
    ballots, rows = games(4000)
    ranker, (fit, covariance) = learned(ballots, forgetting=forgetting), logistic_regression(rows)
    assert scores_of(ranker, ITEMS) == approx(fit[:ITEMS] - fit[:ITEMS].mean(), abs=0.05)
    effects = {effect.name: effect for effect in ranker.summary().effects}
    for number, key in enumerate(["home", "length", "late"], ITEMS):
        _, estimate, lower, upper = effects[key]
        error = covariance[number, number] ** 0.5
        assert estimate == approx(fit[number], abs=error / 2)
        assert upper - lower == approx(2 * 1.96 * error, rel=0.25)
    # A third player is worth as much as the field's level, which the published scores leave out.
    chance = ranker.win_probability([name(5), name(6), name(7)], [name(4), name(8)])
    assert chance == approx(special.expit(fit[[5, 6, 7]].sum() - fit[[4, 8]].sum()), abs=0.03)
    assert not ranker.alert_count


def with_lengths(ballots, change):
    for number, ballot in enumerate(ballots):
        lengths = {
            side: change(number, side, x) for side, x in ballot["covariates"]["length"].items()
        }
        yield ballot | {"covariates": ballot["covariates"] | {"length": lengths}}


def effect_of(ranker, key):
    return next(effect.estimate for effect in ranker.summary().effects if effect.name == key)


@pytest.mark.parametrize("unit", [1e-60, 1e60])
def test_units_do_not_matter(unit):
    ballots, _ = games(600)
    plain, other = (
        learned(ballots),
        learned(with_lengths(ballots, lambda n, side, x: (x + 9) * unit)),
    )
    assert scores_of(other, ITEMS) == approx(scores_of(plain, ITEMS), abs=1e-4)
    assert effect_of(other, "length") * unit == approx(effect_of(plain, "length"), rel=1e-4)


def test_a_missing_value_counts_as_equal():
    ballots, _ = games(300)
    missing = with_lengths(ballots, lambda n, side, x: None if n % 3 == 0 and side == "x" else x)
    equal = with_lengths(ballots, lambda n, side, x: 5 if n % 3 == 0 else x)
    assert learned(missing).summary() == learned(equal).summary()


@pytest.mark.parametrize("place", [0, 1, 10, 990])
@pytest.mark.parametrize("journal_ballots", [0, 10**6])
def test_one_huge_value_cannot_swing_the_board(place, journal_ballots):
    ballots, _ = games(1000)
    huge = with_lengths(ballots, lambda n, side, x: 1e99 if (n, side) == (place, "y") else x)
    plain, upset = (learned(each, journal_ballots=journal_ballots) for each in (ballots, huge))
    assert scores_of(upset, ITEMS) == approx(scores_of(plain, ITEMS), abs=0.1)
    assert effect_of(upset, "length") == approx(effect_of(plain, "length"), rel=0.25)


def test_a_stream_keeps_only_the_covariates_that_were_used_last():
    ballots, _ = games(1000)
    for number, ballot in enumerate(ballots):
        ballot["covariates"][f"junk {number}"] = {"x": 1, "y": 0}
    ranker = learned(ballots)
    assert len(ranker.summary().effects) == 33
    assert effect_of(ranker, "length") == approx(0.002, rel=0.3)


def test_several_teams_may_tie_and_each_member_has_its_record():
    teams = {"x": ["a", "b"], "y": ["c"], "z": ["d", "e", "f"]}
    ranker = learned([{"ranking": [["x", "y"], "z", "g"], "teams": teams}] * 5)
    lines = ranker.summary().standings
    records = {line.item: (line.wins, line.ties, line.losses) for line in lines}
    assert records == {
        **dict.fromkeys("abc", (10, 5, 0)),
        **dict.fromkeys("def", (5, 0, 10)),
        "g": (0, 0, 15),
    }
    assert ranker.win_probability(["a", "b"], ["d", "e", "f"]) > 0.7


def test_a_change_of_teammates_raises_no_alert():
    rng, ranker, strengths = np.random.default_rng(0), ConsensusRanker(), np.linspace(1.5, -1.5, 10)
    for number in range(4000):
        players = rng.permutation(10)[:4] if number < 2500 else [9, 0, *rng.permutation(8)[:2] + 1]
        teams = {"x": [*map(name, players[:2])], "y": [*map(name, players[2:])]}
        won = rng.logistic() < strengths[players] @ [1, 1, -1, -1]
        assert not ranker.learn_one(["x", "y"] if won else ["y", "x"], teams=teams)


def test_steady_line_ups_leave_their_members_near_each_other_and_unsure():
    rng, ranker = np.random.default_rng(0), ConsensusRanker()
    strengths = rng.normal(0, 0.7, 40)
    for _ in range(1500):
        players = rng.permutation(8)[:2, None] * 5 + np.arange(5)
        if rng.random() < 0.05:
            players[0, 0] = rng.choice(np.setdiff1d(range(40), players))
        teams = {side: [*map(name, team)] for side, team in zip("xy", players, strict=True)}
        won = rng.logistic() < strengths[players].sum(axis=1) @ [1, -1]
        ranker.learn_one(["x", "y"] if won else ["y", "x"], teams=teams)
    assert abs(scores_of(ranker, 40)).max() < 2
    lines = zip(sorted(ranker.summary().standings), strengths - strengths.mean(), strict=True)
    assert np.mean([line.lower < strength < line.upper for line, strength in lines]) > 0.85


def test_a_very_large_team_on_a_long_ballot():
    """It is sampled as its own opponent, which takes twice its seats."""
    ballot = {"ranking": ["team", *range(40)], "teams": {"team": [*range(100, 600)]}}
    assert np.isfinite(learned([ballot] * 3).summary(None).scores).all()
