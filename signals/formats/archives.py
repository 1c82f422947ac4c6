"""Tar and zip archives. Limits count bytes as they unpack, and no member is ever written under its own name."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

from ..arrays import ByteArray
from ..errors import InputError, TooLargeError
from .mapping import spilled

MAX_MEMBERS = 10_000
MAX_EXPANSION = 1000  # recordings of noise barely compress; simulated silence compresses a few hundredfold
MIN_ROOM = 64 << 20
MAX_ZIP_INDEX_BYTES = 4 << 20
MAX_TAR_HEADER_BYTES = 64 << 10  # of one member
USUAL_TAR_HEADER_BYTES = 4 << 10  # on average
_STEP_BYTES = 1 << 20
_DECOMPRESSORS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError)

Places = dict[str, slice]


class Room:
    """How many more bytes may be unpacked."""

    def __init__(self, packed_bytes: int, most_bytes: int | None, expansion: int = MAX_EXPANSION) -> None:
        self._limit = self._left = min(most_bytes or 1 << 62, max(MIN_ROOM, expansion * packed_bytes))

    def take(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise TooLargeError(f"it unpacks to too much: over {self._limit >> 20} MiB")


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


class _Metered(io.RawIOBase):
    """A file that gives only `allowance` bytes. tarfile and zipfile hold headers whole, at any size they claim."""

    def __init__(self, file: Any, allowance: int) -> None:
        self._file, self.allowance = file, allowance

    def read(self, size: int = -1) -> bytes:
        content = self._file.read(size if 0 <= size <= self.allowance else self.allowance + 1)
        self.allowance -= len(content)
        if self.allowance < 0:
            raise TooLargeError("the archive's headers are too large")
        return content

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._file.seek(offset, whence)

    def tell(self) -> int:
        return self._file.tell()


def open_zip(file: Any) -> zipfile.ZipFile:
    """Read its members with `unzipped`."""
    archive = zipfile.ZipFile(metered := _Metered(file, MAX_ZIP_INDEX_BYTES))
    metered.allowance = 1 << 62
    if len(archive.infolist()) > MAX_MEMBERS:
        raise TooLargeError(f"the archive has over {MAX_MEMBERS} members")
    return archive


def unzipped(archive: zipfile.ZipFile, name: str, room: Room) -> Iterator[bytes]:
    """A member in steps. zipfile stops at the stated size, but only after each step, however large that was."""
    member = archive.getinfo(name)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # it cannot take the others in steps
        raise InputError("its zip compression has no bound on memory; zip it again with the usual method, deflate")
    room.take(member.file_size)
    with archive.open(member) as file:
        while step := file.read(_STEP_BYTES):
            yield step


def members(data: ByteArray, most_bytes: int | None = None) -> dict[str, ByteArray]:
    """The regular files of an archive. A plain tar is read in place; the others through a temporary file."""
    file, room, head = _ArrayFile(data), Room(len(data), most_bytes), data[:8].tobytes()
    places: Places = {}
    try:
        if data[257:262].tobytes() != b"ustar" and head.startswith(b"PK\x03\x04"):
            data = spilled(_zip_contents(open_zip(file), room, places))
        elif magic := next((magic for magic in _DECOMPRESSORS if head.startswith(magic)), None):
            data = spilled(_tar_contents(_DECOMPRESSORS[magic](file), room, places))
        else:
            places = {member.name: _place(member.offset_data, member.size) for member in _tar_members(file, room)}
    except (*_DAMAGE, ValueError, OverflowError, IndexError) as error:
        if isinstance(error, OSError) and error.errno:  # the disk's fault, not the archive's
            raise InputError(f"it cannot be unpacked: {error.strerror}") from error
        raise InputError("not a readable tar or zip archive; it may be damaged or cut short") from error
    return {name: data[place] for name, place in places.items()}


def _place(start: int, size: int) -> slice:
    return slice(start, start + size)


def _zip_contents(archive: zipfile.ZipFile, room: Room, places: Places) -> Iterator[bytes]:
    done = 0
    for name in archive.namelist():
        start = done
        for step in unzipped(archive, name, room):
            done += len(step)
            yield step
        if not name.endswith("/"):
            places[name] = slice(start, done)


def _tar_contents(stream: Any, room: Room, places: Places) -> Iterator[bytes]:
    done = 0
    for member in _tar_members(stream, room):
        places[member.name] = _place(done, member.size)
        stream.seek(member.offset_data)
        for start in range(0, member.size, _STEP_BYTES):
            if len(step := stream.read(wanted := min(_STEP_BYTES, member.size - start))) < wanted:
                raise EOFError
            yield step
        done += member.size


def _tar_members(stream: Any, room: Room) -> Iterator[tarfile.TarInfo]:
    headers, done = _Metered(stream, MAX_TAR_HEADER_BYTES), 0
    with tarfile.TarFile(fileobj=headers) as archive:  # pyright: ignore[reportArgumentType]
        for count, member in enumerate(archive):
            if count >= MAX_MEMBERS:
                raise TooLargeError(f"the archive has over {MAX_MEMBERS} members")
            if member.size < 0 or archive.offset <= done:
                raise ValueError("a header points backwards")
            room.take(archive.offset - done)  # up to the next header, since what is skipped is unpacked too
            done = archive.offset
            if member.isfile() and not member.issparse():
                yield member
            archive.pax_headers = {}  # tarfile would copy these into every later member
            headers.allowance = min(MAX_TAR_HEADER_BYTES, headers.allowance + USUAL_TAR_HEADER_BYTES)
