"""Finds a table's header among titles, and the further header rows of survey exports."""

from statistics import median_low
from typing import NamedTuple

from rankdrift.mapping.cells import Row
from rankdrift.mapping.numbers import to_rank
from rankdrift.mapping.text import LONGEST_NAME

_MOST_TITLE_ROWS = 30


class Header(NamedTuple):
    """`labels` are the names, or a survey's wording of each. The data follows line `end`."""

    line: int
    end: int
    names: list[str]
    labels: list[str]


def find_header(rows: list[Row]) -> Header:
    """The first row that is about as wide and as full as the data. Titles are neither."""
    width = median_low(len(cells) for _, cells in rows[len(rows) // 2 :])
    for index, (line, cells) in enumerate(rows[:_MOST_TITLE_ROWS]):
        if index + 2 < len(rows) and (names := _spanning(cells, rows[index + 1][1], width)):
            return Header(line, rows[index + 1][0], names, names)
        filled = sum(map(bool, cells))
        if len(cells) >= width and filled >= min(2, width) and 2 * filled > width:
            return _with_wording(line, cells, rows[index + 1 :])
    return Header(rows[0][0], rows[0][0], rows[0][1], rows[0][1])


def _spanning(upper: list[str], lower: list[str], width: int) -> list[str] | None:
    """SurveyMonkey writes a question once, above the first of a second row of its items."""
    if len(lower) < width or lower[0] or not upper[0] or sum(map(bool, upper)) < 2:
        return None
    pairs = list(zip(upper + [""] * (len(lower) - len(upper)), lower, strict=False))
    first = next(pair for pair in pairs if pair[1])
    if not first[0] or all(above for above, _ in pairs) or not all(map(any, pairs)):
        return None
    names, question = [], ""
    for above, below in pairs:
        question = above[:LONGEST_NAME] or question
        names.append(f"{question} - {below}" if below else above)
    return names + upper[len(names) :]


def _with_wording(line: int, names: list[str], rest: list[Row]) -> Header:
    """Qualtrics follows its codes with each question's wording, and then with import ids."""
    header = Header(line, line, names, names)
    for index, (end, cells) in enumerate(rest[:2]):
        if cells[0].startswith('{"ImportId"'):
            header = header._replace(end=end)
        elif not index and len(cells) == len(names) and _is_wording(cells, rest[1:50]):
            header = header._replace(end=end, labels=cells)
        else:
            break
    return header


def _is_wording(cells: list[str], data: list[Row]) -> bool:
    """Whether it has sentences where the data has numbers, or import ids come next."""
    if data and data[0][1][0].startswith('{"ImportId"'):
        return True
    numeric = [
        cell
        for column, cell in enumerate(cells)
        if (given := [row[column] for _, row in data if column < len(row) and row[column]])
        and all(map(_is_numeric, given))
    ]
    return not any(map(_is_numeric, numeric)) and sum(" " in cell for cell in numeric) > 1


def _is_numeric(cell: str) -> bool:
    return cell[:1].isdigit() or to_rank(cell) is not None
