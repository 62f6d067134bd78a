"""The limits on a record, and on a partition's state."""

from functools import cached_property
from typing import Annotated

from msgspec import Meta

from rankdrift.messages.inputs import InputLimits

UNBOUNDED_MEGABYTES = 1e9


class Limits(InputLimits, frozen=True, kw_only=True, dict=True):
    """A record that exceeds a limit is rejected."""

    max_ballot_items: Annotated[int, Meta(ge=2, le=100_000)] = 1000
    max_labels: Annotated[int, Meta(ge=2, le=1000)] = 100
    max_features: Annotated[int, Meta(ge=1, le=100_000)] = 1024
    max_id_bytes: Annotated[int, Meta(ge=4, le=4096)] = 256
    max_streams: Annotated[int, Meta(ge=1)] = 10_000
    max_record_bytes: Annotated[int, Meta(ge=1024)] | None = None
    max_state_megabytes: Annotated[float, Meta(gt=0, le=UNBOUNDED_MEGABYTES)] = 256.0

    @cached_property
    def record_bytes(self) -> int:
        """By default, enough for all that the other limits allow, with every byte escaped."""
        ids = max(2 * self.max_ballot_items, 2 * self.max_features + 3 * self.max_labels)
        return self.max_record_bytes or max(ids * (6 * self.max_id_bytes + 32) + 65_536, 4 << 20)
