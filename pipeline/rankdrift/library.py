"""Files and DataFrames for a notebook, by the code that `rankdrift replay` uses."""

import tempfile
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import fields, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from rankdrift import files
from rankdrift.codecs.verdicts import check_ballot, check_example
from rankdrift.errors import UsageError
from rankdrift.files.json_lines import holds_plain_records
from rankdrift.files.order import in_canonical_order
from rankdrift.files.problems import Problems
from rankdrift.files.questions import AmbiguousError
from rankdrift.messages.event_list import EventList
from rankdrift.messages.rejections import BadRecordError
from rankdrift.replay.leaderboard import Leaderboard
from rankdrift.replay.run import Replay
from rankdrift.replay.settings import forgets, replay_settings, taken_in_order
from rankdrift.settings.limits import Limits
from rankdrift.settings.load import load_settings

_FILE_FLAGS = {field.name: field for field in fields(files.FileOptions)}
_SETTINGS = "forgetting", "model", "min_ballots", "inactive_after", "max_live_items"
_FRAME = "DataFrame"
_LIMITS = Limits()


def leaderboard(
    frame_or_path: str | PathLike[str] | Any,
    *,
    config: str | PathLike[str] | None = None,
    **options: Any,
) -> Leaderboard:
    """What `rankdrift replay` finds in a DataFrame or a file, with every item.

    `options` are the file flags, with underscores, and the settings `forgetting`, `model`,
    `min_ballots`, `inactive_after` and `max_live_items`. `config` is a settings file. A table
    without times is unordered, so that all its rows count alike. A row that cannot be used gets a
    warning. Raises `RankdriftError` if the table is ambiguous, or is not one stream of ballots.
    """
    flags = {name: options.pop(name, None) for name in _SETTINGS}
    given, config = _file_options(options), None if config is None else Path(config)
    if forgets(flags["forgetting"]):
        given = taken_in_order(given)
    with _opened(frame_or_path, given, config) as events:
        settings = replay_settings(events, config, _warn, history=False, **flags)
        run = Replay(events, settings, lambda _: None, _warn)
        run.feed(events, None)
    run.finish()
    streams = run.ballot_streams()
    if not streams:
        raise UsageError(f"{events.name}: holds only examples, which have features; see KFC")
    if len(streams) > 1:
        names = ", ".join(repr(stream.name) for stream in streams[:5])
        raise UsageError(
            f"{events.name}: holds {len(streams):,} streams, such as {names}. "
            "Pass the rows of one, as DataFrame.groupby gives them"
        )
    return Leaderboard.of(streams[0])


def read_events(source: str | PathLike[str] | Any, **options: Any) -> list[dict[str, Any]]:
    """The ballots or examples of a file or a DataFrame, as `rankdrift replay` reads them.

    Each is a dict with its `stream` and the fields of an input message. `learn_many` and
    `fit_mixture` take the list as it is. `options` are the file flags, with underscores:
    `unranked="below"`, `columns=["first", "second"]`. A row that cannot be used gets a warning.
    Raises `RankdriftError` if the source is unreadable or ambiguous.

    An unordered table's events come mixed and without `ts`, so that a model cannot take its order
    for a change over time. Pass `in_order=True` to keep both.
    """
    with _opened(source, _file_options(options), None) as file:
        events = list(file)
    if not file.ordered and any(event.ts is not None for event in events):
        untimed = (msgspec.structs.replace(event, ts=None) for event in events)
        events = list(in_canonical_order(untimed))
    problems = Problems(file.name, _warn, file.unit, file.budget)
    checked = [(record, e.line) for e in events if (record := _record(e, file, problems))]
    problems.finish()
    if isinstance(source, str | PathLike) or file.unit == "column":  # That is a transposed table.
        lines = sorted({*(event.line for event in events), *file.skipped_lines})
    else:
        lines = list(range(1, len(source) + 1))
    row_of = {line: row for row, line in enumerate(lines)}
    origins = [(record, row_of[line]) for record, line in checked]
    return EventList(origins, len(lines), partial(read_events, **options))


def _record(
    event: files.FileEvent, file: files.EventFile, problems: Problems
) -> dict[str, Any] | None:
    key, value = event.record.key or b"", event.record.value or b""
    try:
        message = (check_ballot if event.kind == "rankings" else check_example)(value, _LIMITS)
    except BadRecordError as error:
        problems.report(event.line, error.reason.value, f"{error.reason.value}: {error.detail}")
        return None
    record = {"stream": key.decode(errors="replace"), **msgspec.to_builtins(message)}
    if not file.ordered:
        record.pop("ts", None)
    if file.listed_features and isinstance(record.get("features"), list):
        # Name the features, so that a query that uses the columns' names matches them.
        record["features"] = dict(zip(file.listed_features, record["features"], strict=True))
    return record


def _file_options(options: dict[str, Any]) -> files.FileOptions:
    if unknown := sorted(options.keys() - _FILE_FLAGS.keys()):
        raise TypeError(f"unknown option {unknown[0]!r}; the options are {', '.join(_FILE_FLAGS)}")
    flags = {name: _flag_value(value) for name, value in options.items()}
    if isinstance(named := options.get("covariate"), dict):
        flags["covariate"] = [f"{name}={_flag_value(columns)}" for name, columns in named.items()]
    elif named:
        flags["covariate"] = [named] if isinstance(named, str) else [*named]
    return files.FileOptions(**flags)


def _flag_value(value: Any) -> Any:
    """Any list of columns, such as part of a DataFrame's own, is spelled as on a command line."""
    is_list = isinstance(value, Iterable) and not isinstance(value, str)
    return ",".join(map(str, value)) if is_list else value


@contextmanager
def _opened(
    table: Any, options: files.FileOptions, config: Path | None
) -> Iterator[files.EventFile]:
    source = load_settings(config).source(options.source) if options.source else None
    with ExitStack() as stack:
        if isinstance(table, str | PathLike):
            path, name = Path(table), None
        elif hasattr(table, "to_json"):
            path, name = Path(stack.enter_context(tempfile.TemporaryDirectory()), _FRAME), _FRAME
            options = _write_frame(table, path, options)
        else:
            raise TypeError(f"expected a path or a DataFrame, not {type(table).__name__}")
        try:
            file = stack.enter_context(files.EventFile(path, options, _warn, source, name))
        except AmbiguousError as question:
            raise _with_keywords(question) from None
        yield file


def _with_keywords(question: AmbiguousError) -> UsageError:
    lines = [f"{question.doubt}."]
    for meaning, flags in question.answers:
        keywords = ", ".join(f"{name}={value!r}" for name, value in flags.items())
        lines.append(f"If {meaning}, pass {keywords}")
    return UsageError("\n".join(lines))


def _write_frame(frame: Any, path: Path, options: files.FileOptions) -> files.FileOptions:
    """Returns the options under which to read the file."""
    text = _as_json_lines(frame)
    path.write_text(text, encoding="utf-8")
    # Rankings in lists are read as rankdrift's own JSON Lines, which would count as ordered.
    own = not (options.table_flags() or holds_plain_records(text.split("\n", 100)[:100]))
    untimed = own and "ts" not in frame and not options.in_order
    return replace(options, format="jsonl", unordered=options.unordered or untimed)


def _as_json_lines(frame: Any) -> str:
    """An index that says more than where each row once was is a column like any other."""
    index = frame.index
    if index.dtype.kind == "M" and index.name is None:
        frame = frame.rename_axis("date")
    if (any(index.names) or index.dtype.kind not in "iu") and not {*index.names} & {*frame.columns}:
        frame = frame.reset_index()
    # A gap turns a column of whole numbers, such as ids, into floats. This turns them back.
    frame = frame.convert_dtypes()
    for name in frame.select_dtypes("timedelta"):
        frame[name] = frame[name].dt.total_seconds()
    return str(frame.to_json(orient="records", lines=True, date_format="iso", double_precision=15))


def _warn(text: str) -> None:
    warnings.warn(text, stacklevel=2)
