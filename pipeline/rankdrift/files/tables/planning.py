"""Gives each column of a table its role, from flags first and from the sample otherwise.

Any step may raise `AmbiguousError`, with the flags that would settle its doubt. Each of those is
then planned in turn, so that the one question that the user sees names all that is needed.
"""

from dataclasses import replace
from typing import NamedTuple

from rankdrift.errors import UsageError
from rankdrift.files.events import DEFAULT_STREAM
from rankdrift.files.options import FileOptions
from rankdrift.files.problems import Problems
from rankdrift.files.questions import AmbiguousError, completed
from rankdrift.files.tables import checks, doubts, find_roles, find_sides
from rankdrift.files.tables.contest import Contest
from rankdrift.files.tables.find_draws import settle_draws
from rankdrift.files.tables.find_games import FoundGames, find_games
from rankdrift.files.tables.find_long import find_long
from rankdrift.files.tables.find_notation import cell_reader, set_feature_kinds, set_notation
from rankdrift.files.tables.find_wide import find_wide, label_ranking_features
from rankdrift.files.tables.guessing import open_question
from rankdrift.files.tables.mirrors import is_mirrored
from rankdrift.files.tables.table import Table
from rankdrift.files.tables.transposing import is_transposed, transposed
from rankdrift.mapping.layouts import CastVotes, Lists, Ranks
from rankdrift.mapping.plan import Layout, Mapping
from rankdrift.mapping.sources import mapping_of, no_such_field, optional_fields
from rankdrift.mapping.verdicts import tie_mark
from rankdrift.settings.sources import SourceSettings


class Plan(NamedTuple):
    """`table` is the one to read, which may have been transposed."""

    table: Table
    mapping: Mapping
    games: bool
    """Whether a row holds only those who met, and so is no incomplete ballot."""
    ordered: bool
    """Whether the rows are taken to come in the order in which they were cast."""
    mirrored: bool = False


def plan_table(
    table: Table, options: FileOptions, problems: Problems, source: SourceSettings | None
) -> Plan:
    if source:
        _select_fields(table, mapping_of(options.source or "", source), problems)

    def plan(options: FileOptions, problems: Problems) -> Plan:
        if source:
            return _plan_for_source(table, options, problems, source)
        return _plan(table, options, problems)

    def try_out(options: FileOptions) -> None:
        tried = plan(options, Problems.silent())
        checks.check_result(tried.table, tried.mapping)

    try:
        found = plan(options, problems)
    except AmbiguousError as question:
        raise completed(question, options, try_out) from None
    if not source:
        found.table.read_only(found.mapping.columns)
    return found


def _plan(table: Table, options: FileOptions, problems: Problems) -> Plan:
    if options.no_header and table.header_line:  # An answer is being tried out.
        table = table.without_header()
    read = cell_reader(table, options, problems)
    unplaced = options.layout in (None, "ranks") and not replace(options, layout=None).says_where()
    if options.transpose or (unplaced and is_transposed(table)):
        table, options = transposed(table, options)
        problems.unit = "column"
    else:
        checks.check_header(table, options)
    roles = find_roles.find_roles(table, options)
    covariates = {
        name: table.columns(columns, "--covariate")
        for name, columns in options.covariates().items()
    }
    features = table.columns(options.features, "--features") if options.features else None
    if features is None and options.layout not in ("long", "pairs"):
        features = label_ranking_features(table)
    taken = {column for role, column in roles.items() if role != "home"}  # A side may be at home.
    taken = taken.union(features or (), *covariates.values())
    layout, games = _find_layout(table, options, roles, taken, examples=bool(features))

    mapping = Mapping(table.header, layout, roles, unranked=options.unranked, read=read)
    mapping.is_draw = tie_mark(options.tie_column or "")[1]
    mapping.features = [column for column in features or [] if column not in layout.columns]
    set_feature_kinds(table, mapping)
    mapping.streams = [[roles.pop("stream", options.stream or DEFAULT_STREAM)]]
    if isinstance(layout, CastVotes):
        mapping.unranked = options.unranked or "below"
    checks.check_flags(options, mapping, games=bool(games))
    given = table.teams(options.columns, "--columns") if options.columns and mapping.sides else []
    contest = games.contest if games else Contest(table, given, options.team_separator)
    find_roles.add_teams(contest, options, mapping)
    find_roles.add_covariates(contest, options, mapping, covariates)
    find_roles.add_number_roles(table, options, mapping)
    find_roles.add_byes(table, mapping, games=bool(games))
    doubts.settle_best(table, options, mapping)
    doubts.check_counts(table, options, mapping)
    duels = bool(games) and len(contest.sides) == 2
    if games and mapping.sides:
        settle_draws(contest, options, mapping)
    elif not (games or options.says_where()):
        doubts.check_orderings(table, mapping)
    if duels:
        doubts.check_swaps(contest, options, mapping)
        find_roles.add_home(contest, options, mapping)
    mirrored = duels and is_mirrored(contest, options, mapping)
    survey = not games and find_roles.is_survey(table)
    set_notation(table, options, mapping, needs_time=not survey or options.needs_time())
    checks.check_spelling(table, mapping, problems)
    return Plan(table, mapping, bool(games), "time" in roles and not survey, mirrored)


def _find_layout(
    table: Table, options: FileOptions, roles: dict[str, int], taken: set[int], *, examples: bool
) -> tuple[Layout, FoundGames | None]:
    if not (examples or options.layout in ("orderings", "ranks")):
        # A row with a player, a position and an opponent is still a duel.
        has_sides = not options.says_long() and bool(find_sides.opponents(table, taken))
        if not has_sides and (long := find_long(table, options, roles)):
            return long, None
        if games := find_games(table, options, taken):
            return games.layout, games
        if has_sides and (long := find_long(table, options, roles)):
            return long, None
    free = [column for column in range(len(table.header)) if column not in taken]
    wide = find_wide(table, free, options)
    if wide is None or (
        isinstance(wide, Lists | Ranks)
        and not (options.says_where() or examples)
        and checks.describes_a_duel(table, wide, taken)
    ):
        raise open_question(table, options, taken)
    return wide, None


def _select_fields(table: Table, mapping: Mapping, problems: Problems) -> None:
    """Leave the table with just the source's fields."""
    found = [table.matching(name) for name in mapping.names]
    for name, columns in zip(mapping.names, found, strict=True):
        if not columns and name not in optional_fields(mapping):
            raise UsageError(no_such_field(name, table.header))
        if not columns:
            problems.once(name, no_such_field(name, table.header))
    table.select([columns[0] if columns else None for columns in found], mapping.names)


def _plan_for_source(
    table: Table, options: FileOptions, problems: Problems, source: SourceSettings
) -> Plan:
    mapping = mapping_of(options.source or "", source)
    spelling = cell_reader(table, options, problems)
    mapping.read = replace(mapping.read, missing=spelling.missing, note=spelling.note)
    mapping.unranked = options.unranked or mapping.unranked
    if options.stream:
        mapping.streams = [[options.stream]]
    set_notation(table, options, mapping, needs_time=True)
    games = bool(source.side_fields) and not source.ranking
    return Plan(table, mapping, games, ordered="time" in mapping.roles)
