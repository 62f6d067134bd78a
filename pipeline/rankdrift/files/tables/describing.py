"""Says how a table is read, column by column."""

from rankdrift.files.tables.planning import Plan
from rankdrift.files.tables.table import listed
from rankdrift.mapping.games import BestWorst, Pairs, Scores, WinCounts, WinnerLoser
from rankdrift.mapping.layouts import CastVotes, Lists, Orderings, Ranks
from rankdrift.mapping.long import Long


def describe(plan: Plan) -> str:
    table, mapping = plan.table, plan.mapping
    names, teams, best = table.names, mapping.teams, mapping.read.best
    values = f"values ({best} is best)" if best else "ranks (lowest is best)"
    held = names(mapping.sides or mapping.layout.columns[:1])
    sides = f"{'pairs' if len(mapping.sides) == 2 else 'sides'} in {held}"
    columns: dict[str, list[int | None]] = {}
    match layout := mapping.layout:
        case Orderings() | Lists():
            parts = [f"orderings (items, best first) in {names(layout.columns, 4)}"]
        case CastVotes():
            parts = [f"cast votes (the first mention counts) in {names(layout.columns, 4)}"]
            parts += ["unranked candidates below the rest"] * (mapping.unranked == "below")
        case Ranks():
            parts = [f"{values} of the items {listed(layout.items)}"]
        case WinnerLoser():
            parts, columns = [], {"the winner and the loser": [*layout.sides]}
        case Pairs():
            parts, columns = [sides], {"the winner": [layout.winner]}
        case BestWorst():
            parts, columns = [sides], {"the best": [layout.winner], "the worst": [layout.loser]}
        case Scores():
            parts, columns = (
                [sides],
                {f"their results ({best or 'highest'} wins)": [*layout.scores]},
            )
        case WinCounts():
            parts, columns = [sides], {"their numbers of wins and draws": [*layout.wins]}
        case Long():
            parts = [f"one ballot per {names(layout.ballot) or 'record'}"]
            columns = {"items": [layout.item], values: [layout.rank], "teams": [layout.team]}
            columns |= {"winners": [layout.winner], "losers": [layout.loser]}
            columns |= {"why an item has no rank": [layout.status]}
    if teams:
        parts += [f"a team in {names(team, 4)}" for team in teams.members.values() if len(team) > 1]
        parts += [f"members split at {teams.separator!r}"] * bool(teams.separator)
    parts += ["two rows for each game"] * plan.mirrored
    columns |= {f"the covariate {name!r}": [*of] for name, of in mapping.covariates.items()}
    columns |= {"features": [*mapping.features], "stream": [*mapping.stream_columns]}
    columns |= {role: [column] for role, column in mapping.roles.items()}
    for role, found in columns.items():
        if given := [column for column in found if column is not None]:
            parts.append(f"{role} in {names(given, 4)}")
    used = mapping.columns
    if unused := [n for n, name in enumerate(table.header) if name and n not in used]:
        parts.append(f"not using {names(unused)}")
    return f"{table.kind} with " + "; ".join(parts)
