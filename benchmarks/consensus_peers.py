"""The rating systems that the consensus is compared with on public data."""

from itertools import combinations

from openskill.models import PlackettLuce


class Elo:
    """Each item moves by K times its mean surprise against the others on the ballot."""

    def __init__(self, k):
        self.k, self.ratings = k, {}

    def score(self, item):
        return self.ratings.get(item)

    def learn(self, levels):
        before = {item: self.ratings.setdefault(item, 0.0) for item in levels}
        for a, b in combinations(levels, 2):
            result = 0.5 if levels[a] == levels[b] else levels[a] < levels[b]
            expected = 1 / (1 + 10 ** ((before[b] - before[a]) / 400))
            move = self.k * (result - expected) / (len(levels) - 1)
            self.ratings[a] += move
            self.ratings[b] -= move


class OpenSkill:
    def __init__(self, **settings):
        self.model, self.ratings = PlackettLuce(**settings), {}

    def score(self, item):
        return self.ratings[item].mu if item in self.ratings else None

    def learn(self, levels):
        teams = [[self.ratings.get(item) or self.model.rating()] for item in levels]
        rated = self.model.rate(teams, ranks=list(levels.values()))
        self.ratings.update(zip(levels, (team[0] for team in rated), strict=True))


def pair_accuracy(peer, rankings):
    """The mean share of each ballot's untied pairs that the peer gets right before learning it."""
    shares = []
    for ranking in rankings:
        groups = [[entry] if isinstance(entry, str) else entry for entry in ranking]
        levels = {item: level for level, group in enumerate(groups) for item in group}
        scores = {item: peer.score(item) for item in levels}
        credits = [
            _credit(scores[a], scores[b])
            for a, b in combinations(levels, 2)
            if levels[a] < levels[b]
        ]
        if credits:
            shares.append(sum(credits) / len(credits))
        if len(levels) > 1:
            peer.learn(levels)
    return sum(shares) / len(shares)


def _credit(higher, lower):
    return 0.5 if higher is None or lower is None or higher == lower else float(higher > lower)
