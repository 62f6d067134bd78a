"""Features as a caller of the library gives them, checked."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankdrift.messages.inputs import MAX_FEATURE
from rankdrift.models.kfc.columns import Columns, Features, Named

GivenFeatures = Sequence[float] | NDArray[Any] | Mapping[str, Any]
"""A pandas Series is taken too."""

_RANGE = f"±{MAX_FEATURE:g}".replace("+", "")


def checked_features(features: Any, columns: Columns | None) -> Features:
    """`columns` are the model's, or None before its first example."""
    if isinstance(features, Mapping):
        return _by_name(features)
    names = [name for name, _ in columns.keys] if columns else []
    # A Series is matched by name. It is read in order if it has only the default index, or if the
    # model was taught lists and knows none of its names.
    if hasattr(features, "items") and not hasattr(features, "columns"):
        named = _by_name(features)
        unnamed = columns and columns.listed and named.keys().isdisjoint(names)
        if not unnamed and (names or list(named) != [*map(str, range(len(named)))]):
            return named
    point = _in_order(features)
    if columns and len(point) != (columns.listed or len(names)):
        raise ValueError(f"the model has {columns.listed or len(names)} features, not {len(point)}")
    if columns and not columns.listed:
        if columns.categorical.any():
            raise ValueError("the model has named features, with categories: pass a dict")
        return dict(zip(names, point, strict=True))
    return point


def _in_order(features: Any) -> list[float]:
    try:
        point = np.array(features, np.float64)
    except (TypeError, ValueError, OverflowError):
        raise ValueError("features must be a flat list of numbers, or a dict by name") from None
    if point.ndim != 1 or not len(point):
        raise ValueError("features must be a flat list of numbers, and not empty")
    if not np.abs(point).max() <= MAX_FEATURE:
        raise ValueError(f"features must lie within {_RANGE}, and only named ones may be NaN")
    numbers: list[float] = point.tolist()
    return numbers


def _by_name(features: Any) -> Named:
    named: Named = {}
    for name, value in features.items():
        if isinstance(value, Real | np.bool_) and not abs(value) > MAX_FEATURE:  # type: ignore[operator]
            named[str(name)] = None if value != value else float(value)
        elif isinstance(value, str):
            named[str(name)] = value
        elif value is None or type(value).__name__ in ("NAType", "NaTType"):
            named[str(name)] = None
        else:
            raise ValueError(
                f"the feature {name!r} must be a number within {_RANGE}, a boolean, a string or "
                f"None, not {value!r}"
            )
    return named
