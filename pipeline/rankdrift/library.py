"""The file readers, for a notebook."""

import tempfile
import warnings
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from rankdrift import files
from rankdrift.codecs.verdicts import check_ballot, check_example
from rankdrift.files.problems import Problems
from rankdrift.messages.rejections import BadRecordError
from rankdrift.settings.limits import Limits


def read_events(source: str | PathLike[str] | Any, **options: Any) -> list[dict[str, Any]]:
    """The ballots or examples of a file or a DataFrame, as `rankdrift replay` reads them.

    Each is a dict with its `stream` and the fields of an input message. `learn_many` and
    `fit_mixture` take the list as it is. `options` are the file flags, with underscores:
    `unranked="below"`, `columns=["first", "second"]`. A row that cannot be used gets a warning.
    Raises `RankdriftError` if the source is unreadable or ambiguous.
    """
    known = [field.name for field in fields(files.FileOptions) if field.name != "source"]
    if unknown := sorted(options.keys() - known):
        raise TypeError(f"unknown option {unknown[0]!r}; the options are {', '.join(known)}")
    for name, value in options.items():
        options[name] = ",".join(map(str, value)) if isinstance(value, list | tuple) else value
    if isinstance(source, str | PathLike):
        return _read(Path(source), options, str(source))
    if not hasattr(source, "to_json"):
        raise TypeError(f"read_events takes a path or a DataFrame, not {type(source).__name__}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "DataFrame")
        source.to_json(path, orient="records", lines=True, date_format="iso", double_precision=15)
        return _read(path, options | {"format": "jsonl"}, path.name)


def _read(path: Path, options: dict[str, Any], name: str) -> list[dict[str, Any]]:
    def warn(text: str) -> None:
        warnings.warn(text.replace(str(path), name), stacklevel=2)

    events = files.read_events(path, files.FileOptions(**options), warn)
    limits, records = Limits(), []
    problems = Problems(name, warn, events.unit, events.budget)
    for event in events:
        key, value = event.record.key or b"", event.record.value or b""
        try:
            message = (check_ballot if event.kind == "rankings" else check_example)(value, limits)
        except BadRecordError as error:
            problems.report(event.line, error.reason.value, f"{error.reason.value}: {error.detail}")
        else:
            record = {"stream": key.decode(errors="replace"), **msgspec.to_builtins(message)}
            if events.listed_features and isinstance(record.get("features"), list):
                # Name the features, so that a query that uses the columns' names matches them.
                record["features"] = dict(
                    zip(events.listed_features, record["features"], strict=True)
                )
            records.append(record)
    problems.finish()
    return records
