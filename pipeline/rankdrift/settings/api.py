"""Settings of `rankdrift serve`."""

import re
from typing import Annotated

from msgspec import Meta, Struct

_ORIGIN = re.compile(r"\*|https?://[^/\s]+")


class ApiSettings(Struct, frozen=True, kw_only=True):
    api_host: str = "127.0.0.1"
    api_port: Annotated[int, Meta(ge=0, le=65535)] = 8080
    api_token: str | None = None
    api_origins: list[str] | str = ""
    api_history_megabytes: Annotated[float, Meta(gt=0)] = 256.0
    api_live_connections: Annotated[int, Meta(ge=0)] = 200

    def __post_init__(self) -> None:
        for origin in self.origins:
            if not _ORIGIN.fullmatch(origin):
                raise ValueError(f"api_origins takes such as https://example.com, not {origin!r}")

    @property
    def origins(self) -> list[str]:
        listed = self.api_origins
        texts = listed.split(",") if isinstance(listed, str) else listed
        return [text.strip().removesuffix("/").lower() for text in texts if text.strip()]

    def __repr__(self) -> str:
        return f"ApiSettings(api_host={self.api_host!r}, api_port={self.api_port})"
