"""A snapshot that is being imported, while its pieces come."""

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
    stream: str
    crc: int
    data: bytearray
    last_offset: int = -1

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
    if piece.start == 0:
        upload = Upload(stream, piece.crc, bytearray())
    if upload is None or (upload.stream, upload.crc, len(upload.data)) != (
        stream,
        piece.crc,
        piece.start,
    ):
        detail = "The import's earlier pieces are missing. Run one import at a time."
        raise BadRecordError(Reason.BAD_CHANGE, detail)
    last = piece.start + len(piece.data) >= piece.size
    if last and zlib.crc32(piece.data, zlib.crc32(upload.data)) != piece.crc:
        raise BadRecordError(Reason.BAD_CHANGE, "The imported state fails its checksum.")
    upload.data += piece.data
    upload.last_offset = offset
    return upload
