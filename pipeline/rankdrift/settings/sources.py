"""Users' own topics, how their events map to ballots, and the registry of their schemas."""

import re
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta, Struct

from rankdrift.messages.inputs import Unranked

Field = Annotated[str, Meta(min_length=1)]
Fields = Annotated[list[Field], Meta(min_length=1)]
SideFields = Annotated[list[Field], Meta(min_length=2)]
Best = Literal["highest", "lowest"]
Unfinished = Literal["last", "out"]

TEMPLATE_FIELD = re.compile(r"\{([^{}]+)\}")
_TIME_FORMAT = re.compile(r"dmy|mdy|s|ms|us|ns|excel|.*%.*")
_ONLY_FOR_BALLOTS = (
    *("unranked", "voter", "weight", "home", "neutral", "teams", "team_separator", "covariates"),
    *("replaces", "retract", "deleted", "upsert", "wins"),
)
# Each key needs one of those beside it.
_NEEDS = {
    **dict.fromkeys(["winner", "loser"], ("pair", "sides", "teams", "item")),
    **dict.fromkeys(["scores", "wins"], ("pair", "sides", "teams")),
    **dict.fromkeys(["best", "unfinished"], ("scores", "ranks", "rank")),
    **dict.fromkeys(["winner_values", "no_winner"], ("winner",)),
    "rank": ("item",),
    "ranks": ("best",),
    "time_format": ("time",),
}


class SourceSettings(Struct, frozen=True, kw_only=True):
    """docs/ingest.md describes the keys. Only `rankdrift ingest` needs a `topic`."""

    topic: Annotated[str, Meta(pattern=r"^[a-zA-Z0-9._-]{1,249}\Z")] | None = None
    format: Literal["json", "registry"] = "json"
    streams: Fields | None = None

    pair: tuple[Field, Field] | None = None
    sides: Field | SideFields | None = None
    teams: Field | Annotated[list[Field | Fields], Meta(min_length=2)] | None = None
    team_separator: Field | None = None
    winner: Field | None = None
    loser: Field | None = None
    tie: Field | None = None
    no_winner: Literal["tie", "skip"] | None = None
    winner_values: Annotated[list[str | float | bool], Meta(min_length=2, max_length=3)] | None = (
        None
    )
    scores: SideFields | None = None
    wins: Annotated[list[Field], Meta(min_length=2, max_length=3)] | None = None
    ranking: Field | Fields | None = None
    ranks: SideFields | None = None
    item: Field | None = None
    rank: Field | None = None
    best: Best | None = None
    unfinished: Unfinished | None = None
    covariates: Field | dict[Field, Field | Fields] | None = None
    unranked: Unranked | None = None
    features: Field | Fields | None = None

    time: Field | None = None
    time_format: str | None = None
    id: Field | None = None
    voter: Field | None = None
    weight: Field | None = None
    home: Field | None = None
    neutral: Field | None = None

    replaces: Field | None = None
    retract: Field | None = None
    deleted: Field | None = None
    upsert: bool = False

    def __post_init__(self) -> None:
        for key, needed in _NEEDS.items():
            if getattr(self, key) and not any(getattr(self, other) for other in needed):
                raise ValueError(f"{key} needs {' or '.join(needed)}")
        self._check_shape()
        for key in _ONLY_FOR_BALLOTS if self.features else ():
            if getattr(self, key):
                raise ValueError(f"features make examples, which have no {key}")
        check_time_format("time_format", self.time_format)
        for name in self.streams or ():
            if {"{", "}"} & set(TEMPLATE_FIELD.sub("", name)):
                raise ValueError(f"the braces of the stream {name!r} must each hold a field's name")

    @property
    def side_fields(self) -> list[str]:
        """The fields that each hold or name one side. A team's first field stands for it."""
        if isinstance(self.sides, str):
            return [self.sides]
        named = self.pair or self.sides or (isinstance(self.ranking, list) and self.ranking)
        if named or not isinstance(self.teams, list):
            return [*(named or ())]
        return [team if isinstance(team, str) else team[0] for team in self.teams]

    def _check_shape(self) -> None:
        sides, listed_teams = self.side_fields, isinstance(self.teams, list)
        shapes = sum(map(bool, (self.pair, self.sides, self.ranking, self.ranks, self.item)))
        if shapes > 1 or not (shapes or listed_teams or self.features):
            raise ValueError("give either pair or ranking, or one of sides, teams, ranks and item")
        results = sum(map(bool, (self.winner or self.loser, self.scores, self.wins, self.rank)))
        if results != (not (self.ranking or self.ranks) and bool(sides or self.item)):
            raise ValueError(
                "a pair needs either winner or scores or wins, as do sides and teams; an item "
                "needs rank or winner; a ranking needs none"
            )
        if not self.ranking and len(set(sides)) < len(sides):
            raise ValueError(f"{'pair' if self.pair else 'sides'} names one field twice")
        if sides and not self.ranking and self.unranked == "below":
            raise ValueError("pairs are not top-k lists: leave out unranked")
        if self.rank and not self.best:
            raise ValueError('rank needs best: "lowest" for places and times, or "highest"')
        if self.tie and not sides:
            raise ValueError("tie needs pair, sides, teams, or a list of fields as ranking")
        if len(sides) != 2 and (self.wins or self.winner_values or self.no_winner):
            raise ValueError("wins, winner_values and no_winner are for two sides")
        if self.wins and (self.id or self.replaces or self.retract or self.deleted or self.upsert):
            raise ValueError(
                "with wins an event is many games, which have no id to correct them by"
            )
        by_side = {"scores": self.scores, "teams": self.teams if listed_teams else None}
        if isinstance(self.covariates, dict):
            by_side |= {
                f"covariates.{name}": [fields] if isinstance(fields, str) else fields
                for name, fields in self.covariates.items()
            }
        for key, fields in by_side.items():
            if fields and len(fields) != (1 if self.item else len(sides)):
                raise ValueError(f"{key} needs one field for each side, in their order")


class RegistrySettings(Struct, frozen=True, kw_only=True):
    schema_registry: str | None = None
    schema_registry_username: str | None = None
    schema_registry_password: str | None = None
    schema_registry_ca_file: str | None = None
    schema_registry_cert_file: str | None = None
    schema_registry_key_file: str | None = None

    def __post_init__(self) -> None:
        for url in map(urlsplit, self.schema_registry.split(",") if self.schema_registry else ()):
            if url.scheme not in ("http", "https") or not url.hostname or "@" in url.netloc:
                # The value is not echoed: it may hold a password.
                raise ValueError(
                    "schema_registry must be an http:// or https:// URL without a login; "
                    "that goes in schema_registry_username and schema_registry_password_file"
                )
        if self.schema_registry_key_file and not self.schema_registry_cert_file:
            raise ValueError("schema_registry_key_file needs schema_registry_cert_file")

    def check_login(self) -> None:
        """Left to the process that uses it: others share the file, but not the secrets."""
        if bool(self.schema_registry_username) != bool(self.schema_registry_password):
            raise ValueError("set schema_registry_username and schema_registry_password together")
        for kind in ("ca", "cert", "key"):
            path = getattr(self, name := f"schema_registry_{kind}_file")
            if path is not None and not Path(path).is_file():
                raise ValueError(f"{name} {path!r} is not a file")

    def __repr__(self) -> str:
        return f"RegistrySettings(schema_registry={self.schema_registry!r})"


def check_time_format(name: str, value: str | None) -> None:
    if value and not _TIME_FORMAT.fullmatch(value):
        raise ValueError(f"{name} takes dmy, mdy, s, ms, us, ns, excel, or a pattern like %d.%m.%Y")
