"""An import that is under way: its pieces are put together into parts, one part at a time."""

import zlib

import msgspec
from msgspec import Struct

from rankdrift.messages.changes import Piece
from rankdrift.messages.rejections import BadRecordError, Reason

UPLOAD = ""
"""The name that it is stored under, which no stream can have."""
# Pieces are sent back to back, so a gap of this many offsets means that the import was cut short.
_MOST_GAP = 1_000_000


class Upload(Struct, array_like=True):
    """`data` is what has come of the current `part`. `state` is the snapshot of those before it."""

    stream: str
    crc: int
    data: bytearray
    last_offset: int = -1
    part: int = 0
    state: bytes = b""
    earlier_crc: int = 0

    def for_next_part(self, state: bytes) -> "Upload":
        return Upload(self.stream, 0, bytearray(), self.last_offset, self.part + 1, state, self.crc)

    @classmethod
    def restore(cls, snapshot: bytes) -> "Upload":
        return msgspec.msgpack.decode(snapshot, type=cls)

    def snapshot(self) -> bytes:
        return msgspec.msgpack.encode(self)


def awaited(upload: Upload | None, offset: int) -> Upload | None:
    """None if its next piece cannot come as late as this."""
    return upload if upload and offset - upload.last_offset <= _MOST_GAP else None


def extended(upload: Upload | None, stream: str, piece: Piece, offset: int) -> Upload:
    """A first piece starts a new one. Raises `BadRecordError` for a piece that does not fit."""
    if piece.part == piece.start == 0:
        upload = Upload(stream, piece.crc, bytearray())
    if (
        upload is None
        or (upload.stream, upload.part, len(upload.data)) != (stream, piece.part, piece.start)
        or (piece.start and upload.crc != piece.crc)
    ):
        detail = "The import's earlier pieces are missing. Run one import at a time."
        raise BadRecordError(Reason.BAD_CHANGE, detail)
    if piece.ends_part and piece.crc != zlib.crc32(
        piece.data, zlib.crc32(upload.data, upload.earlier_crc)
    ):
        raise BadRecordError(Reason.BAD_CHANGE, "The imported state fails its checksum.")
    upload.data += piece.data
    upload.crc, upload.last_offset = piece.crc, offset
    return upload
