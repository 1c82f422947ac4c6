"""Tar archives, as SigMF and URH use them. No member is ever written under its own name."""

import io
import lzma
import shutil
import tarfile
import tempfile
import zlib

import numpy as np

from ..arrays import ByteArray
from ..errors import InputError, TooLargeError

MAX_MEMBERS = 10_000
MAX_EXPANSION = 1000  # recordings of noise barely compress; simulated silence compresses a few hundredfold
MIN_ROOM = 64 << 20


class _ArrayFile(io.RawIOBase):
    """A file over mapped bytes, since BytesIO would copy them."""

    def __init__(self, data: ByteArray) -> None:
        self._data, self._position = data, 0

    def read(self, size: int = -1) -> bytes:
        piece = self._data[self._position : None if size < 0 else self._position + size]
        self._position += len(piece)
        return piece.tobytes()

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = max(0, offset + (0, self._position, len(self._data))[whence])
        return self._position


def members(data: ByteArray, most_bytes: int | None = None) -> dict[str, ByteArray]:
    """The regular files of an archive. A plain one is read in place; a compressed one through temporary files."""
    file, found = _ArrayFile(data), {}
    room = min(most_bytes or 1 << 62, max(MIN_ROOM, MAX_EXPANSION * len(data)))
    try:
        with tarfile.open(fileobj=file) as archive:  # pyright: ignore[reportCallIssue, reportArgumentType]
            for count, member in enumerate(archive):
                if count >= MAX_MEMBERS or (room := room - member.size) < 0:
                    raise TooLargeError("the archive unpacks to too much; unpack it first")
                if not member.isfile() or member.issparse():
                    continue
                if archive.fileobj is file or not member.size:
                    found[member.name] = data[member.offset_data : member.offset_data + member.size]
                    continue
                with tempfile.TemporaryFile() as spill:
                    shutil.copyfileobj(archive.extractfile(member) or io.BytesIO(), spill)
                    spill.flush()
                    found[member.name] = np.asarray(np.memmap(spill, np.uint8, "r"))
    except (tarfile.TarError, EOFError, OSError, ValueError, OverflowError, zlib.error, lzma.LZMAError) as error:
        raise InputError("not a readable tar archive; it may be damaged or cut short") from error
    return found
