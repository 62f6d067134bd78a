"""Text that is not UTF-8, in a file whose encoding nobody named."""

from collections.abc import Callable

from rankdrift.files.options import FileOptions
from rankdrift.files.problems import Problems


def western_reader(options: FileOptions, problems: Problems) -> Callable[[str, int], str]:
    """Takes a cell and its line. Each is read alone, so a stray byte garbles no other."""

    def read(cell: str, line: int) -> str:
        if options.encoding or cell.isprintable():  # an undecoded byte is not
            return cell
        from ftfy import guess_bytes

        text, encoding = guess_bytes(cell.encode(errors="surrogateescape"))
        if encoding != "utf-8":
            problems.once(
                "encoding",
                f"text that is not UTF-8 (first on line {line}) is read as Western European "
                "(see --encoding)",
            )
        return text.encode(errors="replace").decode()

    return read
