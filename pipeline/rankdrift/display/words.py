"""A result's cells and remarks. They quote users' text, so each medium must escape them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from rankdrift.display.results import ShownBoard, ShownCamp

_MOST_NAMED = 8


class BoardText(NamedTuple):
    """The `records` of a board's leaders, the same as `cells` by heading, and what else to know.

    `more` counts the ranked items that are left out. Each of `remarks` is under its label.
    """

    records: list[dict[str, Any]]
    cells: list[dict[str, str]]
    more: int
    remarks: dict[str, str]


def board_text(board: ShownBoard, most: int, name: Callable[[str], str] = str) -> BoardText:
    """`name` can shorten the users' names."""
    ranked = [record for record in board.records() if record["rank"]]
    remarks = {}
    if len(ranked) > 1:
        leader = name(ranked[0]["item"])
        sure = lead_is_sure(ranked[0]["worst_rank"], board.groups)
        remarks["Lead"] = f"{leader} is {'surely first' if sure else 'first, but not surely'}"
    if board.groups > 1:
        remarks["Groups"] = f"{board.groups:,} groups never met, so their order is a guess"
    if board.effects:
        remarks["Effects"] = ", ".join(effect_text(name(e[0]), *e[1:]) for e in board.effects)
    if board.provisional:
        names = [name(item) for item, *_ in board.provisional_items[:_MOST_NAMED]]
        remarks["Provisional"] = f"{_some(names, board.provisional)} (too few ballots to rank)"
    if board.inactive:
        remarks["Inactive"] = f"{board.inactive:,} of the items, long unlisted"
    leaders = ranked[:most]
    cells = [_cells(record, name, grouped=board.groups > 1) for record in leaders]
    return BoardText(leaders, cells, len(ranked) - len(leaders), remarks)


def lead_is_sure(leaders_worst_rank: int, groups: int) -> bool:
    return leaders_worst_rank == 1 and groups == 1


def effect_text(name: str, estimate: float, lower: float, upper: float) -> str:
    return f"{name} {estimate:+.3g} ({lower:+.3g} to {upper:+.3g})"


def camp_title(camp: ShownCamp, *, by_voter: bool = False) -> str:
    estimate, lower, upper = camp.weight
    bounds = f" ({lower:.0%} to {upper:.0%})" if lower < upper else ""
    return f"Camp {camp.id}: {estimate:.0%} of {'voters' if by_voter else 'ballots'}{bounds}"


def camp_cells(camp: ShownCamp) -> list[dict[str, str]]:
    ranking, asserted, rows = camp.ranking, camp.asserted(), []
    for place, item in enumerate(ranking, 1):
        below = [number for number, other in enumerate(ranking, 1) if (item, other) in asserted]
        strength, lower, upper = (
            f"{value:.3f}" if value >= 0.001 or not value else f"{value:.0e}"
            for value in camp.strengths[item]
        )
        numbers = {"strength": strength, "lower": lower, "upper": upper}
        rows.append({"#": str(place), "item": item, **numbers, "surely above #": _runs(below)})
    return rows


def _cells(record: dict[str, Any], name: Callable[[str], str], *, grouped: bool) -> dict[str, str]:
    confidence, ranks = record["confidence"], (record["best_rank"], record["worst_rank"])
    return {
        "#": str(record["rank"]),
        "Item": name(record["item"]),
        **({"Group": str(record["group"])} if grouped and "group" in record else {}),
        "Score": f"{record['score']:.3f}",
        "95%": f"±{record['upper'] - record['score']:.2f}",
        "Ranks": "-".join(dict.fromkeys(map(str, ranks))),
        "Ballots": f"{record['ballots']:,}",
        "W-T-L": f"{record['wins']}-{record['ties']}-{record['losses']}",
        "Over next": "" if confidence is None else f"{confidence:.2f}",
    }


def _some(names: Sequence[str], count: int) -> str:
    return ", ".join(names) + (f" and {count - len(names):,} more" if count > len(names) else "")


def _runs(numbers: list[int]) -> str:
    """Such as `3, 5-8`."""
    firsts = [n for n in numbers if n - 1 not in numbers]
    lasts = [n for n in numbers if n + 1 not in numbers]
    return ", ".join(str(a) if a == b else f"{a}-{b}" for a, b in zip(firsts, lasts, strict=True))
