"""The start of a file, from which its layout is detected."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")

SAMPLE_ROWS = 2000
SAMPLE_CHARACTERS = 1 << 21


def take_sample(
    rows: Iterator[T], size_of: Callable[[T], int], *, least: int = 1, most: int | None = None
) -> list[T]:
    """Take `most` rows, or as few as `least` where they are large."""
    sample, size = [], 0
    for row in islice(rows, most or SAMPLE_ROWS):
        sample.append(row)
        size += size_of(row)
        if size > SAMPLE_CHARACTERS and len(sample) >= least:
            break
    return sample
