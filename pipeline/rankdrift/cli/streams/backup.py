"""The file of `streams export`: a zip archive of snapshots, with an index."""

import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Self

import msgspec
from msgspec import Meta, Struct

from rankdrift.errors import UsageError
from rankdrift.messages.records import InputKind

FORMAT = 1

_INDEX = "streams.json"


class Entry(Struct):
    """A stream that was on `partitions`, of so many `among`. Its member is named by its index."""

    name: Annotated[str, Meta(min_length=1)]
    input: InputKind
    partitions: Annotated[list[Annotated[int, Meta(ge=0)]], Meta(min_length=1)]
    among: Annotated[int, Meta(ge=1)]
    events: int


class _Versioned(Struct):
    format: int


class _Index(_Versioned):
    streams: list[Entry]


def write_backup(path: Path, streams: Iterable[tuple[Entry, bytes]]) -> int:
    """An earlier file is replaced only by a whole new one. Returns the number of streams."""
    entries: list[Entry] = []
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, "export")
            with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                for entry, snapshot in streams:
                    archive.writestr(str(len(entries)), snapshot)
                    entries.append(entry)
                archive.writestr(_INDEX, msgspec.json.encode(_Index(FORMAT, entries)))
            draft.replace(path)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
    return len(entries)


class BackupFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._reading():
            self._archive = zipfile.ZipFile(path)
            index = self._archive.read(_INDEX)
            if (version := msgspec.json.decode(index, type=_Versioned).format) > FORMAT:
                raise UsageError(
                    f"{path} has format {version}, and this rankdrift reads up to {FORMAT}: "
                    "upgrade rankdrift"
                )
            self.entries = msgspec.json.decode(index, type=_Index).streams

    def snapshot(self, index: int) -> bytes:
        with self._reading():
            return self._archive.read(str(index))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._archive.close()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UsageError(f"cannot read {self.path}: {error.strerror}") from None
        except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError, RuntimeError):
            raise UsageError(
                f"{self.path} is damaged, or is not from `rankdrift streams export`"
            ) from None
