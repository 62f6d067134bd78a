"""Gives each column of a table its role, from flags first and from the sample otherwise."""

from typing import NamedTuple

from rankdrift.errors import UsageError
from rankdrift.files.events import DEFAULT_STREAM
from rankdrift.files.options import FileOptions
from rankdrift.files.problems import Problems
from rankdrift.files.tables import checks
from rankdrift.files.tables.find_duels import find_duels
from rankdrift.files.tables.find_long import find_long
from rankdrift.files.tables.find_notation import set_feature_kinds, set_missing, set_notation
from rankdrift.files.tables.find_roles import add_home, add_number_roles, find_roles
from rankdrift.files.tables.find_wide import find_wide, label_ranking_features
from rankdrift.files.tables.table import Table
from rankdrift.mapping.layouts import CastVotes
from rankdrift.mapping.plan import Layout, Mapping
from rankdrift.mapping.sources import mapping_of, no_such_field, optional_fields
from rankdrift.settings.sources import SourceSettings

# Google Forms starts with this column. The other survey tools each add some of the rest.
_FORMS_TIME = "Timestamp"
_SURVEY_COLUMNS = (
    "(respondent|response|collector|submission)( id)?|(completion|recorded|submit) (date|time)"
    "( utc)?|submitted at|date submitted"
)


class Plan(NamedTuple):
    mapping: Mapping
    duels: bool
    ordered: bool
    """Whether the rows are taken to come in the order in which they were cast."""


def plan_table(table: Table, options: FileOptions, problems: Problems) -> Plan:
    checks.check_header(table, options)
    read, roles = set_missing(table, options, problems), find_roles(table, options)
    features = table.columns(options.features, "--features") if options.features else None
    if features is None and options.layout not in ("long", "pairs"):
        features = label_ranking_features(table)
    layout, duels = _find_layout(table, options, roles, features or [])
    mapping = Mapping(table.header, layout, roles, unranked=options.unranked, read=read)
    ranking = set(layout.columns)
    mapping.features = [column for column in features or [] if column not in ranking]
    set_feature_kinds(table, mapping)
    mapping.streams = [[roles.pop("stream", options.stream or DEFAULT_STREAM)]]
    mapping.time_format = options.time_format
    if duels:
        add_home(table, options, mapping)
    if isinstance(layout, CastVotes):
        mapping.unranked = options.unranked or "below"
    add_number_roles(table, options, mapping)
    checks.check_flags(options, mapping, duels, problems)
    checks.check_zeros(table, options, layout)
    checks.check_spelling(table, layout, problems)
    set_notation(table, options, mapping)
    ordered = "time" in roles and (duels or not _is_survey(table))
    table.read_only(mapping.columns)
    return Plan(mapping, duels, ordered)


def plan_for_source(
    table: Table, options: FileOptions, problems: Problems, source: SourceSettings
) -> Plan:
    """The source says where everything is. The table is left with just its fields."""
    mapping = mapping_of(options.source or "", source)
    found = [table.matching(name) for name in mapping.names]
    for name, columns in zip(mapping.names, found, strict=True):
        if not columns and name not in optional_fields(mapping):
            raise UsageError(no_such_field(name, table.header))
        if not columns:
            problems.once(name, no_such_field(name, table.header))
    table.select([columns[0] if columns else None for columns in found], mapping.names)
    mapping.read = set_missing(table, options, problems)
    mapping.unranked = options.unranked or mapping.unranked
    mapping.time_format = options.time_format or mapping.time_format
    if options.stream:
        mapping.streams = [[options.stream]]
    set_notation(table, options, mapping)
    return Plan(mapping, source.pair is not None, ordered="time" in mapping.roles)


def _is_survey(table: Table) -> bool:
    """A survey's times say when each answer came in, and late answers count no more than others."""
    return table.header[0] == _FORMS_TIME or bool(table.named(_SURVEY_COLUMNS))


def _find_layout(
    table: Table, options: FileOptions, roles: dict[str, int], features: list[int]
) -> tuple[Layout, bool]:
    """The layout, and whether it holds duels."""
    taken = {*roles.values(), *features}
    free = [column for column in range(len(table.header)) if column not in taken]
    if not features and not options.item_separator:
        if not (options.winner_column or options.score_columns) and (
            long := find_long(table, options, roles.get("time"), roles.get("stream"))
        ):
            return long, False
        if duels := find_duels(table, options):
            return duels, True
    if wide := find_wide(table, free, options):
        return wide, False
    raise UsageError(
        f"cannot tell where the rankings are in {table.choices(most=12)} "
        "by itself. Pass --columns with --layout orderings (cells hold items, "
        "best first) or --layout ranks (cells hold each item's rank, 1 the best); or --layout "
        "long (a row per ballot and item); --winner-column or --score-columns (duels); or "
        "--item-separator (a ranking in one cell)"
    )
