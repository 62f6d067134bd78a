"""Finds the layouts with two items in each row, and a winner or their scores."""

import re
from itertools import combinations

from rankdrift.errors import UsageError
from rankdrift.files.options import FileOptions
from rankdrift.files.tables.table import Table, mostly
from rankdrift.mapping.duels import (
    SIDES,
    Pairs,
    Scores,
    home_side,
    is_flipped,
    is_tie,
    only_ties,
    stated_verdict,
    usual_verdict,
)
from rankdrift.mapping.errors import quoted
from rankdrift.mapping.layouts import Orderings
from rankdrift.mapping.numbers import is_number, to_score
from rankdrift.mapping.text import words

_WINS = "winner|winning|won|preferred|chosen|accepted|victor|better"
_LOSSES = "loser|losing|lost|rejected|dispreferred|defeated|beaten|worse|opponent|runner up"
_ITEM_WORDS = ("model", "name", "team", "player", "item", "", "id")
_WINNER = rf"(.* )?winner( id| name| model| team| side)?|{_WINS}"
_RESULT = (
    r"(.* )?(result|outcome|verdict|judge?ment|preference|choice|decision)( \w+)?"
    r"|res|ftr|vote|label|(final )?score|ft|1 x 2|(.* )?(wins?|won)"
)
_POSITION = r"(?=.*(\d|first|second|third)).*(choice|preference).*"
_SCORE = r"(ft |final |full time )?(team |player )?(score|goals?|points|pts|runs|sets|games)"
_ONE_HOT = r"(.* )?(winner|wins?|won|chosen|preferred|better)( .*)?"
MEASURES = rf"(.* )?({_SCORE}|winner|wins?|won|elo|rating|odds|prob|xg)( .*)?|(ft|ht)?[ha]g"
"""The names of columns that measure a side, and so are no items."""

# A longer name is a sentence, such as a survey's question, and would cost a stem for each word.
_MOST_TWIN_WORDS = 20

Duels = Pairs | Scores | Orderings


def find_duels(table: Table, options: FileOptions) -> Duels | None:
    """Columns that hold the winner and the loser are read as an ordering of two."""
    if options.layout not in (None, "pairs"):
        return None
    given = table.columns(options.columns, "--columns") if options.columns else None
    if options.score_columns:
        named = table.columns(options.score_columns, "--score-columns")
        points = _two(table, named, "scores with --score-columns")
        sides = given or opponents(table, named)
        return Scores(*_two(table, sides, "items with --columns"), points)
    if options.winner_column:
        winners = [table.column(options.winner_column, "--winner-column")]
    elif beaten := _winner_and_loser(table, given):
        return beaten
    else:
        named = table.named(_WINNER)
        winners = [column for column in named if column not in (given or ())]
        if not winners and given and len(given) == 2 and named == given[:1]:
            return Orderings(given)
    sides = given or opponents(table, winners)
    scores = _scores(table, sides) if len(sides) == 2 and not options.winner_column else None
    if len(winners) > 1 and (plain := table.named("winner")):
        winners = plain
    # Some files name no winner for a draw.
    if scores and not (len(winners) == 1 and len(table.cells(winners[0])) == len(table.sample)):
        return scores
    if not winners and len(sides) == 2:
        winners = _results(table, sides, options)
        if scores and len(winners) != 1:
            return scores
    if not (winners or options.layout or options.winner_values):
        return None
    if len(winners) != 1:
        raise UsageError(
            f"which column says who won? Pass --winner-column with one of {table.choices(winners)}"
            ", or --score-columns LEFT,RIGHT"
        )
    (winner,) = winners
    if given and winner in given and len(given) == 2:
        return Orderings([winner, *(column for column in given if column != winner)])
    sides = given or _compared(table, winner)
    try:
        return _pairs(table, sides, winner, options)
    except UsageError:
        if scores:
            return scores
        raise


def opponents(table: Table, taken: list[int]) -> list[int]:
    """The two columns that look like a duel's items, in the file's order; or none."""
    excluded = {*taken, *table.named(MEASURES)}
    values = {c: set(table.cells(c)) for c in range(len(table.header)) if c not in excluded}

    def overlap(pair: tuple[int, int]) -> float:
        first, second = (values[column] for column in pair)
        return len(first & second) / max(len(first | second), 1)

    def likeness(twins: tuple[int, int, str]) -> tuple[bool, bool, float]:
        left, right, stem = twins
        names_items = set(stem.split()) <= set(_ITEM_WORDS)
        return names_items, not mostly(map(is_number, values[left])), overlap((left, right))

    twins = [twins for twins in _twins(table) if twins[0] in values and twins[1] in values]
    if twins and any(likeness(best := max(twins, key=likeness))[:2]):
        return sorted(best[:2])
    texts = [c for c in list(values)[:100] if not mostly(map(is_number, values[c]))]
    sharing = [pair for pair in combinations(texts, 2) if overlap(pair) > 0.2]
    return [*sharing[0]] if len(sharing) == 1 else []


def _twins(table: Table) -> list[tuple[int, int, str]]:
    """Columns whose names differ only in a side's word: left, right, and the rest of the name."""
    stems: dict[tuple[str, str], int] = {}
    for column, name in enumerate(table.header):
        spaced = re.sub(r"^(?:ft)?([ha])g$", r"\1 goals", words(name))
        parts = re.sub(r"^(home|away)\B", r"\1 ", spaced).split()
        for index, part in enumerate(parts if len(parts) <= _MOST_TWIN_WORDS else ()):
            stems.setdefault((part, " ".join(parts[:index] + parts[index + 1 :])), column)
    return [
        (column, stems[second, stem], stem)
        for first, second in [*SIDES, ("h", "a"), ("x", "y"), ("0", "1")]
        for (word, stem), column in stems.items()
        if word == first and (second, stem) in stems
    ]


def _winner_and_loser(table: Table, given: list[int] | None) -> Duels | None:
    for word in _ITEM_WORDS:
        pair = [
            column
            for role in (_WINS, _LOSSES)
            for column in table.named(f"({role}) {word}|{word} ({role})" if word else role)
            if column in (given or [column])
        ]
        if len(pair) != 2 or pair[0] not in table.named(f"(.* )?({_WINS})( .*)?"):
            continue
        # The sides' own columns also tell who was at home, and who drew.
        sides = [] if given else opponents(table, pair)
        named = (
            cells[pair[0]] in (cells[side] for side in sides) or is_tie(cells[pair[0]])
            for cells in table.answered(pair[0])
        )
        if sides and mostly(named):
            scores = _scores(table, sides)
            return scores or Pairs(sides[0], sides[1], pair[0], only_ties, by_name=True)
        if not sides or not table.named(_RESULT) or word:
            return Orderings(pair)
    return None


def _scores(table: Table, sides: list[int]) -> Scores | None:
    left, right = sides
    flipped = is_flipped(table.header[left], table.header[right])
    for pattern in _ONE_HOT, _SCORE:
        found = [
            (second, first) if flipped else (first, second)
            for first, second, stem in _twins(table)
            if re.fullmatch(pattern, stem)
            and mostly(to_score(cell) is not None for cell in table.cells(first))
        ]
        if len(found) > 1:
            raise UsageError(
                f"has several scores, in {table.names(c for pair in found for c in pair)}; choose "
                "with --score-columns LEFT,RIGHT"
            )
        if found:
            ties = table.named(r"(.* )?(tied?|drawn?)") if pattern == _ONE_HOT else []
            return Scores(left, right, found[0], ties[0] if len(ties) == 1 else None)
    return None


def _results(table: Table, sides: list[int], options: FileOptions) -> list[int]:
    """Columns such as `result`, where what they hold says who won."""

    def tells(column: int) -> bool:
        left, right = (table.header[side] for side in sides)
        verdict = usual_verdict(left, right, table.header[column])
        return bool(options.winner_values) or mostly(
            cells[column] in (cells[sides[0]], cells[sides[1]], "0", "H", "h")
            or verdict(cells[column]) is not None
            for cells in table.answered(column)
        )

    taken = {*sides, *table.named(_POSITION)}
    return [column for column in table.named(_RESULT) if column not in taken and tells(column)]


def _compared(table: Table, winner: int) -> list[int]:
    """The columns that winners point at: by their name, or by their item."""
    others = [column for column in range(len(table.header)) if column != winner]
    decided = table.answered(winner)
    said = {words(cells[winner]) for cells in decided}
    said |= {word for pair in SIDES if said & set(pair) for word in pair}
    holding = [c for c in others if any(cells[c] == cells[winner] for cells in decided)]
    for found in (
        [column for column in others if words(table.header[column]) in said],
        [column for column in holding if not table.is_numeric(column)],
        opponents(table, [winner]),
        holding,
        [column for column in others if said & set(words(table.header[column]).split())],
        others,
    ):
        if len(found) == 2:
            return found
    return []


def _pairs(table: Table, columns: list[int], winner: int, options: FileOptions) -> Pairs:
    if len(columns) != 2 or winner in columns:
        raise UsageError(
            f"has a winner in {table.names([winner])}; name the two columns that hold the items "
            "with --columns LEFT,RIGHT (or WINNER,LOSER), or pass another --layout"
        )
    left, right = columns
    if options.winner_values:
        values = [value.strip() for value in options.winner_values.split(",")]
        if not 2 <= len(values) <= 3:
            raise UsageError("--winner-values takes LEFT,RIGHT or LEFT,RIGHT,TIE")
        return Pairs(left, right, winner, stated_verdict(values), by_name=False)
    decided = [cells for cells in table.answered(winner) if not is_tie(cells[winner])]
    if not decided or mostly(cells[winner] in (cells[left], cells[right]) for cells in decided):
        return Pairs(left, right, winner, only_ties, by_name=True)

    names, said = [table.header[left], table.header[right]], {c[winner] for c in decided}
    scores = {to_score(cell) for cell in said}
    verdict = usual_verdict(names[0], names[1], table.header[winner])
    if 0.5 in scores <= {0, 0.5, 1} and verdict("0") is None:
        verdict = stated_verdict(["1", "0", "0.5"])  # the left's score, as in Elo's system
    elif "h" in map(str.lower, said) and home_side(*names) is None:
        verdict = stated_verdict(["H", "A", "D"])
    unknown = [cells[winner] for cells in decided if verdict(cells[winner]) is None]
    # Where 0 occurs too, 1 may mean either side.
    if 0 in map(to_score, unknown) or 4 * len(unknown) > len(decided):
        raise UsageError(
            f"a winner such as {quoted(min(unknown))} does not say which of "
            f"{table.names(columns)} won. Pass --winner-values LEFT,RIGHT[,TIE] with what "
            f"{table.names([winner])} holds for a win of each"
        )
    return Pairs(left, right, winner, verdict, by_name=False)


def _two(table: Table, columns: list[int], what: str) -> tuple[int, int]:
    if len(columns) != 2:
        raise UsageError(
            f"name the two columns that hold the {what} LEFT,RIGHT, from {table.choices()}"
        )
    return columns[0], columns[1]
