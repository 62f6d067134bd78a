"""Finds the draws that a game's result does not show, or asks about a column that may mark them."""

from collections import Counter

from rankdrift.files.options import FileOptions
from rankdrift.files.questions import AmbiguousError, FlagAnswer, answer
from rankdrift.files.tables.contest import Contest
from rankdrift.files.tables.find_results import DRAWS, RESULT, read_sample, score_pairs
from rankdrift.files.tables.find_sides import SCORE
from rankdrift.files.tables.table import Table
from rankdrift.mapping.cells import Row
from rankdrift.mapping.errors import BadRowError, quoted
from rankdrift.mapping.games import Pairs, WinCounts, WinnerLoser
from rankdrift.mapping.numbers import MARKS, to_outcome, to_score, to_value
from rankdrift.mapping.plan import Mapping
from rankdrift.mapping.verdicts import marks_a_draw

# Any column of yes and no may mark draws, except those that are known to say something else.
_CIRCUMSTANCES = (
    r"(.* )?(anony\w*|rated|ranked|neutral|home|overtime|ot|playoffs?|friendly|indoor|upset|seed"
    r"|code|id|index|round|turn|\w?sets)( .*)?"
)
_DECISIVE = rf"{DRAWS}|(.* )?(un|in)?(decisive|decided)"
_MARGIN = r"(.* )?(margin|diff|difference|lead|strength)"
# Fewer rows than this often agree by chance: six fall on one side once in 32 times.
_ENOUGH_ROWS = 6


def settle_draws(contest: Contest, options: FileOptions, mapping: Mapping) -> None:
    table, layout = contest.table, mapping.layout
    if options.tie_column is None and not isinstance(layout, WinCounts):
        unused = table.others(mapping.columns)
        flags = [c for c in unused if table.is_named(c, DRAWS) and _holds_marks(table, c)]
        if isinstance(layout, WinnerLoser):
            # A level score may have been settled by penalties, and so is only asked about.
            worded = {*table.named(RESULT)} - {*table.named(SCORE)}
            flags += [c for c in unused if c in worded and _says_draw(table, c)]
        if flags:
            mapping.roles["tie"] = flags[0]
        elif not options.no_winner and (answers := _draw_answers(contest, mapping, unused)):
            raise AmbiguousError(
                "every game has a winner, but another column may say more",
                [*answers[:5], answer("each row is one game, which was won", tie_column="")],
            )
    if isinstance(layout, Pairs) and options.no_winner is None:
        _check_missing_winners(table, mapping, layout)


def _holds_marks(table: Table, column: int) -> bool:
    return all(
        cell.lower() in MARKS or to_score(cell) in (0, 1) or marks_a_draw(cell)
        for cell in table.values(column)
    )


def _says_draw(table: Table, column: int) -> bool:
    """Whether it has words such as `draw`, and nothing that `--tie-column` would take for true."""
    marked = [cell for cell in table.values(column) if marks_a_draw(cell)]
    return bool(marked) and all(to_outcome(cell) != 1 for cell in marked)


def _draw_answers(contest: Contest, mapping: Mapping, unused: list[int]) -> list[FlagAnswer]:
    table, layout = contest.table, mapping.layout
    said = [
        answer(f"those that {table.names([c])} marks are draws", tie_column=table.text([c]))
        for c in unused
        if _says_draw(table, c)
        if len(table.values(c)) < 20 or table.is_named(c, f"{RESULT}|{SCORE}")
    ]
    if isinstance(layout, WinnerLoser):
        said += _score_answers(contest, mapping.sides, unused)
        return said or [_marked(table, *mark) for mark in _possible_marks(table, unused)]
    if not isinstance(layout, Pairs) or None in (winners := read_sample(table, layout)).values():
        return []
    # A winner's column that has no word for a draw usually gives every draw to the same side.
    left = mapping.sides[0]
    games = [(row, winners[line] == row[left]) for line, row in table.sample if line in winners]

    def is_one_sided(column: int, cell: str) -> bool:
        marked = [left_won for row, left_won in games if row[column] == cell]
        rest = {left_won for row, left_won in games if row[column] != cell}
        return len(marked) >= _ENOUGH_ROWS and len(set(marked)) == 1 and len(rest) == 2

    return said or [
        _marked(table, column, cell)
        for column, cell in _possible_marks(table, unused)
        if table.is_named(column, _DECISIVE) or is_one_sided(column, cell)
    ]


def _possible_marks(table: Table, unused: list[int]) -> list[tuple[int, str]]:
    """The columns and cells that may mark a draw, the rarest first."""
    marks: Counter[tuple[int, str]] = Counter()
    for column in unused:
        uses = Counter(cells[column] for _, cells in table.sample)
        if table.is_named(column, _MARGIN):
            marks.update({(column, cell): uses[cell] for cell in uses if to_value(cell) == 0})
        elif len(uses) == 2 and not table.is_named(column, _CIRCUMSTANCES):
            yes_or_no = all(to_outcome(cell) in (0, 0.5, 1) for cell in uses)
            remark = uses.total() >= _ENOUGH_ROWS and not table.missing.isdisjoint(uses)
            if yes_or_no or remark or table.is_named(column, f"{_DECISIVE}|result|outcome"):
                marks.update({(column, cell): uses[cell] for cell in uses})
    return sorted(marks, key=marks.__getitem__)


def _marked(table: Table, column: int, cell: str) -> FlagAnswer:
    meaning = f"{quoted(cell) if cell else 'nothing'} in {table.names([column])} is a draw"
    return answer(meaning, tie_column=f"{table.text([column])}={cell}")


def _score_answers(contest: Contest, sides: list[int], unused: list[int]) -> list[FlagAnswer]:
    """Beside a winner and a loser, two columns of numbers may count games or show level scores."""
    table, answers = contest.table, []
    named = score_pairs(contest)
    for pair, called_wins in named:
        if called_wins and table.distinct(sides) == len(table.sample) > 2:
            meaning = f"{table.names(pair)} count each pair's games"
            answers.append(answer(meaning, wins_columns=table.text(pair)))
    pairs = [pair for pair, _ in named]
    numbers = [column for column in unused if table.is_numeric(column)]
    if not pairs and len(numbers) == 2 and len(table.sample) >= _ENOUGH_ROWS:
        pairs = [numbers]
    for pair in pairs:
        scores = [[to_value(cells[column]) for column in pair] for _, cells in table.sample]
        leads = [left - right for left, right in scores if left is not None and right is not None]
        if leads and 0 in (min(leads), max(leads)):
            # The higher score is the winner's, and the flag takes them in the order of the sides.
            in_order = (max(leads) > 0) == (contest.columns == sides)
            columns = table.text(pair if in_order else pair[::-1])
            answers.append(answer(f"level {table.names(pair)} are draws", score_columns=columns))
    return answers


def _check_missing_winners(table: Table, mapping: Mapping, layout: Pairs) -> None:
    """Games yet to be played come last. Many others with no winner may be draws."""
    unread: list[Row] = []
    among_played = 0
    for row in table.sample:
        try:
            mapping.ranking([row])
            among_played = len(unread)
        except BadRowError as error:
            unread += [row] * (error.column == layout.winner)
    said = Counter(cells[layout.winner] for _, cells in unread[:among_played])
    for cell, count in said.most_common(1):
        if count >= max(3, len(table.sample) / 20):
            raise AmbiguousError(
                f"{count:,} of the first {len(table.sample):,} games have "
                f"{quoted(cell) if cell else 'nothing'} in {table.names([layout.winner])}",
                [
                    answer("they are draws", no_winner="tie"),
                    answer("they do not count", no_winner="skip"),
                ],
            )
