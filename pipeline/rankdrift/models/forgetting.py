"""How a model forgets: by self-tuning, by a fixed factor per event, or by a half-life in time."""

import re
from dataclasses import dataclass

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


@dataclass(frozen=True, slots=True)
class Forgetting:
    """A fixed `rho`, a `half_life_ms`, or neither, which means self-tuned."""

    rho: float | None = None
    half_life_ms: float | None = None

    @property
    def auto(self) -> bool:
        return self.rho is None and self.half_life_ms is None

    @classmethod
    def parse(cls, value: str | float) -> "Forgetting":
        """Read `auto`, a factor in (0, 1], or a half-life.

        >>> Forgetting.parse("0.95").rho, Forgetting.parse("1s").half_life_ms
        (0.95, 1000.0)
        """
        if value == "auto":
            return cls()
        try:
            if isinstance(value, str) and value[-1:].isalpha():
                return cls(half_life_ms=parse_duration(value))
            if 0 < float(value) <= 1:
                return cls(rho=float(value))
        except ValueError:
            pass
        raise ValueError(
            "forgetting must be auto, a factor above 0 and at most 1 (0.95), "
            f"or a half-life (7d), not {value!r}"
        )
