"""Checks and writes the commands' output files. Importing this does not load matplotlib."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from rankdrift.errors import UsageError
from rankdrift.messages.spreadsheet import csv_text
from rankdrift.terminal.common import warn

if TYPE_CHECKING:
    from matplotlib.figure import Figure

STANDARD_OUTPUT = Path("-")

_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg", "webp")
_DPI = 110
_MOST_PIXELS_HIGH = 16_000


def check_output_path(flag: str, path: Path, file: str) -> None:
    """Call it before reading, which may be long, or of a pipe that cannot be read again."""
    if os.path.realpath(path) == os.path.realpath(file):
        raise UsageError(f"{flag} {path} would overwrite the input")
    if path.is_dir() or not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise UsageError(
            f"cannot write {path}: give {flag} a file name in a folder that can be written to"
        )


def check_plot_path(plot: Path, file: str) -> None:
    check_output_path("--plot", plot, file)
    if plot.suffix[1:].lower() not in ("", *_FORMATS):
        endings = ", ".join(f".{ending}" for ending in _FORMATS)
        warn(f"--plot {plot} will hold a PNG picture despite its ending; the formats are {endings}")


def write_csv(path: Path, rows: Iterable[Iterable[object]]) -> None:
    """The path `-` is standard output."""
    data = csv_text(rows).encode(errors="replace")
    if path == STANDARD_OUTPUT:
        sys.stdout.buffer.write(data)
        return
    try:
        path.write_bytes(data)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def save(figure: "Figure", path: Path) -> None:
    suffix = path.suffix[1:].lower()
    dpi = min(_DPI, _MOST_PIXELS_HIGH / figure.get_figheight())
    try:
        figure.savefig(path, dpi=dpi, format=suffix if suffix in _FORMATS else "png")
    except OSError as error:
        raise UsageError(f"cannot write the plot to {path}: {error.strerror}") from None
