"""Tables that list each game twice, once from each side."""

from collections import Counter
from collections.abc import Iterator

from rankdrift.mapping.cells import Row
from rankdrift.mapping.errors import BadRowError
from rankdrift.mapping.games import WinCounts
from rankdrift.mapping.plan import Mapping


def game_key(mapping: Mapping, row: Row) -> tuple[str, bool]:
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
            key, side = game_key(mapping, row)
        except BadRowError:
            yield row  # It is reported when it is mapped.
            continue
        if unpaired[key, not side] > 1:
            unpaired[key, not side] -= 1
        elif not unpaired.pop((key, not side), 0):
            unpaired[key, side] += 1
            yield row
