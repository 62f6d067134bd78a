"""The file of `streams export`: a zip archive of the streams' copies, with an index.

Member `7` is the snapshot of the index's stream 7, and `7.1`, `7.2` and so on are the batches of
records that came after it. Format 1 had no such batches.
"""

import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Self

import msgspec
from msgspec import Meta, Struct

from rankdrift.engine.copies import StreamCopy
from rankdrift.errors import UsageError
from rankdrift.messages.records import InputKind

FORMAT = 2

_INDEX = "streams.json"


class BackupEntry(Struct):
    """A stream that was on these `partitions`, of a topic that had `among` partitions."""

    name: Annotated[str, Meta(min_length=1)]
    input: InputKind
    partitions: Annotated[list[Annotated[int, Meta(ge=0)]], Meta(min_length=1)]
    among: Annotated[int, Meta(ge=1)]
    parts: Annotated[int, Meta(ge=1)] = 1


class _Versioned(Struct):
    format: int


class _Index(_Versioned):
    streams: list[BackupEntry]


def write_backup(path: Path, streams: Iterable[tuple[BackupEntry, StreamCopy]]) -> int:
    """An earlier file is replaced only by a whole new one. Returns the number of streams."""
    entries: list[BackupEntry] = []
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, "export")
            with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                for entry, copy in streams:
                    for number, part in enumerate(copy.parts()):
                        archive.writestr(_member(len(entries), number), part)
                    entries.append(entry)
                archive.writestr(_INDEX, msgspec.json.encode(_Index(FORMAT, entries)))
            draft.replace(path)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
    return len(entries)


def _member(index: int, part: int) -> str:
    return f"{index}.{part}" if part else str(index)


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

    def copy(self, index: int) -> StreamCopy:
        with self._reading():
            copy = StreamCopy(self._archive.read(_member(index, 0)))
            for number in range(1, self.entries[index].parts):
                copy.add_batch(self._archive.read(_member(index, number)))
        return copy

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
