"""Durations as people write them: `90s`, `7d`."""

import math
import re

_UNIT_MS = {"ms": 1, "s": 1e3, "m": 6e4, "h": 3.6e6, "d": 8.64e7, "w": 6.048e8}
_DURATION = re.compile(r"(\d{1,12}(?:\.\d+)?)\s*(ms|s|m|h|d|w)")


def parse_duration(text: str) -> float:
    """Return a duration such as `90s` or `7d` in milliseconds.

    >>> parse_duration("1.5m")
    90000.0
    """
    match = _DURATION.fullmatch(text.strip())
    if match is None or float(match[1]) == 0:
        raise ValueError(f"{text!r} is not a duration such as 90s, 15m, 12h, 7d or 2w")
    return float(match[1]) * _UNIT_MS[match[2]]


def check_duration(name: str, text: str | None) -> None:
    """Validate an optional setting, naming it in the error."""
    try:
        if text is not None:
            parse_duration(text)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def parse_inactive_after(text: str) -> float | None:
    """Milliseconds, with infinity for `never` and None for `auto`."""
    try:
        return (
            None if text == "auto" else math.inf if text == "never" else parse_duration(str(text))
        )
    except ValueError:
        raise ValueError(
            f"inactive_after must be auto, never or a duration such as 90d, not {text!r}"
        ) from None
