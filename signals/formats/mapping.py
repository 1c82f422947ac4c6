"""Files as arrays of bytes, read only as they are used."""

import ctypes
import mmap
import os
import sys
import tempfile
import weakref
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import IO

import numpy as np

from ..arrays import ByteArray
from ..errors import InputError


def map_file(path: Path) -> ByteArray:
    if path.is_dir():
        raise InputError("this is a folder; name the files in it")
    if not path.stat().st_size:
        return np.zeros(0, np.uint8)
    with path.open("rb") as file:
        return _map(file)


def spilled(parts: Iterable[bytes | memoryview]) -> ByteArray:
    """The parts end to end, in a temporary file instead of memory."""
    with tempfile.TemporaryFile() as file:
        file.writelines(parts)
        file.flush()
        return _map(file) if file.tell() else np.zeros(0, np.uint8)


def release_pages(data: np.ndarray) -> None:
    """If this is part of a file, stop holding what has been read of it. It is read again if it is needed."""
    owner: object = data
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if isinstance(owner, _Mapping):
        _libc().madvise(owner.address, owner.size, mmap.MADV_DONTNEED)


@cache
def _libc() -> ctypes.CDLL:
    libc = ctypes.CDLL(None, use_errno=True)
    libc.mmap.restype = ctypes.c_void_p
    libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long]
    libc.madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
    libc.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
    return libc


class _Mapping:
    """Before 3.13, Python's mmap holds a descriptor for as long as any view lives, and a process may have only 256."""

    def __init__(self, descriptor: int) -> None:
        size = os.fstat(descriptor).st_size
        address = _libc().mmap(None, size, mmap.PROT_READ, mmap.MAP_SHARED, descriptor, 0)
        if address == ctypes.c_void_p(-1).value:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        self.address, self.size = address, size
        self.__array_interface__ = {"version": 3, "shape": (size,), "typestr": "|u1", "data": (address, True)}
        weakref.finalize(self, _libc().munmap, address, size).atexit = False  # a thread may still be reading


def _map(file: IO[bytes]) -> ByteArray:
    return np.asarray(np.memmap(file, np.uint8, "r") if sys.platform == "win32" else _Mapping(file.fileno()))
