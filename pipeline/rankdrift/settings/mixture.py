"""Settings of the mixture and its refit worker. A stream can override them by glob."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from rankdrift.durations import check_duration, parse_duration

MAX_WINDOW_BALLOTS = 100_000_000

_Camps = Annotated[int, Meta(ge=1, le=16)]
_Box = tuple[float, float]


class MixtureSettings(Struct, frozen=True, kw_only=True):
    components: _Camps | Literal["auto"] = "auto"
    max_components: _Camps = 8
    method: Literal["robust", "interval-em"] = "robust"
    mixture_items: Annotated[int, Meta(ge=2, le=200)] = 50
    mixture_confidence: Annotated[float, Meta(ge=0.5, le=0.999999)] = 0.95
    mixture_simultaneous: bool = True
    dominance: Literal["interval", "endpoints"] = "interval"

    prior_shape_min: float = 1.1
    prior_shape_max: float = 2.0
    prior_item_shapes: tuple[dict[str, _Box], ...] = ()
    prior_alpha: tuple[_Box, ...] = ()
    prior_concentration: float | None = None

    window_ballots: Annotated[int, Meta(ge=1, le=MAX_WINDOW_BALLOTS)] = 10_000
    window_age: str | None = None
    refit_seconds: Annotated[float, Meta(ge=0.1, le=604_800)] = 60.0

    def __post_init__(self) -> None:
        check_duration("window_age", self.window_age)

    @property
    def window_age_ms(self) -> float | None:
        return None if self.window_age is None else parse_duration(self.window_age)
