"""Finds the columns that hold the sides of a game, and which of them form a team."""

import re
from collections import Counter
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

from rankdrift.files.questions import AmbiguousError, FlagAnswer, answer
from rankdrift.files.tables.table import MOST_CANDIDATES, Table, mostly
from rankdrift.mapping.errors import quoted
from rankdrift.mapping.numbers import OUTCOMES
from rankdrift.mapping.text import listed_values, words
from rankdrift.mapping.verdicts import OPPONENT, SIDES, is_tie

Sides = list[list[int]]
"""For each side, the columns of its members."""

WINS = r"winners?|winning|won|(?<!not )(?:preferred|chosen|selected)|accepted|victor|better"
LOSSES = (
    r"losers?|losing|lost|not (?:preferred|chosen|selected)|unchosen|rejected|dispreferred|defeated"
    r"|beaten|worse|opponent|runner up"
)
WON = re.compile(rf"\b({WINS}|win|best)\b|^w(?=team| )")
LOST = re.compile(rf"\b({LOSSES}|lose|loss|worst)\b|^l(?=team| )")
"""These find the word that makes a column's name that of a winner, or of a loser."""
SCORE = (
    r"(ft |final |full time |total )?(team |player |p )?(score|goals?|points|pts|runs|sets|games)"
)
MEASURES = rf"(.* )?({SCORE}|winner|wins?|won|elo|rating|odds|prob|xg)( .*)?|(ft|ht)?[ha]g"
"""The names of columns that measure a side, and so are no items."""

# In order of preference.
_ITEM_WORDS = ("model", "name", "team", "club", "player", "p", "item", "candidate", "", "id")
_BYSTANDERS = r"(.* )?(referee|umpire|judge|voter|rater|reporter|author|scorer|host|by)( .*)?"
_OPPOSITES = [
    *SIDES,
    *[("h", "a"), ("x", "y"), ("0", "1"), ("winner", "loser"), ("winning", "losing"), ("w", "l")],
    ("r", "b"),
    *((own, other) for own in ("", "team", "player") for other in ("opponent", "opp")),
    *[("for", "against"), ("wins", "losses"), ("won", "lost")],
]
_SIDE_WORDS = {word for pair in _OPPOSITES for word in pair} - {"team", "player"}
_TEAM_SEPARATORS = ("&", "+", "/", ",", ";", "|", " - ")
_IN_NAMES = ("-", " ")
# A longer name is a sentence, such as a survey's question, and would cost a stem for each word.
_MOST_TWIN_WORDS = 20
# Players are more varied than their hands or colours. Past this many values, more say nothing.
_MANY_ITEMS = 5


class Twins(NamedTuple):
    """Columns whose names differ only in a side's word. `word` is the left's, `stem` the rest."""

    left: int
    right: int
    stem: str
    word: str


def twins(table: Table) -> list[Twins]:
    return _twins(tuple(table.header))


@lru_cache(maxsize=1)  # Many steps ask for them, and a header may have thousands of names.
def _twins(header: tuple[str, ...]) -> list[Twins]:
    stems: dict[tuple[str, str], int] = {}
    for column, name in enumerate(header):
        parts = _parts(name)
        stems.setdefault(("", " ".join(parts)), column)
        for index, part in enumerate(parts if len(parts) <= _MOST_TWIN_WORDS else ()):
            stems.setdefault((part, " ".join(parts[:index] + parts[index + 1 :])), column)
    return [
        Twins(column, stems[second, stem], stem, word)
        for first, second in _OPPOSITES
        for (word, stem), column in stems.items()
        if word == first and (second, stem) in stems and (word or stem)
    ]


def opponents(table: Table, taken: set[int]) -> list[int]:
    """The two columns that look most like a game's sides, in the file's order; or none."""
    # A survey's grid, as in `Rate [Ash]`, has the items in its header.
    grid = (column for column, name in enumerate(table.header) if name.endswith("]"))
    excluded = {*taken, *table.named(MEASURES), *grid}

    def likeness(pair: Twins) -> tuple[bool, bool, bool, int, float]:
        is_item, overlap = set(pair.stem.split()) <= set(_ITEM_WORDS), _overlap(table, *pair[:2])
        variety = min(len(table.values(pair.left)), _MANY_ITEMS)
        return is_item, not table.is_numeric(pair.left), overlap > 0.2, variety, overlap

    named = [pair for pair in twins(table) if excluded.isdisjoint(pair[:2])][:MOST_CANDIDATES]
    named = [pair for pair in named if any(likeness(pair)[:2]) and _differ(table, *pair[:2])]
    if named:
        return sorted(max(named, key=likeness)[:2])
    texts = [c for c in table.others(excluded) if not table.holds_values(c)]
    texts = [c for c in texts if len(table.values(c)) > 1]
    sharing = (pair for pair in combinations(texts, 2) if _overlap(table, *pair) > 0.2)
    return [*next((pair for pair in sharing if _differ(table, *pair)), ())]


def winner_and_loser(table: Table, among: list[int]) -> list[int]:
    """Two columns such as `winner_name` and `loser_name`, in that order; or none."""
    # Beside `player`, an `opponent` is a side, who may have won.
    sides = {pair.right for pair in twins(table) if pair.word in ("player", "team", "")}
    names = [(words(table.header[c]), c) for c in reversed(among) if c not in sides]
    won, lost = (
        {" ".join(role.sub("", name).split()): c for name, c in names if role.search(name)}
        for role in (WON, LOST)
    )

    def preference(stem: str) -> tuple[int, int]:
        parts = set(stem.split()) - {"1"} or {""}
        known = [n for n, word in enumerate(_ITEM_WORDS) if word in parts]
        place = known[0] if len(known) == len(parts) else len(_ITEM_WORDS)
        return -place, len(table.values(won[stem]))

    def holds_items(stem: str) -> bool:
        if re.fullmatch(MEASURES, stem) or not _differ(table, won[stem], lost[stem]):
            return False
        if table.is_numeric(won[stem]):
            counts = not stem and opponents(table, {won[stem], lost[stem]})
            return preference(stem)[0] > -len(_ITEM_WORDS) and not counts
        return not all(len(c) > 1 and c.lower() in OUTCOMES for c in table.values(won[stem]))

    stems = [*filter(holds_items, [stem for stem in won if stem in lost][:MOST_CANDIDATES])]
    return [won[best := max(stems, key=preference)], lost[best]] if stems else []


def all_players(table: Table, pair: list[int], taken: set[int]) -> list[int]:
    """The pair, and every other column that holds a further player of the same game.

    Such a column is named like one of the pair, as `player3` is, or it holds the same people.
    """
    items = table.values(pair[0]) | table.values(pair[1])
    shapes, numeric = {_shape(table.header[c]) for c in pair}, table.is_numeric(pair[0])
    found = [*pair]
    for column in table.others({*pair, *taken, *table.named(_BYSTANDERS)}):
        if not (values := table.values(column)) or table.is_numeric(column) != numeric:
            continue
        shape, shared = _shape(table.header[column]), len(values & items) / len(values)
        alike = (shape in shapes and shape != "#") or "partner" in shape
        if (alike or (shared >= 0.3 and not numeric)) and _differ(table, column, *found):
            found.append(column)
    return sorted(found)


def in_seat_order(table: Table, players: list[int]) -> list[int]:
    """`player1` to `player4` in the order of their numbers, and any others in that of the file."""
    names = {re.sub(r"\d+$", "", words(table.header[column])) for column in players}
    return table.by_number(players) if len(names) == 1 else players


def other_roles(table: Table, pair: list[int]) -> list[int]:
    """Beside `red_attack` and `blue_attack`, the columns `red_defence` and `blue_defence`."""
    stems = [found.stem for found in twins(table) if sorted(found[:2]) == sorted(pair)]
    named = all(set(stem.split()) <= set(_ITEM_WORDS) for stem in stems)
    return [] if named else _varying_twins(table, pair, ".*")


def members(table: Table, pair: list[int]) -> list[int]:
    """Beside `team1` and `team2`, columns such as `team1_player1` that list who played."""
    if table.is_named(pair[0], r"(.* )?(player|p)( .*)?"):
        return []
    return _varying_twins(table, pair, r"(.* )?(player|p|member) (\d+|[a-z])")


def _varying_twins(table: Table, pair: list[int], stem: str) -> list[int]:
    """A side's attribute, such as its coach, goes with the side, and so is not among these."""
    columns: set[int] = set()
    for left, right, *_ in [t for t in twins(table) if re.fullmatch(stem, t.stem)][
        :MOST_CANDIDATES
    ]:
        if {left, right} & set(pair) or table.is_numeric(left):
            continue
        varies = table.distinct([min(pair), min(left, right)]) > 1.5 * table.distinct([min(pair)])
        if varies and _overlap(table, left, right) > 0.2 and _differ(table, left, right):
            columns |= {left, right}
    return sorted(columns)


def named_teams(table: Table, columns: list[int]) -> list[Sides]:
    """The ways in which the columns' names split them into two teams, the likeliest first."""
    names = {column: _parts(table.header[column]) for column in columns}
    marks = [
        *((f"team {a}", f"team {b}") for a, b in SIDES),
        *[(WINS, LOSSES), (r"^(?!.*opp)", OPPONENT)],
        *(pair for pair in _OPPOSITES if pair[0].isalpha()),
        ("1", "2"),
    ]
    ways: list[Sides] = []
    for mark in marks:
        # In `a1` the number is a seat, but in `player 1a` it may be the team.
        if ways and mark == ("1", "2") and not names[columns[0]][-1].isalpha():
            break
        patterns = [re.compile(rf"\b(?:{words_})\b") for words_ in mark]
        sides: Sides = [[], []]
        for column, parts in names.items():
            found = [
                (m.start(), n) for n, p in enumerate(patterns) if (m := p.search(" ".join(parts)))
            ]
            if found:
                sides[min(found)[1]].append(column)
        if all(sides) and sum(map(len, sides)) == len(columns) and sorted(sides) not in ways:
            ways.append(sorted(sides))
    return sorted(ways)


def side_answers(table: Table, players: list[int], pair: list[int]) -> list[FlagAnswer]:
    """The ways in which more than two columns of players may make a game."""
    ways, half = named_teams(table, players), len(players) // 2
    if not ways and len(players) == 2 * half:
        ways = [[players[:half], players[half:]], [players[::2], players[1::2]]]
    answers = [
        answer(
            f"{table.names(left, 4)} play against {table.names(right, 4)}",
            columns=table.teams_text([left, right]),
        )
        for left, right in ways
    ]
    if len(winners := [c for c in players if WON.search(words(table.header[c]))]) == 1:
        meaning, columns = f"{table.names(winners)} beat each of the others", table.text(players)
        alone = answer(meaning, columns=columns, winner_column=table.text(winners))
        listed = answer("they are best first", layout="orderings", columns=columns)
        alike = len({_shape(table.header[c]) for c in players if c not in winners}) == 1
        answers[:0] = [alone, listed] if alike else [listed, alone]
    if len({_shape(table.header[column]) for column in players}) > 1 and not winners:
        answers.append(answer(f"only {table.names(pair)} play", columns=table.text(pair)))
    return answers


def holds_lists(table: Table, columns: list[int]) -> bool:
    return mostly(listed_values(cell) is not None for c in columns for cell in table.values(c))


def check_team_cells(table: Table, columns: list[int]) -> None:
    """Ask about names such as `Ada & Bo`, if their parts turn up in other combinations."""
    names = {cell for column in columns for cell in table.values(column)}
    # A short word between two names may be another language's `and`.
    joins = Counter(word for name in names for word in re.findall(r" \w{1,3} ", name))
    separators = [*_TEAM_SEPARATORS, *(word for word, _ in joins.most_common(1)), *_IN_NAMES]
    for separator in () if holds_lists(table, columns) else separators:
        teams = {tuple(map(str.strip, name.split(separator))) for name in names}
        if separator in _IN_NAMES and not _change_places(teams):
            continue
        members = {*map(frozenset, teams)}
        uses = Counter(member for team in members for member in team)
        mixed = [all(uses[member] > 1 for member in team) for team in members if len(team) > 1]
        if sum(mixed) >= max(3, len(mixed) / 2, len(members) / 10):
            example = quoted(min(name for name in names if separator in name))
            raise AmbiguousError(
                f"{example} may be a team or one item",
                [
                    answer("its members are the items", team_separator=separator),
                    answer("it is one item", team_separator=""),
                ],
            )


def _change_places(teams: set[tuple[str, ...]]) -> bool:
    """Partners come first in one team and last in another. The parts of `llama-7b` do not."""
    first, last = ({team[end] for team in teams if len(team) > 1} for end in (0, -1))
    return 2 * len(first & last) > len(first | last)


def _parts(name: str) -> list[str]:
    """A name's words, with `hg`, `wscore` and `team1name` taken apart."""
    spaced = re.sub(r"^(?:ft)?([ha])g$", r"\1 goals", words(name))
    return re.sub(r"^([wl](?=team|score))|(\d)(?=[^\W\d])", r"\1\2 ", spaced).split()


def _shape(name: str) -> str:
    """The name without its seat: `player1` and `Player C` are both "player #"."""
    *first, last = _parts(name) or [""]
    return re.sub(r"\d+", "#", " ".join([*first, "#" if len(last) == 1 else last]))


def _overlap(table: Table, left: int, right: int) -> float:
    first, second = table.values(left), table.values(right)
    return len(first & second) / max(len(first | second), 1)


def _differ(table: Table, column: int, *others: int) -> bool:
    """No player meets itself, though a few rows may be mistakes."""
    rows = table.answered(column)
    same = [cells[column] for cells in rows if any(cells[column] == cells[c] for c in others)]
    return bool(rows) and sum(not is_tie(cell) for cell in same) <= len(rows) / 10
