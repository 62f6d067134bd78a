"""The words with which people say who won."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache

from rankdrift.mapping.numbers import MARKS, to_score, to_value
from rankdrift.mapping.text import words

LEFT, RIGHT, TIE = range(3)
SIDES = [
    *[("left", "right"), ("first", "second"), ("a", "b"), ("1", "2"), ("one", "two")],
    *[("home", away) for away in ("away", "visitor", "visiting", "road", "guest")],
    *[("white", "black"), ("red", "blue")],
]
OPPONENT = r"opponents?|opp|versus|vs|against"

Verdict = Callable[[str], int | None]
"""What a winner's cell says: LEFT, RIGHT, TIE, or None if it cannot be told."""

DRAW = re.compile(r"(tied?|drawn?|drew|stalemate|halved|remis|unentschieden|empate|nul)( .*)?")
_TIE = re.compile(rf"{DRAW.pattern}|(equal|same|both|neither)( .*)?|bothbad")
_POINTS = r"(1/2|\d{1,4}(?:[.,]5|½)?|½)"
_LISTED = r'"?(\d{1,4}(?:\.\d)?)"?'
_RESULT = re.compile(rf"{_POINTS} ?[-–:] ?{_POINTS}|\[{_LISTED}, ?{_LISTED}\]")
_REMARK = re.compile(r"\([^()]{0,30}\)|\b(a\.?e\.?t\.?|n\.? ?v\.?|\d?ot|so)$", re.IGNORECASE)
# A schedule writes `L 3-1`, and the letter decides, as either score may come first.
_LETTER_AND_SCORE = re.compile(r"([WLDT]),? \(?\d+ ?[-–:] ?\d.*")
_COMPARISON = re.compile(r"\[*(\w[\w ]{0,30}?) ?(>+|<+|=+|~=?) ?(\w[\w ]{0,30})\]*")
_FILLERS = {"winner", "wins", "win", "won", "is", "better", "preferred", "result", "vote", "side"}
_FILLERS |= {"much", "slightly", "team", "player", "model", "response"}
_LEFT_RESULTS = dict.fromkeys(["w", "win", "won", "victory"], LEFT)
_LEFT_RESULTS |= dict.fromkeys(["l", "loss", "lose", "lost", "defeat"], RIGHT)


def is_tie(winner: str) -> bool:
    return bool(_TIE.fullmatch(words(winner)))


def marks_a_draw(cell: str) -> bool:
    """Whether a tie column's cell is true, says `draw`, or holds a level score."""
    return (
        MARKS.get(cell.lower(), to_score(cell)) == 1
        or cell in ("D", "=")
        or bool(DRAW.fullmatch(words(cell)))
        or by_result(cell) == TIE
    )


def tie_mark(text: str) -> tuple[str, Callable[[str], bool]]:
    """The column of `draw` or of `decisive=no`, and whether one of its cells means a draw."""
    column, stated, value = text.rpartition("=")
    if not stated:
        return text, marks_a_draw
    return column, lambda cell: _comparable(cell) == _comparable(value.strip())


def by_result(cell: str) -> int | None:
    """Who won by a cell such as `2-1`, `½-½`, `[0, 1]`, or the sets `6-3 4-6 7-6(5)`."""
    sets = [*_RESULT.finditer(cell := _REMARK.sub(" ", cell))]
    if not sets or _RESULT.sub("", cell).strip(" ,;"):
        return None
    lead = 0
    for found in sets:
        first, second = (to_value(points) or 0 for points in found.groups() if points)
        lead += (first > second) - (first < second)
    return by_lead(str(lead))


def by_lead(cell: str) -> int | None:
    """Who won, by the left's score less the right's."""
    lead = to_value(cell)
    return None if lead is None else TIE if not lead else LEFT if lead > 0 else RIGHT


def only_ties(winner: str) -> int | None:
    return TIE if is_tie(winner) else None


def home_side(left: str, right: str) -> int | None:
    """The side whose column's name says that it has the advantage."""
    at_home = [bool({"home", "white"} & set(words(name).split())) for name in (left, right)]
    return at_home.index(True) if sum(at_home) == 1 else None


def side_name(names: Sequence[str]) -> str:
    """The words that a team's columns share: `red 1` and `red 2` give "red"."""
    if len(names) == 1:
        return names[0]
    columns = zip(*(words(name).split() for name in names), strict=False)
    return " ".join(parts[0] for parts in columns if len(set(parts)) == 1) or names[0]


def is_flipped(left: str, right: str) -> bool:
    """Whether the left column is named as a second side, as `away` or `model_b` is."""
    return any(second in _own_words(left, right)[LEFT] for _, second in SIDES)


def stated_verdict(values: Sequence[str]) -> Verdict:
    """The user's own words for a win of the left, of the right, and perhaps a tie."""
    known: dict[object, int] = {_comparable(value): side for side, value in enumerate(values)}
    return lambda winner: known.get(_comparable(winner), only_ties(winner))


def _comparable(value: str) -> object:
    return value.casefold() if (number := to_score(value)) is None else number


def _own_words(left: str, right: str) -> tuple[set[str], set[str]]:
    """The words that only the left's name has, and those that only the right's has."""
    first, second = set(words(left).split()), set(words(right).split())
    return first - second, second - first


def _side_words(left: str, right: str) -> dict[str, int]:
    """The side that each word stands for. Words in the columns' own names overrule the usual."""
    own, flipped = _own_words(left, right), is_flipped(left, right)
    sides = {word: side ^ flipped for pair in SIDES for side, word in enumerate(pair)}
    sides |= dict.fromkeys("dtx", TIE) | _LEFT_RESULTS
    if (home := home_side(left, right)) is not None:
        sides |= {"h": home, "a": 1 - home}
    if "white" in own[LEFT] | own[RIGHT]:
        sides |= {"w": flipped, "b": 1 - flipped}
    for side, name in enumerate([left, right]):
        sides |= dict.fromkeys([words(name), *own[side]], side)
    return sides


def _subject(left: str, right: str, winner: str) -> int | None:
    """The side that wins where a column such as `a_wins` or `result1` holds 1."""
    said, own = set(words(winner).split()), _own_words(left, right)
    named = [side for side in (LEFT, RIGHT) if own[side] & said]
    if not named and re.search(rf"\b({OPPONENT})\b", words(right)):
        named = [LEFT] if said & {"win", "won", "result", "outcome", "score"} else []
    return named[0] ^ bool(said & {"lost", "loses", "loss", "loser"}) if len(named) == 1 else None


def usual_verdict(left: str, right: str, winner: str) -> Verdict:
    """Reads the usual words for a side or a tie, given the names of the three columns."""
    sides, own = _side_words(left, right), _own_words(left, right)
    subject = _subject(left, right, winner)
    # A result such as `2-1` starts with White, or with side 1, wherever that column stands.
    swapped = is_flipped(left, right) and bool({"white", "1", "a"} & own[RIGHT])
    fillers = _FILLERS.union(*(words(name).split() for name in (left, right, winner)))
    fillers -= own[LEFT] | own[RIGHT]

    @lru_cache(maxsize=256)
    def verdict(cell: str) -> int | None:
        score, said = to_score(cell), words(cell)
        if score == 0.5 or cell in ("½", "1/2", "="):
            return TIE
        if lettered := _LETTER_AND_SCORE.fullmatch(cell):
            return verdict(lettered[1])
        if cell in (">", "<"):
            return int(cell == "<")
        if subject is not None and score in (0, 1):
            return subject if score else 1 - subject
        if (result := by_result(cell)) is not None:
            return TIE if result == TIE else result ^ swapped
        if compared := _COMPARISON.fullmatch(cell):
            first, second = verdict(compared[1]), verdict(compared[3])
            if {first, second} != {LEFT, RIGHT}:
                return None
            return {">": first, "<": second}.get(compared[2][0], TIE)
        if score is not None and score < 0:
            return None
        core = " ".join(word for word in said.split() if word not in fillers)
        return sides.get(said, sides.get(core, only_ties(core)))

    return verdict
