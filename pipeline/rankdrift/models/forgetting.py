"""How a model forgets: by self-tuning, by a fixed factor per event, or by a half-life in time."""

from dataclasses import dataclass

from rankdrift.durations import parse_duration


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
        except (ValueError, TypeError):
            pass
        raise ValueError(
            "forgetting must be auto, a factor above 0 and at most 1 (0.95), "
            f"or a half-life (7d), not {value!r}"
        )

    def spelled(self) -> str | float:
        """As `parse` takes it."""
        if self.half_life_ms is None:
            return self.rho or "auto"
        whole_seconds = self.half_life_ms % 1000 == 0
        return f"{self.half_life_ms / 1000:.0f}s" if whole_seconds else f"{self.half_life_ms:f}ms"
