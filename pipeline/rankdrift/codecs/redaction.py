"""The part of a rejected record that may be published: its ranking, and nothing else."""

from collections.abc import Set

import msgspec
from msgspec import Struct

from rankdrift.codecs import checks
from rankdrift.messages.inputs import WireRanking
from rankdrift.messages.outputs import Rejected
from rankdrift.messages.rejections import BadRecordError
from rankdrift.settings.limits import Limits

MAX_PUBLISHED_BYTES = 1024


class _RankingOnly(Struct):
    ranking: WireRanking


_decoder = msgspec.json.Decoder(_RankingOnly)


def published_value(value: bytes | None, limits: Limits) -> str | None:
    """The start of `{"ranking": [...]}`, or None if the record has no list of item ids.

    >>> published_value(b'{"ranking": ["a", "a"], "voter": "bob"}', Limits())
    '{"ranking":["a","a"]}'
    """
    try:
        checks.record_size("value", value, limits)
        message = checks.message(_decoder, value)
    except BadRecordError:
        return None
    for entry in message.ranking:
        for item in entry if isinstance(entry, list) else [entry]:
            # Text that is too long to be an id is something else, such as a prompt.
            if len(str(item).encode()) > limits.max_id_bytes:
                return None
    return msgspec.json.encode(message)[:MAX_PUBLISHED_BYTES].decode(errors="ignore")


def withhold_names(rejected: Rejected, names: Set[str]) -> None:
    """Take a rejection's ranking away if it may hold one of these item ids."""
    value = rejected.value or ""
    # A ranking that was cut short may end within a name.
    if (names and not value.endswith("]}")) or any(
        msgspec.json.encode(name).decode()[1:-1] in value for name in names
    ):
        rejected.value, rejected.truncated = None, True
    if any(repr(name) in rejected.detail for name in names):
        rejected.detail = "It lists a renamed or hidden item more than once."
