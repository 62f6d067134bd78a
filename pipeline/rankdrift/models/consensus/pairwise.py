"""An incremental Bradley-Terry model, for ballots that rank a subset or a pair.

Each item keeps its results against its latest opponents exactly, and older ones as a quadratic
(the Laplace approximation). When it is listed, it takes one damped Newton step on both. What an
item knows decays when it appears, so that being shown often is neither a gain nor a loss.
"""

import math

from rankdrift.models._compile import routine
from rankdrift.models.consensus.layout import OPPONENTS, Floats, Record, Records, Rows
from rankdrift.models.consensus.tuner import fade, flushed

# memory[row, field, expert]. The quadratic is PULL·s - PRECISION·s²/2 in the strength s. NOISE is
# the variance of its slope. Then come the wins and games against each opponent, and the cut.
STRENGTH, ODDS, NOISE, PRECISION, PULL, WINS = range(6)
GAMES = WINS + OPPONENTS + 1
FIELDS = GAMES + OPPONENTS + 1

CUT = OPPONENTS
"""A top-k ballot's items beat, and the others lose to, an opponent of strength 0 in this place."""

CUT_GAMES = 2.0
_SWEPT = 8  # unlisted items that each top-k ballot charges for the ballots that left them out
_SAMPLED = 32  # a longer ballot's expected wins come from a sample of its items
PRIOR = 0.005
_DAMPING = 0.5
_LARGEST_STEP = 2.0
_LARGEST_STRENGTH = 30.0


@routine
def fill_strengths(head: Record, memory: Floats, row: int, odds: Floats) -> float:
    """Write each expert's odds for an item, and return its blended strength."""
    score = 0.0
    for expert in range(len(odds)):
        odds[expert] = memory[row, ODDS, expert]
        score += head.trust[expert] * memory[row, STRENGTH, expert]
    return score


@routine
def admit(head: Record, memory: Floats, links: Records, row: int) -> None:
    links[row].league = head.events
    for expert in range(memory.shape[2]):
        memory[row, ODDS, expert] = 1.0


@routine
def fill_pair_losses(odds: Floats, losses: Floats) -> None:
    """Each expert's log loss per item on a pair with a winner. `odds` is by position, then expert.

    It tells more than right or wrong does. On longer ballots it misleads: it favours short
    memories for their bolder strengths, though their order is worse.
    """
    for expert in range(len(losses)):
        losses[expert] = math.log1p(odds[1, expert] / odds[0, expert]) / 2


@routine
def learn(
    head: Record,
    items: Records,
    memory: Floats,
    links: Records,
    rows: Rows,
    ends: Rows,
    odds: Floats,
    below: bool,
    weight: float,
    scratch: Floats,
) -> None:
    """Update the listed items, best first. Tied items move at once, so their order is moot."""
    fades, steps = scratch[0], scratch[3:]
    games = 2 * weight / len(rows)
    start = 0
    while start < len(rows):
        end = int(ends[start])
        for position in range(start, end):
            row = rows[position]
            if len(rows) > 1 or below:
                _age(head, items, memory, links, row, fades)
            if below:
                memory_of = memory[row]
                for expert in range(len(fades)):
                    memory_of[WINS + CUT, expert] += CUT_GAMES * weight
                    memory_of[GAMES + CUT, expert] += CUT_GAMES * weight
                links[row].top_k_weight += weight
            if len(rows) > OPPONENTS + 1:
                wins = len(rows) - (start + end) / 2
                _absorb(memory, row, odds, position, wins, games, weight, scratch)
            else:
                for other in range(len(rows)):
                    if other != position:
                        won = 0.0 if other < start else 0.5 if other < end else 1.0
                        _meet(head, items, memory, links, row, rows[other], won, games, weight)
            # Items that move at once would overshoot each other with a full step.
            caution = 1.0 if end - start == 1 else 2.0
            _fill_steps(head, items, memory, links, row, weight, caution, scratch, steps[position])
        for position in range(start, end):
            _move(memory, rows[position], steps[position])
        start = end
    _join_leagues(links, rows)
    if below:
        head.top_k_weight += weight


@routine
def sweep(head: Record, items: Records, memory: Floats, links: Records, scratch: Floats) -> None:
    """Charge a few unlisted items in turn, so that one that is no longer listed falls."""
    for _ in range(min(_SWEPT, head.live)):
        row = head.sweep = (head.sweep + 1) % head.live
        if items[row].last_event < head.events:
            _charge_absences(head, items, memory, links, row, scratch[0])
            _fill_steps(head, items, memory, links, row, 0.0, 1.0, scratch, scratch[3])
            _move(memory, row, scratch[3])
        links[row].league = 0  # a top-k ballot compares every item


@routine
def _age(
    head: Record, items: Records, memory: Floats, links: Records, row: int, fades: Floats
) -> None:
    _charge_absences(head, items, memory, links, row, fades)
    if not head.timed:
        _decay(head, memory, row, 1.0, fades)


@routine
def _charge_absences(
    head: Record, items: Records, memory: Floats, links: Records, row: int, fades: Floats
) -> None:
    """Catch up with the time gone by, and with the top-k ballots that left an item out."""
    missed = max(head.top_k_weight - links[row].top_k_weight, 0.0)
    links[row].top_k_weight = head.top_k_weight
    if head.timed:
        _decay(head, memory, row, head.age - items[row].age, fades)
        items[row].age = head.age
    elif missed > 0:
        _decay(head, memory, row, (min(missed / head.usual_weight, 1e6) + 0.5) // 1, fades)
    if missed > 0:
        for expert in range(len(fades)):
            memory[row, GAMES + CUT, expert] += CUT_GAMES * min(missed, head.weight[expert])


@routine
def _decay(head: Record, memory: Floats, row: int, gap: float, fades: Floats) -> None:
    sums = memory[row]
    for expert in range(len(fades)):
        fades[expert] = fade(head, len(fades), expert, gap)
        sums[NOISE, expert] *= fades[expert]
    for field in range(NOISE, FIELDS):
        for expert in range(len(fades)):
            sums[field, expert] = flushed(sums[field, expert] * fades[expert])


@routine
def _meet(
    head: Record,
    items: Records,
    memory: Floats,
    links: Records,
    row: int,
    opponent: int,
    won: float,
    games: float,
    weight: float,
) -> None:
    """Record one result, in the opponent's place or else in that of the longest unmet."""
    link, place, known = links[row], 0, False
    for candidate in range(OPPONENTS):
        if link.opponent[candidate] == opponent and is_live(items, link, candidate):
            place, known = candidate, True
            break
        if link.met[candidate] < link.met[place]:
            place = candidate
    if not known and link.met[place]:
        _fold(items, memory, link, row, place)
    link.opponent[place], link.met[place] = opponent, head.events
    for expert in range(memory.shape[2]):
        chance = win_chance(memory[row, ODDS, expert], memory[opponent, ODDS, expert])
        memory[row, WINS + place, expert] += games * won
        memory[row, GAMES + place, expert] += games
        memory[row, NOISE, expert] += weight * games * chance * (1 - chance)


@routine
def is_live(items: Records, link: Record, place: int) -> bool:
    """False for a free place, and where the opponent retired and another item has its row."""
    return bool(0 < items[link.opponent[place]].first_event <= link.met[place])


@routine
def win_chance(odds: float, against: float) -> float:
    return odds / (odds + against)


@routine
def _fold(items: Records, memory: Floats, link: Record, row: int, place: int) -> None:
    """Free a place, moving its results into the quadratic."""
    live, sums = is_live(items, link, place), memory[row]
    for expert in range(memory.shape[2]):
        wins, games = sums[WINS + place, expert], sums[GAMES + place, expert]
        if live:
            chance = win_chance(sums[ODDS, expert], memory[link.opponent[place], ODDS, expert])
        else:  # its strength is gone, so take the results to have been as expected
            chance = wins / games if games > 0 else 0.0
        curvature = games * chance * (1 - chance)
        sums[PRECISION, expert] += curvature
        sums[PULL, expert] += curvature * sums[STRENGTH, expert] + wins - games * chance
        sums[WINS + place, expert] = sums[GAMES + place, expert] = 0.0
    link.met[place] = 0


@routine
def _absorb(
    memory: Floats,
    row: int,
    odds: Floats,
    position: int,
    wins: float,
    games: float,
    weight: float,
    scratch: Floats,
) -> None:
    """Put a long ballot straight into the quadratic. `wins` counts half for the item itself."""
    expected, curvatures, own, sums = scratch[1], scratch[2], odds[position], memory[row]
    for expert in range(len(own)):
        expected[expert] = curvatures[expert] = 0.0
    stride, sampled = (len(odds) + _SAMPLED - 1) // _SAMPLED, 0
    for other in range(stride // 2, len(odds), stride):
        sampled += 1
        against = odds[other]
        for expert in range(len(own)):
            chance = win_chance(own[expert], against[expert])
            expected[expert] += chance
            curvatures[expert] += chance * (1 - chance)
    scale = len(odds) / sampled
    for expert in range(len(own)):
        curvature = games * scale * curvatures[expert]
        surprise = games * (wins - scale * expected[expert])
        sums[PRECISION, expert] += curvature
        sums[PULL, expert] += curvature * sums[STRENGTH, expert] + surprise
        sums[NOISE, expert] += weight * curvature


@routine
def fill_slopes(
    items: Records, memory: Floats, link: Record, row: int, slopes: Floats, curvatures: Floats
) -> None:
    """The slope and curvature of the log-likelihood of the results that are kept exactly."""
    sums = memory[row]
    for expert in range(len(slopes)):
        chance, games = win_chance(sums[ODDS, expert], 1.0), sums[GAMES + CUT, expert]
        slopes[expert] = sums[WINS + CUT, expert] - games * chance
        curvatures[expert] = games * chance * (1 - chance)
    for place in range(OPPONENTS):
        if is_live(items, link, place):
            against = memory[link.opponent[place], ODDS]
            for expert in range(len(slopes)):
                chance = win_chance(sums[ODDS, expert], against[expert])
                games = sums[GAMES + place, expert]
                slopes[expert] += sums[WINS + place, expert] - games * chance
                curvatures[expert] += games * chance * (1 - chance)


@routine
def _fill_steps(
    head: Record,
    items: Records,
    memory: Floats,
    links: Records,
    row: int,
    weight: float,
    caution: float,
    scratch: Floats,
    steps: Floats,
) -> None:
    link, sums, slopes, curvatures = links[row], memory[row], scratch[1], scratch[2]
    for place in range(OPPONENTS):
        if link.met[place] and not is_live(items, link, place):
            _fold(items, memory, link, row, place)
    fill_slopes(items, memory, link, row, slopes, curvatures)
    damping = _DAMPING * max(weight, head.usual_weight)
    for expert in range(len(steps)):
        precision = sums[PRECISION, expert] + PRIOR * head.usual_weight
        slope = sums[PULL, expert] - precision * sums[STRENGTH, expert] + slopes[expert]
        step = slope / (precision + damping + caution * curvatures[expert])
        steps[expert] = min(max(step, -_LARGEST_STEP), _LARGEST_STEP)


@routine
def _move(memory: Floats, row: int, steps: Floats) -> None:
    for expert in range(len(steps)):
        strength = memory[row, STRENGTH, expert] + steps[expert]
        strength = min(max(strength, -_LARGEST_STRENGTH), _LARGEST_STRENGTH)
        memory[row, STRENGTH, expert], memory[row, ODDS, expert] = strength, math.exp(strength)


@routine
def _join_leagues(links: Records, rows: Rows) -> None:
    """Spread the oldest label, so that items with one label are linked by a chain of ballots."""
    league = links[rows[0]].league
    for position in range(len(rows)):
        league = min(league, links[rows[position]].league)
    for position in range(len(rows)):
        links[rows[position]].league = league
