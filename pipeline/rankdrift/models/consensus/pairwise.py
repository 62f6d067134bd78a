"""An incremental Bradley-Terry model, for ballots that rank a subset or a pair.

Each item keeps its results against its latest opponents exactly, and older ones as a quadratic
(the Laplace approximation). When it is listed, it takes one damped Newton step on both. What an
item knows decays when it appears, so that being shown often is neither a gain nor a loss.
"""

import math
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np

from rankdrift.models._compile import routine
from rankdrift.models.consensus import tuner as tuning
from rankdrift.models.consensus.ledger import TOP_K, Ballot, Ledger
from rankdrift.models.consensus.model import Floats, Handover, Rows
from rankdrift.models.consensus.tuner import fade, flushed, per_expert
from rankdrift.models.forgetting import Forgetting
from rankdrift.models.lane_math import exp, log
from rankdrift.models.lanes import Lanes, maximum, minimum, spread, sqrt, total, where
from rankdrift.models.runs import Record, Records

OPPONENTS = 8
_CUT_GAMES = 2.0  # a top-k ballot's items beat, and the others lose to, a cut of strength 0
_SWEPT = 8  # unlisted items that each top-k ballot charges for the ballots that left them out
_SAMPLED = 32  # a longer ballot's expected wins come from a sample of its items
_PRIOR = 0.005
_DAMPING = 0.5
_LARGEST_STEP = 2.0
_LARGEST_STRENGTH = 30.0
_MOST_INHERITED_BALLOTS = 50
_INFORMATION_PER_BALLOT = 0.25


class _Layouts(NamedTuple):
    totals: np.dtype[Any]
    ratings: np.dtype[Any]
    meetings: np.dtype[Any]
    work: np.dtype[Any]


@cache
def layouts(experts: int) -> _Layouts:
    totals = [
        ("tuner", tuning.layout(experts)),
        ("age", "<f8"),
        ("top_k_weight", "<f8"),
        ("sweep", "<i8"),  # the last row that a top-k ballot charged
    ]
    ratings = [
        # The quadratic is pull·s - precision·s²/2 in the strength s. Noise is its slope's variance.
        *per_expert(experts, "strength", "odds", "noise", "precision", "pull"),
        *per_expert(experts, "cut_wins", "cut_games"),
        ("age", "<f8"),
        ("top_k_weight", "<f8"),  # the total, when this item last met the cut
        ("component", "<i8"),  # items with one label are linked by a chain of ballots
    ]
    # `met` is the event of the last meeting; 0 marks a free place.
    meetings = [*per_expert(experts, "wins", "games"), ("opponent", "<i8"), ("met", "<i8")]
    work = per_expert(experts, "score", "step")
    return _Layouts(*map(np.dtype, (totals, ratings, meetings, work)))


class Pairwise(NamedTuple):
    totals: Records
    ratings: Records
    meetings: Records

    @classmethod
    def empty(cls, forgetting: Forgetting) -> Self:
        return cls.blank(tuning.new_tuner(forgetting), 0)

    @classmethod
    def blank(cls, tuner: Records, items: int) -> Self:
        totals, ratings, meetings, _ = layouts(tuner.dtype["rho"].shape[0])
        self = cls(
            np.zeros(1, totals), np.zeros(items, ratings), np.zeros((items, OPPONENTS), meetings)
        )
        self.totals["tuner"] = tuner
        return self

    @property
    def work(self) -> np.dtype[Any]:
        return layouts(self.ratings.dtype["odds"].shape[0]).work

    def score(self, ledger: Ledger, row: int) -> float:
        return total(self.totals[0].tuner.trust * self.ratings[row].strength)

    def predict(self, ledger: Ledger, ballot: Ballot) -> None:
        for position, place in enumerate(ballot.places):
            rating = self.ratings[place.row]
            if not ledger.items[place.row].listed:
                rating.odds, rating.component = 1.0, ledger.counts[0].events
            ballot.work[position].score = rating.odds
            place.predicted = self.score(ledger, place.row)

    def learn(self, ledger: Ledger, ballot: Ballot) -> None:
        totals, counts, places = self.totals[0], ledger.counts[0], ballot.places
        if len(totals.tuner.rho) > 1:
            tuning.reweigh(totals.tuner, _losses(ballot), ballot.weight / counts.usual_weight)
        reach = 1.0 if ballot.kind == TOP_K else len(places) / counts.live
        tuning.remember(totals.tuner, ballot, reach)
        totals.age += ballot.elapsed
        component = self.ratings[places[0].row].component
        for position, place in enumerate(places):
            component = min(component, self.ratings[place.row].component)
            _enter_results(self, ledger, ballot, position)
            # Tied items move at once, and would overshoot each other with a full step.
            caution = 1.0 if place.end - place.start == 1 else 2.0
            ballot.work[position].step = _step(self, ledger, place.row, ballot.weight, caution)
            for tied in range(place.start if position + 1 == place.end else place.end, place.end):
                _move(self.ratings[places[tied].row], ballot.work[tied].step)
        for place in places:
            self.ratings[place.row].component = component
        if ballot.kind == TOP_K:
            totals.top_k_weight += ballot.weight
            if not ballot.recount:
                _sweep(self, ledger, ballot)

    def confidence(self, ledger: Ledger, higher: int, lower: int) -> float:
        gap = self.score(ledger, higher) - self.score(ledger, lower)
        if gap <= 0 or self.ratings[higher].component != self.ratings[lower].component:
            return 0.5
        error = math.hypot(_error(self, ledger, higher), _error(self, ledger, lower))
        lead = max(gap / error, _head_to_head(self, ledger, higher, lower))
        return 0.5 + 0.5 * math.erf(lead / math.sqrt(2))

    def memory(self, ledger: Ledger) -> tuple[float, float]:
        return tuning.memory(self.totals[0].tuner)

    def hand_over(self, ledger: Ledger, scores: Floats) -> Handover:
        return Handover(scores, False, self.totals["tuner"])

    @classmethod
    def take_over(cls, ledger: Ledger, handover: Handover) -> Self:
        unit, strengths = ledger.counts[0]["usual_weight"], handover.strengths[:, None]
        self = cls.blank(handover.tuner, len(ledger.items))
        ratings, items = self.ratings[: len(strengths)], ledger.items[: len(strengths)]
        worth = handover.tuner["weight"].clip(max=_MOST_INHERITED_BALLOTS * unit)
        precision = _INFORMATION_PER_BALLOT * np.minimum(items["listed"][:, None] * unit, worth)
        ratings["strength"], ratings["odds"] = strengths, np.exp(strengths)
        ratings["precision"], ratings["pull"] = precision, precision * strengths
        ratings["noise"] = precision * unit
        ratings["component"] = 0 if handover.linked else items["first_event"]
        return self

    def forgetting_as(self, forgetting: Forgetting) -> Self:
        old, tuner = self.totals["tuner"], tuning.new_tuner(forgetting)
        if (expert := tuning.heir(old, tuner)) is None:
            return self
        new = self.blank(tuner, len(self.ratings))
        for before, after in zip(self, new, strict=True):
            tuning.inherit(before, after, expert)
        left = (0.5 ** (self.totals["age"] - self.ratings["age"]))[:, None]
        for name in ("noise", "noise", "precision", "pull", "cut_wins", "cut_games"):
            new.ratings[name] *= left
        for name in ("wins", "games"):
            new.meetings[name] *= left[:, None]
        new.totals["age"] = new.ratings["age"] = 0
        return new

    def keeping(self, rows: Rows) -> Self:
        new_rows = np.full(len(self.ratings), -1)
        new_rows[rows] = np.arange(len(rows))
        meetings = self.meetings[rows]
        opponents = new_rows[meetings["opponent"]]
        # A meeting from before any item was listed reads as one with a retired opponent.
        meetings["met"][(opponents < 0) & (meetings["met"] != 0)] = -1
        meetings["opponent"] = np.maximum(opponents, 0)
        return self._replace(ratings=self.ratings[rows], meetings=meetings)


MODEL = Pairwise


@routine
def _chance(odds: Lanes, against: Lanes) -> Lanes:
    return odds / (odds + against)


@routine
def _losses(ballot: Ballot) -> Lanes:
    """Log loss tells more than right or wrong does, but on longer ballots it favours boldness."""
    if len(ballot.places) == 2 and ballot.places[0].end == 1:
        return log(1 + ballot.work[1].score / ballot.work[0].score) / 2
    return tuning.discordance(ballot)


@routine
def _enter_results(model: Pairwise, ledger: Ledger, ballot: Ballot, position: int) -> None:
    place, length = ballot.places[position], len(ballot.places)
    rating = model.ratings[place.row]
    if length > 1 or ballot.kind == TOP_K:
        _charge_absences(model, ledger, place.row)
        if not model.totals[0].tuner.timed:
            _decay(model, place.row, 1.0)
    if ballot.kind == TOP_K:
        rating.cut_wins += _CUT_GAMES * ballot.weight
        rating.cut_games += _CUT_GAMES * ballot.weight
        rating.top_k_weight += ballot.weight
    if length > OPPONENTS + 1:
        _absorb(rating, ballot, position)
        return
    games = 2 * ballot.weight / length
    for other in range(length):
        if other != position:
            opponent = ballot.places[other].row
            meeting = _meeting(model, ledger, place.row, opponent)
            meeting.opponent, meeting.met = opponent, ledger.counts[0].events
            meeting.wins += games * (0.0 if other < place.start else 1 - (other < place.end) / 2)
            meeting.games += games
            chance = _chance(rating.odds, model.ratings[opponent].odds)
            rating.noise += ballot.weight * games * chance * (1 - chance)


@routine
def _absorb(rating: Record, ballot: Ballot, position: int) -> None:
    """Put a long ballot straight into the quadratic. `wins` counts half for the item itself."""
    place, odds, length = ballot.places[position], ballot.work[position].score, len(ballot.places)
    expected = variance = spread(0.0, odds)
    stride, sampled = (length + _SAMPLED - 1) // _SAMPLED, 0
    for other in range(stride // 2, length, stride):
        chance = _chance(odds, ballot.work[other].score)
        expected, variance = expected + chance, variance + chance * (1 - chance)
        sampled += 1
    games, scale = 2 * ballot.weight / length, length / sampled
    wins, curvature = length - (place.start + place.end) / 2, games * scale * variance
    rating.precision += curvature
    rating.pull += curvature * rating.strength + games * (wins - scale * expected)
    rating.noise += ballot.weight * curvature


@routine
def _sweep(model: Pairwise, ledger: Ledger, ballot: Ballot) -> None:
    """Charge a few unlisted items in turn, so that one that is no longer listed falls."""
    totals, live = model.totals[0], ledger.counts[0].live
    for _ in range(min(_SWEPT, live)):
        row = totals.sweep = (totals.sweep + 1) % live
        listed = False
        for place in ballot.places:
            listed |= place.row == row
        if not listed:
            _charge_absences(model, ledger, row)
            _move(model.ratings[row], _step(model, ledger, row, 0.0, 1.0))
        model.ratings[row].component = 0  # a top-k ballot compares every item


@routine
def _charge_absences(model: Pairwise, ledger: Ledger, row: int) -> None:
    """Catch up with the time gone by, and with the top-k ballots that left an item out."""
    totals, rating = model.totals[0], model.ratings[row]
    missed = max(totals.top_k_weight - rating.top_k_weight, 0.0)
    ballots = (min(missed / ledger.counts[0].usual_weight, 1e6) + 0.5) // 1
    if totals.tuner.timed or missed > 0:
        _decay(model, row, totals.age - rating.age if totals.tuner.timed else ballots)
    rating.top_k_weight, rating.age = totals.top_k_weight, totals.age
    rating.cut_games += _CUT_GAMES * minimum(totals.tuner.weight, missed)


@routine
def _decay(model: Pairwise, row: int, age: float) -> None:
    rating, left = model.ratings[row], fade(model.totals[0].tuner, age)
    rating.noise = flushed(rating.noise * left * left)
    rating.precision, rating.pull = flushed(rating.precision * left), flushed(rating.pull * left)
    rating.cut_wins = flushed(rating.cut_wins * left)
    rating.cut_games = flushed(rating.cut_games * left)
    for meeting in model.meetings[row]:
        meeting.wins, meeting.games = flushed(meeting.wins * left), flushed(meeting.games * left)


@routine
def _is_live(ledger: Ledger, meeting: Record) -> bool:
    """False for a free place, and where the opponent retired and another item has its row."""
    return bool(0 < ledger.items[meeting.opponent].first_event <= meeting.met)


@routine
def _meeting(model: Pairwise, ledger: Ledger, row: int, opponent: int) -> Record:
    """The opponent's place, or else that of the longest unmet, which is freed."""
    oldest = model.meetings[row, 0]
    for meeting in model.meetings[row]:
        if meeting.opponent == opponent and _is_live(ledger, meeting):
            return meeting
        if meeting.met < oldest.met:
            oldest = meeting
    if oldest.met:
        _fold(model, ledger, model.ratings[row], oldest)
    return oldest


@routine
def _fold(model: Pairwise, ledger: Ledger, rating: Record, meeting: Record) -> None:
    """Free a place, moving its results into the quadratic."""
    if _is_live(ledger, meeting):
        chance = _chance(rating.odds, model.ratings[meeting.opponent].odds)
    else:  # its strength is gone, so take the results to have been as expected
        chance = where(meeting.games > 0, meeting.wins / meeting.games, 0.0)
    curvature = meeting.games * chance * (1 - chance)
    rating.precision += curvature
    rating.pull += curvature * rating.strength + meeting.wins - meeting.games * chance
    meeting.wins, meeting.games, meeting.met = 0.0, 0.0, 0


@routine
def _derivatives(model: Pairwise, ledger: Ledger, row: int) -> tuple[Lanes, Lanes]:
    """The slope and curvature of the log-likelihood of the results that are kept exactly."""
    rating = model.ratings[row]
    chance = _chance(rating.odds, 1.0)
    slope = rating.cut_wins - rating.cut_games * chance
    curvature = rating.cut_games * chance * (1 - chance)
    for meeting in model.meetings[row]:
        if _is_live(ledger, meeting):
            chance = _chance(rating.odds, model.ratings[meeting.opponent].odds)
            slope += meeting.wins - meeting.games * chance
            curvature += meeting.games * chance * (1 - chance)
    return slope, curvature


@routine
def _step(model: Pairwise, ledger: Ledger, row: int, weight: float, caution: float) -> Lanes:
    rating, unit = model.ratings[row], ledger.counts[0].usual_weight
    for meeting in model.meetings[row]:
        if meeting.met and not _is_live(ledger, meeting):
            _fold(model, ledger, rating, meeting)
    slope, curvature = _derivatives(model, ledger, row)
    precision = rating.precision + _PRIOR * unit
    slope = rating.pull - precision * rating.strength + slope
    step = slope / (precision + _DAMPING * max(weight, unit) + caution * curvature)
    return minimum(maximum(step, -_LARGEST_STEP), _LARGEST_STEP)


@routine
def _move(rating: Record, step: Lanes) -> None:
    rating.strength = minimum(
        maximum(rating.strength + step, -_LARGEST_STRENGTH), _LARGEST_STRENGTH
    )
    rating.odds = exp(rating.strength)


@routine
def _error(model: Pairwise, ledger: Ledger, row: int) -> float:
    """The sandwich standard error of an item's blended strength."""
    totals, rating, unit = model.totals[0], model.ratings[row], ledger.counts[0].usual_weight
    left, chance = fade(totals.tuner, totals.age - rating.age), _chance(rating.odds, 1.0)
    cut = rating.cut_games * chance * (1 - chance) * _CUT_GAMES * unit
    noise = (rating.noise * left + cut) * left + _PRIOR * unit * unit
    information = (rating.precision + _derivatives(model, ledger, row)[1]) * left + _PRIOR * unit
    return total(totals.tuner.trust * sqrt(noise) / information)


@routine
def _head_to_head(model: Pairwise, ledger: Ledger, row: int, opponent: int) -> float:
    """An item's lead in its own results against another, in cautious standard errors.

    The sandwich variance grows without bound when one side always wins, which this makes up for.
    """
    totals, tuner = model.totals[0], model.totals[0].tuner
    unit = maximum(tuner.weight_squares / tuner.weight, ledger.counts[0].usual_weight)
    scale = fade(tuner, totals.age - model.ratings[row].age) / unit
    for meeting in model.meetings[row]:
        if meeting.opponent == opponent and _is_live(ledger, meeting):
            wins, games = meeting.wins * scale, meeting.games * scale
            return total(tuner.trust * (2 * wins - games) / sqrt(2 * games + 4))
    return 0.0
