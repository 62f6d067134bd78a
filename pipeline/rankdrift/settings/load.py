"""Merges flags, then `RANKDRIFT_*` variables, then a TOML file, into validated settings."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct

from rankdrift.errors import UsageError
from rankdrift.settings.api import ApiSettings
from rankdrift.settings.connection import Connection
from rankdrift.settings.limits import UNBOUNDED_MEGABYTES, Limits
from rankdrift.settings.mixture import MixtureSettings
from rankdrift.settings.service import ServiceSettings
from rankdrift.settings.sources import RegistrySettings, SourceSettings
from rankdrift.settings.stream import StreamSettings

S = TypeVar("S", bound=Struct)
Tables = dict[str, dict[str, Any]]

VARIABLE_PREFIX = "RANKDRIFT_"
_KAFKA_SECRETS = ("sasl_password", "tls_key_password")
SECRET_KEYS = (*_KAFKA_SECRETS, "schema_registry_password", "api_token")
_PER_STREAM_KEYS = [*StreamSettings.__struct_fields__, *MixtureSettings.__struct_fields__]
KEYS = [
    *Connection.__struct_fields__,
    *(f"{key}_file" for key in SECRET_KEYS),
    *RegistrySettings.__struct_fields__,
    *ApiSettings.__struct_fields__,
    *Limits.__struct_fields__,
    *ServiceSettings.__struct_fields__,
    *_PER_STREAM_KEYS,
]


@dataclass(frozen=True)
class PerStream(Generic[S]):
    """Settings by stream name. The first glob that matches wins."""

    default: S
    overrides: tuple[tuple[str, S], ...] = ()

    @property
    def all(self) -> list[S]:
        return [self.default, *(settings for _, settings in self.overrides)]

    def of(self, stream: str) -> S:
        for pattern, settings in self.overrides:
            if fnmatchcase(stream, pattern):
                return settings
        return self.default


@dataclass(frozen=True)
class Settings:
    connection: Connection = field(default_factory=Connection)
    limits: Limits = field(default_factory=Limits)
    service: ServiceSettings = field(default_factory=ServiceSettings)
    streams: PerStream[StreamSettings] = field(default=PerStream(StreamSettings()))
    mixtures: PerStream[MixtureSettings] = field(default=PerStream(MixtureSettings()))
    registry: RegistrySettings = field(default_factory=RegistrySettings)
    api: ApiSettings = field(default_factory=ApiSettings)
    sources: Mapping[str, SourceSettings] = field(default_factory=dict)
    given: frozenset[str] = frozenset()
    """The keys that the user set, outside per-stream overrides."""

    def without_budget(self) -> "Settings":
        limits = msgspec.structs.replace(self.limits, max_state_megabytes=UNBOUNDED_MEGABYTES)
        return replace(self, limits=limits)

    def for_a_file(self) -> "Settings":
        """A file's streams all share one partition, so the default budget is lifted for them."""
        return self if "max_state_megabytes" in self.given else self.without_budget()

    def source(self, name: str) -> SourceSettings:
        if name not in self.sources:
            known = f"it has {', '.join(self.sources)}" if self.sources else "name it with --config"
            raise UsageError(f"the settings file has no table [sources.{name}]; {known}")
        return self.sources[name]


def load_settings(
    config: Path | None = None,
    *,
    defaults: Mapping[str, object] | None = None,
    secrets: Iterable[str] = (),
    **flags: object,
) -> Settings:
    """Merge and validate every setting. A flag of None is unset. The file overrides `defaults`.

    Processes share one settings file, so only Kafka's secrets and those in `secrets` are read.
    """
    config = config or (Path(path) if (path := os.environ.get("RANKDRIFT_CONFIG")) else None)
    in_file, streams, sources = _read_file(config) if config else ({}, {}, {})
    above = _read_variables() | {key: value for key, value in flags.items() if value is not None}
    below = {**(defaults or {}), **in_file}
    merged = below | above

    def per_stream(kind: type[S]) -> PerStream[S]:
        default = _build(kind, merged)
        overrides = tuple(
            (pattern, _build(kind, below | table | above, f" of [streams.{pattern!r}]"))
            for pattern, table in streams.items()
        )
        return PerStream(default, overrides)

    with_secrets = merged | _read_secret_files(merged, [*_KAFKA_SECRETS, *secrets])
    return Settings(
        connection=_build(Connection, with_secrets),
        limits=_build(Limits, merged),
        service=_build(ServiceSettings, merged),
        streams=per_stream(StreamSettings),
        mixtures=per_stream(MixtureSettings),
        registry=_build(RegistrySettings, with_secrets),
        api=_build(ApiSettings, with_secrets),
        sources={
            name: _build(SourceSettings, table, f" of [sources.{name}]")
            for name, table in sources.items()
        },
        given=frozenset(in_file | above),
    )


def _build(kind: type[S], values: Mapping[str, object], where: str = "") -> S:
    fields = {key: values[key] for key in kind.__struct_fields__ if key in values}
    try:
        return msgspec.convert(fields, kind, strict=False)
    except msgspec.ValidationError as error:
        match = re.fullmatch(r"(.*) - at `\$\.(\w+)(.*)`", str(error), re.DOTALL)
        if match is None:
            raise UsageError(f"bad settings{where}: {error}") from None
        problem, key = match[1], match[2]
        if problem.startswith("Invalid enum"):
            problem += f"; it takes {_describe_choices(kind, key)}"
        raise UsageError(f"bad setting {key}{where}: {problem}") from None


def _describe_choices(kind: type[Struct], key: str) -> str:
    field_type = next(f.type for f in msgspec.structs.fields(kind) if f.name == key)
    schema = msgspec.json.schema(field_type)
    options = schema.get("anyOf", [schema])
    names = [name for option in options for name in option.get("enum", [option.get("type")])]
    return ", ".join(str(name) for name in names if name not in ("null", None))


def _read_file(path: Path) -> tuple[dict[str, Any], Tables, Tables]:
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"cannot read the settings file {path}: {error.strerror}") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UsageError(f"{path} is not valid UTF-8 TOML: {error}") from None
    streams, sources = values.pop("streams", {}), values.pop("sources", {})
    for tables, example in ((streams, 'streams."eu-*"'), (sources, "sources.arena")):
        if not isinstance(tables, dict) or not all(isinstance(t, dict) for t in tables.values()):
            raise UsageError(f"{path}: write {example[:7]} as tables, such as [{example}]")
    _check_keys(values, [*KEYS, "streams", "sources"], str(path))
    for name, table in sources.items():
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,40}", name):
            raise UsageError(f"{path}: a source's name takes up to 40 letters, digits, . _ and -")
        _check_keys(
            table, [*SourceSettings.__struct_fields__], f"{path}, [sources.{name}]", "source"
        )
    for pattern, table in streams.items():
        _check_keys(table, _PER_STREAM_KEYS, f"{path}, [streams.{pattern!r}]")
    for key in SECRET_KEYS:
        if key in values:
            raise UsageError(
                f"{path}: keep {key} out of the settings file; "
                f"set {key}_file, or the variable {VARIABLE_PREFIX}{key.upper()}"
            )
    return values, streams, sources


def _check_keys(keys: Iterable[str], known: list[str], where: str, per: str = "stream") -> None:
    for key in keys:
        if key in known:
            continue
        if key in KEYS:
            raise UsageError(f"{where}: {key} cannot be set per {per}; move it to the top")
        nearest = difflib.get_close_matches(key, known, n=1, cutoff=0)[0]
        raise UsageError(f"{where}: unknown setting {key!r}; the nearest is {nearest!r}")


def _read_variables() -> dict[str, object]:
    values: dict[str, object] = {}
    for name, value in os.environ.items():
        key = name.removeprefix(VARIABLE_PREFIX).lower()
        if not name.startswith(VARIABLE_PREFIX) or not value or key == "config":
            continue
        if key in KEYS:
            values[key] = value
        # Only near misses are errors: Kubernetes adds RANKDRIFT_* variables for services.
        elif near := difflib.get_close_matches(key, [*KEYS, "config"], n=1, cutoff=0.8):
            nearest = VARIABLE_PREFIX + near[0].upper()
            raise UsageError(f"unknown variable {name}; the nearest is {nearest}")
    return values


def _read_secret_files(values: Mapping[str, object], keys: Iterable[str]) -> dict[str, object]:
    secrets: dict[str, object] = {}
    for key in keys:
        path = values.get(f"{key}_file")
        if path is not None and key not in values:
            try:
                secrets[key] = Path(str(path)).read_text(encoding="utf-8").rstrip("\r\n")
            except (OSError, UnicodeDecodeError) as error:
                cause = error.strerror if isinstance(error, OSError) else "not UTF-8 text"
                raise UsageError(f"cannot read {key}_file {path}: {cause}") from None
    return secrets
