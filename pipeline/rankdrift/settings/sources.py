"""Users' own topics, how their events map to ballots, and the registry of their schemas."""

import re
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta, Struct

from rankdrift.messages.inputs import Unranked

Field = Annotated[str, Meta(min_length=1)]
Fields = Annotated[list[Field], Meta(min_length=1)]

TEMPLATE_FIELD = re.compile(r"\{([^{}]+)\}")
_TIME_FORMAT = re.compile(r"dmy|mdy|s|ms|us|ns|excel|.*%.*")
_ONLY_FOR_BALLOTS = (
    *("unranked", "voter", "weight", "home", "neutral"),
    *("replaces", "retract", "deleted", "upsert"),
)


class SourceSettings(Struct, frozen=True, kw_only=True):
    """docs/ingest.md describes the keys. Only `rankdrift ingest` needs a `topic`."""

    topic: Annotated[str, Meta(pattern=r"^[a-zA-Z0-9._-]{1,249}\Z")] | None = None
    format: Literal["json", "registry"] = "json"
    streams: Fields | None = None

    pair: tuple[Field, Field] | None = None
    winner: Field | None = None
    winner_values: Annotated[list[str | float | bool], Meta(min_length=2, max_length=3)] | None = (
        None
    )
    scores: tuple[Field, Field] | None = None
    ranking: Field | Fields | None = None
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
        if bool(self.pair) == bool(self.ranking) and (self.pair or not self.features):
            raise ValueError("give either pair or ranking")
        if self.pair and bool(self.winner) == bool(self.scores):
            raise ValueError("a pair needs either winner or scores")
        if self.pair and self.pair[0] == self.pair[1]:
            raise ValueError("pair names one field twice")
        if self.pair and self.unranked == "below":
            raise ValueError("pairs are not top-k lists: leave out unranked")
        needs = {"winner": "pair", "scores": "pair", "winner_values": "winner"}
        for key, needed in (needs | {"time_format": "time"}).items():
            if getattr(self, key) and not getattr(self, needed):
                raise ValueError(f"{key} needs {needed}")
        for key in _ONLY_FOR_BALLOTS if self.features else ():
            if getattr(self, key):
                raise ValueError(f"features make examples, which have no {key}")
        check_time_format("time_format", self.time_format)
        for name in self.streams or ():
            if {"{", "}"} & set(TEMPLATE_FIELD.sub("", name)):
                raise ValueError(f"the braces of the stream {name!r} must each hold a field's name")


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
