"""Features by name, as the columns of KFC's rows of numbers."""

import math
import zlib
from itertools import compress

import msgspec
import numpy as np

from rankdrift.models.arrays import Flags, Integers

Named = dict[str, float | bool | str | None]
Features = list[float] | Named
"""The features of a valid example. In a dict, None is missing and a string is a category."""

Key = tuple[str, bool]
"""A name, and whether it is a category. A name that has values of both kinds has two columns."""

_CATEGORY_LENGTH = 256  # Categories are told apart by this many characters.


class Columns(msgspec.Struct, dict=True):
    """If features came as a list, the first `listed` columns hold them, named by place."""

    keys: list[Key] = []
    listed: int = 0

    def __post_init__(self) -> None:
        self._places = {key: place for place, key in enumerate(self.keys)}

    @classmethod
    def by_place(cls, features: Features) -> "Columns":
        """A column for each place of a list. Named features get none."""
        length = len(features) if isinstance(features, list) else 0
        return cls([(str(place), False) for place in range(length)], length)

    @property
    def categorical(self) -> Flags:
        return np.array([is_category for _, is_category in self.keys], np.bool_)

    def row(self, features: Features) -> list[float]:
        """A number for each column, or NaN if it is missing. Other features are left out."""
        if isinstance(features, list):
            spare = len(self.keys) - len(features)
            return features + [math.nan] * spare if spare else features
        row, places = [math.nan] * len(self.keys), self._places
        for name, value in features.items():
            is_category = isinstance(value, str)
            if value is not None and (place := places.get((name, is_category))) is not None:
                row[place] = _code(value) if isinstance(value, str) else float(value)
        return row

    def unknown_keys(self, features: Features) -> list[Key]:
        """The keys of the values that have no column, sorted."""
        if isinstance(features, list):
            return []
        keys = ((name, isinstance(v, str)) for name, v in features.items() if v is not None)
        return sorted(key for key in keys if key not in self._places)

    def new_keys(self, features: Features, limit: int) -> list[Key]:
        """As many of the unknown keys as fit within `limit` columns."""
        room = limit - len(self.keys)
        return self.unknown_keys(features)[:room] if room > 0 else []

    def unused(self, features: Features, unusable: Flags) -> list[str]:
        """The sorted names of the values that have no column, or whose column is `unusable`."""
        keys = [*self.unknown_keys(features), *compress(self.keys, unusable.tolist())]
        return sorted(name for name, _ in keys)

    def places(self, keys: list[Key]) -> Integers:
        """Each one's column, or -1."""
        return np.array([self._places.get(key, -1) for key in keys], np.int64)


def shortened(features: Features) -> Features:
    """The same features, with each long category cut to the part that the model reads."""
    if isinstance(features, list):
        return features
    return {
        name: value[:_CATEGORY_LENGTH] if isinstance(value, str) else value
        for name, value in features.items()
    }


def _code(category: str) -> float:
    """A hash, so that any number of categories takes no memory. Two codes are 2 or more apart, and
    exact in single precision.
    """
    return float(2 * (zlib.crc32(category[:_CATEGORY_LENGTH].encode(errors="surrogatepass")) >> 9))
