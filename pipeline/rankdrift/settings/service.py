"""Settings of the long-running processes."""

from typing import Annotated, Literal

from msgspec import Meta, Struct


class ServiceSettings(Struct, frozen=True, kw_only=True):
    metrics_host: str = "127.0.0.1"
    metrics_port: Annotated[int, Meta(ge=0, le=65535)] | None = None
    metrics_streams: Annotated[int, Meta(ge=0)] = 100
    metrics_items: Annotated[int, Meta(ge=0)] = 10
    log_format: Literal["text", "json"] = "text"
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    checkpoint_seconds: Annotated[float, Meta(gt=0, le=3600)] = 1.0
    changelog_megabytes_per_second: Annotated[float, Meta(ge=0.01)] = 4.0
    republish_seconds: Annotated[float, Meta(gt=0, le=86_400)] = 300.0
    session_seconds: Annotated[float, Meta(ge=1, le=1800)] = 15.0
    delivery_seconds: Annotated[float, Meta(ge=1, le=1800)] = 120.0
