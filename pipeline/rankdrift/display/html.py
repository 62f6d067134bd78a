"""Results as the HTML tables that a notebook shows."""

from collections.abc import Iterable, Sequence
from html import escape

from rankdrift.display.results import ShownBoard, ShownCamp
from rankdrift.display.words import board_text, camp_cells, camp_title

_MOST_ROWS = 50


def board_html(board: ShownBoard) -> str:
    text = board_text(board, _MOST_ROWS)
    notes = [f"... and {text.more:,} more, which records() gives"] if text.more else []
    notes += [f"{label}: {remark}" for label, remark in text.remarks.items()]
    return _literal([_table(text.cells) if text.cells else _line("No item is ranked.")], notes)


def camps_html(camps: Sequence[ShownCamp], notes: list[str], *, by_voter: bool) -> str:
    tables = (_table(camp_cells(camp), camp_title(camp, by_voter=by_voter)) for camp in camps)
    return _literal(tables, notes)


def _literal(tables: Iterable[str], notes: list[str]) -> str:
    """These classes keep MathJax 2 and 3 from reading a name with dollar signs as a formula."""
    content = "".join([*tables, *map(_line, notes)])
    return f'<div class="tex2jax_ignore mathjax_ignore">{content}</div>'


def _line(text: str) -> str:
    return f"<div>{escape(text)}</div>"


def _table(rows: list[dict[str, str]], caption: str = "") -> str:
    def row(tag: str, cells: Iterable[tuple[str, str]]) -> str:
        aligned = (("left" if name.lower() == "item" else "right", text) for name, text in cells)
        inside = (f'<{tag} style="text-align:{to}">{escape(text)}</{tag}>' for to, text in aligned)
        return f"<tr>{''.join(inside)}</tr>"

    head = row("th", ((name, name) for name in rows[0]))
    body = "".join(row("td", cells.items()) for cells in rows)
    title = caption and f"<caption>{escape(caption)}</caption>"
    return f"<table>{title}<thead>{head}</thead><tbody>{body}</tbody></table>"
