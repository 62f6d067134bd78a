"""A hand-written Elo for pairwise votes, with no durability or outputs."""

from consumer_loop import run


def learn(ratings, ranking):
    winner, loser = ranking
    first, second = ratings.get(winner, 0.0), ratings.get(loser, 0.0)
    move = 16 / (1 + 10 ** ((first - second) / 400))
    ratings[winner], ratings[loser] = first + move, second - move


run(learn)
