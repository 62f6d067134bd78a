"""Settings that a stream can override by glob."""

from functools import cached_property
from typing import Annotated, Literal

from msgspec import Meta, Struct

from rankdrift.durations import check_duration, parse_duration, parse_inactive_after
from rankdrift.model_names import ModelChoice
from rankdrift.models.forgetting import Forgetting


class StreamSettings(Struct, frozen=True, kw_only=True, dict=True):
    forgetting: str | float = "auto"
    recent_ids: Annotated[int, Meta(ge=0, le=1_000_000)] | None = None
    expire_after: str = "never"

    model: ModelChoice = "auto"
    alerts: bool = True
    top: Annotated[int, Meta(ge=1)] = 100
    max_live_items: Annotated[int, Meta(ge=2, le=1_000_000)] = 1_000_000
    inactive_after: str = "auto"
    min_ballots: Literal["auto"] | Annotated[int, Meta(ge=0, le=1_000_000_000)] = "auto"
    journal_ballots: Annotated[int, Meta(ge=0, le=100_000_000)] = 1_000_000
    history_every: str = "1h"

    scale: Literal["standard", "none"] = "standard"
    kfc_rule: Literal["fraction", "count", "budget"] = "fraction"
    kfc_size: Annotated[float, Meta(gt=0, le=1e6)] | None = None
    kfc_window: Annotated[int, Meta(ge=1, le=100_000)] = 1400
    kfc_relevance: bool = True
    pending_queries: Annotated[int, Meta(ge=1, le=1_000_000)] = 20_000
    pending_for: str | None = None

    def __post_init__(self) -> None:
        Forgetting.parse(self.forgetting)
        parse_inactive_after(self.inactive_after)
        for name in "history_every", "expire_after":
            check_duration(name, None if getattr(self, name) == "never" else getattr(self, name))
        check_duration("pending_for", self.pending_for)
        if self.kfc_rule == "fraction" and self.kfc_size is not None and self.kfc_size > 1:
            raise ValueError("kfc_size is a share of at most 1 under kfc_rule = fraction")

    @cached_property
    def history_ms(self) -> int | None:
        return _whole_ms(self.history_every)

    @cached_property
    def expire_ms(self) -> int | None:
        return _whole_ms(self.expire_after)

    @property
    def pending_ms(self) -> float | None:
        return None if self.pending_for is None else parse_duration(self.pending_for)


def _whole_ms(duration: str) -> int | None:
    return None if duration == "never" else max(round(parse_duration(duration)), 1)
