"""The ways in which cells hold a duel, and the words with which people say who won."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from rankdrift.mapping.cells import Cells, Row
from rankdrift.mapping.errors import BadRowError, quoted
from rankdrift.mapping.numbers import to_score
from rankdrift.mapping.text import words
from rankdrift.messages.inputs import WireRanking

LEFT, RIGHT, TIE = range(3)
SIDES = [
    *[("left", "right"), ("first", "second"), ("a", "b"), ("1", "2"), ("one", "two")],
    *[("home", away) for away in ("away", "visitor", "visiting", "road", "guest")],
    ("white", "black"),
]

Verdict = Callable[[str], int | None]
"""What a winner's cell says: LEFT, RIGHT, TIE, or None if it cannot be told."""

_TIE = re.compile(r"(tied?|drawn?|equal|same|both|neither)( .*)?|bothbad")
_RESULT = re.compile(r"(\d{1,4}|½|1/2|0[.,]5) ?[-–:] ?(\d{1,4}|½|1/2|0[.,]5)")
_FILLERS = {"winner", "wins", "win", "won", "is", "better", "preferred", "result", "vote", "side"}
_LEFT_RESULTS = {"w": LEFT, "win": LEFT, "won": LEFT, "l": RIGHT, "loss": RIGHT, "lost": RIGHT}
_BY_SCORE: dict[float | None, int] = {1: LEFT, 0: RIGHT, 0.5: TIE}


@dataclass(frozen=True)
class Pairs:
    """Two items and a winner. The winner's cell may hold its id if `by_name`, or else its side."""

    left: int
    right: int
    winner: int
    verdict: Verdict
    by_name: bool

    @property
    def columns(self) -> list[int]:
        return [self.left, self.right, self.winner]

    def ranking(self, rows: Sequence[Row], read: Cells) -> WireRanking:
        line, cells = rows[0]
        left: str | None
        right: str | None
        winner: str | None
        texts = left, right, winner = cells[self.left], cells[self.right], cells[self.winner]
        if not read.missing.isdisjoint(texts) or ".0" in f"{left}{right}{winner}":
            left, right, winner = (read.item(text, line) for text in texts)
        if not (left and right and winner):
            column = self.winner if left and right else self.right if left else self.left
            raise BadRowError("an item or the winner is missing", column=column)
        if self.by_name and winner in (left, right):
            return [left, right] if winner == left else [right, left]
        side = self.verdict(winner)
        if side is None:
            advice = "it must be one of the items, a side or a tie"
            raise BadRowError("unknown winner", quoted(winner), self.winner, advice=advice)
        return [[left, right]] if side == TIE else [right, left] if side else [left, right]


@dataclass(frozen=True)
class Scores:
    """Two items and their scores, of which the higher wins.

    One-hot columns are scores too. With a `tie` column, equal scores are a tie only if it says so.
    """

    left: int
    right: int
    scores: tuple[int, int]
    tie: int | None = None

    @property
    def columns(self) -> list[int]:
        return [self.left, self.right, *self.scores, *([] if self.tie is None else [self.tie])]

    def ranking(self, rows: Sequence[Row], read: Cells) -> WireRanking:
        line, cells = rows[0]
        left, right = read.item(cells[self.left], line), read.item(cells[self.right], line)
        if not (left and right):
            raise BadRowError("an item is missing", column=self.right if left else self.left)
        first, second = (to_score(cells[column]) for column in self.scores)
        if first is None or second is None:
            column = self.scores[first is not None]
            raise BadRowError("not a score", quoted(cells[column]), column)
        if first != second:
            return [left, right] if first > second else [right, left]
        if self.tie is not None and not to_score(cells[self.tie]):
            advice = "neither a winner nor a tie is marked"
            raise BadRowError("no result", column=self.tie, advice=advice)
        return [[left, right]]


def is_tie(winner: str) -> bool:
    return bool(_TIE.fullmatch(words(winner)))


def only_ties(winner: str) -> int | None:
    return TIE if is_tie(winner) else None


def home_side(left: str, right: str) -> int | None:
    """The side whose column's name says that it has the advantage."""
    at_home = [bool({"home", "white"} & set(words(name).split())) for name in (left, right)]
    return at_home.index(True) if sum(at_home) == 1 else None


def is_flipped(left: str, right: str) -> bool:
    """Whether the left column is named as a second side, as `away` or `model_b` is."""
    only_left = set(words(left).split()) - set(words(right).split())
    return any(second in only_left for _, second in SIDES)


def stated_verdict(values: Sequence[str]) -> Verdict:
    """The user's own words for a win of the left, of the right, and perhaps a tie."""
    known: dict[object, int] = {_comparable(value): side for side, value in enumerate(values)}
    return lambda winner: known.get(_comparable(winner), only_ties(winner))


def _comparable(value: str) -> object:
    return value.casefold() if (number := to_score(value)) is None else number


def usual_verdict(left: str, right: str, winner: str) -> Verdict:
    """Reads the usual words for a side or a tie. Words in the three columns' names come first."""
    names = words(left), words(right)
    distinct = [set(name.split()) - set(other.split()) for name, other in (names, names[::-1])]
    flipped = is_flipped(left, right)
    sides = {word: side ^ flipped for pair in SIDES for side, word in enumerate(pair)}
    sides |= dict.fromkeys("dtx", TIE) | _LEFT_RESULTS
    if (home := home_side(left, right)) is not None:
        sides |= {"h": home, "a": 1 - home}
    chess = "white" in distinct[LEFT] | distinct[RIGHT]
    if chess:
        sides |= {"w": flipped, "b": 1 - flipped}
    for side in (LEFT, RIGHT):
        sides |= dict.fromkeys([names[side], names[side].rpartition(" ")[2], *distinct[side]], side)
    if names[LEFT].rpartition(" ")[2] == (shared := names[RIGHT].rpartition(" ")[2]):
        del sides[shared]
    # A column such as `a_wins` or `result1` holds one side's score.
    subject = [side for side in (LEFT, RIGHT) if distinct[side] & set(words(winner).split())]
    fillers = _FILLERS | set(words(winner).split()) | set(" ".join(names).split())
    fillers -= distinct[LEFT] | distinct[RIGHT]

    @lru_cache(maxsize=256)
    def verdict(cell: str) -> int | None:
        score, said = to_score(cell), words(cell)
        if score == 0.5 or cell in ("½", "="):
            return TIE
        if len(subject) == 1 and score in _BY_SCORE:
            return _BY_SCORE[score] ^ subject[0]
        if result := _RESULT.fullmatch(cell):
            first, second = (to_score(points) or 0 for points in result.groups())
            return TIE if first == second else (first < second) ^ (chess and flipped)
        if score is not None and score < 0:
            return None
        core = " ".join(word for word in said.split() if word not in fillers)
        return sides.get(said, sides.get(core, only_ties(core)))

    return verdict
