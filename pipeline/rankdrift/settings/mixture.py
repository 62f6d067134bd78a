"""Settings of the mixture and its refit worker. A stream can override them by glob."""

from typing import Annotated, Literal

from msgspec import Meta, Struct


class MixtureSettings(Struct, frozen=True, kw_only=True):
    components: Annotated[int, Meta(ge=1, le=16)] | Literal["auto"] = "auto"
    method: Literal["robust", "interval-em"] = "robust"
