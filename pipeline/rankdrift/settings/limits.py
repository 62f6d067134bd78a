"""The limits on a record, and on a partition's streams."""

from typing import Annotated

from msgspec import Meta, Struct


class Limits(Struct, frozen=True, kw_only=True):
    """Past a limit a record is rejected."""

    max_ballot_items: Annotated[int, Meta(ge=2, le=100_000)] = 1000
    max_labels: Annotated[int, Meta(ge=2, le=1000)] = 100
    max_features: Annotated[int, Meta(ge=1, le=100_000)] = 1024
    max_id_bytes: Annotated[int, Meta(ge=4, le=4096)] = 256
    max_streams: Annotated[int, Meta(ge=1)] = 10_000
