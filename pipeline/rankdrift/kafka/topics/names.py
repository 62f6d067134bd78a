"""The topics' names, their headers, and the settings that they are created with."""

from typing import get_args

from rankdrift.messages.records import InputKind

DEFAULT_PARTITIONS = 8
INPUTS: tuple[InputKind, ...] = get_args(InputKind)
OUTPUTS = {
    "consensus": "consensus",
    "standings": "standings",
    "history": "history",
    "item_history": "item-history",
    "prediction": "predictions",
    "checked": "checks",
    "drift": "drift",
    "mixture": "mixtures",
    "rejected": "rejected",
    "corrected": "corrections",
}
"""The topic of each message type."""
SOURCE_HEADER = "source"
"""On every output: the id of the input topic, within which its offset counts."""
EXPIRED_HEADER = "expired"
"""On a null value: the `expired` message that it stands for."""
WORKER_GROUP = "worker"
CLAIMS = f"{WORKER_GROUP}-claims"
INGEST_POSITIONS = "ingest-positions"


def changelog(kind: InputKind) -> str:
    return f"{WORKER_GROUP}-{kind}-changelog"


_LATEST_ONLY = {"cleanup.policy": "compact", "segment.ms": "600000"}
_FOR_EVER = {"retention.ms": "-1"}
# Every checkpoint supersedes an earlier one, so these are cleaned early and often. A reader that
# misses a tombstone only sees an old version beside a newer one, which recovery ignores.
_STATE = {
    "cleanup.policy": "compact",
    "segment.ms": "60000",
    "segment.bytes": str(50 << 20),  # the least that Confluent Cloud allows
    "delete.retention.ms": "60000",
    "min.cleanable.dirty.ratio": "0.2",
}
# Pages are superseded as often. A reader must not miss their tombstones, and a name that has left
# them must leave the disk even if little else is written.
_PAGES = {key: value for key, value in _STATE.items() if key != "delete.retention.ms"} | {
    "max.compaction.lag.ms": "600000"
}
CONFIGS: dict[str, dict[str, str]] = {
    **{name: {} for name in (*INPUTS, *OUTPUTS.values())},
    "consensus": _LATEST_ONLY,
    "standings": _PAGES,
    "history": _FOR_EVER,
    "item-history": _FOR_EVER,
    "drift": _FOR_EVER,
    "corrections": _FOR_EVER,
    "mixtures": _LATEST_ONLY,
    CLAIMS: _LATEST_ONLY,
    INGEST_POSITIONS: _LATEST_ONLY,
    **{changelog(kind): _STATE for kind in INPUTS},
}
REQUIRED = [short for short in CONFIGS if short != INGEST_POSITIONS]
"""Those without which no worker starts."""
