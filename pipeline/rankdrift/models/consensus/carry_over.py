"""Carrying what a stream has learned over to another model or other settings."""

import numpy as np

from rankdrift.models.consensus import fborda, pairwise
from rankdrift.models.consensus.ballots import REGULAR_LISTINGS
from rankdrift.models.consensus.layout import LINKS, Floats, Records
from rankdrift.models.consensus.state import NO_LINKS, State, new_tests, rhos_of
from rankdrift.models.forgetting import Forgetting

_MOST_BALLOTS = 50  # the most that an order taken from the other model is worth
_LOGIT_SCALE = 1.7  # about matches Bradley-Terry strengths on the paper's Mallows ballots
_INFORMATION_PER_BALLOT = 0.25
_PER_EXPERT = ("weight", "weight_squares", "point_weight", "complete_weight")


def to_pairwise(state: State, scores: Floats) -> None:
    """Start the pairwise model from FBorda's order."""
    head, live, experts = state.head[0], len(scores), state.experts
    low, high = scores.min(initial=0), scores.max(initial=2 * head["middle_points"])
    shares = (scores - low + 0.01) / (high - low + 0.02)
    strengths = _LOGIT_SCALE * np.log(shares / (1 - shares))[:, None]
    listed = state.items["listed"][:live, None]
    precision = _INFORMATION_PER_BALLOT * np.minimum(listed * head["usual_weight"], _worth(state))

    state.model = "pairwise"
    state.memory = np.zeros((len(state.items), pairwise.FIELDS, experts))
    state.memory[:live, pairwise.STRENGTH] = strengths
    state.memory[:live, pairwise.ODDS] = np.exp(strengths)
    state.memory[:live, pairwise.PRECISION] = precision
    state.memory[:live, pairwise.PULL] = precision * strengths
    state.memory[:live, pairwise.NOISE] = precision * head["usual_weight"]
    state.links = np.zeros(len(state.items), LINKS)
    if head["point_ballots"] < REGULAR_LISTINGS:  # else ballots have compared all the items
        state.links["league"][:live] = state.items["first_event"][:live]
    _restart_ages(state)


def to_fborda(state: State, scores: Floats) -> None:
    """Start FBorda from the pairwise model's order, as if complete ballots had given it."""
    head, live, experts = state.head[0], len(scores), state.experts
    ascending = np.sort(scores)
    beaten, matched = ascending.searchsorted(scores), ascending.searchsorted(scores, "right")
    points, weight = ((beaten + matched + 1) / 2)[:, None], _worth(state)

    state.model, state.links = "fborda", NO_LINKS
    state.memory = np.zeros((len(state.items), fborda.FIELDS, experts))
    state.memory[:live, fborda.POINTS] = weight * points
    # The ballots' spread is unknown, so take the widest that is plausible: that of a shuffle.
    state.memory[:live, fborda.SQUARES] = weight * (points**2 + live**2 / 12)
    state.memory[:live, fborda.ATTENDED] = weight
    head["point_weight"][:experts] = head["complete_weight"][:experts] = weight
    head["point_ballots"] = min(head["events"], _MOST_BALLOTS)
    head["middle_points"], head["top_k_weight"], head["sweep"] = (live + 1) / 2, 0, 0
    _restart_ages(state)


def _worth(state: State) -> Floats:
    head = state.head[0]
    weights: Floats = head["weight"][: state.experts]
    return weights.clip(max=_MOST_BALLOTS * head["usual_weight"])


def _restart_ages(state: State) -> None:
    state.head["age"] = state.head["overdue"] = state.items["age"] = 0


def change_forgetting(state: State, forgetting: Forgetting) -> None:
    """Keep the memory as it stands, and decay it in the new way from here on.

    Of the tuner's experts, a fixed ρ keeps the nearest and a half-life the most trusted. A single
    memory becomes that of every expert.
    """
    head, old, new = state.head[0], state.head["rho"][0, : state.experts], rhos_of(forgetting)
    timed = forgetting.half_life_ms is not None
    if timed == head["timed"] and np.array_equal(old, new):
        return
    fades = old ** (head["age"] - state.items["age"])[:, None, None]
    if state.model == "fborda":
        state.memory *= fades
    elif head["timed"]:
        state.memory[:, pairwise.NOISE :] *= fades
        state.memory[:, pairwise.NOISE] *= fades[:, 0]
    _restart_ages(state)

    source = head["trust"].argmax() if timed else np.abs(old - new[0]).argmin()
    state.memory = np.repeat(state.memory[:, :, source : source + 1], len(new), axis=2)
    in_use = np.arange(len(head["rho"])) < len(new)
    for field in _PER_EXPERT:
        head[field] = head[field][source] * in_use
    head["trust"], head["rho"], head["timed"] = in_use / len(new), 0, timed
    head["rho"][: len(new)] = new


def restart_detector(state: State, alerts: bool) -> None:
    """Drop the drift tests, and make room for new ones if alerts are on."""
    state.head["alerts"], state.head["watching"], state.head["watched"] = alerts, 0, 0
    for field in ("heat", "charted", "slot"):
        state.items[field] = 0
    state.tests = new_tests(len(state.items) if alerts else 0)


def keep_newest(state: State, count: int) -> Records:
    """Retire all but the `count` most recently seen items. Returns the old rows of those."""
    head = state.head[0]
    kept = np.sort(np.argsort(state.items["last_event"][: head["live"]], kind="stable")[-count:])
    if state.model == "pairwise":
        new_rows = np.full(len(state.items), -1)
        new_rows[kept] = np.arange(count)
        state.links = state.links[kept]
        opponents = new_rows[state.links["opponent"]]
        # A meeting from before any item was listed reads as one with a retired opponent.
        state.links["met"][(opponents < 0) & (state.links["met"] != 0)] = -1
        state.links["opponent"] = np.maximum(opponents, 0)
    state.items, state.memory = state.items[kept], state.memory[kept]
    head["live"], head["regulars"] = count, (state.items["listed"] >= REGULAR_LISTINGS).sum()
    restart_detector(state, bool(head["alerts"]))
    return kept
