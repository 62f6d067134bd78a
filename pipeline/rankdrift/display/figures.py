"""What all pictures share."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.figure import Figure


class Picture(Figure):
    """A figure that a notebook shows without pyplot. Draw on it inside `literal_text`."""

    def __init__(self, width: float, height: float) -> None:
        super().__init__(figsize=(width, height), layout="constrained")

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with literal_text():
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        self.savefig(png := io.BytesIO(), format="png")
        return png.getvalue()


@contextmanager
def literal_text() -> Iterator[None]:
    """Inside this, users' names are never read as mathematics or as TeX."""
    literal: Any = {"text.parse_math": False, "text.usetex": False}
    with matplotlib.rc_context(literal), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def label(text: str, most: int = 28) -> str:
    """A name on one short line, without the control characters that SVG cannot hold."""
    short = text if len(text) <= most else text[: most - 1] + "…"
    return "".join(character if character.isprintable() else " " for character in short)
