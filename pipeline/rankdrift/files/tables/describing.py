"""Says how a table is read, column by column."""

from rankdrift.files.tables.table import Table, listed
from rankdrift.mapping.duels import Pairs, Scores
from rankdrift.mapping.layouts import CastVotes, Lists, Long, Orderings, Ranks
from rankdrift.mapping.plan import Mapping


def describe(table: Table, mapping: Mapping) -> str:
    names = table.names
    match layout := mapping.layout:
        case Orderings() | Lists():
            parts = [f"orderings (items, best first) in {names(layout.columns, 4)}"]
        case CastVotes():
            parts = [f"cast votes (the first mention counts) in {names(layout.columns, 4)}"]
            parts += ["unranked candidates below the rest"] * (mapping.unranked == "below")
        case Ranks():
            parts = [f"ranks (lowest is best) of the items {listed(layout.items)}"]
        case Pairs():
            parts = [f"pairs in {names([layout.left, layout.right])}"]
            parts.append(f"the winner in {names([layout.winner])}")
        case Scores():
            parts = [f"pairs in {names([layout.left, layout.right])}"]
            parts.append(f"their results (highest wins) in {names(layout.columns[2:])}")
        case Long():
            parts = [
                f"one ballot per {names(layout.ballot)}",
                f"items in {names([layout.item])}",
                f"ranks (lowest is best) in {names([layout.rank])}",
            ]
    for role, columns in ("features", mapping.features), ("stream", mapping.stream_columns):
        parts += [f"{role} in {names(columns, 4)}"] * bool(columns)
    parts += [f"{role} in {names([column])}" for role, column in mapping.roles.items()]
    used = mapping.columns
    if unused := [n for n, name in enumerate(table.header) if name and n not in used]:
        parts.append(f"not using {names(unused)}")
    return f"{table.kind} with " + "; ".join(parts)
