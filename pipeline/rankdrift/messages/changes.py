"""An operator's changes to one stream, as records among that stream's own.

Their key is the stream's name behind a mark that is not UTF-8. No stream can have such a name, so
no ballot, mapped event or HTTP write can be a change, whatever its value.
"""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from rankdrift.messages.outputs import Stay
from rankdrift.messages.rejections import BadRecordError, Reason

MARK = b"\xffchange:"
MOST_BYTES = 1 << 20

Name = Annotated[str, Meta(min_length=1)]


class _Change(Struct, kw_only=True, tag_field="type"):
    v: Literal[1, 2] = 2
    """In version 1 an import had one part."""

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)


class Delete(_Change, tag="delete"):
    """Forget the stream."""


class Retire(_Change, tag="retire"):
    """Forget one item or label."""

    item: str


class Piece(_Change, tag="import"):
    """The bytes from `start` on of one part of an import. The last piece replaces the stream.

    Part 0 is a snapshot, or empty if no worker had saved the stream. Each later part is a batch of
    the records that came after that snapshot, which the worker learns under its own settings.
    """

    size: int
    crc: int
    """Of this part and all those before it."""
    start: int
    data: bytes
    moving: bool = False
    """True if the stream comes from another partition. No limit then refuses it."""
    part: int = 0
    parts: int = 1
    moved_from: list[Stay] | None = None
    """What the stream's consensus will say, in place of what its snapshot holds."""

    @property
    def ends_part(self) -> bool:
        return self.start + len(self.data) >= self.size

    @property
    def ends_import(self) -> bool:
        return self.ends_part and self.part + 1 >= self.parts


class Leave(_Change, tag="leave"):
    """Forget the stream here, as it has moved to another partition."""


class Ban(_Change, tag="ban"):
    """None of this voter's ballots count, past or future."""

    voter: Name


class Unban(_Change, tag="unban"):
    """This voter's ballots count again."""

    voter: Name


class Rename(_Change, tag="rename"):
    """The ballots of `item`, past and future, are those of `to`. If that exists, they merge."""

    item: Name
    to: Name


class Hide(_Change, tag="hide"):
    """The item's games still count, but it is not published."""

    item: Name


class Unhide(_Change, tag="unhide"):
    """Publish the item again."""

    item: Name


class Rebuild(_Change, tag="rebuild"):
    """Learn the journal again under the workers' present settings."""


Correction = Ban | Unban | Rename | Hide | Unhide | Rebuild
"""The changes that edit a journal. Each that is accepted is answered by a `Corrected` message."""

Change = Delete | Retire | Piece | Leave | Correction
"""Tell these apart with a `match` that ends in `assert_never`, so that mypy finds a new one."""

_decode = msgspec.json.Decoder(Change).decode


def is_change(key: bytes | None) -> bool:
    return key is not None and key.startswith(MARK)


def encode_change(stream: str, change: Change) -> tuple[bytes, bytes]:
    """A record's key and value."""
    return MARK + stream.encode(), msgspec.json.encode(change)


def decode_change(value: bytes | None) -> Change:
    try:
        change: Change = _decode(value if value and len(value) <= MOST_BYTES else b"")
    except (ValueError, RecursionError):
        detail = "The key marks a change, but this rankdrift knows no such change."
        raise BadRecordError(Reason.BAD_CHANGE, detail) from None
    return change
