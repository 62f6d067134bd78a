"""A program that writes a workbook or a Parquet file as JSON Lines. `conversion` runs it.

The libraries that read these formats allocate whatever a file asks for, and abort when they
cannot. So they run in a process of their own, under limits that the operating system enforces.
The file is its standard input. If it fails, the last line of stderr says why.
"""

import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import IO, Any

from rankdrift.errors import UsageError
from rankdrift.mapping.errors import quoted
from rankdrift.mapping.text import cell_of, to_json

_BATCH_ROWS = 512
# These are the words of calamine, zstd and PyO3 for memory that they cannot get.
_OUT_OF_MEMORY = re.compile("Cell limit exceeded|null pointer|pointer is null")
_UNREADABLE = "(a value out of range)"


def sheet_rows(file: IO[bytes], name: str) -> Iterator[object]:
    """A description of the sheet, and then its rows. A row that cannot be read is None."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    book = CalamineWorkbook.from_filelike(file)
    if name and name not in book.sheet_names:
        known = ", ".join(map(quoted, book.sheet_names[:100]))
        raise UsageError(f"--sheet: none is called {quoted(name)}; it has {known}")
    visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    sheets = map(book.get_sheet_by_name, [name] if name else visible)
    sheet = next((sheet for sheet in sheets if sheet.height), None)
    if sheet is None:
        raise UsageError("holds no rows")
    _set_limit("RLIMIT_CPU", None)  # The sheet is loaded, and the reader's budget bounds the rest.
    others = " (see --sheet)" * (len(visible) > 1 and not name)
    yield f"the sheet {quoted(sheet.name)}{others}"
    rows = sheet.iter_rows()
    while True:
        try:
            row = next(rows)
        except StopIteration:
            return
        except BaseException as error:
            if not (isinstance(error, OverflowError) or _is_panic(error)):
                raise
            yield None
        else:
            yield row if row.count("") < len(row) else []


def parquet_records(file: IO[bytes]) -> Iterator[object]:
    from arro3.io import read_parquet

    batches = read_parquet(file, batch_size=_BATCH_ROWS)
    _set_limit("RLIMIT_CPU", None)  # Memory bounds a batch, and the reader's budget their number.
    for batch in batches:
        yield from _objects(batch.column_names, batch.columns)


def _objects(names: list[str], columns: list[Any]) -> Iterator[dict[str, object]]:
    rows = zip(*map(_values, columns), strict=True)
    return (dict(zip(names, row, strict=True)) for row in rows)


def _values(array: Any) -> list[Any]:
    """A value that Python cannot hold, such as the year 10000, costs no other value."""
    from arro3.core import DataType, list_flatten, list_offsets, struct_field

    if DataType.is_struct(array.type):
        names = [field.name for field in array.type.fields]
        values: Any = _objects(names, [struct_field(array, [n]) for n in range(len(names))])
        return [value if slot.is_valid else None for value, slot in zip(values, array, strict=True)]
    try:
        values = array.to_pylist()
    except MemoryError:
        raise
    except Exception:
        if DataType.is_list(array.type) or DataType.is_large_list(array.type):
            elements = _values(list_flatten(array))
            offsets: Any = list_offsets(array)
            return [elements[start:end] for start, end in pairwise(offsets.to_pylist())]
        values = [*map(_value, array)]
    if DataType.is_map(array.type):
        return [_as_object(pairs) if isinstance(pairs, list) else pairs for pairs in values]
    return list(values)


def _value(scalar: Any) -> object:
    try:
        return scalar.as_py()
    except Exception:
        return _UNREADABLE


def _as_object(pairs: list[tuple[object, object]]) -> dict[str, object]:
    """NaN, which differs from itself, is a missing value."""
    return {cell_of(key): value if value == value else None for key, value in pairs}


def _is_panic(error: BaseException) -> bool:
    """A panic in Rust code is no `Exception`, and its class cannot be imported."""
    return type(error).__name__ == "PanicException"


def _set_limit(name: str, amount: int | None) -> None:
    """None lifts the limit. One that the system lacks or holds lower stays as it is."""
    with suppress(ImportError, ValueError):
        import resource

        kind = getattr(resource, name)
        _, ceiling = resource.getrlimit(kind)
        resource.setrlimit(kind, (ceiling if amount is None else amount, ceiling))


def main(file_format: str, sheet: str, megabytes: str, seconds: str) -> int:
    _set_limit("RLIMIT_CORE", 0)
    _set_limit("RLIMIT_DATA", int(megabytes) * 1_000_000)
    _set_limit("RLIMIT_CPU", int(seconds))
    file, write = sys.stdin.buffer, sys.stdout.buffer.write
    file.seek(0)
    try:
        for row in parquet_records(file) if file_format == "parquet" else sheet_rows(file, sheet):
            write(to_json(row).encode() + b"\n")
    except MemoryError:
        raise
    except UsageError as error:
        cause = str(error)
    except BaseException as error:
        if _OUT_OF_MEMORY.search(str(error)):
            raise MemoryError from None
        kind = "Parquet file" if file_format == "parquet" else "spreadsheet (unpack a zip archive)"
        cause = f"is no readable {kind}: {' '.join(str(error)[:200].split())}"
    else:
        return 0
    sys.stderr.buffer.write(b"\n" + cause.encode(errors="replace"))
    return 2


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
