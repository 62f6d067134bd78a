"""Tables that list each game twice, once from each side."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from rankdrift.files.options import FileOptions
from rankdrift.files.questions import AmbiguousError, answer
from rankdrift.files.tables.contest import Contest
from rankdrift.mapping.cells import Row
from rankdrift.mapping.errors import BadRowError
from rankdrift.mapping.games import WinCounts
from rankdrift.mapping.plan import Mapping

# A sample of fewer rows than this is the whole file, unless its rows are huge.
_WHOLE_FILE = 500
_GAME_ID = r"(game|match|bout|fixture)( id| no| number)?"


def is_mirrored(contest: Contest, options: FileOptions, mapping: Mapping) -> bool:
    """Whether each game is listed twice, once from each side."""
    if options.rows_per_game:
        return options.rows_per_game == 2
    table, (left, right) = contest.table, contest.columns
    ids = table.named(_GAME_ID)[:1]
    dated = bool(ids) or "time" in mapping.roles
    if not (contest.has_opponent or dated):
        return False
    # Only those who have rows of their own can mirror a game. If the file is sorted by player,
    # the sample may cut off the last one's.
    listed = table.values(left) | (set() if contest.has_opponent else table.values(right))
    listed -= {table.sample[-1][1][left]} if len(table.sample) > _WHOLE_FILE else set()
    games: Counter[tuple[object, bool]] = Counter()
    for row in table.sample:
        if {row[1][left], row[1][right]} <= listed:
            with suppress(BadRowError):
                key, side = _game_key(mapping, row)
                games[(key, *(row[1][column] for column in ids)), side] += 1
    paired = sum(min(count, games[key, not side]) for (key, side), count in games.items())
    share = paired / max(games.total(), 1)
    # Return matches on one day, and any without dates, mirror each other by chance.
    sure = paired >= 2 and share >= 0.9 if dated else paired > 2 and share == 1
    if sure and contest.has_opponent:
        return True
    if paired < 10 or share < (0.5 if contest.has_opponent and dated else 0.9):
        return False
    raise AmbiguousError(
        "rows have a mirror image, with the sides swapped and the same result",
        [
            answer("the two rows are one game", rows_per_game=2),
            answer("each row is a game of its own", rows_per_game=1),
        ],
    )


def _game_key(mapping: Mapping, row: Row) -> tuple[str, bool]:
    """What a row shares with its mirror image, and which of the two it is.

    Raises `BadRowError`.
    """
    ranking, cells = mapping.ranking([row]), row[1]
    left, right = (cells[side] for side in mapping.sides)
    result: object = sorted(ranking[0]) if isinstance(ranking[0], list) else ranking
    if isinstance(mapping.layout, WinCounts):
        result = sorted(
            zip((left, right, ""), (cells[c] for c in mapping.layout.wins), strict=False)
        )
    place = [mapping.cell("time", cells), *(cells[column] for column in mapping.stream_columns)]
    return repr((place, result)), left < right


def without_mirror_images(rows: Iterator[Row], mapping: Mapping) -> Iterator[Row]:
    """Each game's first row. A game that is listed only once counts too."""
    unpaired: Counter[tuple[str, bool]] = Counter()
    for row in rows:
        try:
            key, side = _game_key(mapping, row)
        except BadRowError:
            yield row  # It is reported when it is mapped.
            continue
        if unpaired[key, not side] > 1:
            unpaired[key, not side] -= 1
        elif not unpaired.pop((key, not side), 0):
            unpaired[key, side] += 1
            yield row
